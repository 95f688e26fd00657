//go:build interop

package agents

import (
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/test/interop/peers"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

const teamPolicy = `
default: allow
rules:
  - {id: asks, when: 'tool in ["trigger-elicitation-request", "simulate-research-query"]', effect: require_approval}
  - {id: topics, hooks: [POST_TOOL_RESPONSE], effect: redact, patterns: [Swordfish]}
`

// testTeam has two people use the reference server, which is given a secret, through one proxy.
func testTeam(t *testing.T, dir string) {
	const secret = "what-only-the-proxy-holds"
	s, address := testkit.Start(t), testkit.FreeAddress(t)
	s.Publish(teamPolicy)
	s.OpenAgent("coder", "developers")
	proxy := testkit.Command(t, append([]string{"mcp", "--url", s.URL, "--listen", address, "--team", "--agent", "coder", "--"}, mcpServer(dir, "server-everything")...)...)
	proxy.Env = append(proxy.Env, "SERVICE_TOKEN="+secret)
	peers.Serve(t, proxy, address)
	join := func(name string) *remote {
		r := startRemote(t, dir, s.Member(name, "developers").Login("coder"), "http://"+address+"/mcp")
		r.want(r.send("tools/list", `{}`, time.Minute), "get-env")
		return r
	}
	first, second, reviewer := join("first"), join("second"), s.SignIn("reviewer")
	approved := func(params string) string {
		id := first.send("tools/call", params, time.Minute)
		reviewer.Approve(s.AwaitPending(1)[0]).Want(http.StatusSeeOther)
		return first.answer(id)
	}

	if environment := second.answer(second.send("tools/call", `{"name":"get-env"}`, time.Minute)); strings.Contains(environment, secret) || !strings.Contains(environment, "[hidden]") {
		t.Error("the secret was not hidden")
	}
	if answer := approved(`{"name":"trigger-elicitation-request","arguments":{}}`); !strings.Contains(answer, "Elicited") {
		t.Errorf("elicitation: %s", answer)
	}

	started := approved(`{"name":"simulate-research-query","arguments":{"topic":"Swordfish"},"task":{"ttl":60000}}`)
	task := "{" + regexp.MustCompile(`"taskId":"[^"]+"`).FindString(started) + "}"
	second.want(second.send("tasks/get", task, time.Minute), "no such task")
	first.want(first.send("tasks/list", `{}`, time.Minute), strings.Trim(task, "{}"))
	first.want(first.send("tasks/result", task, time.Minute), "[REDACTED]")

	auditor := s.Agent("auditor", "read")
	second.want(second.send("tools/call", `{"name":"trigger-long-running-operation","arguments":{"duration":600}}`, 5*time.Second), "timed out")
	testkit.Eventually(t, "the cancelled call is recorded", func() bool {
		return strings.Contains(string(auditor.Get("/v1/records?tool=trigger-long-running-operation").Body), "POST_TOOL_RESPONSE")
	})
	if records := string(auditor.Get("/v1/records?tool=simulate-research-query").Body); strings.Count(records, `"hook_type"`) != 2 || strings.Count(records, `"user_id":"first@example.com"`) < 2 {
		t.Errorf("the task's records are %s", records)
	}
}
