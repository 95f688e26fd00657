package views

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/export"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/index"
)

// Uncounted is the total of a list that would take too long to count.
const Uncounted = -1

// Shown is what goes with the entries of a page.
type Shown struct {
	Fates    map[int64]approval.Fate
	Names    map[string]string // of the people that PeopleIn finds, by id
	Readings search.Filter     // of what the page shows
}

func (s Shown) row(entry ledger.Entry) entryRow {
	row := rowOf(entry)
	if fate, known := s.Fates[entry.Index]; known && row.Kind == ledger.KindAudit {
		row.Fate = &fate
	}
	if !row.imported() {
		row.UserName, row.SourceName = s.Names[row.UserID], s.Names[row.Source.ID]
	}
	return row
}

// PeopleIn returns the ids of the people who caused entries, or whom admin changes among them are about.
func PeopleIn(entries ...ledger.Entry) (ids []string) {
	for _, entry := range entries {
		row := rowOf(entry)
		if row.Source.Type == identity.ActorPerson {
			ids = append(ids, row.Source.ID)
		}
		if row.Kind == ledger.KindChange && row.UserID != "" {
			ids = append(ids, row.UserID)
		}
	}
	return ids
}

// RecordList is one page of a search.
type RecordList struct {
	Shown
	Filter    search.Filter
	Form      Form
	Found     index.Found
	Total     int64
	Later     bool // not the first page
	PublicURL string
}

func (l RecordList) unfiltered() bool { return len(l.Filter.Query()) == 0 }

func (l RecordList) only(kind ledger.Kind) bool {
	return slices.Equal(l.Filter.Values[search.Kind], []string{string(kind)})
}

func (l RecordList) heading() (title, about string) {
	switch {
	case l.only(ledger.KindReading):
		return "Who looked", "Each reader is listed at most once an hour. Searches and exports are listed as such, not under each record that they held."
	case l.Form.Err == nil && !l.only(ledger.KindAudit):
		return "Records", "Entries of the ledger. The last recorded comes first."
	}
	return "Records", "Every policy decision, from the gate and from other systems. The last recorded comes first."
}

// asksTooMuch reports whether the filter wants of other entries what only audit records have.
func (l RecordList) asksTooMuch() bool {
	kinds, filled := l.Filter.Values[search.Kind], func(field search.Field) bool { return len(l.Filter.Values[field]) > 0 }
	lacks := func(kind ledger.Kind) bool { return len(kinds) > 0 && !slices.Contains(kinds, string(kind)) }
	return lacks(ledger.KindAudit) && (slices.ContainsFunc([]search.Field{search.Decision, search.Hook, search.Rule, search.DecidedBy}, filled) ||
		lacks(ledger.KindClaim) && (filled(search.Taint) || filled(search.TaintBefore)))
}

func (l RecordList) noun() string {
	if l.only(ledger.KindAudit) {
		return "record"
	}
	return "entry"
}

// cutShort reports whether a search for text stopped before it had a full page.
func (l RecordList) cutShort() bool {
	return l.Filter.Text != "" && !l.Found.Done && len(l.Found.Entries) < l.Found.Rest.Limit
}

func (l RecordList) pages() (first, next string) {
	if l.Later {
		first = l.Filter.URL()
	}
	if !l.Found.Done && l.Total != int64(len(l.Found.Entries)) {
		query := l.Filter.Query()
		query.Set("before", strconv.FormatInt(l.Found.Rest.To, 10))
		next = "/compliance/records?" + query.Encode()
	}
	return first, next
}

// RecordPath is the page of the entry at index.
func RecordPath(index int64) string { return "/compliance/records/" + strconv.FormatInt(index, 10) }

// SessionPath is the timeline of a session. Without an agent, it is that of all sessions with the id.
func SessionPath(agent, session string) string {
	return Link("/compliance/sessions", "session_id", session, "agent_id", agent)
}

var (
	recordLabels = map[search.Field]string{
		search.SessionID: "Session", search.Decision: "Decision", search.AgentID: "Agent", search.UserID: "User",
		search.Tool: "Tool", search.Hook: "Hook", search.Rule: "Rule evaluated", search.DecidedBy: "Deciding rule",
		search.Taint: "Taint", search.TaintBefore: "Taint before", search.RecordID: "Data record id", search.Channel: "Channel",
		search.CorrelationID: "Correlation id", search.ExecutionID: "Execution id", search.RequestID: "Request id",
		search.Owner: "Agent's owner", search.Source: "Source", search.Kind: "Kind of entry", search.Mark: "Checks, limits and more",
	}
	moreRecordFields = []search.Field{
		search.AgentID, search.UserID, search.Tool, search.Hook, search.Rule, search.DecidedBy, search.Taint,
		search.TaintBefore, search.RecordID, search.Channel, search.CorrelationID, search.ExecutionID,
		search.RequestID, search.Owner, search.Mark, search.Source, search.Kind,
	}
)

func (l RecordList) usesMoreFields() bool {
	return slices.ContainsFunc(moreRecordFields, func(field search.Field) bool { return l.Form.Values.Get(string(field)) != "" })
}

// form is the filter as its controls show it.
func (l RecordList) form(zone *time.Location) Form {
	if l.Form.Err == nil {
		l.Form.Values = l.Filter.Query()
	}
	return withLocalTimes(l.Form, zone)
}

// withLocalTimes spells from and to as a datetime-local control needs them, and names their zone.
// That is UTC if the viewer's clocks show one of the times twice, and it would be read as the other.
func withLocalTimes(form Form, zone *time.Location) Form {
	const layout = "2006-01-02T15:04:05.999"
	values := url.Values{}
	maps.Copy(values, form.Values)
	values.Set("zone", zone.String())
	for _, name := range []string{"from", "to"} {
		t, err := audit.ParseTime(values.Get(name))
		if err != nil {
			continue
		}
		values.Set(name, t.In(zone).Format(layout))
		if again, _ := time.ParseInLocation(layout, values.Get(name), zone); t.Sub(again).Abs() > time.Second && zone != time.UTC {
			return withLocalTimes(form, time.UTC)
		}
	}
	form.Values = values
	return form
}

func choiceOptions(choices []string) []Option {
	options := []Option{{Label: "Any"}}
	for _, choice := range choices {
		options = append(options, Option{Value: choice, Label: cmp.Or(hookTitles[audit.Hook(choice)], markTitle(choice))})
	}
	return options
}

func recordOptions(field search.Field) []Option {
	if field == search.Kind {
		return append([]Option{{Label: "Audit records"}}, choiceOptions(field.Choices())[1:]...)
	}
	return choiceOptions(field.Choices())
}

// entryRow is what a list says about an entry.
type entryRow struct {
	ledger.Columns
	Index      int64
	Kind       ledger.Kind
	RecordedAt time.Time
	Time       time.Time // the record's own, if it has one
	Source     identity.Actor
	Record     []byte
	Fate       *approval.Fate // of a call to the gate

	UserName, SourceName string // where those ids are of people who have signed in
}

func rowOf(entry ledger.Entry) entryRow {
	leaf, _ := ledger.ParseLeaf(entry.Leaf) // a damaged leaf shows as blanks, and its proof says so
	row := entryRow{Index: entry.Index, Kind: leaf.Kind, RecordedAt: leaf.RecordedAt.Time}
	row.Record, row.Source = ledger.Split(entry.Body)
	row.Columns = ledger.ColumnsOf(row.Kind, row.Source, row.Record)
	row.Time = cmp.Or(row.OccurredAt, row.RecordedAt)
	return row
}

func (r entryRow) imported() bool { return r.Source.Type == identity.ActorIngest }

func (r entryRow) ranAnyway() bool { return r.Fate != nil && r.Fate.RanAnyway() }

// allowsReading reports whether the entry lets a model read a response, which says nothing of whether its call was permitted.
func (r entryRow) allowsReading() bool {
	return audit.Hook(r.HookType) == audit.PostToolResponse && audit.Decision(r.Decision) == audit.Allow
}

// reportsError reports whether the gate was told that a call had failed. It then keeps a digest of the error.
func (r entryRow) reportsError() bool {
	return audit.Hook(r.HookType) == audit.PostToolResponse && canon.Member(r.Record, "input", "error", "digest") != nil
}

var hookTitles = map[audit.Hook]string{
	audit.PreContextInjection: "Context read", audit.PreToolCall: "Tool call", audit.MCPToolCall: "MCP tool call",
	audit.PostToolResponse: "Tool response", audit.PreOutput: "Output", audit.SecretAccess: "Secret access",
	audit.AgentInvocation: "Hand-over", audit.SessionReset: "Session reset",
}

func (r entryRow) namedEntry() (index int64, label string) {
	index, named := ledger.EntryNamedBy(r.Kind, r.Record)
	switch {
	case !named:
		return 0, ""
	case r.Kind == ledger.KindUnpermitted:
		return index, fmt.Sprintf("The call, entry %d", index)
	}
	return index, fmt.Sprintf("It showed entry %d", index)
}

func (r entryRow) text(names ...string) string { return canon.Text(canon.Member(r.Record, names...)) }

// status is what stands for a decision in an entry that is no audit record.
func (r entryRow) status() string {
	switch r.Kind {
	case ledger.KindBallot:
		return r.text("what")
	case ledger.KindEvent:
		return r.text("event", "decision")
	case ledger.KindWitness:
		return r.text("state")
	default:
		return ""
	}
}

func (r entryRow) badgesLabel() string {
	if r.Kind == ledger.KindWitness {
		return "State"
	}
	return "Decision"
}

func (r entryRow) title() string {
	return cmp.Or(hookTitles[audit.Hook(r.HookType)], markTitle(string(r.Kind)))
}

func (r entryRow) subject() string {
	input := func(name string) string { return ledger.Column(canon.Text(canon.Member(r.Record, "input", name))) }
	if named := cmp.Or(r.Tool, r.Channel); named != "" {
		return named
	}
	if name := r.text("name"); r.RequestID != "" && name != "" {
		return ledger.Column(name)
	}
	return cmp.Or(input("callee_agent_id"), input("secret_name"), input("source"), r.LineageID, r.RequestID)
}

// gist is the start of what the record says happened.
func (r entryRow) gist() string {
	const most = 160
	text := r.text
	gist := cmp.Or(text("reason"), Sentence(cmp.Or(text("code"), text("what"), text("event", "decision"), text("change"))), text("error"))
	if r.Kind == ledger.KindReading {
		gist += " read"
	}
	if r.Kind == ledger.KindTamper {
		gist = "In " + ledger.Tampering{Table: text("table"), Row: text("row"), Problem: text("problem")}.Error()
	}
	if r.Kind == ledger.KindExternal {
		return export.Vouching(r.Record) + ": " + gist
	}
	if r.Kind == ledger.KindChange && r.UserName != "" {
		gist += " for " + r.UserName
	}
	switch by := cmp.Or(text("by", "name"), r.SourceName); {
	case by == "" || r.imported():
	case gist == "":
		gist = "By " + by
	case r.Kind != ledger.KindChange || r.Source.ID != r.UserID:
		gist += " by " + by
	}
	if comment := text("comment"); comment != "" && !r.imported() {
		gist += ": " + strings.ReplaceAll(comment, "\n", " ")
	}
	if len(gist) > most {
		return strings.ToValidUTF8(gist[:most], "") + "…"
	}
	return gist
}
