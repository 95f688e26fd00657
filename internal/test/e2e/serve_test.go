package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/countersign-desk/countersign/internal/demo/idp"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func TestServeSaysWhatIsWrongWithItsFlags(t *testing.T) {
	t.Parallel()
	oidc := "serve --oidc-client-id c --oidc-issuer http://127.0.0.1:1 "
	for line, want := range map[string]string{
		"serve": "--oidc-issuer",
		"serve --oidc-client-id c --oidc-issuer login.example": "https",
		oidc + "--grant admin":                                 "ROLE=group:NAME",
		oidc + "--grant admin=role:x":                          "group, email or subject",
		oidc + "--lisen x":                                     "unknown flag --lisen",
		"demo --listen 0.0.0.0:0":                              "loopback",
		"demo --listen :0":                                     "loopback",
		"ledger check":                                         "no server has used",
		"keys create --owner a@b.example":                      "--agent",
	} {
		result := testkit.Exec(t, append(strings.Fields(line), "--data-dir", t.TempDir())...)
		if result.Status != 2 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s: %+v, want status 2 and %q", line, result, want)
		}
	}
}

func TestServeOnItsOwnDatabase(t *testing.T) {
	t.Parallel()
	provider, err := idp.Start(0, idp.Accounts...)
	testkit.Check(t, err)
	defer provider.Close()
	dir := filepath.Join(t.TempDir(), "data folder")
	serve := func(listen string) (*testkit.Process, string) {
		cmd := testkit.Command(t, "serve", "--listen", listen, "--data-dir", dir)
		cmd.Env = append(cmd.Env,
			"COUNTERSIGN_OIDC_ISSUER="+provider.Issuer, "COUNTERSIGN_OIDC_CLIENT_ID="+idp.ClientID, "COUNTERSIGN_OIDC_CLIENT_SECRET="+idp.ClientSecret,
			"COUNTERSIGN_GRANT=admin=group:cn=ops,ou=people,reviewer=email:reviewer@example.com")
		server := testkit.Spawn(t, cmd)
		return server, server.Await(`listening.* address=(\S+)`)
	}
	server, address := serve(testkit.FreeAddress(t))

	if result := testkit.Exec(t, "keys", "create", "--agent", "support", "--data-dir", dir); result.Status != 2 || !strings.Contains(result.Stderr, "owner") {
		t.Errorf("a gate key without an owner: %+v", result)
	}
	agent, reviewer := testkit.NewCaller(t, "http://"+address), testkit.NewCaller(t, "http://"+address)
	agent.Key = strings.TrimSuffix(testkit.Exec(t, "keys", "create", "--agent", "support", "--owner", "maker@example.com", "--data-dir", dir).Stdout, "\n")
	request := agent.Ask("s", "refund", "{}").Request.ID
	reviewer.Get(reviewer.Authorize("reviewer")).Want(http.StatusSeeOther)

	server.Kill()
	server, _ = serve(address)
	reviewer.Approve(request).Want(http.StatusSeeOther)
	agent.Claim(request, "refund", "{}").Want(http.StatusOK)
	if result := testkit.Exec(t, "demo", "--listen", "127.0.0.1:0", "--data-dir", dir); !strings.Contains(result.Stderr, "real server") {
		t.Errorf("the demo on a real server's folder: %+v", result)
	}

	if status := server.Signal(syscall.SIGTERM); status != 0 {
		t.Errorf("exit status %d after SIGTERM", status)
	}
	if _, err := os.Stat(filepath.Join(dir, "postgres", "postmaster.pid")); err == nil {
		t.Error("PostgreSQL outlives the server")
	}
}

func TestTheDemoFromItsFirstRunToItsSecond(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	start := func(flags ...string) (*testkit.Process, string) {
		demo := testkit.Spawn(t, testkit.Command(t, append([]string{"demo", "--listen", "127.0.0.1:0", "--data-dir", dir}, flags...)...))
		return demo, demo.Await(`COUNTERSIGN_URL=(\S+)`)
	}
	signIn := func(address, account string) *testkit.Caller {
		c := testkit.NewCaller(t, address)
		c.Get(c.Authorize(account)).Want(http.StatusSeeOther)
		return c
	}
	demo, address := start()
	agent := testkit.NewCaller(t, address)
	agent.Key = demo.Await(`COUNTERSIGN_API_KEY=(\S+)`)
	if got := agent.Ask("s", "issue_refund", `{"amount": 120}`).Decision; got != "REQUIRE_APPROVAL" {
		t.Errorf("the printed example gives %s", got)
	}
	signIn(address, "reviewer").Get("/").Follow().WantWords("Demo", "issue_refund", "cancel_order", "pay_invoice")
	signIn(address, "admin").Submit("/admin/agents/my-agent/groups", "group", "reviewer").Want(http.StatusSeeOther) // which turns shared keys off
	if status := demo.Signal(syscall.SIGINT); status != 0 || strings.Contains(demo.Output(), "ERROR") {
		t.Errorf("exit status %d after Ctrl-C: %s", status, demo.Output())
	}

	calls := filepath.Join(t.TempDir(), "calls.jsonl")
	testkit.Check(t, os.WriteFile(calls, []byte(`
{"session_id": "r", "tool": "get_booking", "arguments": {"id": "B7"}, "result": "{\"to\": \"Lisbon\"}"}
{"session_id": "r", "tool": "drop_booking", "arguments": {"id": "B7"}, "user_request": "I no longer travel."}`), 0o600))
	_, address = start("--calls", calls)
	reviewer := signIn(address, "reviewer")
	row := shown(t, reviewer.Get("/requests?agent_id=recorded-agent").WantWords("drop_booking"), `/requests/req_\w+`)
	reviewer.Get(row).WantWords("Lisbon", "I no longer travel.")
	if listed := strings.Count(signIn(address, "admin").Get("/admin/people").Words(), "reviewer@example.com"); listed != 1 {
		t.Errorf("the reviewer is %d people across the history and two runs", listed)
	}

	if result := testkit.Exec(t, "ledger", "check", "--data-dir", dir); result.Status != 0 {
		t.Errorf("the sample history does not verify: %+v", result)
	}
	if result := testkit.Exec(t, "serve", "--oidc-client-id", "c", "--oidc-issuer", address, "--data-dir", dir); !strings.Contains(result.Stderr, "demo's folder") {
		t.Errorf("serve on the demo's folder: %+v", result)
	}
}

func TestARestoredDemoIsStillADemo(t *testing.T) {
	t.Parallel()
	dir, restored, file := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "backup")
	visit := func(dir string) (address, people string) {
		demo := testkit.Spawn(t, testkit.Command(t, "demo", "--empty", "--listen", "127.0.0.1:0", "--data-dir", dir))
		defer demo.Signal(syscall.SIGINT)
		address = demo.Await(`COUNTERSIGN_URL=(\S+)`)
		admin := testkit.NewCaller(t, address)
		admin.Get(admin.Authorize("admin")).Want(http.StatusSeeOther)
		return address, admin.Get("/admin/people").Want(http.StatusOK).Words()
	}
	address, before := visit(dir)
	for _, args := range [][]string{{"backup", "--data-dir", dir, "--out", file}, {"restore", "--data-dir", restored, file}} {
		cmd := testkit.Command(t, args...)
		cmd.Env = append(cmd.Env, "COUNTERSIGN_BACKUP_PASSPHRASE=correct horse battery")
		wantExit(t, testkit.Finish(t, cmd), 0, "")
	}
	_, after := visit(restored)
	wantCounts(t, after, map[string]int{"admin@example.com": strings.Count(before, "admin@example.com")})
	wantExit(t, testkit.Exec(t, "serve", "--oidc-client-id", "c", "--oidc-issuer", address, "--data-dir", restored), 2, "demo's folder")
}

func TestTheEmptyDemoHoldsOnlyWhatIsSentToIt(t *testing.T) {
	t.Parallel()
	demo := testkit.Spawn(t, testkit.Command(t, "demo", "--empty", "--listen", "127.0.0.1:0", "--data-dir", t.TempDir()))
	agent := testkit.NewCaller(t, demo.Await(`COUNTERSIGN_URL=(\S+)`))
	agent.Key = demo.Await(`COUNTERSIGN_API_KEY=(\S+)`)
	agent.Ask("mine", "issue_refund", `{"amount": 120}`)
	if found := agent.Get("/v1/records").Want(http.StatusOK); found.Text("records", "0", "record", "session_id") != "mine" || found.Text("records", "1") != "" {
		t.Errorf("the records are %.500s", found.Body)
	}
}
