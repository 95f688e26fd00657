package e2e

import (
	"bytes"
	"crypto/rand"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"filippo.io/age"

	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/test/testdb"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// backUp returns a new backup, and the file of the identity that opens it, as Notepad would save that.
func backUp(t *testing.T, s *testkit.Server) (file, identityFile string) {
	t.Helper()
	key, err := age.GenerateX25519Identity()
	testkit.Check(t, err)
	file = filepath.Join(t.TempDir(), "countersign.backup")
	wantExit(t, s.Exec("backup", "--out", file, "--recipient", key.Recipient().String()), 0, "Wrote")
	return file, testkit.TempFile(t, []byte("\ufeff# for backups\r\n\r\n"+key.String()+" \r\n"))
}

func newMachine(t *testing.T) app.Storage {
	return app.Storage{DataDir: filepath.Join(t.TempDir(), "new machine"), DatabaseURL: testdb.Empty(t)}
}

func restoreTo(t *testing.T, storage app.Storage, args ...string) testkit.Result {
	t.Helper()
	return testkit.Exec(t, append([]string{"restore", "--data-dir", storage.DataDir, "--database-url", storage.DatabaseURL}, args...)...)
}

// restoreOver replaces a database, once the connections that were closed have gone.
func restoreOver(t *testing.T, storage app.Storage, file, identityFile string) (result testkit.Result) {
	t.Helper()
	testkit.Eventually(t, "no other connection is left", func() bool {
		result = restoreTo(t, storage, file, "--identity", identityFile, "--replace")
		return !strings.Contains(result.Stderr, "other connections")
	})
	return result
}

func TestAfterARestoreNoApprovalIsClaimedTwiceAndAnOlderBackupIsNoticed(t *testing.T) {
	s, agent := gateStart(t)
	const early, late = `{"password": "masked"}`, `{"n": 2}`
	approved, pending := agent.Ask("s", "refund", early).Request.ID, agent.Ask("s", "refund", late).Request.ID
	reviewer := s.SignIn("reviewer")
	reviewer.Approve(approved).Want(http.StatusSeeOther)
	digest := reviewer.EvidenceDigest(pending)
	file, opener := backUp(t, s)
	reviewer.Approve(pending).Want(http.StatusSeeOther)
	agent.Claim(approved, "refund", early).Want(http.StatusOK)
	agent.Claim(pending, "refund", late).Want(http.StatusOK)

	elsewhere := newMachine(t)
	restored := restoreTo(t, elsewhere, file, "--identity", opener)
	wantExit(t, restored, 0, "Cancelled 1 pending requests, revoked 1 unclaimed approvals")
	wantExit(t, restored, 0, "The ledger is sound")
	moved := s.Replica(func(c *app.Config) { c.Storage = elsewhere })
	agent.On(moved).Claim(approved, "refund", early).WantProblem(http.StatusConflict, "revoked")
	moved.SignIn("reviewer").Get("/requests/" + approved + "/receipt").WantWords("Unknown. It may have run")
	moved.SignIn("reviewer").ApproveEvidence(pending, digest).Want(http.StatusConflict)
	agent.On(moved).Claim(pending, "refund", late).Want(http.StatusConflict)
	for _, arguments := range []string{early, late} { // a restore is nobody's refusal
		if again := agent.On(moved).Ask("s", "refund", arguments); again.Request == nil || again.Decision != "REQUIRE_APPROVAL" {
			t.Errorf("asking again for %s: %+v", arguments, again)
		}
	}

	wantExit(t, s.Exec("restore", file, "--identity", opener), 1, "--replace")
	wantExit(t, s.Exec("restore", file, "--identity", opener, "--replace"), 1, "stop every server first, and any pooler")
	s.Stop()
	wantExit(t, restoreOver(t, s.Config.Storage, file, opener), 1, "acknowledge-rollback")
	s.Restart()
	agent.Claim(approved, "refund", early).WantProblem(http.StatusServiceUnavailable, "ledger_halted")
	wantExit(t, s.Exec("ledger", "acknowledge-rollback"), 0, "revoked 1 unclaimed")
	wantExit(t, s.Exec("ledger", "check"), 0, "The ledger is sound")
}

func TestABackupIsEncrypted(t *testing.T) {
	s, _ := gateStart(t)
	file, elsewhere := filepath.Join(t.TempDir(), "countersign.backup"), newMachine(t)
	with := func(passphrase string, storage app.Storage, args ...string) testkit.Result {
		cmd := testkit.Command(t, append(args, "--data-dir", storage.DataDir, "--database-url", storage.DatabaseURL)...)
		cmd.Env = append(cmd.Env, "COUNTERSIGN_BACKUP_PASSPHRASE="+passphrase)
		return testkit.Finish(t, cmd)
	}
	wantExit(t, s.Exec("backup", "--out", file), 2, "set COUNTERSIGN_BACKUP_PASSPHRASE, or give --recipient")
	wantExit(t, s.Exec("backup", "--out", file, "--recipient", "me@example.com"), 2, "not an age public key")
	wantExit(t, with("four plain words\r\n", s.Config.Storage, "backup", "--out", file), 0, "Wrote")
	wantExit(t, with("four plain words", s.Config.Storage, "backup", "--out", file), 1, "never replaces")
	if info, _ := os.Stat(file); info.Mode().Perm() != 0o600 {
		t.Errorf("the backup's mode is %v", info.Mode())
	}
	content, err := os.ReadFile(file)
	testkit.Check(t, err)
	key, err := os.ReadFile(keyring.In(s.Config.DataDir).Path(keyring.Event, 1))
	testkit.Check(t, err)
	if !bytes.HasPrefix(content, []byte("age-encryption.org/v1\n")) || bytes.Contains(content, bytes.TrimSpace(key)) {
		t.Error("the backup is not encrypted with age")
	}

	other, opener := backUp(t, s)
	wantExit(t, restoreTo(t, elsewhere, file), 1, "is encrypted")
	wantExit(t, restoreTo(t, elsewhere, file, "--identity", opener), 1, "another passphrase")
	content, err = os.ReadFile(other)
	testkit.Check(t, err)
	wantExit(t, restoreTo(t, elsewhere, testkit.TempFile(t, content[:len(content)-1]), "--identity", opener), 1, "not a sound backup")
	content[len(content)/3] ^= 1
	wantExit(t, restoreTo(t, elsewhere, testkit.TempFile(t, content), "--identity", opener), 1, "not a sound backup")
	wantExit(t, with("four plain words", elsewhere, "restore", file), 0, "The ledger is sound")
}

func TestNoServerStartsOnARestoreThatBrokeOff(t *testing.T) {
	s, _ := gateStart(t)
	ledgerTamper(t, s, "INSERT INTO goose_db_version (version_id, is_applied) VALUES (999999, true)") // it loads, and then cannot be opened
	file, opener := backUp(t, s)
	elsewhere := newMachine(t)
	wantExit(t, restoreTo(t, elsewhere, file, "--identity", opener), 1, "the restore is unfinished")
	if _, err := elsewhere.Open(t.Context()); err == nil || !strings.Contains(err.Error(), "has not finished") {
		t.Fatalf("opening it: %v", err)
	}
	ledgerTamper(t, s, "DELETE FROM goose_db_version WHERE version_id = 999999")
	file, opener = backUp(t, s)
	wantExit(t, restoreOver(t, elsewhere, file, opener), 0, "The ledger is sound")
}

func TestAnOwnerRestoresBesideAnAdministratorsExtension(t *testing.T) {
	t.Parallel()
	for _, schema := range []string{"public", "desk"} {
		role := "owner_" + strings.ToLower(rand.Text())
		owned := func(setup string) (owners app.Storage, administrators string) {
			owners = newMachine(t)
			administrators = owners.DatabaseURL
			address, err := url.Parse(administrators)
			testkit.Check(t, err)
			conn := connect(t, administrators)
			_, err = conn.Exec(t.Context(), setup+"; CREATE EXTENSION pg_stat_statements; ALTER DATABASE "+quotedPath(address)+" OWNER TO "+role)
			testkit.Check(t, err)
			testkit.Check(t, conn.Close(t.Context()))
			address.User = url.UserPassword(role, "secret")
			owners.DatabaseURL = address.String() + "&statement_cache_capacity=64&timezone=UTC&search_path=" + schema
			return owners, administrators
		}
		first, _ := owned("CREATE ROLE " + role + " LOGIN PASSWORD 'secret'; CREATE SCHEMA desk AUTHORIZATION " + role)
		s := testkit.Start(t, testkit.NoJobs, func(c *app.Config) { c.Storage = first })
		file, opener := backUp(t, s)

		second, administrators := owned("")
		wantExit(t, restoreTo(t, second, file, "--identity", opener), 0, "The ledger is sound")
		second.DataDir = t.TempDir()
		wantExit(t, restoreOver(t, second, file, opener), 0, "The ledger is sound")
		var kept bool
		testkit.Check(t, connect(t, administrators).QueryRow(t.Context(), "SELECT to_regclass('public.pg_stat_statements') IS NOT NULL").Scan(&kept))
		if !kept {
			t.Errorf("replacing the schema %s removed the administrator's extension", schema)
		}
	}
}

func quotedPath(database *url.URL) string { return `"` + strings.TrimPrefix(database.Path, "/") + `"` }

func TestARestoreLongAfterItsBackupLetsNoTimerAct(t *testing.T) {
	k := startKeeping(t)
	k.importLines(logLine("r", ""))
	admin, second := k.SignIn("admin"), k.Person("second", "admin")
	removal, lapsing := proposal(t, admin, deactivation(second)), k.call("s", "", "refund", "c").Request.ID
	k.SignIn("reviewer").Approve(lapsing).Want(http.StatusSeeOther)
	madeAt := canon.At(time.Now())
	k.days(366)

	ended, err := k.Store.Integrity.SettleRestore(t.Context(), madeAt)
	if testkit.Check(t, err); ended.Cancelled != 1 || ended.Revoked != 1 {
		t.Errorf("it ended %+v", ended)
	}
	testkit.Check(t, k.Store.Approvals.CarryOutRemovals(t.Context()))
	k.purge()
	k.wantKept(0, "kind = 'purge'")
	k.SignIn("second").Get("/requests/" + removal + "/receipt").WantWords("Nothing was changed")
	k.SignIn("reviewer").Get("/requests/" + lapsing + "/receipt").WantWords("Unknown. It may have run")
	wantReport(t, k.verify(k.export("bundle", "kind", "any"), nil), "kept every rule", "")
	ledgerWantSound(t, k.Server)
}
