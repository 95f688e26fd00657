package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

const shopPolicy = `
facts:
  order: {from: [get_order, "update_order*"], key: response.order_id, max_age: 10m}
rules:
  - {id: orders, when: 'tool.endsWith("_order")', effect: allow}
  - id: refunds
    when: tool == "refund"
    effect: require_approval
    editable: [/amount]
    title: '"Refund " + string(args.amount) + " on order " + args.order_id'
    checks:
      - {label: The order has not shipped, holds: 'facts.order[args.order_id].status != "shipped"'}
      - {label: No more than was paid, holds: 'args.amount <= facts.order[args.order_id].total', otherwise: block}
`

const (
	refund7    = `{"order_id":"7","amount":20}`
	openOrder7 = `{"order_id":"7","status":"open","total":50}`
)

func answerCall(a *testkit.Caller, session, tool, actionID, response string) client.Answer {
	return a.Gate(fmt.Sprintf(`{"session_id":%q,"hook_type":"POST_TOOL_RESPONSE","input":{"tool_name":%q,"action_id":%q,"response":%q}}`,
		session, tool, actionID, response))
}

func lookUpOrder(a *testkit.Caller, session, response string) {
	answerCall(a, session, "get_order", a.Ask(session, "get_order", `{"order_id":"7"}`).ActionID, response)
}

func situationOf(t *testing.T, a *testkit.Caller, held client.Answer) policy.Situation {
	t.Helper()
	wantDecision(t, held, "REQUIRE_APPROVAL")
	evidence, err := approval.ParseEvidence(a.Get("/v1/requests/" + held.Request.ID + "/evidence").Want(http.StatusOK).Body)
	testkit.Check(t, err)
	return evidence.Situation
}

func wantDecision(t *testing.T, answer client.Answer, decision string) client.Answer {
	t.Helper()
	if answer.Decision != decision {
		t.Fatalf("got %s, want %s: %s", answer.Decision, decision, answer.Reason)
	}
	return answer
}

func approveWith(reviewer *testkit.Caller, id string, fields ...string) testkit.Response {
	return reviewer.Decide(id, "approve", append([]string{"confirm", "yes", "comment", "Seen."}, fields...)...)
}

func wantNoSimulatedChange(t *testing.T, s *testkit.Server, source string) {
	t.Helper()
	admin := s.SignIn("admin")
	path := admin.Submit("/admin/policy", "action", "simulate", "source", source, "based_on", "1").Want(http.StatusSeeOther).Location()
	testkit.Eventually(t, "the simulation has finished", func() bool { return strings.Contains(admin.Get(path).Words(), "Calls replayed") })
	admin.Get(path).WantWords("No decision that can be replayed would change", "Cannot tell 0")
}

func TestChecksSeeWhatTheSessionLookedUpOnAnyReplica(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	s.Publish(shopPolicy)
	a := s.Agent("support", "gate", "read")
	elsewhere := a.On(s.Replica())
	if c := situationOf(t, a, a.Ask("s", "refund", refund7)).Checks[0]; c.Result != policy.Unknown || c.Detail != "order 7 was never looked up" {
		t.Fatalf("got %+v", c)
	}
	lookUpOrder(elsewhere, "s", `{"order_id":"7","status":"shipped","total":50}`)
	shown := situationOf(t, a, a.Ask("s", "refund", refund7))
	if got := fmt.Sprintf("%s|%s|%s", shown.Title, shown.Checks[0].Result, shown.Checks[0].Values); got !=
		`Refund 20 on order 7|fail|[{args.order_id "7" } {order[7].status "shipped" get_order}]` {
		t.Fatalf("got %s", got)
	}
	if blocked := wantDecision(t, a.Ask("s", "refund", `{"order_id":"7","amount":51}`), "BLOCK"); !strings.Contains(blocked.Reason, "No more than was paid") {
		t.Fatalf("got %s", blocked.Reason)
	}
	wantDecision(t, a.Ask("another", "refund", `{"order_id":"7","amount":51}`), "REQUIRE_APPROVAL")
	wantNoSimulatedChange(t, s, shopPolicy)
}

func TestACheckThatNewlyFailsBlocksTheClaim(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	s.Publish(shopPolicy)
	a, reviewer := s.Agent("support"), s.SignIn("reviewer")
	lookUpOrder(a, "s", openOrder7)
	first := a.Ask("s", "refund", refund7).Request.ID
	reviewer.Approve(first).Want(http.StatusSeeOther)
	lookUpOrder(a, "s", `{"order_id":"7","status":"shipped","total":50}`)
	a.Claim(first, "refund", refund7).WantProblem(http.StatusConflict, "blocked").WantWords("The order has not shipped")

	second := a.Ask("s", "refund", refund7).Request.ID
	if second == first {
		t.Fatal("asking again joined the approval that cannot be claimed")
	}
	approveWith(reviewer, second).Want(http.StatusSeeOther)
	a.Claim(second, "refund", refund7).Want(http.StatusOK)
}

func TestPassingChecksWaiveTheirRuleWhileTheFactsAreFresh(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	const source = shopPolicy + "    allow_when_checks_pass: true\n"
	s.Publish(source)
	a := s.Agent("support")
	answerCall(a, "s", "get_order", "act_never_asked", openOrder7)
	s.SignIn("reviewer").Reject(wantDecision(t, a.Ask("s", "refund", `{"order_id":"7","amount":1}`), "REQUIRE_APPROVAL").Request.ID, "No.")
	lookUpOrder(a, "s", openOrder7)
	wantDecision(t, a.Ask("s", "refund", refund7), "ALLOW")
	wantDecision(t, a.Ask("s", "refund", `{"order_id":"7","amount":1}`), "BLOCK") // a person has said no

	update := a.Ask("s", "update_order", `{"order_id":"7"}`)
	wantDecision(t, a.Ask("s", "refund", refund7), "REQUIRE_APPROVAL")
	answerCall(a, "s", "update_order", update.ActionID, openOrder7)
	wantDecision(t, a.Ask("s", "refund", refund7), "ALLOW")
	s.Advance(11 * time.Minute)
	wantDecision(t, a.Ask("s", "refund", refund7), "REQUIRE_APPROVAL")
	wantNoSimulatedChange(t, s, source)
}

func TestAnEditIsCheckedAgain(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	s.Publish(shopPolicy + "limits: [{id: daily, when: 'tool == \"refund\"', sum: args.amount, within: 24h, max: 30}]")
	a := s.Agent("support", "gate", "read")
	lookUpOrder(a, "s", openOrder7)
	held := a.Gate(client.Call{SessionID: "s", Input: testkit.ToolInput("refund", refund7), AcceptsEdits: true})
	s.SignIn("reviewer").ApproveEdited(held.Request.ID, "/amount", "40").Want(http.StatusSeeOther)
	if shown := situationOf(t, a, held); shown.Title != "Refund 40 on order 7" || !shown.Limits[0].Exceeded {
		t.Fatalf("got %+v", shown)
	}
	a.Claim(held.Request.ID, "refund", refund7).Want(http.StatusOK)
	if use := situationOf(t, a, a.Ask("s", "refund", refund7)).Limits[0]; use.Used != "40" {
		t.Fatalf("got %+v", use)
	}
}

const limitPolicy = `
default: allow
limits:
  - {id: daily-refunds, when: 'tool == "refund"', sum: args.amount, per: args.customer, within: 24h, max: 500%s}
rules:
  - {id: large, when: 'tool == "refund" && args.amount > 100', effect: require_approval}
  - {id: resets, hooks: [SESSION_RESET], effect: allow}
`

func TestFortyParallelRefundsOnTwoReplicasAllowExactlyFive(t *testing.T) {
	t.Parallel()
	for effect, refusal := range map[string]string{"require_approval": "REQUIRE_APPROVAL", "block": "BLOCK"} {
		s := testkit.Start(t)
		source := fmt.Sprintf(limitPolicy, ", effect: "+effect)
		s.Publish(source)
		a := s.Agent("support")
		callers, answers := []*testkit.Caller{a, a.On(s.Replica())}, make([][2]client.Answer, 40)
		var all sync.WaitGroup
		for i := range answers {
			call := client.Call{SessionID: fmt.Sprint("s-", i), Input: testkit.ToolInput("refund", `{"customer":7,"amount":99}`)}
			for replica, caller := range callers { // each is also retried, at once, on the other
				all.Go(func() {
					caller.Post("/v1/gate", call, "Idempotency-Key", call.SessionID).Want(http.StatusOK).Decode(&answers[i][replica])
				})
			}
		}
		all.Wait()
		decisions := map[string]int{}
		for _, pair := range answers {
			if decisions[pair[0].Decision]++; pair[0].ActionID != pair[1].ActionID {
				t.Errorf("a retry got %+v after %+v", pair[1], pair[0])
			}
		}
		if want := map[string]int{"ALLOW": 5, refusal: 35}; !maps.Equal(decisions, want) {
			t.Errorf("got %v, want %v", decisions, want)
		}
		wantNoSimulatedChange(t, s, source)
	}
}

func TestATotalOutlastsRepublishingAndResetsButNotItsWindow(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	s.Publish(fmt.Sprintf(limitPolicy, ""))
	a := s.Agent("support", "gate", "read")
	for range 4 {
		wantDecision(t, a.Ask("s", "refund", `{"customer":7,"amount":100}`), "ALLOW")
	}
	s.Advance(12 * time.Hour)
	wantDecision(t, a.Ask("s", "refund", `{"customer":"7","amount":99.9}`), "ALLOW")
	wantDecision(t, a.Ask("s", "refund", `{"customer":7,"amount":0.1}`), "ALLOW")
	s.Publish(fmt.Sprintf(limitPolicy, ", reason: Too much."))
	wantDecision(t, a.Gate(`{"session_id":"s","hook_type":"SESSION_RESET"}`), "ALLOW")
	if use := situationOf(t, a, a.Ask("s", "refund", `{"customer":7,"amount":0.01}`)).Limits[0]; use.Used != "500" || use.Per != "7" || !use.Exceeded {
		t.Fatalf("got %+v", use)
	}
	wantDecision(t, a.Ask("s", "refund", `{"customer":8,"amount":100}`), "ALLOW")
	s.Advance(12 * time.Hour)
	if use := situationOf(t, a, a.Ask("s", "refund", `{"customer":7,"amount":101}`)).Limits[0]; use.Used != "100" || use.Exceeded {
		t.Fatalf("got %+v", use)
	}
}

func TestAClaimIsBlockedForAnExcessThatNobodyApproved(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	s.Publish(fmt.Sprintf(limitPolicy, ""))
	a, reviewer := s.Agent("support"), s.SignIn("reviewer")
	const refund = `{"customer":7,"amount":300}`
	approved := func(session string) string {
		id := a.Ask(session, "refund", refund).Request.ID
		reviewer.Approve(id).Want(http.StatusSeeOther)
		return id
	}
	first, second := approved("a"), approved("b")
	for range 2 {
		a.Post("/v1/requests/"+first+"/claim", client.Claim{Input: testkit.ToolInput("refund", refund)}, "Idempotency-Key", "k").Want(http.StatusOK)
	}
	a.Claim(second, "refund", refund).WantProblem(http.StatusConflict, "blocked").WantWords("daily-refunds")
	wantDecision(t, a.Ask("c", "refund", `{"customer":7,"amount":100}`), "ALLOW") // neither the retry nor the refusal counted
	a.Claim(approved("b"), "refund", refund).Want(http.StatusOK)
}

func TestConfirmAsksTheCallersOwnUser(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	const source = `rules:
  - {id: pushes, effect: confirm}
  - {id: hide, effect: redact, paths: [/ssn]}
limits: [{id: few, within: 1h, max: 2}]`
	s.Publish(source)
	a := s.Agent("coder", "gate", "read")
	ask := func(arguments string) client.Answer {
		return a.Gate(client.Call{SessionID: "s", Input: testkit.ToolInput("push", arguments), CanConfirm: true})
	}
	s.SignIn("reviewer").Reject(wantDecision(t, a.Ask("s", "push", `{"to":"main"}`), "REQUIRE_APPROVAL").Request.ID, "No.")
	wantDecision(t, ask(`{"to":"main"}`), "BLOCK")
	if plain := wantDecision(t, ask(`{}`), "CONFIRM"); plain.Input != nil || plain.Request != nil || plain.TaintAfter != "INTERNAL" {
		t.Fatalf("got %+v", plain)
	}
	redacted := wantDecision(t, ask(`{"ssn":"1"}`), "CONFIRM")
	if !strings.Contains(string(redacted.Input), "[REDACTED]") {
		t.Fatalf("got %s", redacted.Input)
	}
	answerCall(a, "s", "push", redacted.ActionID, "done")
	wantDecision(t, ask(`{"n":3}`), "REQUIRE_APPROVAL")
	if n := gateCount(t, s, "kind = 'unpermitted'"); n != 0 {
		t.Fatalf("%d calls are said to have run without permission", n)
	}
}

func observingPolicy(days int) string {
	return fmt.Sprintf(`
observe: {agents: ["trial-*"], until: %s}
outputs: {post: {channel: blog}}
rules:
  - {id: never, when: 'tool == "wipe"', effect: block}
  - {id: hide, effect: redact, paths: [/ssn]}`, time.Now().UTC().AddDate(0, 0, days).Format(time.DateOnly))
}

func TestObservedCallsRunAndSayWhatWouldHaveHappened(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	s.SignIn("admin").Submit("/admin/policy", "action", "publish", "source", observingPolicy(32), "based_on", "0").
		Want(http.StatusUnprocessableEntity).WantWords("at most 30 days ahead")
	s.Publish(observingPolicy(2))
	a := s.Agent("trial-1", "gate", "read")
	wiped := wantDecision(t, a.Ask("s", "wipe", `{}`), "ALLOW")
	filed := wantDecision(t, a.Ask("s", "file", `{"ssn":"1"}`), "REDACT")
	if wiped.WouldHave != "BLOCK" || filed.WouldHave != "REQUIRE_APPROVAL" || filed.Request != nil {
		t.Fatalf("got %+v and %+v", wiped, filed)
	}
	a.Get(fmt.Sprint("/v1/ledger/entries/", wiped.Index)).WantWords(`"would_have":"BLOCK"`)
	wantDecision(t, a.Ask("s", "post", `{}`), "BLOCK") // the session is tainted
	wantDecision(t, a.Gate(`{"session_id":"s","hook_type":"SECRET_ACCESS","input":{"secret_name":"x"}}`), "BLOCK")
	wantDecision(t, s.Agent("other").Ask("s", "wipe", `{}`), "BLOCK")
	s.Advance(3 * 24 * time.Hour)
	wantDecision(t, a.Ask("s", "wipe", `{}`), "BLOCK")
}

func TestAPolicyWhoseTestFailsCannotBePublished(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	const source = "default: block\ntests:\n  - {name: reads pass, tool: read, expect: allow}\n"
	for _, action := range []string{"check", "publish"} {
		s.SignIn("admin").Submit("/admin/policy", "action", action, "source", source, "based_on", "0").
			Want(http.StatusUnprocessableEntity).WantWords("Line 3", `test "reads pass": expected ALLOW, got BLOCK`)
	}
	if err := s.Store.Policies.PublishPolicyFile(t.Context(), []byte(source)); err == nil {
		t.Fatal("the file was published")
	}
}
