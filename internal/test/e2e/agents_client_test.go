package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

const agentsPolicy = `
rules:
  - {id: reads, when: 'tool in ["lookup", "note"]', effect: allow}
  - {id: refunds, when: 'tool == "refund"', effect: require_approval, editable: [/amount]}
  - {id: never, when: 'tool == "wipe"', effect: block, reason: Nobody wipes.}
  - {id: cards, when: 'tool == "note"', effect: redact, paths: [/card]}
  - {id: secrets, hooks: [POST_TOOL_RESPONSE], when: 'type(input.response) == string && input.response.contains("launch codes")', effect: block, reason: Not for models.}
`

type refundArgs struct {
	Order  int64 `json:"order"`
	Amount int   `json:"amount"`
}

// agentsFixture is a server with agentsPolicy, an agent and its client.
type agentsFixture struct {
	*testkit.Server
	agent *testkit.Caller
	gate  *client.Client
	runs  atomic.Int32
}

func startAgents(t *testing.T) *agentsFixture {
	t.Helper()
	f := &agentsFixture{Server: testkit.Start(t)}
	f.Publish(agentsPolicy)
	f.agent = f.Agent("support")
	var err error
	f.gate, err = client.New(f.URL, f.agent.Key)
	testkit.Check(t, err)
	return f
}

func (f *agentsFixture) refund(_ context.Context, args refundArgs) (string, error) {
	f.runs.Add(1)
	return fmt.Sprintf("refunded %d of %d", args.Amount, args.Order), nil
}

// start runs a tool in the background. The channel gets its result or its error's text.
func (f *agentsFixture) start(ctx context.Context, tool string, order int64) <-chan string {
	told := make(chan string, 1)
	go func() {
		result, err := client.Run(ctx, f.gate, client.Call{SessionID: "s", AcceptsEdits: true}, tool, refundArgs{order, 500}, f.refund)
		if err != nil {
			result = err.Error()
		}
		told <- result
	}()
	return told
}

func wantTold(t *testing.T, told string, words ...string) {
	t.Helper()
	for _, text := range words {
		if !strings.Contains(told, text) {
			t.Fatalf("want %q in: %s", text, told)
		}
	}
}

func documentedRefund(ctx context.Context, args refundArgs, refund func(context.Context, refundArgs) (string, error)) (string, error) {
	gate, err := client.FromEnv()
	if err != nil {
		return "", err
	}
	return client.Run(ctx, gate, client.Call{SessionID: "s-41"}, "refund", args, refund)
}

func TestGoClientRidesOutARestartAndKeepsDigits(t *testing.T) {
	f := startAgents(t)
	t.Setenv("COUNTERSIGN_URL", f.URL)
	t.Setenv("COUNTERSIGN_API_KEY", f.agent.Key)
	told := make(chan string)
	go func() { told <- fmt.Sprint(documentedRefund(t.Context(), refundArgs{9007199254740993, 20}, f.refund)) }()
	request := f.AwaitPending(1)[0]
	f.RestartAfterKnock()
	reviewer := f.SignIn("reviewer")
	reviewer.Get("/requests/" + request).WantWords("9007199254740993")
	reviewer.Approve(request).Want(http.StatusSeeOther)
	wantTold(t, <-told, "refunded 20 of 9007199254740993")
	actionID := f.agent.Get("/v1/requests/" + request).Text("action_id")
	f.Agent("auditor", "read").Get("/v1/records?hook_type=POST_TOOL_RESPONSE").WantWords(actionID)
}

func TestGoClientTellsTheModelWhy(t *testing.T) {
	t.Parallel()
	f := startAgents(t)
	ctx, reviewer := t.Context(), f.SignIn("reviewer")
	wantTold(t, <-f.start(ctx, "wipe", 1), "blocked", "Nobody wipes")

	told := f.start(ctx, "refund", 2)
	request := f.AwaitPending(1)[0]
	reviewer.Reject(request, "Never paid.").Want(http.StatusSeeOther)
	wantTold(t, <-told, "rejected by a reviewer: Never paid.")
	wantTold(t, <-f.start(ctx, "refund", 2), "rejected", "Never paid")

	appeal, err := f.gate.Appeal(ctx, request, "It was paid in cash.")
	testkit.Check(t, err)
	if cancelled, err := f.gate.Cancel(ctx, appeal.ID); err != nil || appeal.ID == request || cancelled.Status != "cancelled" {
		t.Fatalf("cancelled %+v: %v", cancelled, err)
	}

	told = f.start(ctx, "refund", 3)
	f.AwaitPending(1)
	f.Advance(31 * time.Minute)
	wantTold(t, <-told, "expired")

	f.gate.MaxWait = 0
	wantTold(t, <-f.start(ctx, "refund", 4), "still waiting", "/requests/"+f.AwaitPending(1)[0])
	if f.runs.Load() != 0 {
		t.Errorf("the tool ran %d times", f.runs.Load())
	}
}

func TestGoClientsThatShareAnApprovalRunOnce(t *testing.T) {
	t.Parallel()
	f := startAgents(t)
	first, second := f.start(t.Context(), "refund", 1), f.start(t.Context(), "refund", 1)
	auditor := f.Agent("auditor", "read")
	testkit.Eventually(t, "both have asked", func() bool { return auditor.Get("/v1/records").Text("records", "1") != "" })
	f.SignIn("reviewer").Approve(f.AwaitPending(1)[0]).Want(http.StatusSeeOther)
	wantTold(t, <-first+<-second, "refunded 500", "already used this approval")
	if f.runs.Load() != 1 {
		t.Errorf("the tool ran %d times", f.runs.Load())
	}
}

func TestGoClientPassesOnEditsRedactionsAndErrors(t *testing.T) {
	t.Parallel()
	f := startAgents(t)
	told := f.start(t.Context(), "refund", 9007199254740993)
	f.SignIn("reviewer").ApproveEdited(f.AwaitPending(1)[0], "/amount", "50").Want(http.StatusSeeOther)
	wantTold(t, <-told, "refunded 50 of 9007199254740993")

	session := client.Call{SessionID: "s"}
	echo := func(_ context.Context, args map[string]string) (string, error) { return fmt.Sprint(args), nil }
	got, err := client.Run(t.Context(), f.gate, session, "note", map[string]string{"card": "4111", "text": "kept"}, echo)
	if err != nil || strings.Contains(got, "4111") || !strings.Contains(got, "kept") {
		t.Errorf("the tool got %s: %v", got, err)
	}
	got, err = client.Run(t.Context(), f.gate, session, "lookup", map[string]string{"q": "launch codes"}, echo)
	wantTold(t, fmt.Sprint(got == "", err), "true", "the action ran", "Not for models")

	broken := errors.New("the database is down")
	fail := func(context.Context, struct{}) (string, error) { return "", broken }
	if _, err := client.Run(t.Context(), f.gate, session, "lookup", struct{}{}, fail); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}
