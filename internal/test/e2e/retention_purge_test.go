package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/retention"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/views"
)

const (
	auditEntries   = "kind = 'audit'"
	lineageEntries = "kind = 'lineage'"
)

// story has a session read a customer, get a refund approved, run it, and run a blocked call too.
func (k *keeping) story(session, user, customer, words string) (requestID string) {
	k.t.Helper()
	k.respond(session, "lookup", k.call(session, user, "lookup", customer), words)
	refund := k.call(session, user, "refund", customer)
	k.SignIn("reviewer").Decide(refund.Request.ID, "approve", "confirm", "yes", "comment", words).Want(http.StatusSeeOther)
	k.agent.Claim(refund.Request.ID, "refund", customerArguments(customer)).Want(http.StatusOK)
	k.respond(session, "refund", refund, words)
	k.respond(session, "wipe", k.call(session, user, "wipe", customer), words)
	return refund.Request.ID
}

func TestRetentionCountsByTodaysSetting(t *testing.T) {
	k := startKeeping(t)
	k.keepFor(retention.Periods{Entries: 30, Lineage: 30, Sessions: 30})
	k.days(8)
	k.importLines(logLine("r", ""))
	k.keepFor(retention.Defaults)
	k.days(31)
	k.purge()
	k.wantKept(1, auditEntries)

	k.keepFor(retention.Periods{Entries: 30, Lineage: 30, Sessions: 30})
	k.days(6)
	k.purge()
	k.wantKept(1, auditEntries)
	k.days(1)
	k.purge()
	k.wantKept(0, auditEntries)
}

func TestNothingIsPurgedAfterARollbackUntilAnAdminResumes(t *testing.T) {
	k := startKeeping(t)
	k.importLines(logLine("r", ""))
	stopPurges(t, k.Server)
	k.days(366)
	k.purge()
	k.wantKept(1, auditEntries)

	admin := k.SignIn("admin")
	admin.Get("/admin/retention").WantWords("Stopped after a restore or a rollback")
	admin.Submit("/admin/retention/resume").Want(http.StatusSeeOther)
	k.purge()
	k.wantKept(0, auditEntries)
}

func TestPurgeLeavesNoCopy(t *testing.T) {
	k := startKeeping(t)
	const marker = "zq7marker"
	k.story(marker, marker, marker, marker)
	k.agent.Post("/v1/gate", client.Call{SessionID: marker, Input: testkit.ToolInput(marker, "{}")}, "Idempotency-Key", marker).Want(http.StatusOK)
	imported := strings.Replace(logLine(marker, `,"id":"r-1","agent_id":"`+marker+`","rules_evaluated":["`+marker+`"]`), "ALLOW", "BLOCK", 1)
	k.importLines(imported)
	k.release(k.hold("users", marker))
	testkit.Check(t, k.Store.Dashboard.Tally(t.Context()))
	if before := k.tablesWith(marker); len(before) < 6 {
		t.Fatalf("the marker was only ever in %v", before)
	}

	k.days(1)
	testkit.Check(t, k.Store.Approvals.RunTimers(t.Context()))
	k.days(366)
	k.purge()
	if left := k.tablesWith(marker); left != nil {
		t.Errorf("the marker is still in %v", left)
	}
	if n := k.number("SELECT (SELECT count(*) FROM tallies) + (SELECT count(*) FROM sessions) + (SELECT count(*) FROM replays)"); n > 0 {
		t.Errorf("%d derived rows are left", n)
	}
	wantIngested(t, k.log.Post("/v1/records", []byte(imported)), 0, 1)
	ledgerWantSound(t, k.Server)
}

func TestExpiredSessionResumesAtItsTaint(t *testing.T) {
	k := startKeeping(t)
	k.respond("s", "lookup", k.call("s", "", "lookup", "c"), "zq7response")
	k.days(29)
	k.purge()
	if k.tablesWith("zq7response") == nil {
		t.Fatal("the response went early")
	}
	k.days(1)
	k.purge()
	if left := k.tablesWith("zq7response"); left != nil {
		t.Errorf("the response is still in %v", left)
	}
	if answer := k.call("s", "", "post", ""); answer.Decision != "BLOCK" || answer.TaintBefore != "CONFIDENTIAL" {
		t.Errorf("after expiry: %+v", answer)
	}
}

func TestPurgeSparesWhatIsStillNeeded(t *testing.T) {
	k := startKeeping(t)
	k.keepFor(retention.Periods{Entries: 1, Lineage: 1, Sessions: 1})
	k.days(7)
	k.respond("s", "lookup", k.call("s", "", "lookup", "c"), "words")
	request := k.call("s", "", "close_account", "c").Request.ID
	k.Publish(keepingPolicy + "# second\n")
	k.days(3)
	k.purge()
	k.wantKept(1, auditEntries) // the one that asked
	if k.number("SELECT count(*) FROM policies") != 2 || k.number("SELECT count(*) FROM session_steps") == 0 {
		t.Error("the request's policy or session is gone")
	}
	k.SignIn("reviewer").Approve(request).Want(http.StatusSeeOther)
	k.agent.Claim(request, "close_account", customerArguments("c")).Want(http.StatusOK)

	k.days(1)
	k.purge()
	k.wantKept(0, "session_id IS NOT NULL")
	if k.number("SELECT min(version) FROM policies") != 2 {
		t.Error("the old policy outlived its records")
	}
	admin := k.SignIn("admin")
	admin.Get(views.PolicyVersionPath(2)).WantWords("no longer kept", "# second")
	if strings.Contains(string(admin.Get("/admin/policy/history").Want(http.StatusOK).Body), "?from=") {
		t.Error("the history leads on to versions that are gone")
	}
	k.agent.Get("/v1/requests/" + request).Want(http.StatusNotFound)
}

func TestAStandingApprovalIsKeptAsLongAsItsUses(t *testing.T) {
	k := startKeeping(t)
	k.Publish(`rules: [{id: all, effect: require_approval, standing: {up_to: 72h, uses: 5, same: [tool]}}]`)
	k.keepFor(retention.Periods{Entries: 2, Lineage: 2, Sessions: 2})
	k.days(7)
	approveWith(k.SignIn("reviewer"), k.call("s", "", "mail", "a").Request.ID, "standing_for", "72h").Want(http.StatusSeeOther)
	k.Advance(60 * time.Hour)
	k.purge()
	wantGate(t, k.call("s", "", "mail", "b"), "ALLOW", "INTERNAL")
	k.days(1)
	k.purge()
	k.wantKept(1, "kind = 'ballot'")
	k.days(2)
	k.purge()
	k.wantKept(0, "session_id IS NOT NULL")
}

func TestLineageExpiresAt90DaysUnlessARequestCitesIt(t *testing.T) {
	k := startKeeping(t)
	read := func(session string) string {
		return k.respond(session, "lookup", k.call(session, "", "lookup", "c"), "words").LineageID
	}
	uncited, named, earlier := read("a"), read("b"), read("c")
	input := fmt.Appendf(nil, `{"target_channel":"mail","recipient":"x","content":"words","lineage_ids":[%q]}`, named)
	request := k.agent.Gate(client.Call{HookType: "PRE_OUTPUT", SessionID: "c", Input: input}).Request.ID
	k.SignIn("reviewer").Reject(request, "No").Want(http.StatusSeeOther)

	k.days(90)
	k.purge()
	for id, kept := range map[string]int64{uncited: 0, named: 1, earlier: 1} {
		k.wantKept(kept, fmt.Sprintf("%s AND lineage_id = '%s'", lineageEntries, id))
	}
	k.wantKept(2, auditEntries+" AND session_id = 'a'")
	k.log.Get("/v1/trace/backward?lineage_id=" + uncited).Want(http.StatusOK).WantWords("expired")

	k.days(275)
	k.purge()
	k.wantKept(0, lineageEntries)
}

func TestPurgeWaitsForAFollowerAndSaysSo(t *testing.T) {
	k := startKeeping(t)
	k.importLines(logLine("sent", "") + logLine("unsent", ""))
	k.number("INSERT INTO cursors SELECT 'schedule:monthly', size - 1 FROM ledger_head RETURNING 0")
	k.days(366)
	k.purge()
	k.wantKept(1, auditEntries)
	k.SignIn("admin").Get("/admin/retention").Want(http.StatusOK).WantWords("Waiting for undelivered entries", "monthly")

	k.number("DELETE FROM cursors WHERE name = 'schedule:monthly' RETURNING 0")
	k.purge()
	k.wantKept(0, auditEntries)
}

func TestAPurgeWhoseServerDiedGoesOn(t *testing.T) {
	k := startKeeping(t)
	k.importLines(logLine("old", ""))
	k.days(366)
	k.number("UPDATE retention SET stepped_at = db_now(), finished_at = NULL RETURNING 0")
	k.number("INSERT INTO leases VALUES ('purge', 'dead', db_now() + '1 minute') RETURNING 0")
	k.purge()
	testkit.Check(t, k.Store.Purge.ResumePurge(t.Context()))
	k.wantKept(1, auditEntries) // it may yet be alive

	k.Advance(3 * time.Minute)
	if page := k.SignIn("admin").Get("/admin/retention").Want(http.StatusOK); strings.Contains(string(page.Body), "Nothing has expired") {
		t.Error("the page denies the run that was cut short")
	}
	testkit.Check(t, k.Store.Purge.ResumePurge(t.Context()))
	k.wantKept(0, auditEntries)
}
