package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func TestDelegationDepthCountsStepsNotCallers(t *testing.T) {
	t.Parallel()
	s, a := startLineage(t)
	as := func(name string) hooked { return hooked{s.Agent(name), a.session} }
	for _, caller := range []hooked{a, as("b"), as("c")} {
		wantGate(t, caller.invoke("helper"), "ALLOW", "PUBLIC")
	}
	wantGate(t, as("helper").invoke("second"), "ALLOW", "PUBLIC")
	second := as("second")
	if loop := wantGate(t, second.invoke("helper"), "BLOCK", "PUBLIC"); !strings.Contains(loop.Reason, "loop") {
		t.Fatal(loop.Reason)
	}
	wantGate(t, second.invoke("third"), "ALLOW", "PUBLIC")
	if deep := wantGate(t, as("third").invoke("fourth"), "BLOCK", "PUBLIC"); !strings.Contains(deep.Reason, "deeper than 3") {
		t.Fatal(deep.Reason)
	}
}

func TestCalleeTaintFlowsBackWithEachParallelResponse(t *testing.T) {
	t.Parallel()
	s, a := startLineage(t)
	first, second := a.invoke("helper"), a.invoke("helper")
	wantGate(t, a.respond("helper", first), "ALLOW", "PUBLIC")
	hooked{s.Agent("helper"), a.session}.read("payroll", `{}`)
	wantGate(t, a.respond("helper", second), "ALLOW", "RESTRICTED")
}

func TestCalleeInheritsTheMakers(t *testing.T) {
	t.Parallel()
	s, a := startLineage(t)
	reviewer := s.SignIn("reviewer")
	a.Gate(client.Call{HookType: "AGENT_INVOCATION", SessionID: "s", RequestedBy: "reviewer", Input: []byte(`{"callee_agent_id":"helper","task":"x"}`)})
	id := s.Agent("helper").Ask("s", "mail", `{"to":"a@corp.example"}`).Request.ID
	digest := s.SignIn("senior").EvidenceDigest(id)
	reviewer.ApproveEvidence(id, digest).Want(http.StatusForbidden)
}

func TestResetTakesEffectOnlyWhenClaimed(t *testing.T) {
	t.Parallel()
	s, a := startLineage(t)
	a.read("crm", `{}`)
	id := wantGate(t, a.hook("SESSION_RESET", `{"review":true}`), "REQUIRE_APPROVAL", "CONFIDENTIAL").Request.ID
	s.SignIn("reviewer").Approve(id).Want(http.StatusSeeOther)
	wantGate(t, a.send("blog"), "BLOCK", "CONFIDENTIAL")
	a.Post("/v1/requests/"+id+"/claim", `{"input":{"review":true}}`).Want(http.StatusOK)
	sent := wantGate(t, a.send("blog"), "ALLOW", "PUBLIC").LineageID
	wantLineage(t, a.trace("backward?lineage_id="+sent), sent)
}

func TestNoApprovalLiftsAWriteDown(t *testing.T) {
	t.Parallel()
	s, a := startLineage(t)
	id := a.Ask(a.session, "post", `{"review":true}`).Request.ID
	s.SignIn("reviewer").Approve(id).Want(http.StatusSeeOther)
	a.read("crm", `{}`)
	a.Claim(id, "post", `{"review":true}`).WantProblem(http.StatusConflict, "blocked")
}

func TestRetryIsNotBlockedByItsOwnTaint(t *testing.T) {
	t.Parallel()
	s, a := startLineage(t)
	reviewer := s.SignIn("reviewer")
	const arguments = `{"review":true}`
	id := a.Ask("claimed", "post", arguments).Request.ID
	reviewer.Approve(id).Want(http.StatusSeeOther)
	for session, retry := range map[string]func() testkit.Response{
		"allowed": func() testkit.Response {
			return a.Post("/v1/gate", client.Call{SessionID: "allowed", Input: testkit.ToolInput("post", `{}`)}, "Idempotency-Key", "k")
		},
		"claimed": func() testkit.Response {
			return a.Post("/v1/requests/"+id+"/claim", client.Claim{Input: testkit.ToolInput("post", arguments)}, "Idempotency-Key", "k")
		},
	} {
		first := string(retry().Want(http.StatusOK).Body)
		if again := string(retry().Body); again != first {
			t.Errorf("%s: first %s, then %s", session, first, again)
		}
		a.in(session).read("crm", `{}`)
		if late := string(retry().Body); !strings.Contains(strings.ToLower(late), "block") {
			t.Errorf("%s: after a confidential read the retry got %s", session, late)
		}
	}
}

func TestRedactionAppliesWhenApprovalWins(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	s.Publish(`default: allow
rules:
  - {id: ssn, effect: redact, paths: [/ssn], patterns: ['\d{3}-\d{2}-\d{4}']}
  - {id: review, when: 'tool == "file"', effect: require_approval}`)
	a := s.Agent("support", "gate", "read")
	const arguments, redacted = `{"note":"is 123-45-6789","ssn":"MARKER"}`, `{"note":"is [REDACTED]","ssn":"[REDACTED]"}`
	if answer := a.Ask("s", "save", arguments); answer.Decision != "REDACT" || !strings.Contains(string(answer.Input), redacted) {
		t.Fatalf("got %s %s", answer.Decision, answer.Input)
	}
	held := a.Ask("s", "file", arguments)
	s.SignIn("reviewer").Approve(held.Request.ID).Want(http.StatusSeeOther)
	if claimed := string(a.Claim(held.Request.ID, "file", arguments).Want(http.StatusOK).Body); !strings.Contains(claimed, redacted) {
		t.Fatalf("got %s", claimed)
	}
	for _, path := range []string{fmt.Sprint("/v1/ledger/entries/", held.Index), "/v1/requests/" + held.Request.ID + "/evidence"} {
		if stored := string(a.Get(path).Want(http.StatusOK).Body); strings.Contains(stored, "MARKER") || strings.Contains(stored, "123-45") {
			t.Fatalf("%s holds what was redacted: %s", path, stored)
		}
	}
}

func TestHeldResponseIsClaimedWithTheArgumentsOfItsCall(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	s.Publish(`default: allow
rules:
  - {id: staff-files, hooks: [POST_TOOL_RESPONSE], when: 'args.path.startsWith("/hr/")', effect: require_approval}`)
	a := hooked{s.Agent("support"), "s"}
	a.Ask(a.session, "read", `{"path":"/hr/pay"}`)
	const response = `{"response":"text","tool_name":"read"}`
	id := wantGate(t, a.hook("POST_TOOL_RESPONSE", response), "REQUIRE_APPROVAL", "INTERNAL").Request.ID
	s.SignIn("reviewer").Approve(id).Want(http.StatusSeeOther)
	a.Post("/v1/requests/"+id+"/claim", `{"input":`+response+`}`).Want(http.StatusOK)
}
