package policy

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/countersign-desk/countersign/internal/audit"
)

var someConditions = []string{
	``, `tool == "pay"`, `tool in ["pay", "send"]`, `tool.startsWith("s") && args.amount > 5`, `args.amount > 5`,
	`has(args.note)`, `server == "files"`, `input.server == "files"`, `taint == "PUBLIC"`, `args.amount > 5 || tool.endsWith("d")`,
}

func drawRule(t *rapid.T, id string, effects ...effect) string {
	e := rapid.SampledFrom(effects).Draw(t, "effect")
	rule := fmt.Sprintf("  - {id: %s, effect: %s", id, effectNames[e])
	if when := rapid.SampledFrom(someConditions).Draw(t, "when"); when != "" {
		rule += ", when: '" + when + "'"
	}
	if rapid.Bool().Draw(t, "every hook") {
		rule += ", hooks: " + strings.ReplaceAll(fmt.Sprint(audit.Hooks), " ", ", ")
	}
	if e == redact {
		rule += rapid.SampledFrom([]string{", paths: [/note]", ", paths: [/amount]", ", patterns: [x]"}).Draw(t, "what")
	}
	return rule + "}\n"
}

func drawPolicy(t *rapid.T, effects ...effect) (head string, rules []string) {
	head = "default: " + rapid.SampledFrom([]string{"allow", "warn", "confirm", "require_approval", "block"}).Draw(t, "default") + "\n"
	for i := range rapid.IntRange(0, 4).Draw(t, "rules") {
		rules = append(rules, drawRule(t, fmt.Sprint("r", i), effects...))
	}
	return head + "outputs: {send: {channel: chat}}\nrules:\n", rules
}

func drawCall(t *rapid.T) Call {
	hook := rapid.SampledFrom(append([]audit.Hook{audit.PreToolCall, audit.PreToolCall, audit.MCPToolCall}, audit.Hooks...)).Draw(t, "hook")
	server := ""
	if hook == audit.MCPToolCall {
		server = `"server":"files",`
	}
	c := parsed(t, hook, fmt.Sprintf(
		`{%s"tool_name":%q,"arguments":%s,"content":"x","response":"x","task":"x","source":"s","secret_name":"s","callee_agent_id":"a","target_channel":"c","recipient":"r"}`,
		server, rapid.SampledFrom([]string{"pay", "send", "drop"}).Draw(t, "tool"),
		rapid.SampledFrom([]string{`{}`, `{"amount":1}`, `{"amount":9,"note":"x"}`}).Draw(t, "arguments")))
	c.CanConfirm = rapid.Bool().Draw(t, "can confirm")
	return c
}

func TestAddingAWarnRedactOrBlockRuleNeverLoosens(t *testing.T) {
	strictness := func(v Verdict) int { return slices.Index(audit.Decisions, v.Decision) }
	rapid.Check(t, func(t *rapid.T) {
		head, rules := drawPolicy(t, allow, warn, redact, confirm, requireApproval, block)
		more := slices.Insert(slices.Clone(rules), rapid.IntRange(0, len(rules)).Draw(t, "at"), drawRule(t, "added", warn, redact, block))
		without, with := compiled(t, head+strings.Join(rules, "")), compiled(t, head+strings.Join(more, ""))
		for range 20 {
			c, s := drawCall(t), Session{Taint: audit.Level(rapid.IntRange(0, 1).Draw(t, "taint"))}
			before, after := without.Evaluate(c, s), with.Evaluate(c, s)
			if strictness(after) < strictness(before) || after.Decision != audit.Block && len(after.Requirements) < len(before.Requirements) {
				t.Fatalf("%s became %s: %s", before.Decision, after.Decision, after.Reason)
			}
		}
	})
}

func TestWarnAndRedactLeaveTheDefaultInPlace(t *testing.T) {
	for _, rule := range []string{"effect: warn", "effect: redact, paths: [/name]"} {
		v := compiled(t, "rules: [{id: r, "+rule+"}]").Evaluate(toolCall(t, "drop_table", `{"name":"users"}`), Session{})
		if v.Decision != audit.RequireApproval || v.Rule != RuleDefault || !v.Flagged && v.Redacted == nil {
			t.Errorf("%s: got %+v", rule, v)
		}
	}
}

func TestRedactionThatFindsNothingIsAPlainAllow(t *testing.T) {
	p := compiled(t, "default: allow\nrules: [{id: r, hooks: [PRE_TOOL_CALL, POST_TOOL_RESPONSE], effect: redact, paths: [/ssn], patterns: [secret]}]")
	for _, c := range []Call{toolCall(t, "t", `{"a":1}`), parsed(t, audit.PostToolResponse, `{"tool_name":"t","response":"{\"a\": 1}"}`)} {
		v := p.Evaluate(c, Session{})
		if v.Decision != audit.Allow || v.Redacted != nil || strings.Contains(string(p.Store(c, v).Input), foundRedacted) {
			t.Errorf("got %+v", v)
		}
	}
}

func TestServerIsEmptyOutsideMCP(t *testing.T) {
	mcp := parsed(t, audit.MCPToolCall, `{"tool_name":"t","server":"files"}`)
	for _, when := range []string{`server == "files"`, `input.server == "files"`, `input["server"] == "files"`, `has(input.server)`, `"server" in input && input.server != "x"`} {
		p := compiled(t, "default: allow\nrules: [{id: r, effect: require_approval, when: '"+when+"'}]")
		if plain, held := p.Evaluate(toolCall(t, "t", `{}`), Session{}), p.Evaluate(mcp, Session{}); plain.Decision != audit.Allow || held.Decision != audit.RequireApproval {
			t.Errorf("%s: got %s (%s) and %s", when, plain.Decision, plain.Reason, held.Decision)
		}
	}
}

func TestGroupsAndTheTime(t *testing.T) {
	p := compiled(t, `rules: [{id: r, effect: allow, when: '"sre" in groups && now.getHours("Europe/Paris") < 18'}]`)
	c, noon := toolCall(t, "t", `{}`), time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)
	stranger := p.Evaluate(c, Session{Now: noon})
	c.Groups = []string{"sre"}
	early, late := p.Evaluate(c, Session{Now: noon}), p.Evaluate(c, Session{Now: noon.Add(5 * time.Hour)})
	if stranger.Decision != audit.RequireApproval || early.Decision != audit.Allow || late.Decision != audit.RequireApproval {
		t.Errorf("got %q, %q and %q", stranger.Reason, early.Reason, late.Reason)
	}
}

func TestConfirmNeedsACallerThatCanAsk(t *testing.T) {
	p := compiled(t, `rules:
  - {id: ask, hooks: [PRE_TOOL_CALL, SESSION_RESET], effect: confirm, role: senior}
  - {id: hide, effect: redact, paths: [/ssn]}
  - {id: big, when: has(args.big), effect: require_approval}`)
	able := func(c Call) Call { c.CanConfirm = true; return c }
	if v := p.Evaluate(able(toolCall(t, "t", `{"ssn":1}`)), Session{}); v.Decision != audit.Confirm || v.Redacted == nil || v.TaintAfter != audit.Internal || v.Requirements != nil {
		t.Errorf("got %+v", v)
	}
	for _, c := range []Call{toolCall(t, "t", `{}`), able(toolCall(t, "t", `{"big":1}`)), able(parsed(t, audit.SessionReset, `{}`))} {
		if v := p.Evaluate(c, Session{}); v.Decision != audit.RequireApproval || v.Requirements[0].Role != "senior" {
			t.Errorf("%s: got %+v", c.Input, v)
		}
	}
}

func TestTheOfferedAllowRulesRestoreTheOldMeaning(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		head, rules := drawPolicy(t, allow, warn, redact, requireApproval, block)
		source := head + strings.Join(rules, "")
		for _, changed := range compiled(t, source).ChangedRules() {
			source += "  " + changed.Restore + "\n"
		}
		// Once, any rule that matched took the place of the default, as an allow rule still does.
		old := head + strings.Join(rules, "")
		for _, rule := range rules {
			id, rest, _ := strings.Cut(rule, ", effect: ")
			rest, _, _ = strings.Cut(strings.TrimLeft(rest, "abcdefghijklmnopqrstuvwxyz_"), ", pa")
			old += id + "-old, effect: allow" + strings.TrimSuffix(rest, "}\n") + "}\n"
		}
		restored, once := compiled(t, source), compiled(t, old)
		for range 20 {
			c := drawCall(t)
			if got, want := restored.Evaluate(c, Session{}), once.Evaluate(c, Session{}); got.Decision != want.Decision {
				t.Fatalf("got %s, want %s under\n%s", got.Decision, want.Decision, source)
			}
		}
	})
}

func TestOnlyRulesWhoseMeaningChangedAreNamed(t *testing.T) {
	changed := compiled(t, `rules:
  - {id: covered, when: tool == "a", effect: warn}
  - {id: a, when: tool == "a", effect: allow}
  - {id: responses, hooks: [POST_TOOL_RESPONSE], effect: redact, paths: [/a]}
  - {id: mcp, hooks: [MCP_TOOL_CALL], when: input.server == "x", effect: block}
  - {id: opened, when: "tool == 'b'\n  || tool == \"c\"", effect: warn}`).ChangedRules()
	if len(changed) != 1 || changed[0].Rule != "opened" {
		t.Fatalf("got %+v", changed)
	}
	if v := compiled(t, "rules:\n"+changed[0].Restore).Evaluate(toolCall(t, "c", `{}`), Session{}); v.Decision != audit.Allow {
		t.Fatalf("%s gives %s", changed[0].Restore, v.Decision)
	}
}

func TestAGlanceDecidesAsCELWould(t *testing.T) {
	atoms := []string{
		`tool == "pay"`, `tool != "pay"`, `tool in ["pay", "send"]`, `tool in ["drop", agent]`, `tool.startsWith("s")`, `tool.endsWith("p")`, `args.amount > 5`, `"pay".startsWith(tool)`,
		`has(args.amount)`, `has(args.to)`, `has(args.to.x)`, `args.to == "ops"`, `args.amount == "5"`, `args.to.startsWith("o")`, `args.to in ["ops", "5"]`, `agent == "bot"`,
	}
	var draw func(t *rapid.T, depth int) string
	draw = func(t *rapid.T, depth int) string {
		if form := rapid.SampledFrom([]string{"", "(%s && %s)", "(%s || %s)", "!(%s && %s)"}).Draw(t, "form"); depth > 0 && form != "" {
			return fmt.Sprintf(form, draw(t, depth-1), draw(t, depth-1))
		}
		return rapid.SampledFrom(atoms).Draw(t, "atom")
	}
	rapid.Check(t, func(t *rapid.T) {
		quick := compiled(t, "rules: [{id: r, effect: allow, when: '"+draw(t, 3)+"'}]").rules[0].when
		plain := *quick
		plain.glance = cannotTell
		for range 10 {
			call := drawCall(t)
			if arguments := rapid.SampledFrom([]string{"", `{}`, `{"to":"ops"}`, `{"amount":"5","to":null}`, `{"to":5}`, `{"to":{"x":1}}`}).Draw(t, "args"); arguments != "" {
				call, _ = ParseCall(audit.PreToolCall, []byte(`{"arguments":`+arguments+`,"tool_name":"pay"}`), "bot", "")
			}
			sc := (&Policy{}).newScope(call, Session{})
			got, gotErr := quick.holds(sc)
			if want, wantErr := plain.holds(sc); got != want || (gotErr == nil) != (wantErr == nil) {
				t.Fatalf("got %v, %v; want %v, %v", got, gotErr, want, wantErr)
			}
		}
	})
}
