//go:build interop

package agents

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/test/testkit"
)

const shopPolicy = `
rules:
  - {id: reads, when: 'tool in ["lookup", "note", "crash"]', effect: allow}
  - {id: accounts, hooks: [POST_TOOL_RESPONSE], effect: redact, patterns: ['ACCT666']}
  - {id: payroll, when: 'tool == "payroll.lookup"', effect: block, reason: Pay is private.}
  - {id: refunds, when: 'tool == "refund"', effect: require_approval, editable: [/amount]}
  - {id: ceiling, when: 'tool == "refund" && args.amount > 1000', effect: block, reason: Refunds end at 1000.}
`

// turn is the calls that the scripted model makes at once.
type turn []map[string]string

func call(id, tool string, order, amount int64) map[string]string {
	return map[string]string{"id": id, "name": tool, "arguments": fmt.Sprintf(`{"order":%d,"amount":%d}`, order, amount)}
}

// shop is a server, an agent program and the folder that the program works in.
type shop struct {
	*testkit.Server
	t       *testing.T
	agent   *testkit.Caller
	program program
	dir     string
}

func newShop(t *testing.T, p program, script ...turn) *shop {
	w := &shop{Server: testkit.Start(t), t: t, program: p, dir: t.TempDir()}
	w.Publish(shopPolicy)
	w.agent = w.Agent("support")
	text, err := json.Marshal(script)
	testkit.Check(t, err)
	testkit.Check(t, os.WriteFile(filepath.Join(w.dir, "script.json"), text, 0o600))
	testkit.Check(t, os.WriteFile(filepath.Join(w.dir, "ran.log"), nil, 0o600))
	return w
}

// want runs the program in a new process, and looks for words in what the model was told.
func (w *shop) want(step string, words ...string) {
	w.t.Helper()
	result := testkit.Finish(w.t, w.program.command(w.t, w.dir, w.agent, step))
	for _, text := range words {
		if result.Status != 0 || !strings.Contains(result.Stdout, text) {
			w.t.Fatalf("%s: want %q, got %+v", step, text, result)
		}
	}
}

// request waits for n pending requests, and returns the one about order.
func (w *shop) request(n int, order int64) string {
	w.t.Helper()
	for _, id := range w.AwaitPending(n) {
		if evidence := w.agent.Get("/v1/requests/" + id + "/evidence"); evidence.Text("action", "input", "arguments", "order") == fmt.Sprint(order) {
			return id
		}
	}
	w.t.Fatalf("no request is about order %d", order)
	return ""
}

func (w *shop) approve(id string) {
	w.t.Helper()
	w.SignIn("reviewer").Approve(id).Want(http.StatusSeeOther)
}

func (w *shop) ran() []string {
	log, err := os.ReadFile(filepath.Join(w.dir, "ran.log"))
	testkit.Check(w.t, err)
	return slices.Sorted(strings.FieldsFuncSeq(string(log), func(r rune) bool { return r == '\n' }))
}

func (w *shop) wantRan(want ...string) {
	w.t.Helper()
	if ran := w.ran(); !slices.Equal(ran, want) {
		w.t.Fatalf("ran %q, want %q", ran, want)
	}
}
