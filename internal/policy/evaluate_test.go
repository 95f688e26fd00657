package policy

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/fault"
)

const office = `
sources: {crm: CONFIDENTIAL, "web_*": PUBLIC, web_private_*: RESTRICTED, "a*": PUBLIC, "*z": RESTRICTED}
channels: {email: CONFIDENTIAL, sms: PUBLIC}
recipients: {"*@corp.example": CONFIDENTIAL, intern@corp.example: INTERNAL, Head Office: RESTRICTED}
outputs:
  send: {channel: email, recipient: "[args.to, args.?cc]"}
  note: {channel: email}
records:
  customer: [args.customer, "response.rows.map(r, r.id)"]
agents:
  helper: {ceiling: INTERNAL, callers: [supp*]}
  stranger: {ceiling: RESTRICTED, callers: [other]}
  support: {ceiling: RESTRICTED, callers: ["*"]}
rules:
  - {id: known, when: 'tool in ["crm", "send", "note", "pay"]', effect: allow}
  - {id: big, when: 'tool == "pay" && args.amount > 100', effect: require_approval, role: senior, approvals: 2}
  - {id: huge, when: 'tool == "pay" && args.amount >= 1000.5', effect: block, reason: Too much.}
  - {id: one-account, when: 'tool == "pay" && args.?account == optional.of(9007199254740993)', effect: block}
  - {id: tainted, when: 'tool == "pay" && level(taint) >= level("CONFIDENTIAL")', effect: warn}
  - {id: deploy-key, hooks: [SECRET_ACCESS], when: input.secret_name == "deploy", effect: allow}
  - {id: clean-reset, hooks: [SESSION_RESET], when: taint == "INTERNAL", effect: allow}
  - {id: no-dumps, hooks: [POST_TOOL_RESPONSE, PRE_CONTEXT_INJECTION], when: 'has(args.dump) || has(input.dump)', effect: block}
`

func TestEvaluate(t *testing.T) {
	const public, internal, confidential, restricted = audit.Public, audit.Internal, audit.Confidential, audit.Restricted
	p, secret := compiled(t, office), Session{Taint: confidential}
	output := func(recipient string) Call {
		return parsed(t, audit.PreOutput, `{"target_channel":"EMAIL","content":"x","recipient":`+recipient+`}`)
	}
	invoke := func(callee string) Call {
		return parsed(t, audit.AgentInvocation, `{"callee_agent_id":"`+callee+`","task":"x"}`)
	}
	response := func(members string) Call { return parsed(t, audit.PostToolResponse, `{"response":"x",`+members+`}`) }
	for name, c := range map[string]struct {
		call    Call
		session Session
		want    string // decision, rule, taint after, taint once granted
	}{
		"allowed call raises taint":  {toolCall(t, "crm", `{}`), Session{}, "ALLOW known CONFIDENTIAL CONFIDENTIAL"},
		"unmatched call":             {toolCall(t, "other", `null`), Session{}, "REQUIRE_APPROVAL default PUBLIC INTERNAL"},
		"MCP call":                   {parsed(t, audit.MCPToolCall, `{"tool_name":"crm","server":"s"}`), Session{}, "ALLOW known CONFIDENTIAL CONFIDENTIAL"},
		"double against int":         {toolCall(t, "pay", `{"amount":100.5}`), Session{}, "REQUIRE_APPROVAL big PUBLIC INTERNAL"},
		"int against double":         {toolCall(t, "pay", `{"amount":1001}`), Session{}, "BLOCK huge PUBLIC INTERNAL"},
		"exact big integer":          {toolCall(t, "pay", `{"amount":1,"account":9007199254740993}`), Session{}, "BLOCK one-account PUBLIC INTERNAL"},
		"its neighbour":              {toolCall(t, "pay", `{"amount":1,"account":9007199254740992}`), Session{}, "ALLOW known INTERNAL INTERNAL"},
		"beyond 64 bits":             {toolCall(t, "pay", `{"amount":99999999999999999999999}`), Session{}, "BLOCK big PUBLIC INTERNAL"},
		"missing argument":           {toolCall(t, "pay", `{}`), Session{}, "BLOCK big PUBLIC INTERNAL"},
		"number as text":             {toolCall(t, "pay", `{"amount":"5000"}`), Session{}, "BLOCK big PUBLIC INTERNAL"},
		"warn":                       {toolCall(t, "pay", `{"amount":1}`), secret, "ALLOW tainted CONFIDENTIAL CONFIDENTIAL"},
		"tool as output":             {toolCall(t, "send", `{"to":"a@corp.example"}`), secret, "ALLOW known CONFIDENTIAL CONFIDENTIAL"},
		"tool writes down by cc":     {toolCall(t, "send", `{"to":"a@corp.example","cc":["b@out.example"]}`), secret, "BLOCK no_write_down CONFIDENTIAL CONFIDENTIAL"},
		"tool without its recipient": {toolCall(t, "send", `{}`), Session{}, "BLOCK no_write_down PUBLIC INTERNAL"},
		"tool to an empty list":      {toolCall(t, "send", `{"to":[]}`), secret, "BLOCK no_write_down CONFIDENTIAL CONFIDENTIAL"},
		"channel alone":              {toolCall(t, "note", `{}`), secret, "ALLOW known CONFIDENTIAL CONFIDENTIAL"},
		"cited lineage raises":       {output(`"a@corp.example"`), Session{Cited: restricted}, "BLOCK no_write_down PUBLIC PUBLIC"},

		"context":               {parsed(t, audit.PreContextInjection, `{"source":"crm","content":"x"}`), Session{}, "ALLOW context_classification CONFIDENTIAL CONFIDENTIAL"},
		"blocked context":       {parsed(t, audit.PreContextInjection, `{"source":"crm","dump":1}`), Session{}, "BLOCK no-dumps PUBLIC CONFIDENTIAL"},
		"unlisted source":       {response(`"tool_name":"new"`), Session{}, "ALLOW tool_response_classification INTERNAL INTERNAL"},
		"most exact glob":       {response(`"tool_name":"web_private_x"`), Session{}, "ALLOW tool_response_classification RESTRICTED RESTRICTED"},
		"safer of equal globs":  {response(`"tool_name":"az"`), Session{}, "ALLOW tool_response_classification RESTRICTED RESTRICTED"},
		"caller raises":         {response(`"tool_name":"web_x","response_classification":"restricted"`), Session{}, "ALLOW tool_response_classification RESTRICTED RESTRICTED"},
		"caller cannot lower":   {response(`"tool_name":"crm","response_classification":"PUBLIC"`), Session{}, "ALLOW tool_response_classification CONFIDENTIAL CONFIDENTIAL"},
		"callee's taint":        {response(`"tool_name":"web_x"`), Session{CalleeTaint: internal}, "ALLOW tool_response_classification INTERNAL INTERNAL"},
		"blocked response":      {response(`"tool_name":"crm"`), Session{Arguments: []byte(`{"dump":true}`)}, "BLOCK no-dumps CONFIDENTIAL CONFIDENTIAL"},
		"secret":                {parsed(t, audit.SecretAccess, `{"secret_name":"root"}`), Session{}, "BLOCK secret_access PUBLIC PUBLIC"},
		"secret by rule":        {parsed(t, audit.SecretAccess, `{"secret_name":"deploy"}`), Session{}, "ALLOW deploy-key PUBLIC PUBLIC"},
		"reset":                 {parsed(t, audit.SessionReset, `null`), secret, "REQUIRE_APPROVAL session_reset CONFIDENTIAL PUBLIC"},
		"reset by rule":         {parsed(t, audit.SessionReset, `{}`), Session{Taint: internal}, "ALLOW clean-reset PUBLIC PUBLIC"},
		"delegation":            {invoke("helper"), Session{Taint: public, Chain: []string{"a", "b", "c"}, Depth: 2}, "ALLOW delegation_ceiling_check PUBLIC PUBLIC"},
		"above the ceiling":     {invoke("helper"), secret, "BLOCK delegation_ceiling_check CONFIDENTIAL CONFIDENTIAL"},
		"not on the allowlist":  {invoke("stranger"), Session{}, "BLOCK delegation_allowlist PUBLIC PUBLIC"},
		"unlisted callee":       {invoke("nobody"), Session{}, "BLOCK delegation_allowlist PUBLIC PUBLIC"},
		"delegation to oneself": {invoke("support"), Session{}, "BLOCK delegation_depth PUBLIC PUBLIC"},
		"loop":                  {invoke("helper"), Session{Chain: []string{"helper"}}, "BLOCK delegation_depth PUBLIC PUBLIC"},
		"too deep":              {invoke("helper"), Session{Depth: 3}, "BLOCK delegation_depth PUBLIC PUBLIC"},
	} {
		v := p.Evaluate(c.call, c.session)
		if got := fmt.Sprint(v.Decision, " ", v.Rule, " ", v.TaintAfter, " ", v.TaintGranted); got != c.want {
			t.Errorf("%s: got %s (%s), want %s", name, got, v.Reason, c.want)
		}
		if !slices.Contains(v.RulesEvaluated, v.Rule) || (v.Decision == audit.RequireApproval) != (len(v.Requirements) > 0) {
			t.Errorf("%s: the verdict disagrees with itself: %+v", name, v)
		}
	}

	for recipient, want := range map[string]audit.Level{
		`"A@Corp.Example"`:                          confidential,
		`"Ops Counter <ops@corp.example>"`:          confidential,
		`"head office"`:                             confidential,
		`["a@corp.example","intern@corp.example"]`:  internal,
		`"x@out.example, a@corp.example"`:           public,
		`"\"Ops, HQ\" <ops@corp.example>"`:          confidential,
		`"\"x@out.example, Ops\" <a@corp.example>"`: public,
		`"x@out.example\"Ops\" <a@corp.example>"`:   public,
		`"x@out.example;a@corp.example"`:            public,
		`"x@out.example a@corp.example"`:            public,
		`"x@out.example\u00a0a@corp.example"`:       public,
		`"x@out.example|a@corp.example"`:            public,
		`"x@out.example <a@corp.example>"`:          public,
		`"a@corp.example <x@out.example>"`:          public,
		`"https://out.example/?q=@corp.example"`:    public,
		`"a@corp.example.out.example"`:              public,
		`"a@corp.example\r\nBcc: x@out.example"`:    public,
		`""`:                                        public,
	} {
		v := p.Evaluate(output(recipient), secret)
		if v.Output.Level() != want || v.Decision.Permits() != (want == confidential) {
			t.Errorf("%s: got %s and %s, want %s", recipient, v.Output.Level(), v.Decision, want)
		}
	}
}

func TestFailedConditionNamesTheRuleAndTheCause(t *testing.T) {
	v := compiled(t, office).Evaluate(toolCall(t, "pay", `{}`), Session{})
	if want := "Rule big could not be evaluated: no such key: amount."; v.Reason != want {
		t.Fatalf("got %q", v.Reason)
	}
}

func TestRequirementsHaveTheirDefaults(t *testing.T) {
	got := compiled(t, office).Evaluate(toolCall(t, "pay", `{"amount":200}`), Session{}).Requirements
	if len(got) != 1 || got[0].Rule != "big" || got[0].Role != "senior" || got[0].Approvals != 2 ||
		got[0].ExpiresIn != Duration(30*time.Minute) || got[0].ClaimWithin != Duration(15*time.Minute) || len(got[0].ReasonCodes) == 0 {
		t.Fatalf("got %+v", got)
	}
}

func TestStrongestEffectWinsInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		source, strongest, approvals, redactions := "default: allow\nrules:\n", allow, 0, 0
		for i, e := range rapid.SliceOfN(rapid.SampledFrom([]effect{allow, warn, redact, requireApproval, block}), 1, 6).Draw(t, "effects") {
			more := ""
			if e == redact {
				more, redactions = ", paths: [/a]", redactions+1
			}
			if e == requireApproval {
				approvals++
			}
			source += fmt.Sprintf("  - {id: r%d, effect: %s%s}\n", i, effectNames[e], more)
			strongest = max(strongest, e)
		}
		v := compiled(t, source).Evaluate(toolCall(t, "x", `{"a":1}`), Session{})
		if v.Decision != strongest.decision() || (v.Redacted != nil) != (redactions > 0) ||
			strongest == requireApproval && len(v.Requirements) != approvals {
			t.Fatalf("got %+v", v)
		}
	})
}

func TestCostLimitBlocks(t *testing.T) {
	p := compiled(t, "rules:\n  - {id: pairs, effect: allow, when: 'args.l.all(a, args.l.all(b, a == b))'}")
	v := p.Evaluate(toolCall(t, "x", `{"l":[`+strings.Repeat("1,", 100_000)+`1]}`), Session{})
	if v.Decision != audit.Block || !strings.Contains(v.Reason, "cost limit") {
		t.Fatalf("got %s: %s", v.Decision, v.Reason)
	}
}

func TestRecordsComeFromTheCallerTheArgumentsAndTheResponse(t *testing.T) {
	c := parsed(t, audit.PostToolResponse, `{"tool_name":"crm","response":"{\"rows\":[{\"id\":9007199254740993},{\"id\":\"c-1\"},{\"id\":\"a\\u0000\"}]}",
		"records":["plain",{"record_id":"o-1","record_type":"order"},{"id":7,"type":"ticket"}]}`)
	got := compiled(t, office).Evaluate(c, Session{Arguments: []byte(`{"customer":"c-1"}`)}).Records
	want := []Record{{"ticket", "7"}, {"customer", "9007199254740993"}, {"customer", "c-1"}, {"order", "o-1"}, {"", "plain"}}
	if !slices.Equal(got, want) {
		t.Fatalf("got %v", got)
	}
}

func TestRedaction(t *testing.T) {
	p := compiled(t, `default: allow
rules:
  - {id: a, hooks: [PRE_TOOL_CALL, POST_TOOL_RESPONSE], effect: redact, paths: [/people/*/born, /a~1b, /arguments/ssn]}
  - {id: b, hooks: [PRE_TOOL_CALL, PRE_OUTPUT], effect: redact, patterns: ['\d{4}'], replacement: "$1"}`)
	for _, c := range []struct {
		hook        audit.Hook
		input, want string
	}{
		{
			audit.PreToolCall, `{"tool_name":"t1234","arguments":{"a/b":{"x":1},"n":12345,"people":[{"born":1,"name":"pin 1234"}]}}`,
			`{"arguments":{"a/b":"[REDACTED]","n":"$15","people":[{"born":"[REDACTED]","name":"pin $1"}]},"tool_name":"t1234"}`,
		},
		{
			audit.PostToolResponse, `{"tool_name":"t","response":"{\"people\": [{\"born\": 1}]}"}`,
			`{"response":"{\"people\": [{\"born\": \"[REDACTED]\"}]}","tool_name":"t"}`,
		},
		{audit.PreToolCall, `{"tool_name":"t","arguments":{"ssn":"x"}}`, `{"arguments":{"ssn":"[REDACTED]"},"tool_name":"t"}`},
		{
			audit.PreOutput, `{"target_channel":"sms","recipient":"5550","content":"call 5550"}`,
			`{"content":"call $1","recipient":"5550","target_channel":"sms"}`,
		},
	} {
		if v := p.Evaluate(parsed(t, c.hook, c.input), Session{}); v.Decision != audit.Redact || string(v.Redacted) != c.want {
			t.Errorf("got %s %s, want %s", v.Decision, v.Redacted, c.want)
		}
	}
}

func TestARedactedPathIsFoundInEachCopyOfAnMCPResult(t *testing.T) {
	const person, text = `{"name":"A","ssn":"SECRET"}`, `{"type":"text","text":"{\"name\": \"A\", \"ssn\": \"SECRET\"}"}`
	for _, path := range []string{"/ssn", "/response/ssn", "/*/ssn", "/result/*/ssn"} {
		p := compiled(t, "rules: [{id: a, hooks: [POST_TOOL_RESPONSE], effect: redact, paths: ["+path+"]}]")
		for _, result := range []string{
			`[` + text + `]`, `{"content":[` + text + `]}`, `{"content":[` + text + `],"structuredContent":` + person + `}`,
			`{"contents":[` + text + `]}`, `{"messages":[{"content":` + text + `}]}`, `{"content":[{"resource":` + text + `}]}`,
			`{"content":[` + text + `,` + text + `],"structuredContent":{"result":[` + person + `,` + person + `]}}`,
		} {
			got := string(p.Evaluate(parsed(t, audit.PostToolResponse, `{"tool_name":"t","response":`+result+`}`), Session{}).Redacted)
			if want := strings.Count(result, "SECRET"); strings.Count(got, "[REDACTED]") != want || strings.Contains(got, "SECRET") {
				t.Errorf("%s leaves %s of %s", path, got, result)
			}
		}
	}
}

func TestDeclaredLevelCountsUnderEitherName(t *testing.T) {
	p := compiled(t, "")
	for _, hook := range []audit.Hook{audit.PreContextInjection, audit.PostToolResponse} {
		for _, name := range []string{"classification", "response_classification"} {
			c := parsed(t, hook, `{"source":"a","tool_name":"a","`+name+`":"RESTRICTED"}`)
			if taint := p.Evaluate(c, Session{}).TaintAfter; taint != audit.Restricted {
				t.Errorf("%s with %s leaves the session %s", hook, name, taint)
			}
		}
	}
}

func TestParseCallPointsToTheFault(t *testing.T) {
	for _, c := range []struct {
		hook           audit.Hook
		input, pointer string
	}{
		{audit.PreToolCall, `[]`, "/input"},
		{audit.PreToolCall, ``, "/input"},
		{audit.PreToolCall, `{}`, "/input/tool_name"},
		{audit.PreToolCall, `{"tool_name":"a\nb"}`, "/input/tool_name"},
		{audit.PreToolCall, `{"arguments":"{}","tool_name":"a"}`, "/input/arguments"},
		{audit.PreToolCall, `{"args":{},"tool_name":"a"}`, "/input/args"},
		{audit.PostToolResponse, `{"result":"x","tool_name":"a"}`, "/input/result"},
		{audit.PreOutput, `{"message":"x","recipient":"b","target_channel":"a"}`, "/input/message"},
		{audit.MCPToolCall, `{"tool_name":"a"}`, "/input/server"},
		{audit.PreContextInjection, `{"content":"x"}`, "/input/source"},
		{audit.PostToolResponse, `{"response_classification":"TOP","tool_name":"a"}`, "/input/response_classification"},
		{audit.PostToolResponse, `{"records":[{}],"tool_name":"a"}`, "/input/records/0/record_id"},
		{audit.PreOutput, `{"target_channel":"a"}`, "/input/recipient"},
		{audit.PreOutput, `{"lineage_ids":["a",1],"recipient":"b","target_channel":"a"}`, "/input/lineage_ids/1"},
		{audit.SecretAccess, `{"secret_name":1}`, "/input/secret_name"},
		{audit.AgentInvocation, `{"task":"x"}`, "/input/callee_agent_id"},
	} {
		_, err := ParseCall(c.hook, []byte(c.input), "a", "")
		if refusal := fault.From(err); refusal == nil || refusal.Pointer != c.pointer {
			t.Errorf("%s %s: got %+v, want a fault at %s", c.hook, c.input, refusal, c.pointer)
		}
	}
}

func TestRecordsComeFromAnMCPResultAndFromWhatItWraps(t *testing.T) {
	p := compiled(t, "records: {order: response.id, trace: response._meta.trace}")
	c := parsed(t, audit.PostToolResponse, `{"tool_name":"t","response":{"structuredContent":{"id":"o-1"},"_meta":{"trace":"t-1"}}}`)
	if got := fmt.Sprint(p.Evaluate(c, Session{}).Records); got != "[{order o-1} {trace t-1}]" {
		t.Errorf("got %s", got)
	}
}

func BenchmarkFiftyRules(b *testing.B) {
	source := "records: {customer: args.user_id, booking: args.booking_id}\nrules:\n  - {id: reads, when: 'tool.startsWith(\"get_\")', effect: allow}\n"
	for i := range 49 {
		source += fmt.Sprintf("  - {id: r%d, when: 'tool == \"tool_%[1]d\" && args.amount > %[1]d', effect: block}\n", i)
	}
	p, input := compiled(b, source), toolCall(b, "get_user", `{"user_id":"u-7","amount":200,"note":"A delayed flight"}`).Input
	b.ReportAllocs()
	for b.Loop() {
		c := must(ParseCall(audit.PreToolCall, input, "support", ""))
		p.Store(c, p.Evaluate(c, Session{}))
	}
}
