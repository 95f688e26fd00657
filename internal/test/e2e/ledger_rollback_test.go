package e2e

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/store/access"
)

func TestLedgerARollbackHaltsEveryServerUntilItIsAcknowledged(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	agent, reviewer := s.Agent("support"), s.SignIn("reviewer")
	pending, approved := agent.Ask("s", "refund", `{"n":1}`).Request.ID, agent.Ask("s", "refund", `{"n":2}`).Request.ID
	reviewer.Approve(approved).Want(http.StatusSeeOther)
	ledgerTamper(t, s, "CREATE TABLE saved_head AS TABLE ledger_head; CREATE TABLE saved_requests AS TABLE requests")
	saved := ledgerCheckpoint(t, s)
	agent.Claim(approved, "refund", `{"n":2}`).Want(http.StatusOK)
	lost := s.Stranger().Get("/v1/ledger/checkpoint").Body
	testkit.Eventually(t, "the data folder has the checkpoint", func() bool {
		kept, _ := os.ReadFile(filepath.Join(s.Config.DataDir, "checkpoint"))
		return bytes.Equal(kept, lost)
	})

	s.Stop()
	ledgerTamper(t, s, `DELETE FROM entries WHERE idx >= (SELECT size FROM saved_head);
		DELETE FROM ledger_head; INSERT INTO ledger_head TABLE saved_head; DELETE FROM requests; INSERT INTO requests TABLE saved_requests`)
	s.Restart()
	unaware := s.Replica()
	agent.Claim(approved, "refund", `{"n":2}`).WantProblem(http.StatusServiceUnavailable, "ledger_halted")
	agent.On(unaware).Claim(approved, "refund", `{"n":2}`).WantProblem(http.StatusServiceUnavailable, "ledger_halted")
	s.Stranger().Get("/readyz").Want(http.StatusServiceUnavailable)
	if result := s.Exec("ledger", "check"); result.Status != 1 || !strings.Contains(result.Stdout, fmt.Sprintf("entry %d: seen by this server", saved.Size)) {
		t.Fatalf("%+v", result)
	}

	if result := s.Exec("ledger", "acknowledge-rollback", "--reason", "restored a backup"); result.Status != 0 {
		t.Fatalf("%+v", result)
	}
	if now := ledgerCheckpoint(t, s); now.Origin == saved.Origin || now.Size <= saved.Size {
		t.Errorf("the ledger goes on as %v after %v", now, saved)
	}
	agent.Claim(approved, "refund", `{"n":2}`).WantProblem(http.StatusConflict, "revoked")
	if status := agent.On(unaware).Get("/v1/requests/" + pending).Text("status"); status != "cancelled" {
		t.Errorf("the pending request is %s", status)
	}
	if switches, _ := s.Store.Access.Switches(t.Context()); switches != (access.Switches{AgentsStopped: true, PurgesStopped: true}) {
		t.Errorf("the switches are %+v", switches)
	}
	testkit.Check(t, s.Store.Access.SetStopped(t.Context(), identity.Command(), "", false))
	if answer := agent.On(unaware).Ask("s", "refund", `{"n":3}`); answer.Request == nil {
		t.Errorf("after resuming: %+v", answer)
	}
	s.SignIn("reviewer").Get("/requests/" + agent.Ask("again", "refund", `{"n":2}`).Request.ID).WantWords("The same action may already have run")
	ledgerWantSound(t, s)
	if result := s.Exec("ledger", "acknowledge-rollback"); result.Status != 1 || !strings.Contains(result.Stderr, "not halted") {
		t.Errorf("acknowledging twice: %+v", result)
	}
}

func TestLedgerNoServerSignsOnAForgedHead(t *testing.T) {
	s, log := ledgerOf(t, 300)
	ledgerTamper(t, s, `DELETE FROM entries WHERE idx >= 200;
		UPDATE ledger_head SET size = 200, checkpoint = convert_to(replace(convert_from(checkpoint, 'UTF8'), E'\n300\n', E'\n200\n'), 'UTF8')`)
	log.Post("/v1/records", ledgerLines(1)).WantProblem(http.StatusServiceUnavailable, "ledger_halted")
	if result := s.Exec("ledger", "acknowledge-rollback"); result.Status != 1 || !strings.Contains(result.Stderr, "--accept-damage") {
		t.Fatalf("%+v", result)
	}
	if result := s.Exec("ledger", "acknowledge-rollback", "--accept-damage"); result.Status != 0 {
		t.Fatalf("%+v", result)
	}
	log.Post("/v1/records", ledgerLines(300)).Want(http.StatusOK)
	ledgerWantSound(t, s)
}

func TestLedgerGoesOnAfterACutWithNothingStandingOnTheLostEntries(t *testing.T) {
	k := startKeeping(t)
	early := k.call("s", "ann", "refund", "c-1").Request.ID
	kept := ledgerCheckpoint(t, k.Server).Size
	work := func() {
		for range 10 {
			k.respond("s", "lookup", k.call("s", "ann", "lookup", "c-1"), "seen")
			k.call("s", "ann", "wipe", "c-1")
			k.call("s", "ann", "refund", rand.Text())
		}
		testkit.Check(t, k.Store.Dashboard.Tally(t.Context()))
	}
	k.SignIn("reviewer").Reject(early, "No.").Want(http.StatusSeeOther)
	hold := k.hold("users", "bob")
	k.Publish(keepingPolicy + "default: block")
	work()
	work()

	k.cutAndAccept(kept)
	k.SignIn("admin").Submit("/admin/retention/resume").Want(http.StatusSeeOther)
	work()

	k.agent.Get("/v1/requests/"+early+"/event").WantProblem(http.StatusGone, "purged")
	if pending := k.number("SELECT sum(pending) FROM agents"); pending != 10 {
		t.Errorf("%d requests count as pending, want the 10 new ones", pending)
	}
	k.wantTrueFigures(k.SignIn("compliance"), "/compliance")
	k.days(400)
	testkit.Check(t, k.Store.Approvals.RunTimers(t.Context()))
	k.purge()
	k.wantKept(0, "decision = 'BLOCK'")
	k.SignIn("compliance").Get(hold).WantWords("In force")
	if decision := k.call("s", "ann", "unlisted", "c-1").Decision; decision != "BLOCK" {
		t.Errorf("the policy whose entry was lost gives %s after a purge", decision)
	}
	ledgerWantSound(t, k.Server)
}

// cutAndAccept removes the entries from kept on, and has the ledger go on without them.
func (k *keeping) cutAndAccept(kept int64) {
	k.t.Helper()
	k.Stop()
	ledgerTamper(k.t, k.Server, fmt.Sprint("DELETE FROM entries WHERE idx >= ", kept))
	k.Restart()
	_, err := k.Store.Integrity.AcknowledgeRollback(k.t.Context(), "cut", true)
	testkit.Check(k.t, err)
	testkit.Check(k.t, k.Store.Access.SetStopped(k.t.Context(), identity.Command(), "", false))
}

func TestLedgerARetryOfAWriteThatWasCutOffIsStoredAgain(t *testing.T) {
	k := startKeeping(t)
	send := func(reason string) {
		k.log.Post("/v1/records", []byte(logLine(reason, "")), "Idempotency-Key", reason).Want(http.StatusOK)
		k.Advance(time.Second)
	}
	send("kept")
	k.importLines(logLine("last", ""))
	kept := ledgerCheckpoint(t, k.Server).Size
	send("lost")

	k.cutAndAccept(kept)
	send("kept")
	send("lost")
	for _, reason := range []string{"kept", "lost"} {
		k.wantKept(1, `convert_from(body, 'UTF8') LIKE '%"reason":"`+reason+`"%'`)
	}
}

func TestLedgerAReceiptProvesNothingByAnEntryThatTookALostIndex(t *testing.T) {
	k := startKeeping(t)
	reviewer, id := k.SignIn("reviewer"), k.call("s", "ann", "refund", "c-1").Request.ID
	kept := ledgerCheckpoint(t, k.Server).Size
	reviewer.Reject(id, "No.").Want(http.StatusSeeOther)
	receipt, opened, ballot := "/requests/"+id+"/receipt", fmt.Sprint("Entry ", kept-1), fmt.Sprint("Entry ", kept)
	k.SignIn("compliance").Get(receipt).WantWords("In the signed ledger", opened, ballot)

	k.cutAndAccept(kept)
	words := k.SignIn("compliance").Get(receipt).WantWords("The event is no longer on file", opened).Words()
	if strings.Contains(words, "In the signed ledger") || strings.Contains(words, ballot) {
		t.Errorf("the receipt cites other entries: %s", words)
	}
}

func TestLedgerTheFlagsCountAgainOnceARollbackIsAcknowledged(t *testing.T) {
	t.Parallel()
	grant := func(flag string) testkit.Option {
		grants, err := identity.ParseGrants(flag)
		testkit.Check(t, err)
		return func(c *app.Config) { c.Grants = grants }
	}
	s := testkit.Start(t, testkit.NoJobs, grant("admin=subject:left"))
	s.Stop()
	ledgerTamper(t, s, "UPDATE ledger_head SET halted = 'it was restored'")
	s.Restart(grant("admin=subject:joined"))
	wantExit(t, s.Exec("ledger", "acknowledge-rollback"), 0, "The ledger goes on")
	conn := s.SQL()
	testkit.Eventually(t, "only today's flag grants anything", func() bool {
		var holders string
		testkit.Check(t, conn.QueryRow(t.Context(), "SELECT string_agg(value, ',') FROM grants").Scan(&holders))
		return holders == "joined"
	})
}

func TestLedgerAHoleAmongTheNewestEntriesIsNamedAndTakesARestore(t *testing.T) {
	s, _ := ledgerOf(t, 300)
	s.Stop()
	ledgerTamper(t, s, "DELETE FROM entries WHERE idx = 280")
	s.Restart()
	wantExit(t, s.Exec("ledger", "acknowledge-rollback", "--accept-damage"), 1, "missing among entries 256 to 511. Restore a backup.")
}
