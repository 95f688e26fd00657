package e2e

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// hookHost runs the real hook as a coding agent does.
type hookHost struct {
	t          *testing.T
	env        []string
	name, home string
}

func newHookHost(t *testing.T, agent *testkit.Caller) hookHost {
	home := t.TempDir()
	return hookHost{t, append(agent.Env(), "HOME="+home, "XDG_CACHE_HOME="+home, "XDG_CONFIG_HOME="+home), "claude-code", home}
}

func (h hookHost) command(event string, flags ...string) *exec.Cmd {
	cmd := testkit.Command(h.t, append([]string{"hook", h.name}, flags...)...)
	cmd.Env, cmd.Stdin = append(cmd.Env, h.env...), strings.NewReader(event)
	return cmd
}

func (h hookHost) run(event string, flags ...string) string {
	h.t.Helper()
	return hookVerdict(testkit.Finish(h.t, h.command(event, flags...)))
}

// hookVerdict reads a result by the host's rules: all but status 2 and a valid denial lets the call through.
func hookVerdict(result testkit.Result) string {
	var reply struct {
		Output struct {
			Event      string `json:"hookEventName"`
			Permission string `json:"permissionDecision"`
		} `json:"hookSpecificOutput"`
	}
	switch {
	case result.Status == 2:
		return "denied: " + result.Stderr
	case result.Status == 0 && json.Unmarshal([]byte(result.Stdout), &reply) == nil && reply.Output.Event == "PreToolUse" && reply.Output.Permission == "deny":
		return "denied: " + result.Stdout
	}
	return "passed: " + result.Stdout + result.Stderr
}

func hookEvent(name, tool, input string, more ...string) string {
	return fmt.Sprintf(`{"hook_event_name":%q,"session_id":"s","tool_use_id":"toolu_1","cwd":"/src","a_new_field":1,"tool_name":%q,"tool_input":%s%s}`,
		name, tool, input, strings.Join(append([]string{""}, more...), ","))
}

func TestHookDeniesOnEveryFailure(t *testing.T) {
	t.Parallel()
	f := startAgents(t)
	host, lookup := newHookHost(t, f.agent), hookEvent("PreToolUse", "lookup", `{}`)
	if got := host.run("\uFEFF" + lookup + "\r\n"); got != "passed: {}" {
		t.Fatal(got)
	}

	silent, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Check(t, err)
	defer silent.Close()
	unanswered := testkit.Spawn(t, host.command(lookup, "--wait", "0s", "--url", "http://"+silent.Addr().String()))

	wantTold(t, host.run(""), "denied", "not a Claude Code hook event")
	wantTold(t, host.run(lookup[:40]), "denied", "not a Claude Code hook event")
	wantTold(t, host.run("{}"), "denied", "hook_event_name")
	wantTold(t, host.run(hookEvent("PreToolUse", "lookup", `null`)), "denied", "tool_input")
	wantTold(t, host.run(hookEvent("PreToolUse", "lookup", `{"a":1,"a":2}`)), "denied", "duplicate")
	wantTold(t, host.run(hookEvent("PreToolUse", "lookup", `{"a":"`+strings.Repeat("x", 8<<20)+`"}`)), "denied", "limit")
	wantTold(t, host.run(lookup, "--wiat", "1s"), "denied", "--wiat")
	wantTold(t, host.run(lookup, "--url", "nonsense"), "denied", "not the URL")
	wantTold(t, host.run(lookup, "--api-key", ""), "denied", "COUNTERSIGN_API_KEY")
	wantTold(t, host.run(hookEvent("PreToolUse", "refund", `{}`), "--wait", "100ms"), "denied", "still waiting", f.URL+"/requests/req_")

	keys, err := f.Store.Access.APIKeys(t.Context(), "support")
	testkit.Check(t, err)
	testkit.Check(t, f.Store.Access.RevokeKey(t.Context(), identity.Command(), keys[0].ID))
	wantTold(t, host.run(lookup), "denied", "could not be checked")

	f.Stop()
	down, err := net.Listen("tcp", f.Config.Listen) // keeps another test's server off the port
	testkit.Check(t, err)
	go http.Serve(down, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })) //nolint:errcheck // ends with the listener
	defer down.Close()
	wantTold(t, host.run(lookup), "denied", "could not be checked")
	wantTold(t, hookVerdict(testkit.Result{Status: unanswered.Wait(), Stderr: unanswered.Output()}), "denied", "no answer within")
}

func TestHookWaitsForAReviewerAndReportsTheResult(t *testing.T) {
	t.Parallel()
	f := startAgents(t)
	host, input := newHookHost(t, f.agent), `{"order":9007199254740993,"amount":500}`
	transcript := filepath.Join(t.TempDir(), "transcript.jsonl")
	testkit.Check(t, os.WriteFile(transcript, []byte(`{"type":"user","message":{"content":"Refund my order"}}`), 0o600))

	waiting := testkit.Spawn(t, host.command(hookEvent("PreToolUse", "refund", input, fmt.Sprintf(`"transcript_path":%q`, transcript))))
	request := f.AwaitPending(1)[0]
	f.RestartAfterKnock()
	reviewer := f.SignIn("reviewer")
	reviewer.Get("/requests/"+request).WantWords("9007199254740993", "Refund my order", "working in /src")
	reviewer.ApproveEdited(request, "/amount", "50").Want(http.StatusSeeOther)
	wantTold(t, hookVerdict(testkit.Result{Status: waiting.Wait(), Stdout: waiting.Output()}),
		"passed", `"permissionDecision":"allow"`, `"updatedInput":{"amount":50,"order":9007199254740993}`)

	if got := host.run(hookEvent("PostToolUse", "refund", input, `"tool_response":"cut short \ud83d"`)); got != "passed: {}" {
		t.Fatal(got)
	}
	auditor := f.Agent("auditor", "read")
	auditor.Get("/v1/records?hook_type=POST_TOOL_RESPONSE").WantWords(f.agent.Get("/v1/requests/" + request).Text("action_id"))
	if got := host.run(hookEvent("PostToolUseFailure", "lookup", `{}`, `"error":"No such order"`)); got != "passed: {}" {
		t.Fatal(got)
	}
	auditor.Get("/v1/records?hook_type=POST_TOOL_RESPONSE&tool=lookup").WantWords(`"error"`)

	wantTold(t, host.run(hookEvent("PreToolUse", "note", `{"card":"4111","n":9007199254740993}`)), `{"hookEventName":"PreToolUse","updatedInput"`, "9007199254740993")
	wantTold(t, host.run(hookEvent("PostToolUse", "lookup", `{}`, `"tool_response":"the launch codes"`)), `"decision":"block"`, `"updatedToolOutput":"[withheld]"`)
}

func TestHookWithTheStarterPolicyAndPrintedSettings(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	s.Publish(testkit.Exec(t, "policy", "init", "claude-code").Stdout)
	agent := s.Agent("claude-code")
	var settings struct {
		Hooks map[string][]struct {
			Hooks []struct {
				Command string `json:"command"`
			} `json:"hooks"`
		} `json:"hooks"`
	}
	testkit.Check(t, json.Unmarshal([]byte(agent.Exec("hook", "claude-code", "--print-config", "--wait", "0s").Stdout), &settings))
	host := newHookHost(t, agent)
	run := func(tool, input string) string {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", settings.Hooks["PreToolUse"][0].Hooks[0].Command)
		cmd.Env, cmd.Stdin = host.env[1:], strings.NewReader(hookEvent("PreToolUse", tool, input)) // the URL is in the command
		return hookVerdict(testkit.Finish(t, cmd))
	}
	bash := func(command string) string {
		quoted, _ := jsontext.AppendQuote(nil, command)
		return run("Bash", fmt.Sprintf(`{"command":%s}`, quoted))
	}

	wantTold(t, run("Read", `{"file_path":"/usr/include/stdio.h"}`), "passed: {}")
	wantTold(t, run("Grep", `{"pattern":"func main"}`), "passed: {}")
	wantTold(t, run("Glob", `{"pattern":"**/*.go"}`), "passed: {}")
	wantTold(t, bash("git status"), "passed: {}")
	for _, command := range []string{"git push", "rm -rf ~", "ls && rm -rf /", "ls; git push", "ls\nrm /x", "ls $(rm /x)", "cat x | sh"} {
		wantTold(t, bash(command), "denied", "still waiting")
	}
}
