package views

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/countersign-desk/countersign/internal/agent"
	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/search"
)

var deskViewNames = map[string]string{
	search.WaitingForMe: "Waiting for me",
	search.AssignedToMe: "Assigned to me",
	search.BreakGlass:   "Break-glass",
	search.DecidedByMe:  "Decided by me",
	search.MadeForMe:    "Asked for me",
	search.AllVisible:   "All",
}

var deskViewNotes = map[string]string{
	search.AssignedToMe: "Requests that you or a colleague assign to you appear here.",
	search.BreakGlass:   "Pending requests that you could decide alone in an emergency appear here.",
	search.DecidedByMe:  "Requests that you approve, reject or escalate appear here.",
	search.MadeForMe:    "Requests made by your agents, or on your behalf, appear here.",
	search.AllVisible:   "Every request that your roles let you see appears here.",
}

var shortcutList = [][2]string{
	{"j", "Next request"}, {"k", "Previous request"}, {"Enter", "Open it"}, {"u", "Back to the desk"}, {"Esc", "Leave the form, to choose again"},
	{"a", "Choose approve"}, {"r", "Choose reject"}, {"q", "Choose to send back with a question"}, {"e", "Choose escalate"},
	{"f", "Filters"}, {"n", "Show new arrivals"}, {"?", "This help"},
}

// RequestURL is the address of a request's page.
func RequestURL(id string) string { return "/requests/" + url.PathEscape(id) }

// RequestURLIn is RequestURL for one that is opened from the desk's list with this query.
func RequestURLIn(id, query string) string {
	if query == "" {
		return RequestURL(id)
	}
	return RequestURL(id) + "?in=" + url.QueryEscape(query)
}

// ReceiptURL is the address of a request's receipt.
func ReceiptURL(id string) string { return RequestURL(id) + "/receipt" }

// FirstView is the view of the desk on which p starts.
func FirstView(p identity.Person) string {
	switch {
	case decides(p):
		return search.WaitingForMe
	case p.Has(identity.Override):
		return search.BreakGlass
	}
	return search.AllVisible
}

func decides(p identity.Person) bool { return p.Has(identity.Reviewer) || p.Has(identity.Admin) }

func (DeskPage) viewURL(p identity.Person, view string) string {
	if view == FirstView(p) {
		view = ""
	}
	return Link("/requests", "view", view)
}

func (d DeskPage) tabs(p identity.Person) (tabs []Tab) {
	add := func(view string, count int) {
		tab := Tab{Label: deskViewNames[view], Href: d.viewURL(p, view), Current: view == d.Filter.View}
		if count > 0 {
			tab.Count = Count(count)
		}
		tabs = append(tabs, tab)
	}
	if decides(p) {
		add(search.WaitingForMe, d.Waiting)
		add(search.AssignedToMe, d.Assigned)
	}
	if p.Has(identity.Override) {
		add(search.BreakGlass, d.Overridable)
	}
	if decides(p) || p.Has(identity.Override) {
		add(search.DecidedByMe, 0)
	}
	add(search.AllVisible, 0)
	add(search.MadeForMe, 0)
	return tabs
}

func (d DeskPage) headings() []string {
	if d.Filter.IsQueue() {
		return []string{"Action", "Asked by", "Level", Numeric("Time left")}
	}
	return []string{"Action", "Asked by", "Level", "Outcome", "Asked"}
}

func (d DeskPage) pages(ctx context.Context) (first, next string) {
	if d.Filter.After.Index > 0 {
		first = WithQuery(ctx, "after", "")
	}
	if d.Next.Index > 0 {
		next = WithQuery(ctx, "after", d.Next.String())
	}
	return first, next
}

func firstCall(publicURL string) string {
	return `KEY=$(countersign keys create --agent first-agent --owner owner@example.com)
curl ` + agent.ShellCommand(publicURL+"/v1/gate") + ` -H "Authorization: Bearer $KEY" \
  --json '{"session_id": "s-1", "input": {"tool_name": "say_hello", "arguments": {}}}'`
}

func inWords(names []string) []Option {
	options := make([]Option, len(names))
	for i, name := range names {
		options[i] = Option{Value: name, Label: Sentence(name)}
	}
	return options
}

func firstFew(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return strings.Join(names[:most], ", ") + " and " + Count(len(names)-most) + " more"
}

// rowURL keeps the list's filter, for the way back and for the next request. A plain list of past requests has none to keep.
func (d DeskPage) rowURL(r approval.Request) string {
	narrowing := d.Filter
	narrowing.After = search.DeskCursor{}
	if !narrowing.Narrows() && (d.Filter.View == search.WaitingForMe || !d.Filter.IsQueue()) {
		return RequestURL(r.ID)
	}
	return RequestURLIn(r.ID, narrowing.Query().Encode())
}

// stillOpen reports whether a list must go on asking what becomes of a request.
func stillOpen(fate approval.Fate, r approval.Request) bool {
	return fate.Outcome == approval.Pending || fate.Outcome == approval.Approved && r.Control == nil && !fate.Claimed && !fate.Lapsed
}

// outcomesURL is where the rows' outcomes are refreshed from.
func (d DeskPage) outcomesURL() string {
	query := url.Values{"view": {d.Filter.View}}
	for _, r := range d.Requests {
		if stillOpen(r.Fate(d.Now), r) {
			query.Add("id", r.ID)
		}
	}
	return "/requests/outcomes?" + query.Encode()
}

// needsByRole keeps, for each role, the need that lacks most: one approval counts toward them all.
func needsByRole(r approval.Request) (needs []approval.Need) {
	lacks := func(n approval.Need) int { return n.Rule.Approvals - len(n.ApprovedBy) }
	for _, need := range r.Needs {
		if i := slices.IndexFunc(needs, func(n approval.Need) bool { return n.Role == need.Role }); i < 0 {
			needs = append(needs, need)
		} else if lacks(need) > lacks(needs[i]) {
			needs[i] = need
		}
	}
	return needs
}

func approvalsOf(r approval.Request) (given, wanted int) {
	for _, need := range needsByRole(r) {
		given, wanted = given+len(need.ApprovedBy), wanted+need.Rule.Approvals
	}
	return given, wanted
}

// whoIs names someone, or returns you if it is the viewer.
func whoIs(ctx context.Context, who *approval.Who, you string) string {
	if who.ID == FrameOf(ctx).Person.ID {
		return you
	}
	return Visible(who.Name)
}
