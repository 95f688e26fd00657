package testkit

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/internal/test/sinktest"
)

// UseEverything takes a new server through each part of the product once. It is for tests
// of how the server reaches its database: as which role, through what, with which replica.
func UseEverything(t *testing.T, s *Server) {
	t.Helper()
	s.Publish("records: {customer: args.customer}\nrules: [{id: reads, when: 'tool == \"read\"', effect: allow}]")
	agent := s.Agent("support", identity.ScopeGate, identity.ScopeIngest, identity.ScopeRead)
	replica := s.Replica()
	defer replica.Stop()
	other := agent.On(replica)
	other.Ask("s", "read", `{"customer": "c-1"}`)
	agent.Post("/v1/gate", `{"hook_type": "POST_TOOL_RESPONSE", "session_id": "s", "input": {"tool_name": "read", "response": "r"}}`).Want(http.StatusOK)
	id := agent.Ask("s", "refund", `{"customer": "c-1"}`).Request.ID
	woken := make(chan string, 1)
	go func() { woken <- other.Get("/v1/requests/" + id + "?wait=60").Text("decision") }()
	s.SignIn("reviewer").Approve(id).Follow()
	if decision := <-woken; decision != "approved" {
		t.Fatalf("the waiting agent heard %q", decision)
	}
	other.Claim(id, "refund", `{"customer": "c-1"}`).Want(http.StatusOK)

	const record = `{"timestamp":"2026-01-01T00:00:00Z","hook_type":"PRE_OUTPUT","session_id":"many","decision":"BLOCK","reason":"r"}` + "\n"
	agent.Post("/v1/records", strings.Repeat(record, 9000), "Idempotency-Key", "k").Want(http.StatusOK)
	for i := range 40 { // the writer begins to guess, and is wrong at the last
		agent.Post("/v1/records", strings.Replace(record, "{", fmt.Sprintf(`{"id":%d,`, i%39), 1)).Want(http.StatusOK)
	}
	Eventually(t, "a search finds the records", func() bool {
		return agent.Get("/v1/records?session_id=many").Want(http.StatusOK).Text("records", "0", "index") != ""
	})
	agent.Get("/v1/trace/forward?record_id=c-1").Want(http.StatusOK)
	export := agent.Post("/v1/exports", `{"format": "bundle", "filter": {}}`).Text("id")
	Eventually(t, "the export is done", func() bool { return agent.Get("/v1/exports/"+export).Want(http.StatusOK).Text("status") == "done" })
	agent.Get("/v1/exports/" + export + "/download").Want(http.StatusOK)

	officer, admin := s.SignIn("compliance"), s.SignIn("admin")
	for _, path := range []string{"", "/oversight", "/records", "/requests", "/holds", "/exports", "/alerts"} {
		officer.Get("/compliance" + path).Want(http.StatusOK)
	}
	for _, path := range []string{"", "/people", "/agents", "/policy", "/retention", "/destinations"} {
		admin.Get("/admin" + path).Want(http.StatusOK)
	}
	siem := sinktest.Webhook(t)
	admin.Submit("/admin/destinations", "kind", "webhook", "name", "siem", "url", siem.Config.URL, "secret", siem.Config.Secret).Want(http.StatusSeeOther)
	Eventually(t, "the ledger has been streamed", func() bool { return len(siem.Items(sink.TypeCheckpoint)) > 0 })
	if sent := siem.Indexes(); sent[len(sent)-1] != int64(len(sent)-1) {
		t.Fatalf("%d entries were streamed, up to index %d", len(sent), sent[len(sent)-1])
	}
	Eventually(t, "the search index has been built", func() bool {
		worked, err := s.Store.Index.IndexStep(t.Context())
		Check(t, err)
		return !worked
	})
	if check, err := s.Store.Integrity.CheckLedger(t.Context(), nil); !check.OK {
		t.Fatalf("the ledger check found %v, %v", check.Damage, err)
	}
}
