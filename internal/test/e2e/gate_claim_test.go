package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func TestGateAClaimIsBoundToItsInputAndToTodaysPolicy(t *testing.T) {
	s, agent := gateStart(t)
	reviewer := s.SignIn("reviewer")
	amounts := []string{`{"amount":9007199254740992}`, `{"amount":9007199254740993}`, `{"amount":100}`}
	ids := make([]string, len(amounts))
	var asking sync.WaitGroup
	for i, amount := range amounts {
		asking.Go(func() { ids[i] = agent.Ask("s", "refund", amount).Request.ID })
	}
	asking.Wait()
	reviewer.Approve(ids[1]).Want(http.StatusSeeOther)
	agent.Claim(ids[0], "refund", amounts[0]).WantProblem(http.StatusConflict, "not_approved")
	agent.Claim(ids[2], "refund", amounts[2]).WantProblem(http.StatusConflict, "not_approved")
	agent.Claim(ids[1], "refund", amounts[0]).WantProblem(http.StatusConflict, "input_mismatch")
	s.Agent("other").Claim(ids[1], "refund", amounts[1]).WantProblem(http.StatusNotFound, "not_found")
	if n := gateCount(t, s, "kind = 'refusal' AND request_id = $1 AND position('input_mismatch' IN body) > 0", ids[1]); n != 1 {
		t.Errorf("the mismatch was recorded %d times", n)
	}
	for range 2 {
		claim := agent.Post("/v1/requests/"+ids[1]+"/claim", client.Claim{Input: testkit.ToolInput("refund", amounts[1])}, "Idempotency-Key", "k")
		if !strings.Contains(string(claim.Want(http.StatusOK).Body), amounts[1]) {
			t.Errorf("claimed %s", claim.Body)
		}
	}
	agent.Claim(ids[1], "refund", amounts[1]).WantProblem(http.StatusConflict, "already_claimed")

	reviewer.Approve(ids[2]).Want(http.StatusSeeOther)
	for _, stricter := range []string{"default: block", "rules: [{id: two, when: 'true', effect: require_approval, approvals: 2}]"} {
		s.Publish(stricter)
		agent.Claim(ids[2], "refund", amounts[2]).WantProblem(http.StatusConflict, "blocked")
	}
	s.Publish("default: require_approval")
	agent.Claim(ids[2], "refund", amounts[2]).Want(http.StatusOK)
}

func TestGateTheSameActionJoinsOrIsRebuffed(t *testing.T) {
	s, agent := gateStart(t)
	ask := func() client.Answer { return agent.Ask("s", "refund", `{"amount": 5}`) }
	ids := make([]string, 20)
	var asking sync.WaitGroup
	for i := range ids {
		asking.Go(func() { ids[i] = ask().Request.ID })
	}
	asking.Wait()
	if ids = slices.Compact(ids); len(ids) != 1 {
		t.Fatalf("twenty asks opened %v", ids)
	}
	forSomeone := gateCall("refund", `{"amount": 5}`)
	forSomeone.RequestedBy = "someone@example.com"
	if agent.Gate(forSomeone).Request.ID == ids[0] || agent.Ask("t", "refund", `{"amount": 5}`).Request.ID == ids[0] {
		t.Error("another maker or session joined")
	}

	s.SignIn("reviewer").Reject(ids[0], "Not for this order").Want(http.StatusSeeOther)
	if answer := ask(); answer.Decision != "BLOCK" || !strings.Contains(answer.Reason, "Not for this order") {
		t.Errorf("after the rejection: %+v", answer)
	}
	s.Advance(31 * time.Minute)
	second := ask().Request.ID
	s.SignIn("reviewer").Approve(second).Want(http.StatusSeeOther)
	if joined := ask().Request; second == ids[0] || joined.ID != second || joined.Decision != "approved" {
		t.Errorf("while it can be claimed: %+v", joined)
	}
	agent.Claim(second, "refund", `{"amount": 5}`).Want(http.StatusOK)
	if ask().Request.ID == second {
		t.Error("it joined a claimed request")
	}
}

func TestGateTwentyDecisionsGiveOneEventAndTwentyClaimsOneSuccess(t *testing.T) {
	s, agent := gateStart(t)
	servers := []*testkit.Server{s, s.Replica()}
	id := agent.Ask("s", "refund", `{}`).Request.ID
	race := func(try func(i int) testkit.Response, won int) {
		t.Helper()
		statuses := make([]int, 20)
		var racing sync.WaitGroup
		for i := range statuses {
			racing.Go(func() { statuses[i] = try(i).Status })
		}
		racing.Wait()
		if slices.Sort(statuses); statuses[0] != won || statuses[1] != http.StatusConflict || statuses[19] != http.StatusConflict {
			t.Fatalf("the answers were %v", statuses)
		}
	}
	people := make([]*testkit.Caller, 20)
	for i := range people {
		people[i] = s.Person(fmt.Sprint("reviewer-", i), identity.Reviewer).On(servers[i%2])
	}
	digest := people[0].EvidenceDigest(id)
	race(func(i int) testkit.Response {
		return people[i].ApproveEvidence(id, digest)
	}, http.StatusSeeOther)
	race(func(i int) testkit.Response { return agent.On(servers[i%2]).Claim(id, "refund", `{}`) }, http.StatusOK)
	for kind, want := range map[string]int{"ballot": 1, "event": 1, "claim": 1, "refusal": 38} {
		if got := gateCount(t, s, "kind = $1", kind); got != want {
			t.Errorf("%d entries of the kind %s, want %d", got, kind, want)
		}
	}
}

func TestGateALateApprovalKeepsTheWholeClaimWindow(t *testing.T) {
	s, agent := gateStart(t)
	reviewer := s.SignIn("reviewer")
	ids := []string{agent.Ask("s", "refund", `{"n": 0}`).Request.ID, agent.Ask("s", "refund", `{"n": 1}`).Request.ID}
	s.Advance(29 * time.Minute)
	for _, id := range ids {
		reviewer.Approve(id).Want(http.StatusSeeOther)
	}
	s.Advance(14 * time.Minute)
	agent.Claim(ids[0], "refund", `{"n": 0}`).Want(http.StatusOK)
	s.Advance(time.Minute)
	agent.Claim(ids[1], "refund", `{"n": 1}`).WantProblem(http.StatusConflict, "claim_expired")
}

func TestGateRequestsOutliveAKillAndExpireOnceAcrossDowntime(t *testing.T) {
	s, agent := gateStart(t)
	process := s.Spawn()
	var ids []string
	for i := range 6 {
		ids = append(ids, agent.Ask("s", "refund", fmt.Sprintf(`{"n": %d}`, i)).Request.ID)
	}
	process.Kill()
	process = s.Spawn()
	for _, id := range ids[1:] {
		s.SignIn("reviewer").Approve(id).Want(http.StatusSeeOther)
	}
	process.Kill()
	s.Advance(time.Hour)
	s.Spawn()
	testkit.Check(t, s.Store.Approvals.RunTimers(t.Context())) // a second sweeper
	agent.Post("/v1/requests/"+ids[0]+"/cancel", nil).WantProblem(http.StatusConflict, "expired")
	if agent.Get("/v1/requests/"+ids[0]+"/event").Text("decision") != "expired" || gateCount(t, s, "kind = 'event' AND request_id = $1", ids[0]) != 1 {
		t.Error("it did not end in exactly one expired event")
	}
}

func TestGateAWaitingAgentWakesOnAnotherReplicaWithoutTheHint(t *testing.T) {
	s, agent := gateStart(t)
	replica, reviewer := s.Replica(), s.SignIn("reviewer")
	id := agent.Ask("s", "refund", `{}`).Request.ID
	if status := agent.Get("/v1/requests/" + id + "?wait=0.05").Text("status"); status != "pending" {
		t.Fatalf("after a short wait it is %s", status)
	}
	woken := make(chan string)
	go func() { woken <- agent.On(replica).Get("/v1/requests/" + id + "?wait=60").Text("decision") }()
	conn := s.SQL()
	testkit.Eventually(t, "both listeners are cut", func() bool {
		cut, err := conn.Exec(t.Context(), `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
			WHERE datname = current_database() AND query LIKE 'LISTEN%'`)
		return err == nil && cut.RowsAffected() > 0 && replica.Store.Approvals.Waiting() == 1
	})
	reviewer.Approve(id).Want(http.StatusSeeOther)
	if decision := <-woken; decision != "approved" {
		t.Errorf("the agent heard %q", decision)
	}
}

func TestGateStopsAndRevokedKeysHoldOnEveryReplicaAtOnce(t *testing.T) {
	s, agent := gateStart(t)
	far := agent.On(s.Replica())
	id := far.Ask("s", "refund", `{}`).Request.ID
	s.SignIn("reviewer").Approve(id).Want(http.StatusSeeOther)
	for _, whom := range []string{"support", ""} {
		far.Post("/v1/gate", gateCall("get_x", `{}`), "Idempotency-Key", "k").Want(http.StatusOK)
		testkit.Check(t, s.Store.Access.SetStopped(t.Context(), identity.Command(), whom, true))
		if far.Post("/v1/gate", gateCall("get_x", `{}`), "Idempotency-Key", "k").Text("decision") != "BLOCK" || far.Ask("s", "get_x", `{}`).Decision != "BLOCK" {
			t.Error("a stopped agent was allowed")
		}
		far.Claim(id, "refund", `{}`).WantProblem(http.StatusConflict, "blocked")
		testkit.Check(t, s.Store.Access.SetStopped(t.Context(), identity.Command(), whom, false))
	}
	far.Claim(id, "refund", `{}`).Want(http.StatusOK)

	key, err := s.Store.Writer.Authenticate(t.Context(), agent.Key)
	testkit.Check(t, err)
	s.SignIn("admin").Submit("/admin/agents/support/keys/" + key.ID + "/revoke").Want(http.StatusSeeOther)
	far.Post("/v1/gate", gateCall("get_x", `{}`)).WantProblem(http.StatusUnauthorized, "invalid_key")
}
