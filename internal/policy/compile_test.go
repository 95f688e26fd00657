package policy

import (
	"errors"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"pgregory.net/rapid"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/fault"
)

// fataler is a *testing.T or a *rapid.T.
type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

func compiled(t fataler, source string) *Policy {
	t.Helper()
	p, err := Compile([]byte(source))
	if err != nil {
		t.Fatalf("compile: %v", err)
	}
	return p
}

func parsed(t fataler, hook audit.Hook, input string) Call {
	t.Helper()
	canonical, err := canon.Canonicalize([]byte(input))
	if err != nil {
		t.Fatalf("canonicalize %s: %v", input, err)
	}
	c, err := ParseCall(hook, canonical, "support", "maker@example.com")
	if err != nil {
		t.Fatalf("parse %s: %v", input, err)
	}
	return c
}

func toolCall(t fataler, tool, arguments string) Call {
	t.Helper()
	return parsed(t, audit.PreToolCall, `{"tool_name":"`+tool+`","arguments":`+arguments+`}`)
}

func TestCompileNamesThePlaceOfEachFault(t *testing.T) {
	rule := func(lines string) string { return "rules:\n  - id: r\n" + lines }
	for source, want := range map[string]string{
		"sources:\n \u00a0crm: RESTRICTED":  `invisible character U+00A0`,
		"default:\u00a0allow":               `line 1, column 9: this is a no-break space`,
		"fallback: allow":                   `line 1, column 1: unknown key "fallback"`,
		"default: redact":                   `line 1, column 10: "redact" cannot be the default`,
		"default:":                          `a value is missing`,
		"default: allow\ndefault: block":    `line 2, column 1: not valid YAML`,
		"default: allow\n---\nrules: []":    `line 3, column 1: a policy is one YAML document`,
		"sources:\n  crm: SECRET":           `line 2, column 8: "SECRET" is not a level`,
		"sources: {a: PUBLIC, A: INTERNAL}": `"A" is listed twice`,
		"sources: [a]":                      `expected keys with values`,
		"outputs: {send: {recipient: 1}}":   `channel is missing`,
		"agents: {a: {callers: [b]}}":       `ceiling is missing`,
		"records: {c: args.}":               `line 1, column 19: Syntax error`,
		"# caf\xe9\n":                       `line 1, column 6: this is not UTF-8`,
		"just words":                        `expected keys with values`,
		strings.Repeat("#", 300<<10):        `limit of 256 KiB`,
		strings.Repeat("[", 20<<10):         `nested deeper`,
		strings.Repeat("- ", 10<<10):        `nested deeper`,

		rule("    effect: deny"):                                       `line 3, column 13: rule "r": "deny" is not an effect`,
		rule("    when: 'true'"):                                       `line 2, column 5: rule "r": effect is missing`,
		rule("    effect: allow\n    if: x"):                           `line 4, column 5: rule "r": unknown key "if"`,
		rule("    effect: allow\n    when:"):                           `rule "r": a value is missing`,
		rule("    effect: allow\n    when: tool == nope"):              `line 4, column 19: rule "r": undeclared reference to 'nope'`,
		rule("    effect: allow\n    when: |\n      true &&\n      x"): `line 6, column 7: rule "r": undeclared`,
		rule("    effect: allow\n    when: tool"):                      `gives a string, not true or false`,
		rule("    effect: allow\n    when: !has(args.a)"):              `line 4`,
		rule("    effect: allow\n    when: tool.matches('(')"):         `invalid matches argument`,
		rule("    effect: allow\n    when: taint >= 'INTERNAL'"):       `compare levels by spelling`,
		rule("    effect: allow\n    when: taint in ['PUBLIK']"):       `"PUBLIK" is not a level`,
		rule("    effect: allow\n    role: senior"):                    `line 4, column 5: rule "r": role needs effect: require_approval`,
		rule("    effect: allow\n    hooks: [PRE_LUNCH]"):              `is not a hook type`,
		rule("    effect: allow\n    hooks: []"):                       `would never apply`,
		rule("    effect: block\n    when: hook == 'PRE_OUTPUT'"):      `rule "r": the condition tests for the hook "PRE_OUTPUT"`,
		rule("    effect: block\n    when: hook in ['PRE_TOOLCALL']"):  `tests for the hook "PRE_TOOLCALL"`,
		rule("    effect: redact"):                                     `needs paths or patterns`,
		rule("    effect: redact\n    patterns: ['a*']"):               `matches empty text`,
		rule("    effect: require_approval\n    approvals: 0"):         `whole number from 1`,
		rule("    effect: require_approval\n    expires_in: 30"):       `is not a duration`,
		rule("    effect: require_approval\n    editable: [amount]"):   `not a JSON pointer`,
		rule("    effect: require_approval\n    role: team lead"):      `a role is one word`,
		rule("    effect: require_approval\n    override: yes"):        `neither true nor false`,
		rule("    effect: require_approval\n    escalate_after: 5m"):   `needs escalate_to`,
		rule("    effect: allow\n  - {id: r, effect: block}"):          `line 4, column 6: rule "r": another rule has this id`,
		"rules:\n  - {effect: nope, id: later}":                        `rule "later"`,
		"rules:\n  - {id: no_write_down, effect: allow}":               `belongs to a built-in rule`,
		"rules:\n  - {id: stop_switch, effect: allow}":                 `belongs to a built-in rule`,
		"rules:\n  -\n": `id is missing`,
	} {
		_, err := Compile([]byte(source))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %v, want %s", source, err, want)
		} else if fault.From(err).Code != "policy_invalid" {
			t.Errorf("%.80q: the error has no code", source)
		}
	}
}

func TestCompileListsEveryFaultInOrder(t *testing.T) {
	_, err := Compile([]byte("sources: {a: x}\nchannels: {b: y}\nrulez: []"))
	problems, _ := errors.AsType[Problems](err)
	if len(problems) != 3 || problems[0].Line != 1 || problems[2].Line != 3 {
		t.Fatalf("got %v", err)
	}
}

func TestSavedFormsOfAFileMeanTheSame(t *testing.T) {
	const clean = "sources:\n  crm: &high CONFIDENTIAL\n  hr: *high\nrules:\n  - id: r\n    when: |\n      tool == 'hr'\n    effect: require_approval\n    expires_in: 2d\n"
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, source := range map[string]string{
		"clean":  clean,
		"BOM":    "\uFEFF" + clean,
		"CRLF":   strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16": string(wide),
		"marked": "---\n\n" + clean + "\n\n",
		"case":   strings.NewReplacer("CONFIDENTIAL", "Confidential", "require_approval", "REQUIRE_APPROVAL").Replace(clean),
	} {
		v := compiled(t, source).Evaluate(toolCall(t, "hr", `{}`), Session{})
		if v.Rule != "r" || v.TaintGranted != audit.Confidential || v.Requirements[0].ExpiresIn != Duration(48*time.Hour) {
			t.Errorf("%s: got %+v", name, v)
		}
	}
}

func TestDurationSurvivesItsText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		unit := rapid.SampledFrom([]time.Duration{time.Millisecond, time.Second, time.Minute, time.Hour, day}).Draw(t, "unit")
		before := Duration(unit * time.Duration(rapid.IntRange(0, 365).Draw(t, "count")))
		var after Duration
		if err := after.UnmarshalText([]byte(before.String())); err != nil || after != before {
			t.Fatalf("%s came back as %s: %v", before, after, err)
		}
	})
}

func FuzzCompile(f *testing.F) {
	for _, kind := range Starters {
		f.Add(must(Starter(kind)))
	}
	f.Add([]byte("rules: &a [*a, {id: x, effect: redact, paths: /a, ? b : !c d}]"))
	f.Fuzz(func(t *testing.T, source []byte) {
		p, err := Compile(source)
		if err != nil {
			if problems, _ := errors.AsType[Problems](err); len(problems) == 0 {
				t.Fatalf("an error without a place: %v", err)
			}
			return
		}
		if v := p.Evaluate(toolCall(t, "send_email", `{"to":"a"}`), Session{}); v.Rule == "" {
			t.Fatalf("no rule decided: %+v", v)
		}
	})
}
