//go:build conformance

package conformance

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/demo"
	"github.com/countersign-desk/countersign/internal/mask"
	"github.com/countersign-desk/countersign/internal/shell"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/views"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// fillDesk sends the calls as the demo does: nobody decides, so every request stays on the desk.
func fillDesk(t *testing.T, s *testkit.Server, agent *testkit.Caller, calls []demo.RecordedCall) (ids []string) {
	reporter, err := client.New(s.URL, agent.Key)
	testkit.Check(t, err)
	for _, recorded := range calls {
		answer := agent.Gate(recorded.Call())
		if answer.Request != nil && !slices.Contains(ids, answer.Request.ID) {
			ids = append(ids, answer.Request.ID)
		} else if answer.Decision == "ALLOW" {
			result := client.ToolResult{ToolName: recorded.Tool, ActionID: answer.ActionID, Response: []byte(recorded.Result)}
			_, _, err := reporter.Report(t.Context(), recorded.Call(), result)
			testkit.Check(t, err)
		}
	}
	return ids
}

// firstScreen is where a page's parts end, in pixels from its top.
type firstScreen struct {
	Height      int    `json:"height"`
	Title       string `json:"title"`
	Failed      int    `json:"failed"`      // how many failed checks it shows with values
	ChecksEnd   int    `json:"checksEnd"`   // the last of those
	FirstValue  int    `json:"firstValue"`  // the action's first argument, or its start if that is a list
	ActionEnd   int    `json:"actionEnd"`   // its last argument
	Arguments   int    `json:"arguments"`   // how many lines its values take
	DecisionEnd int    `json:"decisionEnd"` // the button
	Beside      bool   `json:"beside"`
}

const measure = `(() => {
	const box = selector => document.querySelector(selector).getBoundingClientRect();
	const failed = [...document.querySelectorAll(".check.fail:has(.check-values dd)")];
	const values = [...document.querySelectorAll("#action .argument, #action tbody tr:not(.on-record *)")];
	return {
		height: document.documentElement.scrollHeight, title: document.querySelector("h1").innerText,
		failed: failed.length, checksEnd: Math.ceil(Math.max(0, ...failed.map(e => e.getBoundingClientRect().bottom))),
		firstValue: Math.ceil(box("#action dt").bottom), actionEnd: Math.ceil(Math.max(...values.map(e => e.getBoundingClientRect().bottom))),
		arguments: values.length,
		decisionEnd: Math.ceil(box("#decide").bottom), beside: box("#decide").left > box("#action").right,
	};
})()`

func TestEveryAirlineRequestIsDecidedFromTheFirstScreen(t *testing.T) {
	t.Parallel()
	const width, height, longAction = 1360, 900, 8
	calls, err := demo.ReadCalls(bytes.NewReader(readData(t, "agent-calls/calls.jsonl")))
	testkit.Check(t, err)
	source, err := os.ReadFile("../../../testdata/airline-policy.yaml")
	testkit.Check(t, err)
	s := testkit.Start(t)
	s.Publish(string(source))
	agent := s.Agent("airline-support")
	ids := fillDesk(t, s, agent, calls)

	tab := s.Browser("reviewer")
	tab.Do(chromedp.EmulateViewport(width, height))
	var heights []int
	var failing, runningOn, largest int
	for i, id := range ids {
		body := agent.Get("/v1/requests/" + id + "/evidence").Body
		shown, err := approval.ParseEvidence(body)
		testkit.Check(t, err)
		tab.Open("/requests/" + id)
		page := testkit.Eval[firstScreen](tab, measure)
		wrong := !strings.HasPrefix(page.Title, cmp.Or(shown.Title, shown.Action.Name)) || page.Failed != len(shown.FailedChecks()) || !page.Beside
		below := max(page.ChecksEnd, page.FirstValue, page.DecisionEnd) > height || page.ActionEnd > height && page.Arguments <= longAction
		if wrong || below || page.Height > 5000 {
			t.Errorf("request %d, %s: %+v", i+1, shown.Action.Name, page)
		}
		if i%77 == 30 {
			tab.Screenshots(fmt.Sprintf("airline-%03d", i+1))
			tab.Do(chromedp.EmulateViewport(width, height))
		}
		heights, largest = append(heights, page.Height), max(largest, len(body))
		failing += min(page.Failed, 1)
		runningOn += min(page.ActionEnd/(height+1), 1)
	}
	tab.Open("/requests")
	tab.Screenshots("airline-desk")

	slices.Sort(heights)
	median := heights[len(heights)/2]
	t.Logf("%d requests, %d with a failed check, %d whose action runs on; median page %d px, longest %d px; largest evidence %d bytes",
		len(ids), failing, runningOn, median, heights[len(heights)-1], largest)
	if len(ids) != 232 || failing == 0 || median > 1800 {
		t.Error("want 232 requests, some with a failed check, and a median of at most 1,800 px")
	}
}

func TestCodingCallsAreShownWhole(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	agent, reviewer, tab := s.Agent("claude-code"), s.SignIn("reviewer"), s.Browser("reviewer")
	opened, pictured := 0, map[string]bool{}
	for i, line := range slices.Collect(bytes.Lines(readData(t, "coding-calls/calls.jsonl"))) {
		if i%50 != 0 {
			continue
		}
		member := func(names ...string) string { return canon.Text(canon.Member(mustCanonical(t, line), names...)) }
		input := mustCanonical(t, testkit.ToolInput(member("tool"), string(canon.Member(mustCanonical(t, line), "arguments"))))
		context, err := canon.Marshal(shell.Context{Project: member("project"), Folder: member("cwd"), Home: "/Users/dev"})
		testkit.Check(t, err)
		id := agent.Gate(client.Call{SessionID: member("session_id"), Input: []byte(canon.With(input, "context", context))}).Request.ID
		opened++
		stake := cmp.Or(member("arguments", "command"), member("arguments", "file_path"))
		page := reviewer.Get("/requests/" + id).Want(http.StatusOK)
		if !views.HasHidden(stake) && !mask.In(page.Words()) {
			page.WantWords(strings.Join(strings.Fields(stake), " "))
		}
		if name := "coding-" + member("tool"); !pictured[name] && (len(stake) > 150 || member("tool") == "Edit") {
			pictured[name] = true
			tab.Open("/requests/" + id)
			tab.Screenshots(name)
		}
	}
	tab.Open("/requests")
	tab.Screenshots("coding-desk")
	if bare := testkit.Eval[int](tab, `document.querySelectorAll(".desk-title:not(:has(.stake))").length`); bare > 0 || opened < 190 {
		t.Errorf("%d requests, and %d rows of the desk's first page do not say what is at stake", opened, bare)
	}
}

func mustCanonical(t *testing.T, raw []byte) []byte {
	canonical, err := canon.Canonicalize(raw)
	testkit.Check(t, err)
	return canonical
}
