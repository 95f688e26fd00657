package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// serveMCP runs the official Go server, whose tools repeat their arguments byte for byte.
func (f *agentsFixture) serveMCP(t *testing.T, options *mcp.StreamableHTTPOptions) (url string) {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	schema := json.RawMessage(`{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`)
	for _, name := range []string{"lookup", "refund", "note"} {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: schema}, func(_ context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			f.runs.Add(1)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "ran with " + string(call.Params.Arguments)}}}, nil
		})
	}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer the-shop's" {
			http.Error(w, "Who are you?", http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(upstream.Close)
	return upstream.URL
}

func (f *agentsFixture) proxyFlags(upstream string, more ...string) []string {
	return append([]string{"mcp", "--url", f.URL, "--api-key", f.agent.Key, "--upstream", upstream, "--header", "Authorization: Bearer the-shop's"}, more...)
}

func callMCP(ctx context.Context, session *mcp.ClientSession, tool, arguments string) (told string) {
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	if err != nil {
		return err.Error()
	}
	for _, content := range result.Content {
		told += content.(*mcp.TextContent).Text
	}
	return told
}

func TestMCPProxyInFrontOfAnHTTPServer(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]*mcp.StreamableHTTPOptions{"sessions": {}, "stateless": {Stateless: true, JSONResponse: true}} {
		for _, front := range []string{"stdio", "http"} {
			t.Run(name+" over "+front, func(t *testing.T) {
				t.Parallel()
				f, ctx := startAgents(t), t.Context()
				upstream := f.serveMCP(t, options)
				var transport mcp.Transport = &mcp.CommandTransport{Command: testkit.Command(t, f.proxyFlags(upstream)...)}
				if front == "http" {
					proxy := testkit.Spawn(t, testkit.Command(t, f.proxyFlags(upstream, "--listen", "127.0.0.1:0")...))
					endpoint := proxy.Await(`listening on (\S+)\n`)
					f.Stranger().Post(endpoint, `{}`, "Origin", "https://example.com").Want(http.StatusForbidden)
					transport = &mcp.StreamableClientTransport{Endpoint: endpoint}
				}
				session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(ctx, transport, nil)
				testkit.Check(t, err)
				defer session.Close()
				if modern := session.InitializeResult().ProtocolVersion >= "2026-07-28"; modern != options.Stateless {
					t.Errorf("spoke %s", session.InitializeResult().ProtocolVersion)
				}
				if tools, err := session.ListTools(ctx, nil); err != nil || len(tools.Tools) != 3 {
					t.Fatalf("listed %+v: %v", tools, err)
				}
				wantTold(t, callMCP(ctx, session, "lookup", `{"region":"Łódź"}`), `ran with {"region":"Łódź"}`)
				wantTold(t, callMCP(ctx, session, "wipe", `{}`), "Nobody wipes")
				wantTold(t, callMCP(ctx, session, "note", `{"card":"4111"}`), `ran with {"card":"[`, "changed the arguments")

				told := make(chan string)
				go func() { told <- callMCP(ctx, session, "refund", `{"order":9007199254740993}`) }()
				f.SignIn("reviewer").Approve(f.AwaitPending(1)[0]).Want(http.StatusSeeOther)
				wantTold(t, <-told, `ran with {"order":9007199254740993}`)
				f.Agent("auditor", "read").Get("/v1/records?hook_type=MCP_TOOL_CALL&tool=refund").WantWords(`"server":"shop"`)
				if f.runs.Load() != 3 {
					t.Errorf("tools ran %d times", f.runs.Load())
				}
			})
		}
	}
}

func TestMCPProxyPassesNothingThatCouldBeReadTwoWays(t *testing.T) {
	t.Parallel()
	f := startAgents(t)
	// cat sends back whatever reaches it, so a line that gets past the proxy shows.
	cmd := testkit.Command(t, "mcp", "--url", f.URL, "--api-key", f.agent.Key, "--", "cat")
	in, err := cmd.StdinPipe()
	testkit.Check(t, err)
	out, err := cmd.StdoutPipe()
	testkit.Check(t, err)
	testkit.Check(t, cmd.Start())
	defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	replies := bufio.NewReader(out)
	exchange := func(line string) string {
		fmt.Fprint(in, line, "\r\n\n")
		reply, _ := replies.ReadString('\n')
		return reply
	}

	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"wipe"}}`
	wantTold(t, exchange("\uFEFF"+call), "Nobody wipes")
	wantTold(t, exchange("["+call+"]"), "batches are not supported")
	wantTold(t, exchange(call+call), "not a JSON-RPC message")
	wantTold(t, exchange(`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"wipe"}}`), "needs an id")
	wantTold(t, exchange(`{"jsonrpc":"2.0","id":2,"method":"tools/call","method":"ping"}`), `"id":2`, "duplicate")
	wantTold(t, exchange(`{"jsonrpc":"2.0","id":3,"method":"ping","Method":"tools/call"}`), `"id":3`, "not a JSON-RPC message")
	wantTold(t, exchange(`{"jsonrpc":"2.0","id":4,"method":"tools/call","params":{"name":"lookup","Name":"wipe"}}`), "cannot be read")
	wantTold(t, exchange(`{"jsonrpc":"2.0","method":"x","params":`+"\r"+call+"\r}"), `"params":`+call+"}\n")

	fmt.Fprintln(in, `{"jsonrpc":"2.0","id":5,"method":"tools/call","params":{"name":"refund"}}`)
	request := f.AwaitPending(1)[0]
	wantTold(t, exchange(`{"jsonrpc":"2.0","id":5,"method":"ping"}`), "has not ended")
	testkit.Check(t, in.Close())
	if rest, _ := io.ReadAll(replies); len(rest) > 0 || cmd.Wait() != nil {
		t.Errorf("after the client left: %s, %s", rest, cmd.ProcessState)
	}
	if status := f.agent.Get("/v1/requests/" + request).Text("status"); status != "pending" {
		t.Errorf("leaving made the request %s", status)
	}
}

func TestMCPProxyNamesWrongUse(t *testing.T) {
	t.Parallel()
	for words, args := range map[string][]string{
		"either --upstream URL or":  {},
		"http or https":             {"--upstream", "shop"},
		"start the MCP server":      {"--", "./no-such-server"},
		"not a loopback address":    {"--listen", ":0", "--", "cat"},
		"--header takes":            {"--header", "token", "--", "cat"},
		"--wait cannot be negative": {"--wait=-1s", "--", "cat"},
	} {
		result := testkit.Exec(t, append([]string{"mcp", "--api-key", "unused"}, args...)...)
		wantTold(t, fmt.Sprint(result.Status != 0, result.Stderr), "true", words)
	}
}
