//go:build interop

package agents

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/test/interop/peers"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

const filesPolicy = `
default: allow
rules:
  - {id: writes, when: 'tool in ["write_file", "edit_file"]', effect: require_approval}
`

// remote drives the official TypeScript client: see testdata/js/mcp_client.ts.
type remote struct {
	*testkit.Process
	t     *testing.T
	input io.WriteCloser
	sent  int
}

func startRemote(t *testing.T, dir string, agent *testkit.Caller, server ...string) *remote {
	cmd := nodeProgram(dir, "mcp_client").command(t, dir, agent, server...)
	input, err := cmd.StdinPipe()
	testkit.Check(t, err)
	r := &remote{Process: testkit.Spawn(t, cmd), t: t, input: input}
	r.answer(0)
	return r
}

// send returns the id under which the answer will come.
func (r *remote) send(method, params string, timeout time.Duration) int {
	r.sent++
	_, err := fmt.Fprintf(r.input, `{"id":%d,"method":%q,"params":%s,"timeout":%d}`+"\n", r.sent, method, params, timeout.Milliseconds())
	testkit.Check(r.t, err)
	return r.sent
}

func (r *remote) answer(id int) string {
	r.t.Helper()
	return r.Await(fmt.Sprintf(`(?m)^\{"id":%d,"result":(.*)\}\n`, id))
}

func (r *remote) want(id int, words string) {
	r.t.Helper()
	if answer := r.answer(id); !strings.Contains(answer, words) {
		r.t.Fatalf("want %q in %s", words, answer)
	}
}

func mcpServer(dir, name string, args ...string) []string {
	return append([]string{"node", filepath.Join(dir, "../node_modules/@modelcontextprotocol", name, "dist/index.js")}, args...)
}

// behindProxy returns what the client connects to: the proxy's command, or the URL of a running proxy.
func behindProxy(t *testing.T, agent *testkit.Caller, overHTTP bool, wait string, server []string) []string {
	args := append([]string{"--wait", wait, "--"}, server...)
	if !overHTTP {
		return append([]string{testkit.Binary(t), "mcp"}, args...)
	}
	address := testkit.FreeAddress(t)
	peers.Serve(t, program{testkit.Binary(t), "mcp", "--listen", address}.command(t, "", agent, args...), address)
	return []string{"http://" + address + "/mcp"}
}

func testMCP(t *testing.T, dir string) {
	t.Run("team", func(t *testing.T) { testTeam(t, dir) })
	for name, overHTTP := range map[string]bool{"stdio": false, "http": true} {
		t.Run(name+"/filesystem", func(t *testing.T) { testFilesystem(t, dir, overHTTP) })
		t.Run(name+"/a slow reviewer", func(t *testing.T) { testSlowReviewer(t, dir, overHTTP) })
		t.Run(name+"/unchanged", func(t *testing.T) { testUnchanged(t, dir, overHTTP) })
	}
}

// files is the real filesystem server behind the proxy, with one file whose text shows how often it was edited.
type files struct {
	*testkit.Server
	*remote
	path string
}

func startFiles(t *testing.T, dir string, overHTTP bool, wait string) files {
	s, folder := testkit.Start(t), t.TempDir()
	s.Publish(filesPolicy)
	agent, path := s.Agent("editor"), filepath.Join(folder, "notes.txt")
	testkit.Check(t, os.WriteFile(path, []byte("start;"), 0o600))
	return files{s, startRemote(t, dir, agent, behindProxy(t, agent, overHTTP, wait, mcpServer(dir, "server-filesystem", folder))...), path}
}

func (f files) append(word string, timeout time.Duration) int {
	return f.send("tools/call", fmt.Sprintf(`{"name":"edit_file","arguments":{"path":%q,"edits":[{"oldText":";","newText":" %s;"}]}}`, f.path, word), timeout)
}

func (f files) wantText(text string) {
	f.t.Helper()
	f.want(f.send("tools/call", fmt.Sprintf(`{"name":"read_text_file","arguments":{"path":%q}}`, f.path), time.Minute), `"`+text+`"`)
}

func testFilesystem(t *testing.T, dir string, overHTTP bool) {
	f := startFiles(t, dir, overHTTP, "45s")
	reviewer := f.SignIn("reviewer")

	write := f.append("approved", time.Minute)
	request := f.AwaitPending(1)[0]
	f.wantText("start;")
	f.RestartAfterKnock()
	reviewer.Approve(request).Want(http.StatusSeeOther)
	f.want(write, "+start approved;")

	write = f.append("rejected", time.Minute)
	reviewer.Reject(f.AwaitPending(1)[0], "Not that file.").Want(http.StatusSeeOther)
	f.want(write, "rejected by a reviewer: Not that file.")

	write = f.append("expired", time.Minute)
	f.AwaitPending(1)
	f.Advance(31 * time.Minute)
	f.want(write, "the request expired")

	// The client gives up on one call, and then leaves in the middle of another.
	f.want(f.append("cancelled", 2*time.Second), "timed out")
	f.append("abandoned", time.Minute)
	left := f.AwaitPending(2)
	f.wantText("start approved;")
	testkit.Check(t, f.input.Close())
	f.Await(`(?m)^(closed)$`)
	reviewer = f.SignIn("reviewer")
	for _, request := range left {
		reviewer.Approve(request).Want(http.StatusSeeOther)
	}
	time.Sleep(time.Second) // a waiter that was still there would have claimed by now
	if text, _ := os.ReadFile(f.path); string(text) != "start approved;" {
		t.Errorf("the file holds %q", text)
	}
}

func testSlowReviewer(t *testing.T, dir string, overHTTP bool) {
	f := startFiles(t, dir, overHTTP, "200ms")
	for range 3 {
		f.want(f.append("once", time.Minute), "still waiting")
	}
	f.SignIn("reviewer").Approve(f.AwaitPending(1)[0]).Want(http.StatusSeeOther)
	f.wantText("start;")
	f.want(f.append("once", time.Minute), "+start once;")
	f.want(f.append("once", time.Minute), "still waiting")
	f.wantText("start once;")
}

// testUnchanged compares the reference server's answers with and without the proxy.
func testUnchanged(t *testing.T, dir string, overHTTP bool) {
	s := testkit.Start(t)
	s.Publish(filesPolicy)
	agent, everything := s.Agent("explorer"), mcpServer(dir, "server-everything")
	direct, proxied := startRemote(t, dir, agent, everything...), startRemote(t, dir, agent, behindProxy(t, agent, overHTTP, "45s", everything)...)
	for _, r := range []*remote{direct, proxied} {
		r.Await(`("method":"notifications/tools/list_changed")`)
	}
	if direct.answer(0) != proxied.answer(0) {
		t.Errorf("initialize:\n%s\n%s", direct.answer(0), proxied.answer(0))
	}
	for _, c := range []struct{ method, params, shows string }{
		{"tools/list", `{}`, "get-sum"},
		{"resources/list", `{}`, "architecture.md"},
		{"resources/templates/list", `{}`, "uriTemplate"},
		{"resources/read", `{"uri":"demo://resource/static/document/architecture.md"}`, "text/markdown"},
		{"prompts/list", `{}`, "args-prompt"},
		{"prompts/get", `{"name":"args-prompt","arguments":{"city":"Łódź <&>"}}`, "Łódź <&>"},
		{"no/such/method", `{}`, "Method not found"},
		{"tools/call", `{"name":"get-tiny-image"}`, "image/png"},
		{"tools/call", `{"name":"trigger-sampling-request","arguments":{"prompt":"Hello"}}`, "sampled"},
		{"tools/call", `{"name":"trigger-long-running-operation","arguments":{"duration":0.2,"steps":2},"_meta":{"progressToken":"p"}}`, "completed"},
	} {
		want, got := direct.answer(direct.send(c.method, c.params, time.Minute)), proxied.answer(proxied.send(c.method, c.params, time.Minute))
		if got != want || !strings.Contains(got, c.shows) {
			t.Errorf("%s %s:\ndirect  %.500s\nproxied %.500s", c.method, c.params, want, got)
		}
	}
	const progress = `(?s)(\{"method":"notifications/progress".*"progress":2.*?\n)`
	if want, got := direct.Await(progress), proxied.Await(progress); got != want {
		t.Errorf("progress:\ndirect  %s\nproxied %s", want, got)
	}
	if environment := proxied.answer(proxied.send("tools/call", `{"name":"get-env"}`, time.Minute)); strings.Contains(environment, agent.Key) || !strings.Contains(environment, "PATH") {
		t.Error("the server must inherit the environment, but not the API key")
	}
}
