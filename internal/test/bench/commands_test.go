//go:build bench

package bench

import (
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/test/passkeytest"
	"github.com/countersign-desk/countersign/internal/test/testdb"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// timeCommands runs each command once. Those that would harm the ledger get the restored copy.
func (l *large) timeCommands() map[string]time.Duration {
	times, dir, copyURL := map[string]time.Duration{}, l.b.TempDir(), testdb.Empty(l.b)
	run := func(env []string, input, command string, args ...string) {
		cmd := testkit.Command(l.b, append(strings.Fields(command), args...)...)
		cmd.Env, cmd.Stdin = append(cmd.Env, env...), strings.NewReader(input)
		start := time.Now()
		if result := testkit.Finish(l.b, cmd); result.Status != 0 {
			l.b.Fatal(command, ": ", result.Stdout, result.Stderr)
		}
		times[command] = time.Since(start)
	}
	storage := func(url, dir string) []string {
		return []string{"COUNTERSIGN_DATABASE_URL=" + url, "COUNTERSIGN_DATA_DIR=" + dir, "COUNTERSIGN_BACKUP_PASSPHRASE=bench"}
	}
	live, restored := storage(l.Config.DatabaseURL, l.Config.DataDir), storage(copyURL, filepath.Join(dir, "restored"))
	agent := append(l.agent.Env(), "HOME="+dir, "XDG_CACHE_HOME="+dir)
	policy, bundle, backup := filepath.Join(dir, "policy.yaml"), filepath.Join(dir, "session.zip"), filepath.Join(dir, "backup")

	run(nil, "", "policy init", "generic", "--out", policy)
	run(nil, "", "policy check", policy)
	run(nil, "", "policy simulate", policy, "--calls", writeFile(l.b, "calls.jsonl", strings.Repeat(`{"tool":"refund","arguments":{"amount":5}}`+"\n", 1000)))
	run(agent, string(newGenerator(l.feeds.Add(1)).records(1000)), "import", "-")
	run(agent, "", "export", "--filter", "session_id=sess_1_40", "--out", bundle)
	run(nil, "", "verify", bundle, "--keys", l.agent.For(l.b).Save("/v1/keys"))
	run(agent, `{"hook_event_name":"PreToolUse","session_id":"s","tool_use_id":"1","tool_name":"get_order","tool_input":{}}`, "hook", "claude-code")
	run(agent, `{"hook_event_name":"PreToolUse","session_id":"s","tool_use_id":"1","tool_name":"get_order","tool_input":{}}`, "hook", "codex")
	run(agent, `{"hook_event_name":"BeforeTool","session_id":"s","tool_name":"get_order","tool_input":{}}`, "hook", "gemini")
	run(agent, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_order"}}`+"\n", "mcp", "--", "head", "-n", "1")
	run(live, "", "keys create", "--agent", "bench")
	run(live, "", "keys list")
	run(live, "", "keys revoke", l.Agent("revoked").For(l.b).Get("/v1/whoami").Text("key_id"))
	run(l.Agent("ci", identity.ScopePropose).Env(), "", "policy propose", policy)
	developer := []string{"HOME=" + dir, "XDG_CONFIG_HOME=" + dir}
	times["login"] = l.timeLogin(developer)
	run(developer, "", "logout")
	run(live, "", "admins list")
	run(live, "", "migrate")
	run(live, "", "ledger check")
	run(live, "", "backup", "--out", backup)
	run(restored, "", "restore", backup)
	run(restored, "", "ledger rotate-keys")
	conn, err := pgx.Connect(l.b.Context(), copyURL)
	testkit.Check(l.b, err)
	defer conn.Close(l.b.Context())
	second := l.Replica(testkit.NoJobs, testkit.OnLocalhost, func(c *app.Config) { c.DatabaseURL, c.DataDir = copyURL, filepath.Join(dir, "restored") })
	passkeytest.Enrol(l.b, second.Person("second", identity.Admin), second.URL)
	second.SignIn("admin")
	second.Stop()
	run(restored, "", "admins remove-passkeys", "second")
	run(restored, "", "admins remove", "second")
	run(restored, "", "admins lift")
	_, err = conn.Exec(l.b.Context(), "UPDATE ledger_head SET halted = 'as if a server had seen more'")
	testkit.Check(l.b, err)
	run(restored, "", "ledger acknowledge-rollback")

	if l.process != nil {
		l.process.Signal(syscall.SIGTERM)
	}
	start := time.Now()
	l.process = l.Spawn()
	times["serve"] = time.Since(start) // until it listens
	return times
}

// timeLogin includes the two seconds that the command waits before it first asks.
func (l *large) timeLogin(env []string) time.Duration {
	l.OpenAgent("coder", "reviewer")
	person, cmd := l.SignIn("reviewer"), testkit.Command(l.b, "login", "--url", l.URL, "--agent", "coder")
	cmd.Env = append(cmd.Env, env...)
	start := time.Now()
	login := testkit.Spawn(l.b, cmd)
	person.Submit(login.Await(`Open (\S+)\n`), "code", login.Await(`code (\S+)\n`)).Want(http.StatusSeeOther)
	if login.Wait() != 0 {
		l.b.Fatal("login: ", login.Output())
	}
	return time.Since(start)
}

func reportCommands(b *testing.B, small, large map[string]time.Duration) {
	timed := map[string]bool{}
	for _, command := range slices.Sorted(maps.Keys(large)) {
		timed[command] = true
		noteGrowth("countersign "+command, small[command], large[command])
	}
	wantTimed(b, commandNames(b), timed)
}
