//go:build conformance

package conformance

import (
	"bytes"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/internal/policy/offline"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

type airlineCall struct {
	SessionID string `json:"session_id"`
	Seq       int    `json:"seq"`
}

// airlineOutcomes returns, for each line of the calls, how the benchmark sorts it: "" for one that changes nothing.
func airlineOutcomes(t *testing.T) (byLine []string) {
	t.Helper()
	outcomes := map[airlineCall]string{}
	for line := range bytes.Lines(readData(t, "agent-calls/outcomes.jsonl")) {
		var sorted struct {
			airlineCall
			Outcome string `json:"outcome"`
		}
		testkit.Check(t, json.Unmarshal(line, &sorted))
		outcomes[sorted.airlineCall] = sorted.Outcome
	}
	for line := range bytes.Lines(readData(t, "agent-calls/calls.jsonl")) {
		var call airlineCall
		testkit.Check(t, json.Unmarshal(line, &call))
		byLine = append(byLine, outcomes[call])
	}
	return byLine
}

func airlinePolicy(t *testing.T) []byte {
	t.Helper()
	source, err := os.ReadFile("../../../testdata/airline-policy.yaml")
	testkit.Check(t, err)
	return source
}

func TestAirlineChecksFlagTheCallsThatBreakItsRules(t *testing.T) {
	t.Parallel()
	rules, err := policy.CheckFile(airlinePolicy(t), time.Now())
	testkit.Check(t, err)
	outcomes, rehearsal := airlineOutcomes(t), rules.Rehearse()
	calls, flagged := map[string]int{}, map[string]int{}
	testkit.Check(t, offline.Each(bytes.NewReader(readData(t, "agent-calls/calls.jsonl")), func(number int, step policy.Step) error {
		scene, err := rehearsal.Take(step)
		outcome, shown := outcomes[number-1], scene.Situation()
		if want := map[bool]audit.Decision{true: audit.Allow, false: audit.RequireApproval}[outcome == ""]; scene.Decision != want {
			t.Errorf("line %d: got %s: %s", number, scene.Decision, scene.Reason)
		}
		if calls[outcome]++; len(shown.FailedChecks()) > 0 {
			flagged[outcome]++
		}
		for _, c := range shown.Checks {
			if c.Result == policy.Fail && len(c.Values) == 0 || c.Result == policy.Unknown && !strings.Contains(c.Detail, "looked up") && !strings.Contains(c.Detail, "not known") {
				t.Errorf("line %d does not say why: %+v", number, c)
			}
		}
		return err
	}))
	for _, outcome := range []string{"unexpected", "expected", "refused"} {
		t.Logf("%d of the %d %s calls show a failed check", flagged[outcome], calls[outcome], outcome)
	}
	if calls["unexpected"] != 88 || calls["expected"] != 89 || flagged["unexpected"] < 38 || flagged["expected"] > 16 {
		t.Error("want at least 38 of 88 unexpected, and at most 16 of 89 expected")
	}
}
