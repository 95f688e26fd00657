package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/views"
)

const gatePolicy = `
sources: {"get_*": CONFIDENTIAL}
channels: {chat: PUBLIC}
outputs: {post: {channel: chat}}
rules:
  - {id: reads, when: 'tool.startsWith("get_") || tool == "post"', effect: allow}
  - {id: refunds, when: 'tool == "refund"', effect: require_approval, editable: [/amount]}
  - {id: wipes, when: 'tool == "wipe"', effect: block}
`

func gateStart(t *testing.T) (*testkit.Server, *testkit.Caller) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	s.Publish(gatePolicy)
	return s, s.Agent("support")
}

func gateCall(tool, arguments string) client.Call {
	return client.Call{SessionID: "s", Input: testkit.ToolInput(tool, arguments)}
}

func gateRespond(agent *testkit.Caller, actionID, tool, response string) client.Answer {
	return agent.Gate(client.Call{
		HookType: "POST_TOOL_RESPONSE", SessionID: "s",
		Input: fmt.Appendf(nil, `{"tool_name": %q, "action_id": %q, "response": %q}`, tool, actionID, response),
	})
}

func gateEvidence(t *testing.T, agent *testkit.Caller, id string) approval.Evidence {
	t.Helper()
	evidence, err := approval.ParseEvidence(agent.Get("/v1/requests/" + id + "/evidence").Want(http.StatusOK).Body)
	testkit.Check(t, err)
	return evidence
}

func TestGateBadCallsAreRefusedByName(t *testing.T) {
	_, agent := gateStart(t)
	const input = `"input": {"tool_name": "get_x"}`
	for body, want := range map[string]string{
		`{` + input + `}`:                          "/session_id",
		`{"session_id": "a\u0000", ` + input + `}`: "/session_id",
		`{"session_id": "` + strings.Repeat("s", 257) + `", ` + input + `}`: "/session_id",
		`{"session_id": "s"}`:                                                                        "/input",
		`{"session_id": "s", "input": {}}`:                                                           "/input/tool_name",
		`{"session_id": "s", "hook_type": "LATER", ` + input + `}`:                                   "/hook_type",
		`{"session_id": "s", "requestedBy": "x", ` + input + `}`:                                     "/requestedBy",
		`{"session_id": "s", "input": {"tool_name": "get_x", "tool_name": "wipe"}}`:                  "/input/tool_name",
		`{"session_id": "s", "correlation": {"span_id": "0000000000000000"}, ` + input + `}`:         "/correlation/span_id",
		`{"session_id": "s", "input": {"tool_name": "get_x", "arguments": {"a": "\ud800 is half"}}}`: "/input/arguments/a",
	} {
		if got := agent.Post("/v1/gate", body).Want(http.StatusBadRequest).Text("pointer"); got != want {
			t.Errorf("%.80s points to %q, want %s", body, got, want)
		}
	}
	agent.Post("/v1/gate", gateCall("get_x", `{"a": "`+strings.Repeat("x", 8<<20)+`"}`)).WantProblem(http.StatusRequestEntityTooLarge, "limit_exceeded")
}

func TestGateIdempotencyKey(t *testing.T) {
	s, agent := gateStart(t)
	post := func(arguments string) testkit.Response {
		return agent.Post("/v1/gate", gateCall("post", arguments), "Idempotency-Key", "k")
	}
	first := post(`{"a": 1, "b": 2}`).Want(http.StatusOK)
	if again := post(`{"b": 2, "a": 1.0}`); string(again.Body) != string(first.Body) || gateCount(t, s, "tool = 'post'") != 1 {
		t.Fatalf("first %s\nagain %s", first.Body, again.Body)
	}
	post(`{"a": 2}`).WantProblem(http.StatusConflict, "idempotency_key_reused")
	s.Agent("other").Post("/v1/gate", gateCall("post", `{}`), "Idempotency-Key", "k").Want(http.StatusOK)

	agent.Ask("s", "get_customer", `{}`)
	if decision := post(`{"a": 1, "b": 2}`).Text("decision"); decision != "BLOCK" {
		t.Errorf("once the session has read more, the retry gets %s", decision)
	}
	s.Advance(25 * time.Hour)
	post(`{"a": 2}`).Want(http.StatusOK)
}

func TestGateMasksCredentialsYetBindsThem(t *testing.T) {
	s, agent := gateStart(t)
	gateRespond(agent, agent.Ask("s", "get_login", `{}`).ActionID, "get_login", `{"access_token": "marker-one"}`)
	const arguments = `{"note":"a\u0000b","password":"marker-two"}`
	call := gateCall("refund", arguments)
	call.Evidence = []client.Attachment{{Title: "Login", Content: `{"client_secret": "marker-three"}`}}
	id := agent.Post("/v1/gate", call, "Idempotency-Key", "k").Text("request", "id")
	s.SignIn("reviewer").Approve(id).Want(http.StatusSeeOther)
	agent.Claim(id, "refund", `{"note":"a\u0000b","password":"marker-2wo"}`).WantProblem(http.StatusConflict, "input_mismatch")
	if got := agent.Claim(id, "refund", arguments).Want(http.StatusOK).Text("input", "arguments", "password"); got != "marker-two" {
		t.Errorf("the claim returned the password %q", got)
	}

	var leaks int
	testkit.Check(t, s.SQL().QueryRow(t.Context(), `SELECT count(*) FROM (
		SELECT body FROM entries UNION ALL SELECT call FROM session_steps UNION ALL SELECT response FROM session_steps
		UNION ALL SELECT state FROM requests UNION ALL SELECT answer FROM replays) stored WHERE position('marker-' IN body) > 0`).Scan(&leaks))
	if leaks > 0 {
		t.Errorf("%d stored rows hold a credential", leaks)
	}
	ledgerWantSound(t, s)
}

func TestGateEvidenceShowsRelatedCallsFirstAndIsFrozen(t *testing.T) {
	_, agent := gateStart(t)
	gateRespond(agent, "", "get_order", "not asked for")
	agent.Ask("s", "get_order", `{"order": "A-17", "currency": "EUR"}`)
	gateRespond(agent, "", "get_order", "two lamps")
	for i := range 70 {
		agent.Ask("s", "get_rate", fmt.Sprintf(`{"day": %d, "currency": "EUR"}`, 100+i))
	}
	earlier := agent.Ask("s", "refund", `{"order": "B-1"}`).Request.ID
	id := agent.Ask("s", "refund", `{"order": "A-17", "currency": "EUR"}`).Request.ID
	frozen := agent.Get("/v1/requests/" + id + "/evidence").Body

	session := gateEvidence(t, agent, id).Session
	if first := session.Related[0]; first.Name != "get_order" || first.Response.Text != "two lamps" {
		t.Errorf("the first related call is %+v", first)
	}
	if len(session.Related) != 12 || len(session.Recent) != 10 || session.LeftOut != 50 || session.Requests[0].ID != earlier {
		t.Errorf("%d related, %d recent, %d left out, requests %v", len(session.Related), len(session.Recent), session.LeftOut, session.Requests)
	}
	agent.Ask("s", "get_order", `{"order": "A-17"}`)
	agent.Post("/v1/requests/"+id+"/cancel", nil).Want(http.StatusOK)
	if digest := agent.Get("/v1/requests/" + id + "/event").Text("presented_evidence_digest"); digest != canon.Digest(frozen) {
		t.Errorf("the event names the evidence %s", digest)
	}
}

func TestGateAResponseRecordsWhatRan(t *testing.T) {
	s, agent := gateStart(t)
	asked := agent.Ask("s", "refund", `{"n": 1}`)
	s.SignIn("reviewer").Approve(asked.Request.ID).Want(http.StatusSeeOther)
	gateRespond(agent, agent.Claim(asked.Request.ID, "refund", `{"n": 1}`).Text("action_id"), "refund", "done")
	if gateCount(t, s, "kind = 'outcome'") != 1 || gateCount(t, s, "kind = 'unpermitted'") != 0 {
		t.Error("the claimed action's outcome was not recorded as such")
	}
	gateRespond(agent, agent.Ask("s", "wipe", `{}`).ActionID, "wipe", "done")
	gateRespond(agent, agent.Ask("s", "refund", `{"n": 2}`).ActionID, "refund", "done")
	if n := gateCount(t, s, "kind = 'unpermitted'"); n != 2 {
		t.Errorf("%d calls ran without permission, want 2", n)
	}
}

func TestGateTheEventCarriesTheCallersTrace(t *testing.T) {
	s, agent := gateStart(t)
	const trace, span = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	id := agent.Post("/v1/gate", gateCall("refund", `{}`), "traceparent", "00-"+trace+"-"+span+"-01").Text("request", "id")
	agent.Get("/v1/requests/"+id+"/event").WantProblem(http.StatusConflict, "still_pending")
	s.SignIn("reviewer").Reject(id, "Ask maker@example.com first").Want(http.StatusSeeOther)
	event := agent.Get("/v1/requests/" + id + "/event")
	if event.Text("correlation", "trace_id") != trace || event.Text("correlation", "span_id") != span || strings.Contains(string(event.Body), "@") {
		t.Errorf("the event is %s", event.Body)
	}
	ballot := s.Agent("auditor", identity.ScopeRead).Get(event.Text("rationale_reference"))
	if ballot.Text("body", "record", "comment") != "Ask maker@example.com first" || ballot.Text("body", "record", "by", "email") == "" {
		t.Errorf("the rationale is %s", ballot.Body)
	}
}

func TestGateAnswers503WhenItCannotRecord(t *testing.T) {
	s, agent := gateStart(t)
	ledgerTamper(t, s, "ALTER TABLE entries ADD CONSTRAINT poisoned CHECK (tool <> 'get_poison')")
	var calling sync.WaitGroup
	for i := range 20 {
		calling.Go(func() {
			tool, want := "get_x", http.StatusOK
			if i%5 == 0 {
				tool, want = "get_poison", http.StatusServiceUnavailable
			}
			if got := agent.Post("/v1/gate", gateCall(tool, `{}`)).Status; got != want {
				t.Errorf("%s got %d", tool, got)
			}
		})
	}
	calling.Wait()
	if n := gateCount(t, s, "kind = 'audit'"); n != 16 {
		t.Errorf("%d records for 16 answers", n)
	}
	ledgerWantSound(t, s)
}

func TestGateThePendingLimitBlocksByName(t *testing.T) {
	s, agent := gateStart(t)
	ledgerTamper(t, s, fmt.Sprint("UPDATE agents SET pending = ", approval.MaxPendingPerAgent-1))
	last := agent.Ask("s", "refund", `{"n": 1}`).Request.ID
	if answer := agent.Ask("s", "refund", `{"n": 2}`); answer.Decision != "BLOCK" || !strings.Contains(answer.Reason, "10000 pending") {
		t.Fatalf("past the limit: %+v", answer)
	}
	agent.Post("/v1/requests/"+last+"/cancel", nil).Want(http.StatusOK)
	if agent.Ask("s", "refund", `{"n": 2}`).Request == nil {
		t.Error("an ended request still counts")
	}
}

func TestGateWhatAReviewerTypesHoldsNoCredential(t *testing.T) {
	s, agent := gateStart(t)

	call := gateCall("refund", `{"amount": "all of it"}`)
	call.AcceptsEdits = true
	id := agent.Gate(call).Request.ID
	by := identity.Person{ID: "someone", Roles: []string{identity.Reviewer}}
	_, err := s.Store.Approvals.PreviewEdits(t.Context(), by, id, map[string]jsontext.Value{"/amount": jsontext.Value(`"` + pastedToken + `"`)})
	if !errors.Is(err, approval.ErrNotEditable) {
		t.Errorf("editing a token in: %v", err)
	}
	s.SignIn("reviewer").Reject(id, "It pasted "+pastedToken+" in the chat").Want(http.StatusSeeOther)
	if comment := agent.Get("/v1/requests/" + id).Text("comment"); !strings.HasSuffix(comment, "in the chat") || gateCount(t, s, "position($1 IN body) > 0", []byte(pastedToken)) > 0 {
		t.Errorf("the comment is %q", comment)
	}
}

func TestGateEvidenceSaysWhenAResponseMayAnswerAnotherCall(t *testing.T) {
	s, agent := gateStart(t)
	agent.Gate(gateCall("get_customer", `{"customer":"a"}`))
	agent.Gate(gateCall("get_customer", `{"customer":"b"}`))
	gateRespond(agent, "", "get_customer", "in good standing")
	id := agent.Gate(gateCall("refund", `{"amount":5}`)).Request.ID
	s.SignIn("reviewer").Get(views.RequestURL(id)).WantWords("in good standing", "may answer another call")
}
