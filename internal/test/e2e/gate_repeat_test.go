package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func wantRebuffed(t *testing.T, agent *testkit.Caller, reason string) {
	t.Helper()
	for how, vary := range map[string]func(*client.Call){
		"as it was":           func(*client.Call) {},
		"accepting edits":     func(c *client.Call) { c.AcceptsEdits = true },
		"for somebody else":   func(c *client.Call) { c.RequestedBy = "clerk@example.com" },
		"with a new summary ": func(c *client.Call) { c.Summary = "Please" },
	} {
		call := gateCall("refund", `{"amount": 5}`)
		vary(&call)
		if got := agent.Gate(call); got.Decision != "BLOCK" || !strings.Contains(got.Reason, reason) {
			t.Errorf("asked again %s: %s, %s", how, got.Decision, got.Reason)
		}
	}
}

func TestARejectionHoldsHoweverTheActionIsAskedAgain(t *testing.T) {
	s, agent := gateStart(t)
	id := agent.Ask("s", "refund", `{"amount": 5}`).Request.ID
	s.SignIn("reviewer").Reject(id, "Not owed").Want(http.StatusSeeOther)
	wantRebuffed(t, agent, "Not owed")

	appeal := agent.Post("/v1/requests/"+id+"/appeal", `{"comment": "It is owed"}`).Want(http.StatusOK).Text("id")
	agent.Post("/v1/requests/"+appeal+"/cancel", `{}`).Want(http.StatusOK)
	wantRebuffed(t, agent, "Not owed")
}

func TestAnApprovedAppealLiftsTheRejection(t *testing.T) {
	s, agent := gateStart(t)
	id := agent.Ask("s", "refund", `{"amount": 5}`).Request.ID
	s.SignIn("reviewer").Reject(id, "Not owed").Want(http.StatusSeeOther)
	appeal := agent.Post("/v1/requests/"+id+"/appeal", `{"comment": "It is owed"}`).Want(http.StatusOK).Text("id")
	s.SignIn("senior").Approve(appeal).Want(http.StatusSeeOther)
	agent.Claim(appeal, "refund", `{"amount": 5}`).Want(http.StatusOK)
	if got := agent.Ask("s", "refund", `{"amount": 5}`); got.Decision != "REQUIRE_APPROVAL" || got.Request.ID == appeal {
		t.Errorf("asked after the claim: %+v", got)
	}
}

func TestAnAppealThatIsApprovedAsEditedLeavesTheRejection(t *testing.T) {
	s, agent := gateStart(t)
	call := gateCall("refund", `{"amount": 5}`)
	call.AcceptsEdits = true
	id := agent.Gate(call).Request.ID
	s.SignIn("reviewer").Reject(id, "Not owed").Want(http.StatusSeeOther)
	appeal := agent.Post("/v1/requests/"+id+"/appeal", `{"comment": "It is owed"}`).Want(http.StatusOK).Text("id")
	s.SignIn("senior").ApproveEdited(appeal, "/amount", "2").Want(http.StatusSeeOther)
	if call.Rejoin = true; wantGate(t, agent.Gate(call), "REQUIRE_APPROVAL", "PUBLIC").Request.ID != appeal {
		t.Error("the agent did not rejoin the appeal")
	}
	agent.Claim(appeal, "refund", `{"amount": 5}`).Want(http.StatusOK)
	wantRebuffed(t, agent, "only in an edited form")
}

func TestARequestSaysThatItsActionWasLetThroughWithoutIt(t *testing.T) {
	s, agent := gateStart(t)
	s.Publish(`rules: [{id: all, effect: confirm}]`)
	const warning = "has since been let through"
	id, other, reviewer := agent.Ask("s", "push", `{}`).Request.ID, agent.Ask("s", "push", `{"n":1}`).Request.ID, s.SignIn("reviewer")
	call := gateCall("push", `{}`)
	call.CanConfirm = true
	wantGate(t, agent.Gate(call), "CONFIRM", "INTERNAL")
	reviewer.Get("/requests/"+id).WantWords(warning, "a second time")
	if strings.Contains(reviewer.Get("/requests/"+other).Want(http.StatusOK).Words(), warning) {
		t.Error("a request for another action has the warning")
	}
	approveWith(reviewer, id, "warning", "same_action_let_through").Want(http.StatusSeeOther)
	reviewer.Get("/requests/" + id).WantWords("same action let through")
	ledgerWantSound(t, s)
}

func TestARevocationBlocksLikeARejection(t *testing.T) {
	s, agent := gateStart(t)
	id, reviewer := agent.Ask("s", "refund", `{"amount": 5}`).Request.ID, s.SignIn("reviewer")
	reviewer.Approve(id).Want(http.StatusSeeOther)
	reviewer.Submit("/requests/"+id+"/revoke", "comment", "Fraud").Want(http.StatusSeeOther)
	wantRebuffed(t, agent, "revoked: Fraud")

	s.Advance(48 * time.Hour)
	if got := agent.Ask("s", "refund", `{"amount": 5}`); got.Decision != "REQUIRE_APPROVAL" {
		t.Errorf("after its expiry: %+v", got)
	}
}

func TestARejectionThatWasAskedAgainCannotBeAppealed(t *testing.T) {
	s, agent := gateStart(t)
	first := agent.Ask("s", "refund", `{"amount": 5}`).Request.ID
	s.SignIn("reviewer").Reject(first, "Not owed").Want(http.StatusSeeOther)
	s.Advance(48 * time.Hour)
	call := gateCall("refund", `{"amount": 5}`)
	call.AcceptsEdits = true
	second := agent.Gate(call).Request.ID
	s.SignIn("reviewer").Approve(second).Want(http.StatusSeeOther)
	agent.Claim(second, "refund", `{"amount": 5}`).Want(http.StatusOK)
	agent.Post("/v1/requests/"+first+"/appeal", `{"comment": "Again"}`).WantProblem(http.StatusConflict, "not_appealable")
}

func TestAnAddressWithinRequestedByIsAMaker(t *testing.T) {
	s, agent := gateStart(t)
	reviewer, senior := s.SignIn("reviewer"), s.SignIn("senior")
	for _, name := range []string{
		"Reviewer <reviewer@example.com>", `"Reviewer, The" <REVIEWER@example.com>`, "mailto:reviewer@example.com",
		"clerk@example.com; reviewer@example.com", "reviewer@example.com (Support)", "The Reviewer <reviewer>",
	} {
		call := gateCall("refund", `{}`)
		call.RequestedBy = name
		id := agent.Gate(call).Request.ID
		if got := reviewer.ApproveEvidence(id, senior.EvidenceDigest(id)); got.Status != http.StatusForbidden {
			t.Errorf("for %s, the reviewer's approval got %d", name, got.Status)
		}
	}
}

func TestAMakerIsKnownHoweverTheAccentIsEncoded(t *testing.T) {
	s, agent := gateStart(t)
	call := gateCall("refund", `{}`)
	call.RequestedBy = "zoe\u0308"
	id := agent.Gate(call).Request.ID
	s.Person("zo\u00eb", identity.Reviewer).ApproveEvidence(id, s.SignIn("senior").EvidenceDigest(id)).Want(http.StatusForbidden)
}

func TestWhatHasExpiredStaysSoWhenTheClockGoesBack(t *testing.T) {
	s, agent := gateStart(t)
	reviewer := s.SignIn("reviewer")
	approved := agent.Ask("s", "refund", `{"amount": 1}`).Request.ID
	reviewer.Approve(approved).Want(http.StatusSeeOther)
	s.Advance(50 * time.Minute)
	agent.Claim(approved, "refund", `{"amount": 1}`).WantProblem(http.StatusConflict, "claim_expired")
	late := agent.Ask("s", "refund", `{"amount": 2}`).Request.ID

	s.Advance(-50 * time.Minute)
	agent.Claim(approved, "refund", `{"amount": 1}`).WantProblem(http.StatusConflict, "claim_expired")
	reviewer.Approve(late).Want(http.StatusSeeOther)
	r, err := s.Store.Approvals.Request(t.Context(), late)
	if testkit.Check(t, err); r.DecidedAt.Before(r.RequestedAt.Time) {
		t.Errorf("it was requested at %s and decided at %s", r.RequestedAt, r.DecidedAt)
	}
	ledgerWantSound(t, s)
}

func TestASessionInheritsABoundedNumberOfMakers(t *testing.T) {
	t.Parallel()
	_, agent := startLineage(t)
	delegate := func(requester int) client.Answer {
		return agent.Gate(client.Call{
			HookType: "AGENT_INVOCATION", SessionID: fmt.Sprint("s", requester), RequestedBy: fmt.Sprint("customer-", requester),
			Input: []byte(`{"callee_agent_id": "helper", "callee_session_id": "shared", "task": "help"}`),
		})
	}
	allowed := 0
	for requester := range 110 {
		if got := delegate(requester); got.Decision == "ALLOW" {
			allowed++
		} else if !strings.Contains(got.Reason, "at most 100 people") {
			t.Fatal(got.Reason)
		}
	}
	if allowed != 99 { // the agent's owner is one
		t.Errorf("%d delegations were allowed", allowed)
	}
	if got := delegate(0); got.Decision != "ALLOW" {
		t.Errorf("for someone who is a maker already: %s", got.Reason)
	}
}

func TestAnEscalationOutlastsItsRequest(t *testing.T) {
	const policy = `rules: [{id: all, effect: require_approval, escalate_to: senior, expires_in: 1h, standing: {up_to: 4h, uses: 9, same: [tool]}}]`
	k := startKeeping(t)
	k.Publish(policy)
	k.Person("colleague", identity.Reviewer)
	for session, shed := range map[string]func(id string){
		"cancelled": func(id string) { k.agent.Post("/v1/requests/"+id+"/cancel", nil).Want(http.StatusOK) },
		"expired":   func(id string) { k.Advance(61 * time.Minute); k.agent.Get("/v1/requests/" + id) },
		"changed":   func(string) { k.Publish(strings.Replace(policy, "1h", "50m", 1)) },
	} {
		k.Publish(policy + "\n# " + session)
		ask := func(n int) client.Answer { return k.agent.Ask(session, "refund", fmt.Sprintf(`{"n":%d}`, n)) }
		first := ask(1).Request.ID
		k.SignIn("reviewer").Decide(first, "escalate", "comment", "Above me.").Want(http.StatusSeeOther)
		shed(first)
		reviewer, colleague, senior := k.SignIn("reviewer"), k.SignIn("colleague"), k.SignIn("senior")
		approveWith(colleague, ask(2).Request.ID, "standing_for", "4h", "standing_uses", "9").Want(http.StatusSeeOther)
		k.agent.Post("/v1/requests/"+wantGate(t, ask(1), "REQUIRE_APPROVAL", "PUBLIC").Request.ID+"/cancel", nil).Want(http.StatusOK)

		id := ask(1).Request.ID
		colleague.Get("/requests/"+id).WantWords("You cannot decide this", "Escalated, and asked again", "Above me.")
		reviewer.Get("/requests/" + id).WantWords("You cannot decide this")
		senior.Approve(id).Want(http.StatusSeeOther)
		k.agent.Claim(id, "refund", `{"n":1}`).Want(http.StatusOK)
		if session != "changed" { // where the first request still waits
			wantGate(t, ask(1), "ALLOW", "INTERNAL")
		}
	}
	wantReport(t, k.verify(k.export("bundle", "kind", "any"), nil), "kept every rule", "")
	ledgerWantSound(t, k.Server)
}

func TestNeitherChecksNorTheUserNorAnEditSettleWhatWasEscalated(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	s.Publish(`
facts: {order: {from: get, key: args.id, max_age: 1h}}
rules:
  - {id: get, when: tool == "get", effect: allow}
  - {id: push, when: tool == "push", effect: confirm}
  - {id: pay, when: tool == "pay", effect: require_approval, editable: [/n]}
  - id: cancel
    when: tool == "cancel"
    effect: require_approval
    allow_when_checks_pass: true
    checks: [{label: Known, holds: 'facts.order[args.id] == "text"'}]`)
	a, reviewer, senior := hooked{s.Agent("support"), "s"}, s.SignIn("reviewer"), s.SignIn("senior")
	call := func(tool string) client.Call {
		return client.Call{SessionID: "s", Input: testkit.ToolInput(tool, `{"id":7,"n":1}`), AcceptsEdits: true}
	}
	twin, ids := a.Ask("s", "pay", `{"id":7,"n":1}`).Request.ID, map[string]string{}
	for _, tool := range []string{"push", "pay", "cancel"} {
		ids[tool] = a.Gate(call(tool)).Request.ID
		reviewer.Decide(ids[tool], "escalate", "role", "senior", "comment", "Above me.").Want(http.StatusSeeOther)
	}
	senior.Get("/requests/"+twin).WantWords("escalated the same action to senior", "Above me.")
	senior.ApproveEdited(ids["pay"], "/n", "2").Want(http.StatusSeeOther)
	a.Claim(ids["pay"], "pay", `{"id":7,"n":1}`).Want(http.StatusOK)
	a.read("get", `{"id":7}`)
	wantGate(t, a.Ask("s", "cancel", `{"id":7}`), "ALLOW", "INTERNAL")
	for tool := range ids {
		again := call(tool)
		again.CanConfirm = true
		reviewer.Get("/requests/" + wantGate(t, a.Gate(again), "REQUIRE_APPROVAL", "INTERNAL").Request.ID).WantWords("You cannot decide this")
	}
	senior.Get("/requests/" + a.Gate(call("pay")).Request.ID).WantWords("Approved an edit, not this")
}

func TestObservingDoesNotLiftARejection(t *testing.T) {
	s, agent := gateStart(t)
	s.SignIn("reviewer").Reject(agent.Ask("s", "refund", `{}`).Request.ID, "No.").Want(http.StatusSeeOther)
	s.Publish(gatePolicy + "observe: {agents: [support], until: " + time.Now().AddDate(0, 0, 7).Format(time.DateOnly) + "}")
	wantGate(t, agent.Ask("s", "refund", `{}`), "BLOCK", "PUBLIC")
	wantGate(t, agent.Ask("s", "refund", `{"n":1}`), "ALLOW", "INTERNAL")
}
