package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func TestFromAnEmptyServerToADeveloperWhoLeaves(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	s.Publish(testkit.Exec(t, "policy", "init", "claude-code").Stdout)
	admin := s.Browser("admin")
	admin.Open("/admin/agents")
	admin.Fill("name", "claude-code")
	admin.Fill("owner", "platform@example.com")
	admin.Follow(testkit.Labelled("Add agent"))
	admin.Fill("group", "developers")
	admin.Follow(testkit.Labelled("Open to this group"))
	admin.WaitText("countersign login --url " + s.URL)

	home, project := t.TempDir(), t.TempDir()
	env := []string{"HOME=" + home, "XDG_CONFIG_HOME=" + home, "XDG_CACHE_HOME=" + home, "CLAUDE_CONFIG_DIR=" + home, "CLAUDE_PROJECT_DIR=" + project}
	command := func(args ...string) *exec.Cmd {
		cmd := testkit.Command(t, args...)
		cmd.Env = append(cmd.Env, env...)
		return cmd
	}
	developer, browser := s.Member("developer", "developers", "reviewer"), s.Browser("developer")
	logIn := func(flags ...string) {
		login := testkit.Spawn(t, command(append([]string{"login"}, flags...)...))
		browser.Open(login.Await(`Open \S+(/login/\w+)\n`))
		browser.WaitText("claude-code")
		browser.Screenshots("login")
		browser.Fill("code", login.Await(`code (\S+)\n`))
		browser.Follow(testkit.Labelled("Log in"))
		if login.Wait() != 0 || !strings.Contains(login.Output(), "Logged in as developer@example.com for the agent claude-code") {
			t.Fatal(login.Output())
		}
	}
	logIn("--url", s.URL+"/")
	wantExit(t, testkit.Finish(t, command("logout")), 0, "Logged out")
	logIn("--url", s.URL)
	logIn() // which ends the one before
	wantCounts(t, developer.Get("/credentials").Words(), map[string]int{"Revoke": 1})
	browser.WaitText("Revoke")
	browser.Screenshots("credentials")

	settings := filepath.Join(home, "settings.json")
	wantExit(t, testkit.Finish(t, command("hook", "claude-code", "--install", "--settings", settings, "--wait", "0s")), 0, "asks "+s.URL)
	text, err := os.ReadFile(settings)
	testkit.Check(t, err)
	installed := testkit.Response{Body: text}.Text("hooks", "PreToolUse", "0", "hooks", "0", "command")
	bash := func(line string) string {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", installed)
		event := strings.Replace(hookEvent("PreToolUse", "Bash", fmt.Sprintf(`{"command":%q}`, line)), "/src", project, 1)
		cmd.Env, cmd.Stdin = env, strings.NewReader(event)
		return hookVerdict(testkit.Finish(t, cmd))
	}
	wantTold(t, bash("git status"), "passed: {}")
	held := bash("git push --force")
	id := s.AwaitPending(1)[0]
	wantTold(t, held, "denied", s.URL+"/requests/"+id)
	reviewer := s.SignIn("reviewer")
	developer.ApproveEvidence(id, reviewer.EvidenceDigest(id)).Want(http.StatusForbidden).WantWords("someone else must decide")
	reviewer.Approve(id).Want(http.StatusSeeOther)
	wantTold(t, bash("git push --force"), "passed")

	admin.Open("/admin/agents/claude-code")
	admin.WaitText("Account developer")
	admin.Screenshots("admin-agent-team")
	admin.Open("/admin/connect")
	admin.WaitText("claude-code is connected")
	admin.Screenshots("admin-connect-team")
	admin.Open("/admin/people?q=developer")
	admin.Follow(testkit.Labelled("Deactivate"))
	admin.Follow("#sure")
	admin.WaitText("Reactivate")
	admin.Screenshots("admin-people-leaver")
	wantTold(t, bash("git status"), "denied", "countersign login")
	ledgerWantSound(t, s)
}
