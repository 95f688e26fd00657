package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/lineage"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

const lineagePolicy = `
default: allow
sources: {crm: CONFIDENTIAL, payroll: RESTRICTED, web: PUBLIC, helper: PUBLIC, mail: PUBLIC}
channels: {console: RESTRICTED, email: CONFIDENTIAL, intranet: INTERNAL}
recipients: {"*@corp.example": RESTRICTED}
outputs:
  mail: {channel: email, recipient: args.to}
  post: {channel: blog}
records: {customer: args.customer}
agents:
  helper: {ceiling: RESTRICTED, callers: ["*"]}
  second: {ceiling: RESTRICTED, callers: ["*"]}
  third: {ceiling: RESTRICTED, callers: ["*"]}
  fourth: {ceiling: RESTRICTED, callers: ["*"]}
rules:
  - {id: mail, when: 'tool == "mail"', effect: require_approval}
  - {id: reviewed-post, when: 'tool == "post" && has(args.review)', effect: require_approval}
  - {id: own-reset, hooks: [SESSION_RESET], when: '!has(input.review)', effect: allow}
`

// hooked is an agent at work in one session.
type hooked struct {
	*testkit.Caller
	session string
}

func startLineage(t *testing.T) (*testkit.Server, hooked) {
	t.Helper()
	s := testkit.Start(t)
	s.Publish(lineagePolicy)
	return s, hooked{s.Agent("support", identity.ScopeGate, identity.ScopeIngest, identity.ScopeRead), "s-1"}
}

func (h hooked) in(session string) hooked { return hooked{h.Caller, session} }

func (h hooked) hook(name, format string, args ...any) client.Answer {
	return h.Gate(client.Call{HookType: name, SessionID: h.session, Input: fmt.Appendf(nil, format, args...)})
}

// read calls a tool and reports its response.
func (h hooked) read(tool, arguments string) client.Answer {
	return h.respond(tool, h.Ask(h.session, tool, arguments))
}

func (h hooked) respond(tool string, call client.Answer) client.Answer {
	return h.hook("POST_TOOL_RESPONSE", `{"tool_name":%q,"action_id":%q,"response":"text"}`, tool, call.ActionID)
}

func (h hooked) send(channel string, inputs ...string) client.Answer {
	return h.hook("PRE_OUTPUT", `{"target_channel":%q,"recipient":"a@corp.example","content":"text","lineage_ids":%s}`, channel, quotedList(inputs))
}

func (h hooked) invoke(callee string) client.Answer {
	return h.hook("AGENT_INVOCATION", `{"callee_agent_id":%q,"task":"help"}`, callee)
}

func (h hooked) trace(question string) (trace lineage.Trace) {
	h.Get("/v1/trace/" + question).Want(http.StatusOK).Decode(&trace)
	return trace
}

func (h hooked) addLineage(lines ...string) testkit.Response {
	return h.Post("/v1/lineage", strings.Join(lines, "\n"))
}

func quotedList(texts []string) string {
	return strings.ReplaceAll(fmt.Sprintf("%q", texts), `" "`, `","`)
}

func lineageLine(id, level string, inputs ...string) string {
	return fmt.Sprintf(`{"lineage_id":%q,"classification":{"level":%q,"reason":"As declared."},"transformations":[{"type":"merge","input_lineage_ids":%s}]}`,
		id, level, quotedList(inputs))
}

// wantLineage checks which lineage ids a trace holds.
func wantLineage(t *testing.T, trace lineage.Trace, want ...string) {
	t.Helper()
	var got []string
	for _, n := range trace.Nodes {
		if n.IsLineage() {
			got = append(got, n.ID)
		}
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) || trace.Truncated {
		t.Fatalf("the trace holds %v (truncated: %t), want %v", got, trace.Truncated, want)
	}
}

func wantEdge(t *testing.T, trace lineage.Trace, from, to string, inferred bool) {
	t.Helper()
	if edge := (lineage.Edge{From: from, To: to, Inferred: inferred}); !slices.Contains(trace.Edges, edge) {
		t.Fatalf("no edge %+v among %+v", edge, trace.Edges)
	}
}

func tracedNode(t *testing.T, trace lineage.Trace, id string) *lineage.Node {
	t.Helper()
	i := slices.IndexFunc(trace.Nodes, func(n *lineage.Node) bool { return n.ID == id })
	if i < 0 {
		t.Fatalf("the trace has no node %s", id)
	}
	return trace.Nodes[i]
}

func wantGate(t *testing.T, answer client.Answer, decision, taintAfter string) client.Answer {
	t.Helper()
	if answer.Decision != decision || answer.TaintAfter != taintAfter {
		t.Fatalf("got %s at %s (%s), want %s at %s", answer.Decision, answer.TaintAfter, answer.Reason, decision, taintAfter)
	}
	return answer
}
