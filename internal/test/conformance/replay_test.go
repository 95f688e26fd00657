//go:build conformance

package conformance

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"net/http"
	"testing"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/demo"
	"github.com/countersign-desk/countersign/internal/event"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// replay is a server after the recorded airline calls have gone through it.
type replay struct {
	*testkit.Server
	agent   *testkit.Caller
	calls   []demo.RecordedCall
	answers []client.Answer // one for each call
}

// replayAirline sends every call over HTTP. A person approves each request, the agent
// claims it, and every call that may run reports its recorded result.
func replayAirline(t *testing.T) replay {
	t.Helper()
	calls, err := demo.ReadCalls(bytes.NewReader(readData(t, "agent-calls/calls.jsonl")))
	testkit.Check(t, err)
	s := testkit.Start(t)
	s.Publish(string(readData(t, "airline-policy.yaml")))
	r := replay{Server: s, agent: s.Agent("airline-support"), calls: calls}
	reviewer := s.SignIn("senior")
	reporter, err := client.New(s.URL, r.agent.Key)
	testkit.Check(t, err)

	for _, recorded := range calls {
		answer := r.agent.Gate(recorded.Call())
		r.answers = append(r.answers, answer)
		if answer.Decision == "BLOCK" {
			continue
		}
		if answer.Request != nil {
			reviewer.Approve(answer.Request.ID).Want(http.StatusSeeOther)
			r.agent.Claim(answer.Request.ID, recorded.Tool, string(recorded.Arguments)).Want(http.StatusOK)
		}
		result := client.ToolResult{ToolName: recorded.Tool, ActionID: answer.ActionID, Response: []byte(recorded.Result)}
		_, _, err := reporter.Report(t.Context(), recorded.Call(), result)
		testkit.Check(t, err)
	}
	return r
}

func TestAirlineCalls(t *testing.T) {
	t.Parallel()
	r := replayAirline(t)
	jwks := r.Stranger().Get("/v1/keys").Want(http.StatusOK)
	keys, err := event.ParseKeySet(jwks.Body)
	testkit.Check(t, err)

	decisions, events := map[string]int{}, map[string]bool{}
	for i, answer := range r.answers {
		if decisions[answer.Decision]++; answer.Request == nil {
			continue
		}
		path := "/v1/requests/" + answer.Request.ID
		body, signed := r.agent.Get(path+"/event").Want(http.StatusOK), r.agent.Get(path+"/signature").Want(http.StatusOK)
		signature, err := event.ParseSignature(signed.Body)
		testkit.Check(t, err)
		report := event.Verify(body.Body, event.Against{Digest: signed.Text("digest"), Signature: signature, Keys: keys})
		if !report.Valid || len(report.NotChecked) > 0 || !signedByHand(t, jwks, signed, body.Body) || body.Text("decision") != "approved" {
			t.Errorf("call %d: %+v for %s", i+1, report, body.Body)
		}
		events[body.Text("approval_event_id")] = true
		r.agent.Claim(answer.Request.ID, r.calls[i].Tool, string(r.calls[i].Arguments)).WantProblem(http.StatusConflict, "already_claimed")
	}
	t.Logf("%d calls: %v; %d events", len(r.calls), decisions, len(events))
	if want := map[string]int{"ALLOW": 914, "REQUIRE_APPROVAL": 249, "BLOCK": 1}; !maps.Equal(decisions, want) || len(events) != 249 {
		t.Errorf("want %v, and an event for each request", want)
	}
}

// signedByHand checks a signature with the standard library alone, in case our verifier shares a mistake with our signer.
func signedByHand(t *testing.T, jwks, signed testkit.Response, canonical []byte) bool {
	t.Helper()
	var set struct {
		Keys []map[string]any `json:"keys"`
	}
	jwks.Decode(&set)
	signature, err := base64.StdEncoding.DecodeString(signed.Text("signature"))
	testkit.Check(t, err)
	for _, key := range set.Keys {
		if key["kid"] == signed.Text("key_id") {
			public, err := base64.RawURLEncoding.DecodeString(key["x"].(string))
			testkit.Check(t, err)
			digest := sha256.Sum256(canonical)
			return ed25519.Verify(public, digest[:], signature)
		}
	}
	return false
}
