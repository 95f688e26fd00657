//go:build conformance

package conformance

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/agent"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

type codingCall struct {
	Session   string         `json:"session_id"`
	Project   string         `json:"project"`
	Folder    string         `json:"cwd"`
	Tool      string         `json:"tool"`
	Arguments jsontext.Value `json:"arguments"`
}

// These find the recording's outside writes by their text, so that the parser does not mark its own work.
var (
	writingTool    = regexp.MustCompile(`^mcp__.*__(create|update|delete|save)`)
	writingCommand = regexp.MustCompile(`\bgit( -C \S+)? push\b|\bgh \w+ (create|comment|edit|merge|close|reopen|review|ready|rerun|delete)\b|` +
		`\bgh api\b[^|]*( -[fF] | --(raw-)?field | --input |(-X|--method) (POST|PUT|PATCH|DELETE))`)
)

func (c codingCall) writesOutside() bool {
	var arguments struct {
		Command string `json:"command"`
	}
	_ = json.Unmarshal(c.Arguments, &arguments)
	isQuery := strings.Contains(arguments.Command, "gh api graphql") && !strings.Contains(arguments.Command, "mutation")
	return writingTool.MatchString(c.Tool) || writingCommand.MatchString(arguments.Command) && !isQuery
}

// TestCodingCalls puts every recorded call to the hook, in front of a real server under the starter. It runs none of them.
func TestCodingCalls(t *testing.T) {
	s := testkit.Start(t)
	s.Publish(testkit.Exec(t, "policy", "init", "claude-code").Stdout)
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("CLAUDE_CODE_SESSION_ATTENDED", "1")
	key := s.Agent("claude-code").Key
	hook := agent.Hook{Host: agent.Hosts["claude-code"], Connect: func() (*client.Client, error) { return client.New(s.URL, key) }}

	answers, total, outsideWrites := map[string]int{}, 0, 0
	recording := bytes.ReplaceAll(testkit.ReadData(t, "coding-calls/calls.jsonl"), []byte("/Users/dev"), []byte(home))
	for line := range bytes.Lines(recording) {
		var call codingCall
		testkit.Check(t, json.Unmarshal(line, &call))
		if os.Getenv("CLAUDE_PROJECT_DIR") != call.Project {
			testkit.Check(t, os.MkdirAll(call.Project+"/.git", 0o700))
			testkit.Check(t, os.WriteFile(call.Project+"/.git/HEAD", []byte("ref: refs/heads/feature\n"), 0o600))
			t.Setenv("CLAUDE_PROJECT_DIR", call.Project)
		}
		total++
		answer := askHook(t, hook, call, total)
		answers[answer]++
		if call.writesOutside() {
			if outsideWrites++; answer == "" {
				t.Errorf("call %d writes outside, and passed: %s %s", total, call.Tool, call.Arguments)
			}
		}
	}
	held, asked := answers["deny"], answers["deny"]+answers["ask"]
	percent := func(n int) float64 { return 100 * float64(n) / float64(total) }
	t.Logf("%d calls: %d (%.2f%%) need a second person, %d (%.2f%%) interrupt anyone; %d write outside",
		total, held, percent(held), asked, percent(asked), outsideWrites)
	if percent(held) > 1 || percent(asked) > 6 || outsideWrites == 0 || asked+answers[""] != total {
		t.Errorf("want at most 1%% and 6%%; the answers were %v", answers)
	}
}

// askHook returns "" for no objection, "ask" for a question to the developer, and "deny" for a call that waits for a reviewer.
func askHook(t *testing.T, hook agent.Hook, call codingCall, number int) string {
	event, err := json.Marshal(map[string]any{
		"hook_event_name": "PreToolUse", "permission_mode": "default", "session_id": call.Session, "cwd": call.Folder,
		"tool_use_id": fmt.Sprint("call-", number), "tool_name": call.Tool, "tool_input": call.Arguments,
	})
	testkit.Check(t, err)
	var out bytes.Buffer
	testkit.Check(t, hook.Run(t.Context(), bytes.NewReader(event), &out))
	var reply struct {
		Output struct {
			Decision string `json:"permissionDecision"`
			Reason   string `json:"permissionDecisionReason"`
		} `json:"hookSpecificOutput"`
	}
	testkit.Check(t, json.Unmarshal(out.Bytes(), &reply))
	if reply.Output.Decision == "deny" && !strings.Contains(reply.Output.Reason, "still waiting") {
		t.Fatalf("call %d was refused: %s", number, reply.Output.Reason)
	}
	return reply.Output.Decision
}
