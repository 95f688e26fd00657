//go:build interop

// Package evidence checks events, bundles and schedules against other people's software.
package evidence

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/test/bundletest"
	"github.com/countersign-desk/countersign/internal/test/interop/peers"
	"github.com/countersign-desk/countersign/internal/test/ruletest"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

const policy = `
rules:
  - {id: refunds, when: tool == "refund", effect: require_approval, override: true}
`

// endRequests ends a request in each way that gives an event other fields, and returns the events.
func endRequests(t *testing.T, s *testkit.Server) (events [][]byte) {
	s.Publish(policy)
	agent, reviewer, senior := s.Agent("support"), s.SignIn("reviewer"), s.SignIn("senior")
	var ids []string
	ask := func() string {
		call := fmt.Sprintf(`{"session_id": "s", "input": {"tool_name": "refund", "arguments": {"n": %d}}}`, len(ids))
		answer := agent.Post("/v1/gate", call, "traceparent", "00-7c1e90b2a4d85f36e0b7419ac25d8f63-2d94c07be1a6583f-01")
		ids = append(ids, answer.Want(http.StatusOK).Text("request", "id"))
		return ids[len(ids)-1]
	}
	reviewer.Approve(ask()).Want(http.StatusSeeOther)
	agent.Post("/v1/requests/"+ask()+"/cancel", nil).Want(http.StatusOK)

	rejected := ask()
	reviewer.Reject(rejected, "Too much").Want(http.StatusSeeOther)
	ids = append(ids, agent.Post("/v1/requests/"+rejected+"/appeal", `{"comment": "It was promised"}`).Text("id"))
	senior.Approve(ids[len(ids)-1]).Want(http.StatusSeeOther)

	s.SignIn("override").Decide(ask(), "approve", "confirm", "yes", "override", "yes", "authority_reference", "INC-1", "reason_code", "outage").Want(http.StatusSeeOther)
	reassigned := ask()
	for _, to := range []*testkit.Caller{reviewer, senior} {
		reviewer.Submit("/requests/"+reassigned+"/assign", "assignee", to.ID).Want(http.StatusSeeOther)
	}
	senior.Approve(reassigned).Want(http.StatusSeeOther)
	ask()
	s.Advance(31 * time.Minute)

	for _, id := range ids {
		agent.Get("/v1/requests/" + id + "?wait=30").Want(http.StatusOK)
		events = append(events, agent.Get("/v1/requests/"+id+"/event").Want(http.StatusOK).Body)
	}
	all := string(bytes.Join(events, nil))
	for _, part := range []string{`"approved"`, `"rejected"`, `"cancelled"`, `"expired"`, `"appeal"`, `"override"`, `"reassigned_from"`, `"trace_id"`} {
		if !strings.Contains(all, part) {
			t.Fatalf("no event has %s", part)
		}
	}
	return events
}

func TestAjvAgreesWithOurSchemas(t *testing.T) {
	t.Parallel()
	script := peers.Script(t, peers.NPM(t, "ajv@8.21.0", "ajv-formats@3.0.1"), "testdata/validate.mjs")
	s := testkit.Start(t)
	reader := s.Agent("reader", identity.ScopeRead)
	want := func(verdict, schemaPath string, documents ...[]byte) {
		t.Helper()
		result := testkit.Finish(t, exec.Command("node", script, reader.Save(schemaPath), testkit.TempFile(t, bytes.Join(documents, []byte("\n")))))
		if strings.Count("\n"+result.Stdout, "\n"+verdict) != len(documents) {
			t.Errorf("want %d times %s, got %+v", len(documents), verdict, result)
		}
	}

	const published = "/ai-agent-approval-event/v1/"
	events := endRequests(t, s)
	for _, name := range []string{"approved", "rejected"} {
		example, err := canon.Canonicalize(reader.Get(published + "examples/" + name + ".json").Body)
		testkit.Check(t, err)
		events = append(events, example)
	}
	want("valid", published+"schema.json", events...)
	want("invalid", published+"schema.json",
		canon.With(events[0], "comment", []byte(`"fine"`)),
		canon.With(events[0], "status", []byte(`"expired"`)),
		canon.With(events[0], "decided_at", []byte(`"yesterday"`)),
		canon.With(events[0], "reviewer", []byte(`{"id":"reviewer@example.com","type":"user"}`)))
	want("valid", "/evidence-bundle/v2/manifest.schema.json",
		bundletest.Unzip(t, reader.Export("bundle"))["manifest.json"],
		bundletest.Unzip(t, reader.Export("bundle", "kind", "any"))["manifest.json"])
}

func records(n int) string {
	var lines strings.Builder
	for i := range n {
		fmt.Fprintf(&lines, `{"timestamp":"2026-03-01T10:00:00Z","hook_type":"PRE_TOOL_CALL","session_id":"s-%d","decision":"ALLOW",`+
			`"reason":"} \u2028 \u0000 😂","input":{"2":9007199254740993,"10":1e21}}`+"\n", i%7)
	}
	return lines.String()
}

func TestAVerifierWrittenFromTheDocsAgrees(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	log := s.Agent("log", identity.ScopeIngest, identity.ScopeRead)
	log.Post("/v1/records", records(20)).Want(http.StatusOK)
	s.Advance(400 * 24 * time.Hour)
	testkit.Eventually(t, "the old records are purged", func() bool {
		testkit.Check(t, s.Store.Purge.Purge(t.Context()))
		return log.Get("/v1/records").Text("records") == "[]"
	})
	endRequests(t, s)
	earlier := log.Save("/v1/ledger/checkpoint")
	testkit.Check(t, s.Store.Writer.RotateKeys(t.Context()))
	log.Post("/v1/records", records(1000)).Want(http.StatusOK)
	keys, otherKeys := log.Save("/v1/keys"), testkit.Start(t).Stranger().Save("/v1/keys")

	want := func(verdict, what string, file []byte, args ...string) {
		t.Helper()
		command := exec.Command("node", append([]string{"testdata/verify-bundle.mjs", testkit.TempFile(t, file)}, args...)...)
		if result := testkit.Finish(t, command); !strings.HasPrefix(result.Stdout, verdict) {
			t.Errorf("%s: want %s, got %+v", what, verdict, result)
		}
	}
	whole, filtered := log.Export("bundle", "kind", "any"), log.Export("bundle", "session_id", "s-3")
	if !bytes.Contains(bundletest.Unzip(t, whole)["entries.jsonl"], []byte(`"v":1}}`)) {
		t.Fatal("no entry is purged")
	}
	want("valid", "the whole ledger", whole, keys, earlier)
	want("valid: 143 entries", "a filter", filtered, keys, earlier)
	want("valid", "requests", log.Export("bundle", "outcome", "approved"), keys)
	want("not valid", "another key", filtered, otherKeys)
	for _, fault := range bundletest.Faults {
		want("not valid", fault.Name, fault.Apply(t, filtered), keys)
	}
}

func TestAVerifierWrittenFromTheDocsFindsTheSameRulesBroken(t *testing.T) {
	t.Parallel()
	story := ruletest.Play(t)
	keys, pins := story.Reader.Save("/v1/keys"), story.Signer.Save("/passkeys/passkeys.json")
	want := func(verdict, what string, file []byte, args ...string) {
		t.Helper()
		command := exec.Command("node", append([]string{"testdata/verify-bundle.mjs", testkit.TempFile(t, file)}, args...)...)
		if result := testkit.Finish(t, command); !regexp.MustCompile(verdict).MatchString(result.Stdout) {
			t.Errorf("%s: want %s, got %+v", what, verdict, result)
		}
	}
	allChecked := fmt.Sprintf("^valid: .* %d of %[1]d requests", len(story.IDs))
	want(allChecked, "the whole ledger", story.Reader.Export("bundle", "kind", "any"), keys, "--passkeys", pins)
	want(allChecked, "the ledger signed again", story.Forgery(t).Bundle(), keys, "--passkeys", pins)
	want(`^valid: .* (\d+) of \d+ requests`, "requests", story.Reader.Export("bundle", "outcome", "approved"), keys, "--passkeys", pins)
	want(`^valid: .* 0 of \d+ requests`, "ballots", story.Reader.Export("bundle", "kind", "ballot"), keys, "--passkeys", pins)
	const released = "../../e2e/testdata/released/"
	old, err := os.ReadFile(released + "bundle.zip")
	testkit.Check(t, err)
	want("^valid", "the first release's", old, released+"public-keys.json")
	for _, v := range ruletest.Violations {
		args := []string{keys}
		if v.NeedsPins {
			want("^valid", v.Name+", without pins", v.Bundle(t, story), keys)
			args = append(args, "--passkeys", pins)
		}
		want("^not valid: rule_violated: request "+story.IDs[v.Request], v.Name, v.Bundle(t, story), args...)
	}
}
