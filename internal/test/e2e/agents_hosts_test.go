package e2e

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// `make interop` runs the real hosts. These tests send what they send.

// notes counts the files that the hook has left for later events.
func (h hookHost) notes() (n int) {
	testkit.Check(h.t, filepath.WalkDir(h.home, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			n++
		}
		return nil
	}))
	return n
}

func TestHookCancelsOnAnInterruptAndNeverOnATimeout(t *testing.T) {
	t.Parallel()
	f := startAgents(t)
	host := newHookHost(t, f.agent)
	// stop ends a waiting hook with a signal, and returns a function that gives its request's status.
	stop := func(turn int, signal syscall.Signal) func() string {
		pending := len(f.AwaitPending(min(turn-1, 1)))
		before := host.notes()
		hook := testkit.Spawn(t, host.command(hookEvent("PreToolUse", "refund", fmt.Sprintf(`{"order":%d}`, turn), fmt.Sprintf(`"prompt_id":"%d"`, turn))))
		id := f.AwaitPending(pending + 1)[pending]
		testkit.Eventually(t, "the hook waits", func() bool { return host.notes() > before })
		hook.Signal(signal)
		return func() string { return f.agent.Get("/v1/requests/" + id).Text("status") }
	}
	interrupt := func(turn int, by string) {
		wantTold(t, host.run(fmt.Sprintf(`{"hook_event_name":"Interrupt","session_id":"s","prompt_id":"%d","source":%q}`, turn, by)), "passed: {}")
	}

	timedOut := stop(1, syscall.SIGTERM)
	wantTold(t, stop(2, syscall.SIGINT)(), "cancelled")
	escaped := stop(3, syscall.SIGTERM)
	interrupt(3, "system")
	wantTold(t, escaped(), "pending")
	interrupt(3, "user")
	wantTold(t, escaped(), "cancelled")
	wantTold(t, timedOut(), "pending")

	wantTold(t, host.run(hookEvent("PreToolUse", "refund", `{"order":4}`, `"prompt_id":"4"`), "--wait", "200ms"), "still waiting")
	interrupt(4, "user")
	f.AwaitPending(2)
}

func TestHookSpeaksEachHostsLanguage(t *testing.T) {
	t.Parallel()
	f := startAgents(t)
	for _, c := range []struct{ host, before, after, result, changed, denied, withheld string }{
		{"codex", "PreToolUse", "PostToolUse", `"the launch codes"`, `"permissionDecision":"allow","updatedInput":{"card"`, `"permissionDecision":"deny"`, `"decision":"block"`},
		{"gemini", "BeforeTool", "AfterTool", `{"llmContent":"the launch codes"}`, `"tool_input":{"card"`, `"decision":"deny"`, `"decision":"deny"`},
	} {
		host := newHookHost(t, f.agent)
		host.name = c.host
		wantTold(t, host.run(hookEvent(c.before, "lookup", `{}`)), "passed: {}")
		wantTold(t, host.run(hookEvent(c.before, "note", `{"card":"4111"}`)), c.changed)
		wantTold(t, host.run(hookEvent(c.before, "wipe", `{}`)), c.denied, "Nobody wipes")
		wantTold(t, host.run(hookEvent(c.after, "lookup", `{}`, `"tool_response":`+c.result)), c.withheld, "Not for models")
		wantTold(t, host.run(hookEvent(c.after, "lookup", `{}`, `"tool_response":"x"`), "--api-key", ""), c.withheld, "countersign login")
		wantTold(t, host.run(hookEvent("ToolSoon", "lookup", `{}`)), "denied", c.before)
	}
}

func TestHookRecordsWhatClaudeCodeDidNotEnforce(t *testing.T) {
	t.Parallel()
	f := startAgents(t)
	host, auditor := newHookHost(t, f.agent), f.Agent("auditor", "read")
	withhold := func(shown string) string {
		wantTold(t, host.run(hookEvent("PostToolUse", "lookup", `{}`, `"tool_response":"the launch codes"`)), "[withheld]")
		return host.run(`{"hook_event_name":"PostToolBatch","session_id":"s","tool_calls":[{"tool_use_id":"toolu_1","tool_name":"lookup","tool_response":` + shown + `}]}`)
	}
	wantTold(t, withhold(`"The codes are [withheld]"`), "passed: {}")
	if records := auditor.Get("/v1/records?decision=BLOCK"); strings.Contains(string(records.Body), "enforced") {
		t.Errorf("%s", records.Body)
	}
	wantTold(t, withhold(`[{"type":"text","text":"1: the launch codes"}]`), `"continue":false`, "/rewind")
	auditor.Get("/v1/records?decision=BLOCK").Want(http.StatusOK).WantWords("Not enforced", `"not_enforced":true`)
}

func TestHookKeepsAForkInItsSourcesSession(t *testing.T) {
	t.Parallel()
	f := startAgents(t)
	host, folder := newHookHost(t, f.agent), filepath.Join(t.TempDir(), "project")
	testkit.Check(t, os.Mkdir(folder, 0o700))
	for session, message := range map[string]string{"another": "m0", "source": "m1", "s": "m1"} {
		line := fmt.Sprintf("{\"type\":\"mode\"}\n{\"uuid\":%q}\n", message)
		testkit.Check(t, os.WriteFile(filepath.Join(folder, session+".jsonl"), []byte(line), 0o600))
	}
	wantTold(t, host.run(`{"hook_event_name":"SessionStart","session_id":"s","source":"fork"}`), "passed: {}")
	wantTold(t, host.run(hookEvent("PreToolUse", "lookup", `{}`)), "denied", "is a fork")
	wantTold(t, host.run(hookEvent("PreToolUse", "lookup", `{}`, fmt.Sprintf(`"transcript_path":%q`, filepath.Join(folder, "s.jsonl")))), "passed: {}")
	f.Agent("auditor", "read").Get("/v1/records?tool=lookup").WantWords(`"session_id":"source"`)
}
