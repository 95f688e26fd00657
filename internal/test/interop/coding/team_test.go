//go:build interop

package coding

import (
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/internal/test/interop/peers"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func TestADeveloperLogsInAndCannotApproveTheirOwnPush(t *testing.T) {
	w := newWorkplace(t, claudeCode, starter(t, claudeCode))
	w.OpenAgent("coder", "developers")
	developer := w.Member("developer", "developers", "reviewer")
	w.env = slices.DeleteFunc(w.env, func(variable string) bool { return strings.HasPrefix(variable, "COUNTERSIGN_") })
	login := testkit.Spawn(t, w.command(testkit.Binary(t), "login", "--url", w.URL, "--agent", "coder"))
	developer.Submit(login.Await(`Open (\S+)\n`), "code", login.Await(`the code (\S+)\n`)).Want(http.StatusSeeOther)
	login.Wait()
	w.WithKey(strings.TrimSpace(w.must(testkit.Binary(t), "login", "--print-key"))).Get("/v1/whoami").WantWords("developer@example.com")
	w.must(testkit.Binary(t), "hook", "claude-code", "--install")

	w.model.script(bash("cat notes.txt"), bash(forcePush("approved")))
	term := w.attend("Publish my work")
	id := w.AwaitPending(1)[0]
	term.await("/requests/" + id)
	developer.ApproveEvidence(id, w.SignIn("reviewer").EvidenceDigest(id)).Want(http.StatusForbidden)
	w.decide("approve", "")
	term.await("Done.")

	w.SignIn("admin").Submit("/admin/people/" + developer.ID + "/deactivate").Want(http.StatusSeeOther)
	w.run(bash("echo deactivated >> ran.log"))
	if ran := w.read("ran.log"); ran != "approved\n" {
		t.Errorf("ran %q", ran)
	}
}

const filesPolicy = `
default: allow
rules:
  - {id: writes, when: 'tool.endsWith("write_file")', effect: require_approval}
  - {id: reads, hooks: [POST_TOOL_RESPONSE], when: 'tool.endsWith("read_text_file")', effect: block, reason: Not for models.}
`

func TestClaudeCodeWithAnMCPServer(t *testing.T) {
	server := filepath.Join(peers.NPM(t, "@modelcontextprotocol/server-filesystem@2026.8.31"), "node_modules/.bin/mcp-server-filesystem")
	for name, proxy := range map[string][]string{"directly": nil, "behind the proxy": {testkit.Binary(t), "mcp", "--"}} {
		t.Run(name, func(t *testing.T) {
			w := newWorkplace(t, claudeCode, filesPolicy)
			w.write("codes.txt", "SWORDFISH")
			w.must(slices.Concat(w.argv, []string{"mcp", "add", "--scope", "user", "files", "--"}, proxy, []string{server, w.project})...)
			if proxy != nil {
				w.must(testkit.Binary(t), "hook", "claude-code", "--install", "--proxied", "files")
			}
			w.model.script(
				step{tool: "mcp__files__read_text_file", args: object{"path": filepath.Join(w.project, "codes.txt")}},
				step{tool: "mcp__files__write_file", args: object{"path": filepath.Join(w.project, "ran.log"), "content": "written"}},
			)
			running := w.start("Write it down")
			w.agent.Get("/v1/requests/" + w.decide("approve", "") + "/evidence").WantWords("Write it down")
			if w.finish(running); w.read("ran.log") != "written" {
				t.Error("the file was not written")
			}
			w.wantTold("Not for models")
			w.wantNeverTold("SWORDFISH")
		})
	}
}
