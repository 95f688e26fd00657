package e2e

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"pgregory.net/rapid"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/internal/tally"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/store/index"
)

const listedPolicy = `
rules:
  - {id: refund, when: tool == "refund", effect: require_approval, expires_in: 3h}
  - {id: wire, when: tool == "wire", effect: require_approval, role: senior, expires_in: 2h}
  - {id: brief, when: tool == "brief", effect: require_approval, expires_in: 5m}
`

// manyRequests fills more than two blocks of request_sets, in waves that are minutes apart.
func manyRequests(k *keeping) (requests []approval.Request, now time.Time) {
	k.Publish(listedPolicy)
	agents := []*testkit.Caller{k.agent, k.Agent("bank")}
	for wave, size := range []int{1500, 900, 2000} {
		ids := make([]string, size)
		var asking sync.WaitGroup
		for worker := range 20 {
			asking.Go(func() {
				for i := worker; i < size; i += 20 {
					tool := []string{"refund", "wire", "refund", "refund", "refund", "refund", "brief"}[i%7]
					ids[i] = agents[i%5/4].Ask(fmt.Sprint(wave, "-", i/2), tool, fmt.Sprintf(`{"n":%d}`, i)).Request.ID
				}
			})
		}
		asking.Wait()
		k.Advance(time.Duration(7-3*wave) * time.Minute)
		senior := k.SignIn("senior")
		for i := 0; i < 140; i += 7 {
			senior.Approve(ids[i]).Want(http.StatusSeeOther)
			senior.Reject(ids[size-size%7-i-6], "No.").Want(http.StatusSeeOther)
		}
		k.agent.Claim(ids[0], "refund", `{"n":0}`).Want(http.StatusOK)
	}
	rows, _ := k.sql.Query(k.t.Context(), "SELECT state FROM requests ORDER BY idx DESC")
	states, err := pgx.CollectRows(rows, pgx.RowTo[[]byte])
	testkit.Check(k.t, err)
	requests = make([]approval.Request, len(states))
	for i, state := range states {
		testkit.Check(k.t, json.Unmarshal(state, &requests[i]))
	}
	now, err = k.Store.DB.Now(k.t.Context())
	testkit.Check(k.t, err)
	return requests, now
}

func idsWhere(requests []approval.Request, keep func(approval.Request) bool) (ids []string) {
	for _, r := range requests {
		if keep(r) {
			ids = append(ids, r.ID)
		}
	}
	return ids
}

func unsetOr(wanted, value string) bool { return wanted == "" || wanted == value }

func TestListsOfManyRequestsAgreeWithReadingThemAll(t *testing.T) {
	k := startKeeping(t)
	requests, now := manyRequests(k)
	t.Run("search", func(t *testing.T) { rapid.Check(t, func(t *rapid.T) { compareRequestSearch(t, k, requests) }) })
	t.Run("desk", func(t *testing.T) { compareDesks(t, k, requests, now) })

	for _, later := range []time.Duration{0, 2 * time.Minute, 5 * time.Minute, time.Hour} {
		k.Advance(later)
		d, err := k.Store.Dashboard.Dashboard(t.Context(), tally.DefaultWindow, time.UTC)
		testkit.Check(t, err)
		want := make([]int64, len(tally.Waits))
		for _, r := range requests {
			if r.Status == approval.Pending {
				want[slices.Index(tally.Waits, tally.WaitOf(d.Now.Sub(r.RequestedAt.Time)-time.Nanosecond))]++
			}
		}
		if !slices.Equal(d.Queue, want) {
			t.Errorf("the queue by age is %v, want %v", d.Queue, want)
		}
	}

	k.days(366)
	k.purge()
	if k.number("SELECT count(*) FROM requests") == int64(len(requests)) {
		t.Fatal("no request was purged")
	}
	if wrong := k.number(`SELECT count(*) FROM request_sets s
		FULL JOIN (SELECT term, number / 2048 AS block, count(*) FROM requests, unnest(terms) term GROUP BY 1, 2) r
		ON r.term COLLATE "C" = s.term AND r.block = s.block WHERE bit_count(s.members) IS DISTINCT FROM r.count`); wrong > 0 {
		t.Errorf("%d sets differ from the requests after a purge", wrong)
	}
}

func compareRequestSearch(t *rapid.T, k *keeping, requests []approval.Request) {
	maybe := func(label string, values ...string) string {
		return rapid.SampledFrom(append(make([]string, 2*len(values)), values...)).Draw(t, label)
	}
	timeOf := func(r approval.Request) time.Time {
		if r.Status == approval.Pending {
			return r.RequestedAt.Time
		}
		return r.DecidedAt.Time
	}
	some := func(label string) approval.Request {
		return requests[rapid.IntRange(0, len(requests)-1).Draw(t, label)]
	}
	f := search.RequestFilter{
		AgentID: maybe("agent", "support", "bank"), Tool: maybe("tool", "refund", "wire", "none"),
		Outcome: maybe("outcome", "pending", "approved", "rejected"), Claimed: maybe("claimed", "true", "false"),
		TookAtLeast: rapid.SampledFrom([]time.Duration{0, 0, 0, 2 * time.Minute, 5 * time.Minute}).Draw(t, "took"),
	}
	if rapid.Bool().Draw(t, "since") {
		f.From = timeOf(some("from"))
	}
	if rapid.Bool().Draw(t, "until") {
		f.To = timeOf(some("to"))
	}
	selects := func(r approval.Request) bool {
		return unsetOr(f.AgentID, r.Action.AgentID) && unsetOr(f.Tool, r.Name()) && unsetOr(f.Claimed, fmt.Sprint(!r.ClaimedAt.IsZero())) &&
			(unsetOr(f.Outcome, r.Decision) || f.Outcome == r.Status) && !timeOf(r).Before(f.From) && (f.To.IsZero() || timeOf(r).Before(f.To)) &&
			(f.TookAtLeast == 0 || r.DecidedAt.Sub(r.RequestedAt.Time) >= f.TookAtLeast)
	}
	before := some("before").Index
	found, err := k.Store.Desk.FindRequests(t.Context(), f, index.Scan{To: before, Backward: true, Limit: 30}, math.MaxInt64)
	var got []string
	for _, r := range found.Requests {
		got = append(got, r.ID)
	}
	want := idsWhere(requests, func(r approval.Request) bool { return r.Index < before && selects(r) })
	if total := len(idsWhere(requests, selects)); err != nil || found.Total != int64(total) || !slices.Equal(got, want[:min(len(want), 30)]) {
		t.Fatalf("%+v finds %d, want %d; first %v; %v", f, found.Total, total, got, err)
	}
}

func compareDesks(t *testing.T, k *keeping, requests []approval.Request, now time.Time) {
	queue := slices.Clone(requests)
	slices.Reverse(queue)
	slices.SortStableFunc(queue, func(a, b approval.Request) int { return a.ExpiresAt.Compare(b.ExpiresAt.Time) })
	for _, p := range []identity.Person{
		{ID: "someone", Roles: []string{identity.Reviewer}},
		{ID: k.SignIn("senior").ID, Roles: []string{identity.Reviewer, "senior"}},
		{ID: "owner", Handles: []string{"maker@example.com"}, Roles: []string{identity.Reviewer}},
	} {
		waits := func(r approval.Request) bool { return r.Awaits(p, now) }
		for _, f := range []search.DeskFilter{
			{View: search.WaitingForMe}, {View: search.WaitingForMe, AgentID: "bank", Tool: "wire"}, {View: search.WaitingForMe, Tool: "brief"},
			{View: search.AllVisible, AgentID: "bank", Level: "PUBLIC"}, {View: search.DecidedByMe},
		} {
			from, shows := requests, func(r approval.Request) bool { return r.VisibleTo(p) }
			switch f.View {
			case search.WaitingForMe:
				from, shows = queue, waits
			case search.DecidedByMe:
				shows = func(r approval.Request) bool { return slices.Contains(r.Reviewers(), p.ID) }
			}
			want := idsWhere(from, func(r approval.Request) bool {
				return shows(r) && unsetOr(f.AgentID, r.Action.AgentID) && unsetOr(f.Tool, r.Name()) && unsetOr(f.Level, r.Action.Level.String())
			})
			var got []string
			for more := true; more; more = f.After.Index > 0 {
				d, err := k.Store.Desk.Desk(t.Context(), p, f)
				testkit.Check(t, err)
				if waiting := len(idsWhere(requests, waits)); got == nil && d.Waiting != waiting {
					t.Errorf("%d wait for %s, want %d", d.Waiting, p.ID, waiting)
				}
				got, f.After = append(got, idsWhere(d.Requests, func(approval.Request) bool { return true })...), d.Next
			}
			if !slices.Equal(got, want) {
				t.Errorf("%+v lists %d requests for %s, want %d in order", f, len(got), p.ID, len(want))
			}
		}
		arrivals, err := k.Store.Desk.Arrivals(t.Context(), p, search.DeskFilter{}, requests[2500].Index)
		if want := len(idsWhere(requests[:2501], waits)); err != nil || arrivals != want {
			t.Errorf("%d arrivals for %s, want %d: %v", arrivals, p.ID, want, err)
		}
	}
}
