package e2e

import (
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/test/testdb"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func TestAnUnprivilegedRoleServesButCannotRewrite(t *testing.T) {
	t.Parallel()
	owner, role := testdb.Empty(t), "runtime_"+strings.ToLower(rand.Text())
	runtime, err := url.Parse(owner)
	testkit.Check(t, err)
	runtime.User = url.UserPassword(role, "secret")
	storage := app.Storage{DataDir: t.TempDir(), DatabaseURL: runtime.String()}

	s := testkit.Start(t, testkit.NoJobs)
	_, err = s.SQL().Exec(t.Context(), "CREATE ROLE "+role+" LOGIN PASSWORD 'secret'")
	testkit.Check(t, err)
	wantMigrationAdvice := func(when string) {
		if _, err := storage.Open(t.Context()); err == nil || !strings.Contains(err.Error(), "countersign migrate --runtime-role "+role) {
			t.Fatalf("%s: %v", when, err)
		}
	}
	wantMigrationAdvice("before the migration")
	wantExit(t, testkit.Exec(t, "migrate", "--database-url", owner, "--runtime-role", role), 0, "up to date")
	s.Restart(func(c *app.Config) { c.Storage, c.NoJobs = storage, false })
	testkit.UseEverything(t, s)

	conn := s.SQL()
	for _, sql := range []string{
		"ALTER TABLE entries DISABLE TRIGGER ALL", "DROP TRIGGER append_only ON entries", "SET session_replication_role = replica",
		"DELETE FROM entries", "TRUNCATE entries", "CREATE OR REPLACE FUNCTION db_now() RETURNS timestamptz LANGUAGE sql AS 'SELECT now()'",
	} {
		if _, err := conn.Exec(t.Context(), sql); err == nil || !strings.Contains(err.Error(), "42501") {
			t.Errorf("%s: %v", sql, err)
		}
	}

	file, opener := backUp(t, s)
	s.Stop()
	_, err = conn.Exec(t.Context(), "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = user AND pid <> pg_backend_pid()")
	testkit.Check(t, errors.Join(err, conn.Close(t.Context()))) // the test's own connections would hold the restore up
	wantExit(t, restoreOver(t, app.Storage{DataDir: t.TempDir(), DatabaseURL: owner}, file, opener), 0, "Restored")
	wantMigrationAdvice("after a restore")
}

func TestMetricsAreOnlyOnTheirOwnAddress(t *testing.T) {
	t.Parallel()
	address := testkit.FreeAddress(t)
	s := testkit.Start(t, testkit.NoJobs, func(c *app.Config) { c.MetricsListen = address })
	agent := s.Agent("support", identity.ScopeGate)
	agent.Ask("s", "refund", `{}`)
	agent.Get("/v1/requests/marker").Want(http.StatusNotFound)
	s.Stranger().Get("/metrics").Want(http.StatusNotFound)
	scraped := string(s.Stranger().Get("http://" + address + "/metrics").Want(http.StatusOK).Body)
	for _, line := range []string{
		"countersign_pending_requests 1", "countersign_ledger_halted 0", "go_goroutines ",
		`countersign_http_request_seconds_count{route="GET /v1/requests/:id",status="404"} 1`,
	} {
		if !strings.Contains(scraped, "\n"+line) {
			t.Errorf("no line %s", line)
		}
	}
	if strings.Contains(scraped, "marker") {
		t.Error("a caller's text became a label")
	}
}
