//go:build bench

package bench

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// benchmarkHook times the whole process of an allowed call, late in a long session. It takes
// turns with the last release's hook, each with its own server and its own starter policy.
func benchmarkHook(b *testing.B) {
	const runs = 200
	starter := []string{"policy", "init", "claude-code"}
	r := newRig(b)
	r.Publish(testkit.Exec(b, starter...).Stdout)
	r.leaveToServer()
	released := newReleasedRig(b, testkit.Finish(b, exec.Command(testkit.ReleasedBinary(b), starter...)).Stdout)

	turns := fmt.Sprintf(`{"type":"assistant","message":{"content":[{"type":"text","text":"%s"}]}}
{"type":"user","message":{"content":[{"type":"tool_result","content":"%s"}]}}
`, strings.Repeat("Reading on. ", 40), strings.Repeat(`func main() {}\n`, 200))
	transcript, project := writeFile(b, "transcript.jsonl", strings.Repeat(turns, 3000)), testkit.Root(b)

	timed := func(cmd *exec.Cmd) (time.Duration, testkit.Result) {
		start := time.Now()
		result := testkit.Finish(b, cmd)
		return time.Since(start), result
	}
	var hook, bare [2][runs]time.Duration
	homes := [2]string{b.TempDir(), b.TempDir()}
	for i := range runs {
		for which, r := range []*rig{r, released} {
			cmd := r.Command("hook", "claude-code")
			cmd.Env = append(append(cmd.Env, r.agent.Env()...), "HOME="+homes[which], "XDG_CACHE_HOME="+homes[which], "CLAUDE_PROJECT_DIR="+project)
			cmd.Stdin = strings.NewReader(fmt.Sprintf(`{"hook_event_name":"PreToolUse","session_id":"s","tool_use_id":"%d","tool_name":"Bash",`+
				`"tool_input":{"command":"git status"},"transcript_path":%q,"cwd":%q}`, i, transcript, project))
			var result testkit.Result
			if hook[which][i], result = timed(cmd); result.Stdout != "{}" {
				b.Fatalf("not allowed: %+v", result)
			}
			bare[which][i], _ = timed(r.Command("--version"))
		}
	}
	beside := func(work string, times [2][runs]time.Duration, q float64) (f figure, ratio float64) {
		ours, theirs := quantile(times[0][:], q), quantile(times[1][:], q)
		ratio = ours.Seconds() / theirs.Seconds()
		return figure{work: work, measured: short(ours), against: fmt.Sprintf("%.2f × the last release (%s)", ratio, short(theirs))}, ratio
	}
	f, ratio := beside("Claude Code hook, allowed call, whole process, median", hook, 0.5)
	f.target, f.missed = "≤ 1.3 ×", ratio > 1.3
	add(f)
	f, _ = beside("Claude Code hook, p95", hook, 0.95)
	add(f)
	f, _ = beside("Starting the program, median", bare, 0.5)
	add(f)
}
