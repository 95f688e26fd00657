package e2e

import (
	"bytes"
	"fmt"
	"mime/multipart"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// approvedEvent returns the event of a newly approved request, and its signature.
func approvedEvent(s *testkit.Server) (event, signature []byte) {
	agent := s.Agent("support")
	id := agent.Ask("s", "refund", `{"amount": 20}`).Request.ID
	s.SignIn("reviewer").Approve(id).Want(http.StatusSeeOther)
	path := "/v1/requests/" + id
	return agent.Get(path + "/event").Want(http.StatusOK).Body, agent.Get(path + "/signature").Want(http.StatusOK).Body
}

func asRejected(event []byte) []byte {
	return bytes.Replace(event, []byte(`"approved"`), []byte(`"rejected"`), 1)
}

func TestVerifyCommandOnAnEvent(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	body, signed := approvedEvent(s)
	testkit.Check(t, s.Store.Writer.RotateKeys(t.Context()))
	stranger := s.Stranger()
	event, signature, keys := testkit.TempFile(t, body), testkit.TempFile(t, signed), stranger.Save("/v1/keys")
	example := stranger.Save("/ai-agent-approval-event/v1/examples/rejected.json")
	schema := stranger.Save("/ai-agent-approval-event/v1/schema.json")
	s.Stop()

	for _, c := range []struct {
		args   []string
		status int
		words  string
	}{
		{[]string{event, "--signature", signature, "--keys", keys}, 0, "signed by a trusted key"},
		{[]string{example}, 0, "not checked  signature"},
		{[]string{testkit.TempFile(t, asRejected(body)), "--signature", signature, "--keys", keys, "--json"}, 1, `"code": "record_hash_mismatch"`},
		{[]string{event, "--signature", signature}, 1, "unknown_key"},
		{[]string{schema}, 1, "schema_invalid"},
		{[]string{event, "--keys", schema}, 2, "no Ed25519 key"},
		{[]string{event, "--digest", "md5:1"}, 2, "64 hex digits"},
		{[]string{event, "--since", keys}, 2, "for bundles"},
		{[]string{event + ".absent"}, 2, "no such file"},
	} {
		wantExit(t, testkit.Exec(t, append([]string{"verify"}, c.args...)...), c.status, c.words)
	}
}

func uploadToVerify(as *testkit.Caller, files map[string][]byte, fields ...string) testkit.Response {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	for field, content := range files {
		file, _ := form.CreateFormFile(field, field+".json") // a buffer takes every write
		_, _ = file.Write(content)
	}
	for field := range slices.Chunk(fields, 2) {
		_ = form.WriteField(field[0], field[1])
	}
	_ = form.Close()
	return as.Do(http.MethodPost, "/verify", body.Bytes(), "Content-Type", form.FormDataContentType())
}

func TestVerifyPage(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	event, signature := approvedEvent(s)
	officer, reader := s.SignIn("compliance"), s.Agent("reader", identity.ScopeRead)
	uploadToVerify(officer, map[string][]byte{"file": event, "signature": signature}).WantWords("signed by a trusted key", "This server")
	uploadToVerify(officer, map[string][]byte{"file": event}).WantWords("no signature was checked")
	since := reader.Get("/v1/ledger/checkpoint").Body
	uploadToVerify(officer, map[string][]byte{"file": reader.Export("bundle"), "since": since}).WantWords("signed by a trusted key", "has only grown")
	uploadToVerify(officer, map[string][]byte{"since": reader.Export("bundle"), "file": reader.Export("bundle")}).WantWords("has only grown")
	digest := canon.Digest(event)
	if page := uploadToVerify(officer, map[string][]byte{"file": event}, "digest", digest); bytes.Contains(page.Want(http.StatusOK).Body, []byte(`value="`+digest)) {
		t.Error("the next file would be held to this one's digest")
	}
	uploadToVerify(officer, nil).Want(http.StatusUnprocessableEntity).WantWords("Choose a file")
	uploadToVerify(officer, map[string][]byte{"file": event, "keys": event}).Want(http.StatusUnprocessableEntity).WantWords("no Ed25519 key")
	uploadToVerify(officer, map[string][]byte{"file": asRejected(event), "signature": signature}).WantWords("record_hash_mismatch", "recorded in the ledger")

	failures := reader.Get("/v1/records?kind=verify_failure")
	if failures.Text("records", "0", "record", "reason") != "record_hash_mismatch" || failures.Text("records", "1") != "" {
		t.Errorf("the ledger has %s", failures.Body)
	}
}

func TestOtherSystemsEvents(t *testing.T) {
	t.Parallel()
	other, s := testkit.Start(t, testkit.NoJobs), testkit.Start(t, testkit.NoJobs)
	event, signature := approvedEvent(other)
	sender, admin, officer := s.Agent("partner", identity.ScopeIngest, identity.ScopeRead), s.SignIn("admin"), s.SignIn("compliance")
	envelope := func(event []byte) string {
		return fmt.Sprintf(`{"event": %s, "signature": %s}`+"\r\n", event, signature)
	}
	send := func(body, want string) {
		t.Helper()
		answer := sender.Post("/v1/approval-events", body).Want(http.StatusOK)
		got := fmt.Sprintf("%s accepted, %s duplicates, %s quarantined %s",
			answer.Text("accepted"), answer.Text("duplicates"), answer.Text("quarantined"), answer.Text("failures", "0", "code"))
		if strings.TrimSpace(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}

	send(envelope(event), "0 accepted, 0 duplicates, 1 quarantined unknown_key")
	send(envelope(event), "0 accepted, 1 duplicates, 0 quarantined unknown_key")
	admin.Submit("/admin/event-keys", "system", "Partner", "keys", "{}").Want(http.StatusBadRequest).WantWords("no Ed25519 key")
	jwks := string(other.Stranger().Get("/v1/keys").Body)
	admin.Submit("/admin/event-keys", "system", "Partner", "keys", jwks).Follow().WantWords("Registered 1 new key")
	admin.Submit("/admin/event-keys", "system", "Partner", "keys", jwks).Follow().WantWords("Registered 0 new keys")

	const newer = `{"schema_version": "2.0.0", "approval_event_id": "<b>evt", "password": "hunter2-marker"}`
	batch := envelope(event) + envelope(asRejected(event)) + string(event) + "\n" + newer
	send(batch, "2 accepted, 0 duplicates, 2 quarantined record_hash_mismatch")
	wantExit(t, sender.Exec("import", testkit.TempFile(t, []byte(batch))), 0, "4 duplicates")
	sender.Post("/v1/approval-events", asRejected(event)).WantProblem(http.StatusConflict, "id_conflict")
	sender.Post("/v1/approval-events", newer+"\n{broken}").WantProblem(http.StatusBadRequest, "invalid_json")

	if ours := sender.Get("/v1/records?kind=event&kind=audit").Text("records"); ours != "[]" {
		t.Errorf("they count as ours: %s", ours)
	}
	kept := sender.Get("/v1/records?kind=quarantine")
	if bytes.Contains(kept.Body, []byte("hunter2-marker")) {
		t.Error("a credential is in the ledger")
	}
	officer.Get("/compliance/quarantine").WantWords("record_hash_mismatch", "unsupported_version", "<b>evt")
	officer.Get("/compliance/quarantine?reviewed=yes").WantWords("unknown_key", "It was sent again, and accepted")
	officer.Get("/compliance/records?kind=external_event").WantWords("Signed: Approved", "Not signed: Approved")
	review := "/compliance/quarantine/" + kept.Text("records", "1", "index") + "/review"
	officer.Submit(review, "comment", strings.Repeat("x", approval.MaxCommentBytes+1)).Want(http.StatusUnprocessableEntity)
	if page := officer.Submit(review, "comment", "The key came later: "+pastedToken).Follow(); strings.Contains(page.Words(), "record_hash_mismatch") {
		t.Error("a reviewed event still waits")
	}
	if bytes.Contains(sender.Get("/v1/records?kind=change").Want(http.StatusOK).Body, []byte(pastedToken)) {
		t.Error("a credential in the note is in the ledger")
	}
	officer.Submit(review).Want(http.StatusConflict)
	officer.Get("/compliance/quarantine?reviewed=yes").WantWords("record_hash_mismatch")

	keyID := sender.Get("/v1/records?kind=external_event").Text("records", "0", "record", "signature", "key_id")
	admin.Submit("/admin/event-keys/remove", "id", keyID).Follow().WantWords("No keys are registered")
	send(envelope(event), "0 accepted, 1 duplicates, 0 quarantined unknown_key")
}

func TestABareEventCannotContradictASignedOne(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	event, signature := approvedEvent(s)
	s.SignIn("admin").Submit("/admin/event-keys", "system", "Partner", "keys", string(s.Stranger().Get("/v1/keys").Body)).Want(http.StatusSeeOther)
	signed, altered := fmt.Sprintf(`{"event": %s, "signature": %s}`, event, signature), string(asRejected(event))
	for i, pair := range [][2]string{{signed, altered}, {altered, signed}} {
		sender := s.Agent(fmt.Sprint("partner-", i), identity.ScopeIngest)
		sender.Post("/v1/approval-events", pair[0]+"\n"+pair[1]).WantProblem(http.StatusConflict, "id_conflict")
		sender.Post("/v1/approval-events", pair[0]).Want(http.StatusOK)
		sender.Post("/v1/approval-events", pair[1]).WantProblem(http.StatusConflict, "id_conflict")
		sender.Post("/v1/approval-events", pair[0]).Want(http.StatusOK)
	}
	if n := gateCount(t, s, "kind = 'external_event'"); n != 2 {
		t.Errorf("%d events were accepted, want one from each sender", n)
	}
}

func TestTheUpgradeFindsStoredEventsAsIntakeNotesThem(t *testing.T) {
	k := startKeeping(t)
	example := k.Stranger().Get("/ai-agent-approval-event/v1/examples/approved.json")
	for _, id := range []string{"plain", `é \"quoted\"`, `nul\u0000`} {
		k.log.Post("/v1/approval-events", strings.Replace(string(example.Body), example.Text("approval_event_id"), id, 1)).Want(http.StatusOK)
	}
	migration, err := os.ReadFile("../../../migrations/141_outside_events.sql")
	testkit.Check(t, err)
	_, err = k.sql.Exec(t.Context(), "ALTER TABLE outside_events RENAME TO noted; DROP INDEX outside_events_by_name;"+string(migration))
	testkit.Check(t, err)
	if same := k.number("SELECT count(*) FROM noted NATURAL JOIN outside_events"); same != 3 {
		t.Errorf("it finds %d of 3", same)
	}
}
