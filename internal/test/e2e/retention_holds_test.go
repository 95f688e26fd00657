package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/retention"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func TestPurgeKeepsOnlyTheHeldUsersRecords(t *testing.T) {
	k := startKeeping(t)
	for i := range 6 {
		k.importLines(logLine("r", fmt.Sprintf(`,"user_id":%q`, []string{"Ünal@Example.com", "other"}[i%2])))
	}
	k.hold("users", "ünal@example.COM")
	if found := reasonsOf(k.log, "user_id=%C3%BCnal@example.com"); len(found) != 3 {
		t.Errorf("a search in lower case finds %d records", len(found))
	}
	k.days(366)
	k.purge()
	k.wantKept(3, auditEntries)
	k.wantKept(3, "user_id = 'Ünal@Example.com'")
	ledgerWantSound(t, k.Server)
}

func TestNothingOfAHeldSessionGoes(t *testing.T) {
	for name, scope := range map[string][]string{
		"by id": {"sessions", "held"}, "by a record that it touched": {"records", "c-held"}, "by its user": {"users", "u-held"},
	} {
		t.Run(name, func(t *testing.T) {
			k := startKeeping(t)
			k.hold(scope...) // before the data, which it must cover all the same
			k.call("held", "u-held", "post", "")
			request := k.story("held", "u-held", "c-held", "words")
			k.story("free", "u-free", "c-free", "words")
			const steps = "SELECT count(*) FROM session_steps s JOIN sessions ON key = session_key WHERE session_id = 'held'"
			entries, stepsBefore := k.number("SELECT count(*) FROM entries WHERE session_id = 'held'"), k.number(steps)

			k.days(800)
			k.purge()
			k.wantKept(entries, "session_id = 'held'")
			k.wantKept(0, "session_id = 'free'")
			if got := k.number(steps); got != stepsBefore || got == 0 {
				t.Errorf("%d of the session's %d steps are left", got, stepsBefore)
			}
			k.SignIn("compliance").Get("/requests/" + request).Want(http.StatusOK).WantWords("c-held")
			ledgerWantSound(t, k.Server)
		})
	}
}

func TestAHeldSessionKeepsItsAlertAndTheNoteOnIt(t *testing.T) {
	k := startKeeping(t)
	for _, session := range []string{"held", "free"} {
		k.respond(session, "wipe", k.call(session, "", "wipe", "c"), "done")
		raiseAlerts(t, k.Server)
	}
	k.days(1)
	k.hold("sessions", "held", "to", time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
	k.SignIn("compliance").Submit("/compliance/alerts/1/acknowledge", "comment", "Seen to.").Want(http.StatusSeeOther) // after the hold's time
	raiseAlerts(t, k.Server)
	k.days(800)
	k.purge()
	officer := k.SignIn("compliance")
	officer.Get("/compliance/alerts/1").Want(http.StatusOK).WantWords("Seen to.")
	officer.Get("/compliance/alerts/2").Want(http.StatusNotFound)
}

func TestAHoldOnATimeKeepsTheLineageThatWasImportedOfIt(t *testing.T) {
	k := startKeeping(t)
	for _, month := range []string{"01", "03"} {
		k.log.Post("/v1/lineage", `{"lineage_id":"of-`+month+`","origin":{"record_id":"c","accessed_at":"2025-`+month+`-29T10:00:00Z"}}`).Want(http.StatusOK)
	}
	k.SignIn("compliance").Get(k.hold("from", "2025-01-01T00:00", "to", "2025-02-01T00:00") + "?count=yes").WantWords("1 entry")
	k.days(800)
	k.purge()
	k.wantKept(1, "lineage_id = 'of-01'")
	k.wantKept(0, "lineage_id = 'of-03'")
}

func TestHoldOnAReviewerKeepsTheirRequestsWhole(t *testing.T) {
	k := startKeeping(t)
	request := k.story("s", "u", "c", "words")
	whole := k.number("SELECT count(*) FROM entries WHERE request_id = $1", request)
	other := k.call("s2", "u", "refund", "c").Request.ID
	k.SignIn("senior").Reject(other, "No").Want(http.StatusSeeOther)
	hold := k.hold("users", "Reviewer@example.com")

	k.days(400)
	k.purge()
	k.wantKept(whole, "request_id IS NOT NULL")
	k.wantKept(1, "kind = 'sign_in'")
	listed := k.SignIn("compliance").Get("/compliance/requests?hold=" + strings.TrimPrefix(hold, "/compliance/holds/")).Want(http.StatusOK)
	if !strings.Contains(string(listed.Body), request) {
		t.Error("the hold's filter does not list the request")
	}
}

func TestHoldKeepsASessionAfterTheRecordThatLinkedItHasGone(t *testing.T) {
	k := startKeeping(t)
	k.importLines(logLine("touch", `,"metadata":{"record_ids":["c"]}`) + strings.Replace(logLine("later", ""), "01-29", "03-01", 1))
	k.hold("records", "c", "from", "2025-02-01T00:00", "to", "2025-04-01T00:00")
	for range 2 {
		k.days(400)
		k.purge()
		if got := reasonsOf(k.log, ""); !slices.Equal(got, []string{"later"}) {
			t.Fatalf("left: %q", got)
		}
	}
}

func TestOverlappingHoldsAndTheGraceAfterRelease(t *testing.T) {
	k := startKeeping(t)
	k.importLines(logLine("r", `,"user_id":"u"`))
	first, second := k.hold("users", "u"), k.hold("sessions", "s-1")
	k.days(366)
	k.purge()
	k.release(first)
	k.days(31)
	k.purge()
	k.wantKept(1, auditEntries)

	k.release(second)
	k.days(29)
	k.purge()
	k.wantKept(1, auditEntries)
	k.days(1)
	k.purge()
	k.wantKept(0, auditEntries)
	if left := k.number("SELECT count(*) FROM hold_sessions"); left > 0 {
		t.Errorf("the lapsed holds still name %d sessions", left)
	}
}

func TestHoldOnARecordFollowsDelegation(t *testing.T) {
	k := startKeeping(t)
	helper := k.Agent("helper")
	k.call("s", "", "lookup", "c")
	k.agent.Gate(client.Call{HookType: "AGENT_INVOCATION", SessionID: "s", Input: []byte(`{"callee_agent_id":"helper","callee_session_id":"task","task":"Sum up"}`)})
	helper.Ask("task", "wipe", "{}")
	helper.Ask("other", "wipe", "{}")
	k.hold("records", "c")
	k.days(400)
	k.purge()
	k.wantKept(1, "session_id = 'task'")
	k.wantKept(0, "session_id = 'other'")
}

func TestPurgeDoesNotReadHeldBlocksAgain(t *testing.T) {
	k := startKeeping(t)
	k.importLines(strings.Repeat(logLine("r", ""), 4500))
	k.hold("sessions", "s-1")
	k.days(366)
	k.purge()
	const versions = "SELECT sum(xmin::text::bigint) FROM purge_blocks WHERE first_idx BETWEEN 1024 AND 3072"
	before := k.number(versions)
	k.days(1)
	k.purge()
	if k.number(versions) != before {
		t.Error("a block of held entries was swept again")
	}
	k.SignIn("admin").Get("/admin/retention").WantWords("4,500 expired, kept by")
}

func TestHoldPlacedDuringAPurgeIsHonoured(t *testing.T) {
	k := startKeeping(t)
	k.importLines(strings.Repeat(logLine("r", ""), 4000) + logLine("touch", `,"metadata":{"record_ids":["c"]}`))
	k.days(366)
	replica := k.Replica()

	// The purge's second step waits on this lock while it holds the ledger's, and the hold queues behind it.
	k.number("INSERT INTO purge_blocks VALUES (0, NULL, NULL, '{}', true, 0, 0, 0), (1024, NULL, NULL, '{}', true, 0, 0, 0) RETURNING 0")
	blocker, err := k.SQL().Begin(t.Context())
	testkit.Check(t, err)
	_, err = blocker.Exec(t.Context(), "SELECT FROM purge_blocks WHERE first_idx = 1024 FOR UPDATE")
	testkit.Check(t, err)
	done := make(chan error, 2)
	go func() { done <- k.Store.Purge.Purge(t.Context()) }()
	const waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'"
	// The replica may be waiting too, to verify the first step.
	testkit.Eventually(t, "the purge is in its second step", func() bool { return k.number(waiting) >= 1 })
	go func() {
		_, err := replica.Store.Purge.PlaceHold(t.Context(), identity.Person{ID: "officer"}, retention.Scope{Matter: "m", RecordIDs: []string{"c"}})
		done <- err
	}()
	testkit.Eventually(t, "the hold waits for the ledger", func() bool { return k.number(waiting) >= 2 })
	time.Sleep(250 * time.Millisecond) // the purge rests four times as long as this step takes
	testkit.Check(t, blocker.Rollback(t.Context()))
	testkit.Check(t, <-done)
	testkit.Check(t, <-done)

	if n := k.number("SELECT count(*) FROM entries WHERE kind = 'audit' AND purged_by > (SELECT idx FROM holds)"); n > 0 {
		t.Errorf("%d records were purged after the hold", n)
	}
	k.wantKept(0, auditEntries+" AND idx < 2048")
	k.wantKept(1, auditEntries+" AND record_ids = '{c}'")
	ledgerWantSound(t, k.Server)
}

func TestTheReasonForAReleaseHoldsNoCredential(t *testing.T) {
	k := startKeeping(t)
	k.SignIn("admin").Submit(k.hold("users", "ann")+"/release", "reason", "Revoked "+pastedToken).Want(http.StatusSeeOther)
	if kept, leaked := k.tablesWith("Revoked "), k.tablesWith(pastedToken); len(kept) == 0 || len(leaked) > 0 {
		t.Errorf("the reason is in %v, and its credential in %v", kept, leaked)
	}
}
