package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func TestTheFirstCallAfterARestartIsJudgedUnderTheServersName(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	s.Publish(`{default: allow, rules: [{id: quiet, when: 'server == "bank"', effect: block, reason: Not at the bank.}]}`)
	for _, stateless := range []bool{true, false} {
		endpoint := listenMCP(t, proxyArgs(s, startBank(t, stateless).flags()...)...)
		s.Stranger().Post(endpoint, rpc("tools/call", `"name":"announce",`)).WantWords("Not at the bank")
	}
	endpoint := listenMCP(t, proxyArgs(s, "--upstream", "http://"+testkit.FreeAddress(t))...)
	s.Stranger().Post(endpoint, rpc("tools/call", `"name":"announce",`)).WantWords("reach the MCP server")
	if n := gateCount(t, s, "decision = 'ALLOW'"); n != 0 {
		t.Errorf("%d calls were allowed", n)
	}
}

func TestACallThatWaitedForASignInIsHeldToWhatCameMeanwhile(t *testing.T) {
	t.Parallel()
	s, b := testkit.Start(t, testkit.NoJobs), startBank(t, true)
	s.Publish(bankPolicy)
	endpoint := listenMCP(t, proxyArgs(s, "--upstream", b.url, "--server", "bank", "--wait", "0s")...)
	signedIn, expired := s.WithKey(bankToken), s.WithKey("expired")
	transfer, announce := rpc("tools/call", `"name":"transfer",`), rpc("tools/call", `"name":"announce",`)
	signedIn.Post(endpoint, transfer).WantWords("still waiting")
	s.SignIn("reviewer").Approve(s.AwaitPending(1)[0]).Want(http.StatusSeeOther)
	expired.Post(endpoint, transfer).Want(http.StatusUnauthorized)
	expired.Post(endpoint, announce).Want(http.StatusUnauthorized)

	s.Publish(`rules: [{id: never, when: 'tool == "transfer"', effect: block, reason: No more.}]`)
	signedIn.Post(endpoint, transfer).WantWords("No more.", "did not run")
	signedIn.Post(endpoint, announce).WantWords("what allowed it no longer holds", "did not run")
}

func TestMCPProxyRedactsErrorsAndKeepsToTheOutputSchema(t *testing.T) {
	t.Parallel()
	s, b, ctx := testkit.Start(t, testkit.NoJobs), startBank(t, false), t.Context()
	s.Publish(bankPolicy + "  - {id: pay, hooks: [POST_TOOL_RESPONSE, PRE_CONTEXT_INJECTION], effect: redact, paths: [/salary]}")
	refusal := &jsonrpc.Error{Code: -32000, Message: "bad row ACCT3", Data: json.RawMessage(`{"row":"ACCT3","salary":90000}`)}
	b.offer("check", "Fails", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return nil, refusal })
	b.server.AddResource(&mcp.Resource{Name: "bad", URI: "bank://bad"}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return nil, refusal
	})
	type payslip struct {
		Salary int `json:"salary"`
	}
	mcp.AddTool(b.server, &mcp.Tool{Name: "payslip"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, payslip, error) {
		return nil, payslip{90_000}, nil
	})
	endpoint := listenMCP(t, proxyArgs(s, b.flags()...)...)
	session := connectMCP(t, &mcp.StreamableClientTransport{Endpoint: endpoint})
	for _, request := range []string{`"tools/call","params":{"name":"check"}`, `"resources/read","params":{"uri":"bank://bad"}`} {
		got := s.Stranger().Post(endpoint, `{"jsonrpc":"2.0","id":"x","method":`+request+`}`, "Mcp-Session-Id", session.ID())
		if got.WantWords("bad row [", `"row":"[`, `"salary":"[`, "-32000"); strings.Contains(got.Words(), "ACCT3") {
			t.Errorf("the client got %s", got.Body)
		}
	}

	_, err := session.ListTools(ctx, nil)
	testkit.Check(t, err)
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "payslip"})
	testkit.Check(t, err)
	if sent, _ := json.Marshal(result); result.StructuredContent != nil || !result.IsError || strings.Contains(string(sent), "90000") {
		t.Errorf("the client got %s", sent)
	}
}

func TestAResultThatIsApprovedLateIsCollectedWithoutRunningAgain(t *testing.T) {
	t.Parallel()
	f, ctx := startAgents(t), t.Context()
	f.Publish(`rules:
  - {id: calls, effect: require_approval, editable: [/n]}
  - {id: results, hooks: [POST_TOOL_RESPONSE], effect: require_approval}`)
	session := connectMCP(t, &mcp.CommandTransport{Command: testkit.Command(t, f.proxyFlags(f.serveMCP(t, nil), "--wait", "0s")...)})
	call, reviewer := func() string { return callMCP(ctx, session, "refund", `{"n":61}`) }, f.SignIn("reviewer")
	wantTold(t, call(), "still waiting")
	reviewer.ApproveEdited(f.AwaitPending(1)[0], "/n", "11").Want(http.StatusSeeOther)
	for range 2 {
		wantTold(t, call(), "its result waits for a reviewer", `this call to {"n":11}`)
	}
	reviewer.Decide(f.AwaitPending(1)[0], "question", "comment", "Why?").Want(http.StatusSeeOther)
	wantTold(t, call(), "Why?")
	wantTold(t, call(), "its result waits for a reviewer")
	held := f.AwaitPending(1)[0]
	reviewer.Get("/requests/" + held).WantWords("It has been fetched already")
	if strings.Contains(reviewer.Get("/requests").Words(), "action_id") {
		t.Error("the desk names a held result by its action id")
	}
	reviewer.Approve(held).Want(http.StatusSeeOther)
	admin := f.SignIn("admin")
	admin.Submit("/admin/stop").Want(http.StatusSeeOther)
	wantTold(t, call(), "its result is withheld")
	admin.Submit("/admin/stop", "action", "resume").Want(http.StatusSeeOther)
	if wantTold(t, call(), `ran with {"n":11}`); f.runs.Load() != 1 {
		t.Errorf("it ran %d times", f.runs.Load())
	}
}

func TestAMemberOfATeamReconnectsAtWillAndCanAskForAReset(t *testing.T) {
	t.Parallel()
	p, ctx := startTeamProxy(t, startBank(t, false).flags()...), t.Context()
	key := p.first.Login("teller").Key
	session := p.connect(key)
	_, err := session.ReadResource(ctx, &mcp.ReadResourceParams{URI: "bank://ledger"})
	testkit.Check(t, err)
	for range 40 {
		p.post(key, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}`).Want(http.StatusOK)
	}
	wantTold(t, callMCP(ctx, session, "announce", `{}`), "It has read too much")

	reset, answered := p, make(chan testkit.Response)
	reset.endpoint = strings.TrimSuffix(strings.TrimSuffix(p.endpoint, "/mcp"), "/") + "/reset"
	go func() { answered <- reset.post(key, "") }()
	p.second.Approve(p.AwaitPending(1)[0]).Want(http.StatusSeeOther)
	(<-answered).Want(http.StatusOK)
	wantTold(t, callMCP(ctx, session, "announce", `{}`), "announced")
}

func TestARevokedCredentialsStreamEnds(t *testing.T) {
	t.Parallel()
	b := startBank(t, false)
	b.offer("chatter", "Never stops", func(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		b.started <- struct{}{}
		for ctx.Err() == nil && t.Context().Err() == nil {
			_ = call.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: "p"})
			time.Sleep(50 * time.Millisecond)
		}
		return says("done"), nil
	})
	p := startTeamProxy(t, b.flags()...)
	key, ended := p.first.Login("teller").Key, make(chan testkit.Response)
	session := p.connect(key).ID()
	go func() {
		ended <- p.post(key, `{"jsonrpc":"2.0","id":"x","method":"tools/call","params":{"name":"chatter"}}`, "Mcp-Session-Id", session)
	}()
	<-b.started
	p.SignIn("admin").Submit(deactivation(p.first)).Want(http.StatusSeeOther)
	(<-ended).WantWords("may still have its effect")
}

func TestAPausedCallersPermissionEndsWithItsGrounds(t *testing.T) {
	s, agent := gateStart(t)
	const policy = `rules: [{id: pay, when: 'tool == "pay"', effect: allow}, {id: mail, when: 'tool == "mail"', effect: require_approval, standing: {up_to: 1h, uses: 2, same: [tool]}}]`
	s.Publish(policy)
	ask := func(tool string, rejoin bool) string {
		call := gateCall(tool, `{"n":1}`)
		call.Rejoin = rejoin
		return agent.Post("/v1/gate", call, "Idempotency-Key", fmt.Sprint(tool, rejoin)).Want(http.StatusOK).Text("decision")
	}
	wantAll := func(when, plain, rejoining string) {
		t.Helper()
		for _, tool := range []string{"pay", "mail"} {
			if a, b := ask(tool, false), ask(tool, true); a != plain || b != rejoining {
				t.Errorf("%s, %s gets %s, and with rejoin %s", when, tool, a, b)
			}
		}
	}
	id, reviewer := agent.Ask("s", "mail", `{}`).Request.ID, s.SignIn("reviewer")
	approveWith(reviewer, id, "standing_for", "1h").Want(http.StatusSeeOther)
	wantAll("at first", "ALLOW", "ALLOW")
	s.Publish(policy + " # a comment")
	wantAll("with the uses spent", "ALLOW", "ALLOW")
	reviewer.Submit("/requests/"+id+"/revoke", "comment", "Enough").Want(http.StatusSeeOther)
	if got := ask("mail", true); got != "REQUIRE_APPROVAL" {
		t.Errorf("after the revocation: %s", got)
	}
	reviewer.Decide(s.AwaitPending(1)[0], "question", "comment", "Why?").Want(http.StatusSeeOther)
	if ask("mail", true); gateCount(t, s, "kind = 'evidence'") != 2 {
		t.Error("a further retry opened a further request")
	}
	s.Publish(strings.Replace(policy, "effect: allow", "effect: require_approval", 1))
	wantAll("under a stricter policy", "ALLOW", "REQUIRE_APPROVAL")
}

func TestARetryIsHeldToOthersFactsAndNotToItsOwnDoubt(t *testing.T) {
	s, agent := gateStart(t)
	const policy = `
default: allow
facts: {order: {from: [get, pay, refund], key: args.id, max_age: 1h}}
rules:
  - {id: pay, when: tool == "pay", effect: require_approval, allow_when_checks_pass: true, checks: [{label: New, holds: 'facts.order[args.id].is == "new"'}]}
  - {id: refund, when: tool == "refund", effect: require_approval, checks: [{label: Known, holds: 'args.id in facts.order', otherwise: block}]}
`
	s.Publish(policy)
	lookUp := func(id, is string) {
		gateRespond(agent, agent.Ask("s", "get", `{"id":"`+id+`"}`).ActionID, "get", `{"is":"`+is+`"}`)
	}
	pay := gateCall("pay", `{"id":"a"}`)
	pay.Rejoin = true
	wantPay := func(want string) {
		t.Helper()
		if got := agent.Post("/v1/gate", pay, "Idempotency-Key", "k").Text("decision"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	lookUp("a", "new")
	wantPay("ALLOW")
	s.Publish(policy + "# a comment")
	wantPay("ALLOW")
	lookUp("a", "shipped")
	wantPay("REQUIRE_APPROVAL")

	lookUp("c", "new")
	pay.Input = testkit.ToolInput("pay", `{"id":"c"}`)
	ran := agent.Post("/v1/gate", pay, "Idempotency-Key", "ran").Text("action_id")
	gateRespond(agent, ran, "pay", `{"is":"paid"}`)
	if again := agent.Post("/v1/gate", pay, "Idempotency-Key", "ran").Text("action_id"); again != ran {
		t.Error("a call that has run was judged anew")
	}

	lookUp("b", "new")
	id := agent.Ask("s", "refund", `{"id":"b"}`).Request.ID
	s.SignIn("reviewer").Approve(id).Want(http.StatusSeeOther)
	for range 2 {
		agent.Post("/v1/requests/"+id+"/claim", client.Claim{Input: testkit.ToolInput("refund", `{"id":"b"}`)}, "Idempotency-Key", "c").Want(http.StatusOK)
	}
}
