package e2e

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/retention"
	"github.com/countersign-desk/countersign/internal/tally"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/store/index"
)

// keepingModel plays random work against a server, and says from its own notes what a purge must leave.
type keepingModel struct {
	*keeping
	random  *rand.Rand
	setting retention.Setting
	entries []modelEntry // those not yet purged
	read    int64
	holds   []*modelHold
}

type modelEntry struct {
	Index                                 int64
	Kind                                  string
	Recorded, At                          time.Time
	Session, Agent, User, Request, Source string
	Records                               []string
}

type modelHold struct {
	path, field, name string
	from, to          time.Time // both zero for all time
	released          time.Time
	reached           map[[2]string]bool // by session and agent
}

const anyAgent = "*"

func (m *keepingModel) pick(prefix string, n int) string { return fmt.Sprint(prefix, m.random.IntN(n)) }

func (m *keepingModel) now() time.Time {
	now, err := m.Store.DB.Now(m.t.Context())
	testkit.Check(m.t, err)
	return now
}

func (m *keepingModel) importSome() {
	var lines strings.Builder
	now := m.now()
	for range 1 + m.random.IntN(3)*m.random.IntN(250) {
		age := time.Duration(m.random.ExpFloat64() * float64([]time.Duration{time.Hour, 20 * retention.Day, 200 * retention.Day}[m.random.IntN(3)]))
		fmt.Fprintf(&lines, `{"timestamp":%q,"hook_type":"PRE_OUTPUT","session_id":%q,"agent_id":%q,"user_id":%q,"decision":%q,"reason":"r",`+
			`"rules_evaluated":[%q],"input":{"target_channel":%q},"taint_before":"INTERNAL","taint_after":%q,"metadata":{"record_ids":[%q]}}`+"\n",
			canon.At(now.Add(-age)), m.pick("s", 40), m.pick("a", 3), m.pick("u", 6), []string{"ALLOW", "BLOCK"}[m.random.IntN(2)],
			m.pick("rule", 3), m.pick("channel", 2), []string{"PUBLIC", "INTERNAL"}[m.random.IntN(2)], m.pick("c", 60))
	}
	m.importLines(lines.String())
}

func (m *keepingModel) useTheGate() {
	session, user, customer := m.pick("s", 6), m.pick("u", 6), m.pick("c", 6)
	tool := []string{"lookup", "wipe", "refund", "refund", "refund", "close_account"}[m.random.IntN(6)]
	answer := m.call(session, user, tool, customer)
	if request := answer.Request; request != nil && request.Status == "pending" {
		switch m.random.IntN(5) {
		case 0:
			m.SignIn("reviewer").Reject(request.ID, "No").Want(http.StatusSeeOther)
		case 1:
			m.SignIn("senior").Approve(request.ID).Want(http.StatusSeeOther)
		case 2, 3:
			m.SignIn("reviewer").Approve(request.ID).Want(http.StatusSeeOther)
			m.agent.Claim(request.ID, tool, customerArguments(customer)).Want(http.StatusOK)
		}
	}
	m.respond(session, tool, answer, "words")
}

func (m *keepingModel) placeHold() {
	i := m.random.IntN(5)
	h := &modelHold{field: []string{"users", "sessions", "agents", "records", ""}[i], reached: map[[2]string]bool{}}
	h.name = m.pick([]string{"u", "s", "a", "c", ""}[i], 4)
	fields := []string{h.field, h.name}
	if h.field == "" || m.random.IntN(3) == 0 {
		h.from = m.now().Add(-time.Duration(m.random.IntN(40))*retention.Day - time.Hour).UTC().Truncate(time.Second)
		h.to = h.from.Add(time.Duration(1+m.random.IntN(30)) * retention.Day)
		fields = append(fields, "from", h.from.Format(time.RFC3339), "to", h.to.Format(time.RFC3339))
	}
	h.path = m.hold(fields...)
	m.holds = append(m.holds, h)
}

func (m *keepingModel) releaseHold() {
	if i := slices.IndexFunc(m.holds, func(h *modelHold) bool { return h.released.IsZero() }); i >= 0 {
		m.holds[i].released = m.now()
		m.release(m.holds[i].path)
	}
}

func (m *keepingModel) changePeriods() {
	wanted := retention.Periods{Entries: 1 + m.random.IntN(40), Lineage: 1 + m.random.IntN(40), Sessions: 1 + m.random.IntN(40)}
	m.setting = m.setting.Change(wanted, m.now())
	m.keepFor(wanted)
}

// passTime never adds up to whole days, so that nothing expires within a moment of a purge.
func (m *keepingModel) passTime() {
	m.Advance(time.Duration(m.random.IntN(25))*retention.Day + 17*time.Minute)
	testkit.Check(m.t, m.Store.Approvals.RunTimers(m.t.Context()))
}

// follow lets the dashboard's counts and the search index catch up.
func (m *keepingModel) follow() {
	testkit.Check(m.t, m.Store.Dashboard.Tally(m.t.Context()))
	for worked := true; worked; {
		var err error
		worked, err = m.Store.Index.IndexStep(m.t.Context())
		testkit.Check(m.t, err)
	}
}

// compareCoverage holds the count that the form shows to the entries that a purge would spare.
func (m *keepingModel) compareCoverage() {
	for _, h := range m.holds {
		if !h.released.IsZero() {
			continue
		}
		id := strings.TrimPrefix(h.path, "/compliance/holds/")
		coverage, err := m.Store.Purge.CoverageOf(m.t.Context(), id, index.Bounded)
		testkit.Check(m.t, err)
		held, err := m.Store.Purge.HeldIndexes(m.t.Context(), id, 0, math.MaxInt64)
		if testkit.Check(m.t, err); coverage.Kinds.Total() != int64(len(held)) {
			m.t.Fatalf("%+v covers %d entries, but shows %+v", h, len(held), coverage)
		}
	}
}

func (m *keepingModel) readNew() {
	rows, _ := m.sql.Query(m.t.Context(), `SELECT idx, kind, recorded_at, coalesce(occurred_at, recorded_at), coalesce(session_id, ''),
		coalesce(agent_id, ''), coalesce(user_id, ''), coalesce(request_id, ''), source_type, record_ids
		FROM entries WHERE idx >= $1 ORDER BY idx`, m.read)
	fresh, err := pgx.CollectRows(rows, pgx.RowToStructByPos[modelEntry])
	testkit.Check(m.t, err)
	m.entries, m.read = append(m.entries, fresh...), m.read+int64(len(fresh))
	for _, e := range m.entries {
		for _, h := range m.holds {
			if h.field == "records" && slices.Contains(e.Records, h.name) || h.field == "users" && e.User == h.name {
				h.reached[[2]string{e.Session, e.Agent}], h.reached[[2]string{e.Session, anyAgent}] = true, true
			}
		}
	}
}

// covers reports whether the hold covers something that lasted from first to last.
func (h *modelHold) covers(e modelEntry, first, last, now time.Time) bool {
	inForce := h.released.IsZero() || now.Before(h.released.Add(30*retention.Day))
	if inTime := h.from.IsZero() || !last.Before(h.from) && first.Before(h.to); !inForce || !inTime {
		return false
	}
	reached := h.reached[[2]string{e.Session, e.Agent}]
	switch h.field {
	case "users":
		return e.User == h.name || e.User == "" && reached
	case "sessions":
		return e.Session == h.name
	case "agents":
		return e.Agent == h.name
	case "records":
		return reached || e.Source == "ingest" && h.reached[[2]string{e.Session, anyAgent}]
	}
	return true
}

func (m *keepingModel) held(e modelEntry, first, last, now time.Time) bool {
	return slices.ContainsFunc(m.holds, func(h *modelHold) bool { return h.covers(e, first, last, now) })
}

func (e modelEntry) partOfRequest() bool {
	return e.Request != "" && slices.Contains([]string{"evidence", "request", "ballot", "event", "claim"}, e.Kind)
}

// keptRequests returns the opening entry of each request that is pending, held or not yet expired.
func (m *keepingModel) keptRequests(now time.Time, cutoffs retention.Cutoffs) map[string]modelEntry {
	parts := map[string][]modelEntry{}
	for _, e := range m.entries {
		if e.partOfRequest() {
			parts[e.Request] = append(parts[e.Request], e)
		}
	}
	kept := map[string]modelEntry{}
	for id, all := range parts {
		first, last := all[1], all[len(all)-1] // the evidence comes before the opening
		ended := slices.ContainsFunc(all, func(e modelEntry) bool { return e.Kind == "event" })
		if !ended || last.Recorded.After(cutoffs.Entries) || m.held(first, first.Recorded, last.Recorded, now) {
			kept[id] = first
		}
	}
	return kept
}

// mustStay says whether a purge must leave e. It must remove every other entry but a change,
// which a policy or a hold may stand on.
func (m *keepingModel) mustStay(e modelEntry, now time.Time, cutoffs retention.Cutoffs, requests map[string]modelEntry) bool {
	cutoff := cutoffs.Entries
	if e.Kind == "lineage" {
		cutoff = cutoffs.Lineage
		for _, r := range requests {
			if r.Session == e.Session && r.Agent == e.Agent && r.Index > e.Index {
				return true
			}
		}
	}
	_, requestKept := requests[e.Request]
	return e.Kind == "purge" || e.Kind == "key" || e.Recorded.After(cutoff) || requestKept || !e.partOfRequest() && m.held(e, e.At, e.At, now)
}

func (m *keepingModel) purgeAndCompare() {
	m.readNew()
	now := m.now()
	cutoffs := m.setting.At(now).Periods.CutoffsAt(now)
	requests := m.keptRequests(now, cutoffs)
	m.purge()

	rows, _ := m.sql.Query(m.t.Context(), "SELECT idx FROM entries WHERE body IS NOT NULL ORDER BY idx")
	left, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	testkit.Check(m.t, err)
	m.entries = slices.DeleteFunc(m.entries, func(e modelEntry) bool {
		_, kept := slices.BinarySearch(left, e.Index)
		if stays := m.mustStay(e, now, cutoffs, requests); stays && !kept || !stays && kept && e.Kind != "change" {
			m.t.Fatalf("kept is %v for %+v at %v under %+v", kept, e, now, m.setting)
		}
		return !kept
	})
}

func (m *keepingModel) compareFigures() {
	officer, window := m.SignIn("compliance"), tally.Windows[m.random.IntN(len(tally.Windows))].Name
	if m.wantTrueFigures(officer, "/compliance?window="+window) == 0 {
		m.t.Fatal("the dashboard has no figures")
	}
	m.wantTrueFigures(officer, "/compliance/oversight?window="+window)
}

func TestPurgeAgreesWithAPlainReadingOfTheRules(t *testing.T) {
	for _, seed := range []uint64{1, 2, 3} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := &keepingModel{keeping: startKeeping(t), random: rand.New(rand.NewPCG(seed, 9)), setting: retention.Setting{Periods: retention.Defaults}}
			m.changePeriods()
			moves := []func(){
				m.importSome, m.importSome, m.useTheGate, m.useTheGate, m.useTheGate, m.useTheGate, m.placeHold, m.releaseHold,
				m.changePeriods, m.passTime, m.passTime, m.follow, m.purgeAndCompare, m.purgeAndCompare, m.compareFigures,
			}
			for range 90 {
				moves[m.random.IntN(len(moves))]()
			}
			m.passTime()
			m.purgeAndCompare()
			m.compareFigures()
			m.compareCoverage()
			ledgerWantSound(t, m.Server)
			if m.number("SELECT count(*) FROM entries WHERE body IS NULL") == 0 {
				t.Error("this seed never purges anything")
			}
		})
	}
}
