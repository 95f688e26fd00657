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
