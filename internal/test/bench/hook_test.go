//go:build bench

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// BenchmarkHook times the whole process of an allowed call, late in a long session.
func BenchmarkHook(b *testing.B) {
	const runs = 200
	r, home := newRig(b), b.TempDir()
	r.Publish(testkit.Exec(b, "policy", "init", "claude-code").Stdout)
	transcript := filepath.Join(home, "transcript.jsonl")
	turns := fmt.Sprintf(`{"type":"assistant","message":{"content":[{"type":"text","text":"%s"}]}}
{"type":"user","message":{"content":[{"type":"tool_result","content":"%s"}]}}
`, strings.Repeat("Reading on. ", 40), strings.Repeat(`func main() {}\n`, 200))
	testkit.Check(b, os.WriteFile(transcript, []byte(strings.Repeat(turns, 3000)), 0o600))

	timed := func(cmd *exec.Cmd) (time.Duration, testkit.Result) {
		start := time.Now()
		result := testkit.Finish(b, cmd)
		return time.Since(start), result
	}
	var hook, bare [runs]time.Duration
	for i := range runs {
		cmd := testkit.Command(b, "hook", "claude-code")
		cmd.Env = append(append(cmd.Env, r.agent.Env()...), "HOME="+home, "XDG_CACHE_HOME="+home)
		cmd.Stdin = strings.NewReader(fmt.Sprintf(
			`{"hook_event_name":"PreToolUse","session_id":"s","tool_use_id":"%d","tool_name":"Bash","tool_input":{"command":"git status"},"transcript_path":%q}`, i, transcript))
		var result testkit.Result
		if hook[i], result = timed(cmd); result.Stdout != "{}" {
			b.Fatalf("not allowed: %+v", result)
		}
		bare[i], _ = timed(testkit.Command(b, "--version"))
	}
	timeAtMost("Claude Code hook, allowed call, whole process, median", quantile(hook[:], 0.5), 20*time.Millisecond)
	note("Claude Code hook, p95", "%s", short(quantile(hook[:], 0.95)))
	note("Starting the program, median", "%s", short(quantile(bare[:], 0.5)))
}
