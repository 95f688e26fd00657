package e2e

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/store/index"
)

// reaching is a server on which data about a few customers moves about.
type reaching struct {
	*keeping
	support, helper hooked
	random          *rand.Rand
	ids             []string // lineage that can be named as an input, whether or not it has arrived
	arrived         map[string]bool
	holds           map[string]string // by record id
}

func startReaching(t *testing.T, seed uint64) *reaching {
	k := startKeeping(t)
	k.Publish(lineagePolicy)
	return &reaching{
		keeping: k, random: rand.New(rand.NewPCG(seed, 14)), arrived: map[string]bool{}, holds: map[string]string{},
		support: hooked{k.Agent("support", identity.ScopeGate, identity.ScopeIngest, identity.ScopeRead), "s-1"},
		helper:  hooked{k.Agent("helper"), "s-1"},
	}
}

func (r *reaching) holdRecord(id string) {
	r.holds[id] = strings.TrimPrefix(r.hold("records", id), "/compliance/holds/")
}

// exported returns the lines of an export that are about data, and not about exports or purges.
func (r *reaching) exported(filter ...string) (lines []string) {
	path := r.log.StartExport("jsonl", filter...)
	_, err := r.Store.Exports.RunExport(r.t.Context())
	testkit.Check(r.t, err)
	for line := range bytes.Lines(r.log.Get(path + "/download").Want(http.StatusOK).Body) {
		if !bytes.Contains(line, []byte(`"kind":"purge_summary"`)) {
			lines = append(lines, string(line))
		}
	}
	return lines
}

// story is a record's trace and its chain of custody.
func (r *reaching) story(record string) []string {
	trace := r.log.Get("/v1/trace/forward?record_id=" + record).Want(http.StatusOK).Body
	return append(r.exported("of", "custody", "record_id", record), string(trace))
}

// purgeAndCompare fails if a purge changes the story of a held record.
func (r *reaching) purgeAndCompare() {
	r.t.Helper()
	testkit.Check(r.t, r.Store.Approvals.RunTimers(r.t.Context()))
	before := map[string][]string{}
	for record := range r.holds {
		before[record] = r.story(record)
	}
	r.purge()
	for record, was := range before {
		if now := r.story(record); !slices.Equal(now, was) {
			r.t.Fatalf("the purge took from %s:\n%s", record, slices.DeleteFunc(was, func(line string) bool { return slices.Contains(now, line) }))
		}
	}
}

func (r *reaching) wantTrueCoverage() {
	r.t.Helper()
	for record, id := range r.holds {
		coverage, err := r.Store.Purge.CoverageOf(r.t.Context(), id, index.Unbounded)
		testkit.Check(r.t, err)
		held, err := r.Store.Purge.HeldIndexes(r.t.Context(), id, 0, math.MaxInt64)
		if testkit.Check(r.t, err); coverage.Kinds.Total() != int64(len(held)) {
			r.t.Errorf("the hold on %s covers %d entries, but shows %+v", record, len(held), coverage)
		}
	}
}

func (r *reaching) pick(prefix string, n int) string { return fmt.Sprint(prefix, r.random.IntN(n)) }

func (r *reaching) someSession() hooked {
	return []hooked{r.support, r.support, r.helper}[r.random.IntN(3)].in(r.pick("s-", 8))
}

func (r *reaching) someInputs() (ids []string) {
	for range 1 + r.random.IntN(2) {
		if r.random.IntN(4) == 0 || r.ids == nil {
			r.ids = append(r.ids, r.pick("derived-", 40))
		}
		ids = append(ids, r.ids[len(r.ids)-1-r.random.IntN(min(len(r.ids), 8))])
	}
	return ids
}

func (r *reaching) note(id string) {
	if id != "" {
		r.ids = append(r.ids, id)
	}
}

func (r *reaching) derive() {
	id, more := r.pick("derived-", 40), ""
	switch r.random.IntN(6) {
	case 0:
		more = fmt.Sprintf(`"origin":{"record_id":%q},`, r.pick("c-", 5))
	case 1, 2:
		more = fmt.Sprintf(`"current_location":{"session_id":%q},`, r.pick("s-", 8))
	}
	if !r.arrived[id] {
		r.support.addLineage("{" + more + lineageLine(id, "INTERNAL", r.someInputs()...)[1:]).Want(http.StatusOK)
	}
	r.arrived[id] = true
	r.note(id)
}

func (r *reaching) importCall() {
	r.importLines(fmt.Sprintf(`{"timestamp":"2025-01-01T00:00:00Z","hook_type":"PRE_OUTPUT","decision":"ALLOW","reason":"r","session_id":%q,%s`+
		`"metadata":{"record_ids":[%q],"lineage_id":%q}}`,
		r.pick("s-", 12), []string{"", `"agent_id":"support",`}[r.random.IntN(2)], r.pick("c-", 8), r.someInputs()[0]))
}

func (r *reaching) importHandOver() {
	caller, callee := r.pick("support/s-", 12), r.pick("clerk/s-", 16)
	r.importLines(loggedCallee(r.random.IntN(60), caller, []string{"AGENT_INVOCATION", "POST_TOOL_RESPONSE"}[r.random.IntN(2)], "ALLOW", callee) +
		loggedSend(r.random.IntN(60), callee, "sms"))
}

func (r *reaching) moves() []func() {
	read := func() { r.note(r.someSession().read("web", customerArguments(r.pick("c-", 8))).LineageID) }
	cite := func() { r.note(r.someSession().send("console", r.someInputs()...).LineageID) }
	return []func(){
		read, read, cite, cite, r.derive, r.derive, r.derive, r.importCall, r.importHandOver,
		func() { r.note(r.someSession().send("console").LineageID) },
		func() { r.someSession().hook("SESSION_RESET", "{}") },
		func() { h := r.someSession(); h.Ask(h.session, "mail", `{"to":"a@corp.example"}`) },
		func() {
			r.note(r.support.in(r.pick("s-", 8)).hook("AGENT_INVOCATION", `{"callee_agent_id":"helper","task":"t","callee_session_id":%q}`, r.pick("s-", 8)).LineageID)
		},
		func() { testkit.Check(r.t, r.Store.Purge.ReachHolds(r.t.Context())) },
	}
}

func TestNoPurgeChangesAHeldRecordsTraceOrCustody(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := startReaching(t, seed)
			moves := r.moves()
			for round := range 5 {
				for range 25 {
					moves[r.random.IntN(len(moves))]()
				}
				if round < 2 {
					r.holdRecord(fmt.Sprint("c-", round))
				}
				r.days([]int{100, 400}[round%2])
				r.purgeAndCompare()
			}
			r.wantTrueCoverage()
			if r.number("SELECT count(*) FROM entries WHERE body IS NULL AND kind = 'lineage'") == 0 {
				t.Error("this seed never purges lineage")
			}
		})
	}
}

func TestAHoldFollowsARecordOutOfItsSessionAndNoFurther(t *testing.T) {
	r := startReaching(t, 0)
	r.holdRecord("c-17")
	read := r.support.read("crm", customerArguments("c-17")).LineageID
	testkit.Check(t, r.Store.Purge.ReachHolds(t.Context()))
	r.support.in("sender").send("console", read)
	r.support.addLineage(lineageLine("report", "INTERNAL", "totals"), lineageLine("totals", "INTERNAL", read), lineageLine("unrelated", "INTERNAL"))
	r.support.in("unrelated").read("crm", customerArguments("c-18"))

	r.days(400)
	r.purgeAndCompare()
	r.wantKept(2, "session_id = 'sender'")
	r.wantKept(2, "lineage_id IN ('report', 'totals')")
	r.wantKept(0, "'unrelated' IN (session_id, lineage_id)")
	r.wantTrueCoverage()
	if held, custody := r.exported("hold", r.holds["c-17"]), r.exported("of", "custody", "record_id", "c-17"); !slices.Equal(held, custody) {
		t.Errorf("the hold has %d entries, and the chain of custody %d", len(held), len(custody))
	}
}

func TestAHoldKeepsMoreThanOneStepCanRead(t *testing.T) {
	r := startReaching(t, 0)
	const length = 9000
	lines := []string{lineageLine("link-0", "INTERNAL", "source")}
	for i := 1; i < length; i++ {
		lines = append(lines, lineageLine(fmt.Sprint("link-", i), "INTERNAL", fmt.Sprint("link-", i-1)))
	}
	r.support.addLineage(lines...).Want(http.StatusOK)
	r.support.addLineage(`{"lineage_id":"source","origin":{"record_id":"c-17"}}`).Want(http.StatusOK)
	r.holdRecord("c-17")
	r.days(100)
	r.purge()
	r.wantKept(length+1, "kind = 'lineage'")
	r.wantTrueCoverage()
}

func TestAQuarantinedEventStaysUntilItIsReviewed(t *testing.T) {
	k := startKeeping(t)
	entry := canon.Member(k.log.Post("/v1/approval-events", `{"schema_version":"2.0.0"}`).Want(http.StatusOK).Body, "first_index")
	k.days(400)
	k.purge()
	k.wantKept(1, "kind = 'quarantine'")
	k.SignIn("compliance").Submit("/compliance/quarantine/" + string(entry) + "/review").Want(http.StatusSeeOther)
	k.purge()
	k.wantKept(0, "kind = 'quarantine'")
}

func TestAHoldFromTheFirstReleaseComesToKeepDerivedRecords(t *testing.T) {
	t.Parallel()
	storage := releasedStorage(t)
	// The release took this hold for complete, though it had not found the record derived from c-17.
	_, err := connect(t, storage.DatabaseURL).Exec(t.Context(), "UPDATE holds SET record_ids = '{c-17}', reached_idx = (SELECT size FROM ledger_head)")
	testkit.Check(t, err)
	r := serveReleased(t, storage)
	r.days(800)
	r.purge()
	r.wantKept(1, "lineage_id = 'totals'")
}
