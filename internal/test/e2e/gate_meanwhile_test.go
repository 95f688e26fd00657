package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// These tests are about what happens between an ask and its claim.

func TestARepeatJoinsTheRequestThatWasEditedMeanwhile(t *testing.T) {
	s, agent := gateStart(t)
	call := gateCall("refund", `{"amount":5}`)
	call.AcceptsEdits = true
	id := agent.Gate(call).Request.ID
	s.SignIn("reviewer").ApproveEdited(id, "/amount", "4").Want(http.StatusSeeOther)
	call.Rejoin = true
	strict := call
	if strict.AcceptsEdits = false; agent.Gate(strict).Request.ID == id {
		t.Error("a caller that takes no edits joined")
	}
	if again := agent.Gate(call).Request; again.ID != id || !again.Edited {
		t.Fatalf("the repeat got %+v", again)
	}
	agent.Claim(id, "refund", `{"amount":5}`).Want(http.StatusOK).WantWords(`"amount":4`)
}

func TestAQuestionReachesAnAgentThatWasNotWaiting(t *testing.T) {
	s, agent := gateStart(t)
	reviewer, other := s.SignIn("reviewer"), agent.On(s.Replica(testkit.NoJobs))
	sentBack := func(session string) (client.Call, string) {
		call := client.Call{SessionID: session, Input: testkit.ToolInput("refund", `{"amount":5}`), Rejoin: true}
		id := agent.Gate(call).Request.ID
		reviewer.Decide(id, "question", "comment", "Why?").Want(http.StatusSeeOther)
		return call, id
	}
	wantNew := func(when string, call client.Call, id string) {
		t.Helper()
		if r := other.Gate(call).Request; r.ID == id || r.Status != "pending" || len(gateEvidence(t, agent, r.ID).Rounds) != 1 {
			t.Errorf("%s, the repeat got %+v", when, r)
		}
	}
	call, id := sentBack("missed")
	s.Agent("auditor", "read").Get("/v1/requests/" + id).Want(http.StatusOK)
	if r := agent.Gate(call).Request; r.ID != id || r.Comment != "Why?" {
		t.Fatalf("the repeat got %+v", r)
	}
	wantNew("once told by a repeat", call, id)

	call, id = sentBack("waited")
	agent.Get("/v1/requests/" + id + "?wait=1").Want(http.StatusOK)
	wantNew("once told by a wait", call, id)

	call, id = sentBack("told otherwise")
	call.Rejoin = false
	wantNew("without rejoin", call, id)
	ledgerWantSound(t, s)
}

func TestAResetBeforeTheClaimLaundersNothing(t *testing.T) {
	t.Parallel()
	s, a := startLineage(t)
	const mail = `{"to":"a@corp.example"}`
	a.read("crm", customerArguments("c-1"))
	sent, stricter := a.Ask(a.session, "mail", mail), a.Ask(a.session, "mail", `{"to":"b@corp.example"}`)
	wantGate(t, a.hook("SESSION_RESET", `{}`), "ALLOW", "PUBLIC")
	for _, held := range []client.Answer{sent, stricter} {
		s.SignIn("reviewer").Approve(held.Request.ID).Want(http.StatusSeeOther)
	}
	s.Publish(strings.Replace(lineagePolicy, `recipients: {`, `recipients: {b@corp.example: PUBLIC, `, 1))
	a.Claim(stricter.Request.ID, "mail", `{"to":"b@corp.example"}`).WantProblem(http.StatusConflict, "blocked")
	ledgerWantSound(t, s)
	output := a.Claim(sent.Request.ID, "mail", mail).Want(http.StatusOK).Text("lineage_id")
	if node := tracedNode(t, a.trace("forward?record_id=c-1"), output); !node.Left() || node.Level.String() != "CONFIDENTIAL" {
		t.Errorf("the trace says %+v", node)
	}
}

func TestWhatRanAsEditedIsFoundByItsOwnRecordIDs(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	s.Publish(`
records: {customer: args.customer}
sources: {crm: CONFIDENTIAL}
rules: [{id: crm, effect: require_approval, editable: [/customer]}]`)
	a, officer := hooked{s.Agent("support", "gate", "read"), "s"}, s.SignIn("compliance")
	held := a.Gate(client.Call{SessionID: "s", Input: testkit.ToolInput("crm", `{"customer":1}`), AcceptsEdits: true})
	s.SignIn("reviewer").ApproveEdited(held.Request.ID, "/customer", "2").Want(http.StatusSeeOther)
	a.Claim(held.Request.ID, "crm", `{"customer":1}`).Want(http.StatusOK)
	response := a.respond("crm", held)

	officer.Get("/compliance/records?record_id=2").WantWords("2 records", "Claimed as edited", "Tool response")
	officer.Get("/compliance/records?record_id=1").WantWords("1 record", "Edited")
	tracedNode(t, a.trace("forward?record_id=2"), response.LineageID)
	wantLineage(t, a.trace("forward?record_id=1"))

	officer.Get("/compliance/records?kind=claim&taint_before=PUBLIC&taint=CONFIDENTIAL").WantWords("1 entry")
	officer.Get("/compliance").WantWords("Public → Confidential")
	ledgerWantSound(t, s)
}

func TestAReviewerIsWarnedOfWhatRanAndNotOfWhatWasAsked(t *testing.T) {
	s, agent := gateStart(t)
	reviewer, call := s.SignIn("reviewer"), gateCall("refund", `{"amount":500}`)
	call.AcceptsEdits = true
	held := agent.Gate(call)
	reviewer.ApproveEdited(held.Request.ID, "/amount", "50").Want(http.StatusSeeOther)
	agent.Claim(held.Request.ID, "refund", `{"amount":500}`).Want(http.StatusOK)
	gateRespond(agent, held.ActionID, "refund", "done")
	for _, session := range []string{"s", "other"} {
		for arguments, ran := range map[string]int{`{"amount":50}`: 1, `{"amount":500}`: 0} {
			page := reviewer.Get("/requests/" + agent.Ask(session, "refund", arguments).Request.ID).Words()
			wantCounts(t, page, map[string]int{"The same action has already run": ran, "edited and approved the same action": 1 - ran})
		}
	}
}

func TestAnEditedClaimThatIsBlockedAfterAResetIsTracedAsItWouldHaveRun(t *testing.T) {
	t.Parallel()
	s, a := startLineage(t)
	s.Publish(strings.NewReplacer("  post:", "  send: {channel: email, recipient: args.to}\n  post:", "recipients: {", `recipients: {"1": RESTRICTED, "2": RESTRICTED, `).
		Replace(lineagePolicy) + "  - {id: sends, when: 'tool == \"send\"', effect: require_approval, editable: [/to]}\n")
	a.read("crm", customerArguments("c-1"))
	id := a.Gate(client.Call{SessionID: a.session, Input: testkit.ToolInput("send", `{"to":1}`), AcceptsEdits: true}).Request.ID
	a.hook("SESSION_RESET", `{}`)
	reviewer, officer := s.SignIn("reviewer"), s.SignIn("compliance")
	reviewer.Submit("/requests/"+id+"/edit", "value:/to", "3").WantWords("Policy blocks the edited action")
	reviewer.ApproveEdited(id, "/to", "2").Want(http.StatusSeeOther)
	testkit.Check(t, s.Store.Access.SetStopped(t.Context(), identity.Command(), "support", true))
	a.Claim(id, "send", `{"to":1}`).WantProblem(http.StatusConflict, "blocked")

	officer.Get("/compliance/trace?record_id=c-1").WantWords("Held output, as asked email to 1", "Blocked output email to 2")
	officer.Get("/compliance/records?mark=at_claim&decided_by=stop_switch&taint=PUBLIC").WantWords("1 record")
	ledgerWantSound(t, s)
}

func TestAnAppealAndAReceiptFollowALimitThatFilledMeanwhile(t *testing.T) {
	k := startKeeping(t)
	k.Publish(fmt.Sprintf(limitPolicy, ""))
	refund := func(amount int) string { return fmt.Sprintf(`{"customer":"c","amount":%d}`, amount) }
	reviewer, senior := k.SignIn("reviewer"), k.SignIn("senior")
	rejected, approved := k.agent.Ask("s", "refund", refund(450)).Request.ID, k.agent.Ask("s", "refund", refund(460)).Request.ID
	reviewer.Reject(rejected, "No.").Want(http.StatusSeeOther)
	reviewer.Approve(approved).Want(http.StatusSeeOther)
	k.agent.Ask("s", "refund", refund(100))

	k.agent.Claim(approved, "refund", refund(460)).WantProblem(http.StatusConflict, "blocked")
	reviewer.Get("/requests/" + approved + "/receipt").WantWords("No. It was blocked when the agent came")
	reviewer.Get("/requests/" + approved).WantWords("Nobody has approved that")

	appeal := k.agent.Post("/v1/requests/"+rejected+"/appeal", `{"comment": "It was promised."}`).Text("id")
	senior.Get("/requests/"+appeal).WantWords("Over Limit daily-refunds", "100 of 500 used")
	senior.Approve(appeal).Want(http.StatusSeeOther)
	k.agent.Claim(appeal, "refund", refund(450)).Want(http.StatusOK)
	wantReport(t, k.verify(k.export("bundle", "kind", "any"), nil), "kept every rule: 3.", "")
}
