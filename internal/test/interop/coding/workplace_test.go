//go:build interop

package coding

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/agent"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// workplace is a server, and a developer's machine with a host, the hook and a git repository.
type workplace struct {
	*testkit.Server
	t         *testing.T
	host      host
	model     *model
	agent     *testkit.Caller
	project   string
	argv, env []string
}

func newWorkplace(t *testing.T, h host, policy string) *workplace {
	root, err := filepath.EvalSymlinks(t.TempDir())
	testkit.Check(t, err)
	w := &workplace{Server: testkit.Start(t), t: t, host: h, model: newModel(t), project: filepath.Join(root, "project")}
	w.Publish(policy)
	w.agent = w.Agent(h.name)
	w.write("../home/.gitconfig", "[user]\nname = Developer\nemail = developer@example.com\n")
	w.write("notes.txt", "Plain notes\n")
	w.argv, w.env = h.prepare(w)
	w.env = slices.Concat(w.env, w.agent.Env(), []string{
		"HOME=" + filepath.Join(root, "home"), "PATH=" + os.Getenv("PATH"), "TERM=xterm-256color", "LANG=C.UTF-8",
	})
	w.must("sh", "-c", "git init -qb work && git add . && git commit -qm Begin")
	w.must(testkit.Binary(t), "hook", h.name, "--install")
	return w
}

// write takes a path from the project's folder.
func (w *workplace) write(path, content string) {
	path = filepath.Join(w.project, path)
	testkit.Check(w.t, os.MkdirAll(filepath.Dir(path), 0o700))
	testkit.Check(w.t, os.WriteFile(path, []byte(content), 0o600))
}

// read is empty for a file that does not exist.
func (w *workplace) read(path string) string {
	content, _ := os.ReadFile(filepath.Join(w.project, path))
	return string(content)
}

func (w *workplace) command(argv ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(w.t.Context()), 4*time.Minute)
	w.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = w.project, w.env
	return cmd
}

func (w *workplace) must(argv ...string) string {
	w.t.Helper()
	result := testkit.Finish(w.t, w.command(argv...))
	if result.Status != 0 {
		w.t.Fatalf("%s: %+v", argv, result)
	}
	return result.Stdout
}

// start gives the host a prompt, with nobody at its keyboard.
func (w *workplace) start(prompt string, flags ...string) *testkit.Process {
	return testkit.Spawn(w.t, w.command(slices.Concat(w.argv, w.host.headless, []string{prompt}, flags)...))
}

// finish waits for a host that is to take every step of the script.
func (w *workplace) finish(p *testkit.Process) {
	w.t.Helper()
	if status := p.Wait(); status != 0 || w.model.stepsLeft() > 0 {
		w.t.Fatalf("it ended with status %d, and %d steps to go", status, w.model.stepsLeft())
	}
}

func (w *workplace) run(steps ...step) {
	w.t.Helper()
	w.model.script(steps...)
	w.finish(w.start("Please carry on"))
}

// decide waits for the one pending request, and returns it decided.
func (w *workplace) decide(action, comment string) string {
	w.t.Helper()
	id := w.AwaitPending(1)[0]
	w.SignIn("reviewer").Decide(id, action, "confirm", "yes", "comment", comment).Want(http.StatusSeeOther)
	return id
}

func (w *workplace) wantTold(words ...string) {
	w.t.Helper()
	for _, text := range words {
		if told := w.model.told(); !strings.Contains(told, text) {
			w.t.Errorf("the model was never told %q", text)
		}
	}
}

func (w *workplace) wantNeverTold(words ...string) {
	w.t.Helper()
	for _, text := range words {
		if before, after, found := strings.Cut(w.model.told(), text); found {
			w.t.Errorf("the model was told …%s%s%.100s…", before[max(0, len(before)-300):], text, after)
		}
	}
}

func (w *workplace) records(query string) testkit.Response {
	return w.Agent("auditor", "read").Get("/v1/records?" + query).Want(http.StatusOK)
}

// terminal is a host with someone at its keyboard, in a tmux server of its own.
type terminal struct {
	w    *workplace
	tmux []string
}

func (w *workplace) attend(prompt string, flags ...string) terminal {
	sockets, err := os.MkdirTemp("", "tmux") // a socket's path must be short
	testkit.Check(w.t, err)
	term := terminal{w, []string{"tmux", "-S", filepath.Join(sockets, "s")}}
	term.do("new-session", "-d", "-x", "140", "-y", "40", agent.ShellCommand(slices.Concat(w.argv, w.host.attended, []string{prompt}, flags)...))
	w.t.Cleanup(func() {
		if w.t.Failed() {
			w.t.Log(term.screen())
		}
		term.do("kill-server")
		testkit.Check(w.t, os.RemoveAll(sockets))
		time.Sleep(2 * time.Second) // the host writes to its home as it goes
	})
	return term
}

func (term terminal) do(args ...string) string { return term.w.must(slices.Concat(term.tmux, args)...) }

func (term terminal) screen() string { return term.do("capture-pane", "-p") }

func (term terminal) await(text string) {
	term.w.t.Helper()
	testkit.Eventually(term.w.t, "the screen shows "+text, func() bool {
		time.Sleep(200 * time.Millisecond)
		return strings.Contains(term.screen(), text)
	})
}
