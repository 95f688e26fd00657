package policy

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/shell"
)

func commandCall(t *testing.T, command string) Call {
	input := must(canon.Marshal(map[string]any{
		"tool_name": "Bash", "arguments": map[string]any{"command": command},
		"context": map[string]any{
			"project": "/app", "home": "/home/dev", "branch": "fix",
			"paths":   []any{map[string]any{"path": "/app/notes", "is": []any{"/home/dev/.ssh/id_rsa"}}},
			"folders": []any{map[string]any{"path": "/app/site", "branch": "draft"}},
		},
	}))
	c, err := ParseCall(audit.PreToolCall, input, "agent", "")
	if err != nil {
		t.Fatal(err)
	}
	c.CanConfirm = true
	return c
}

func TestCodingStarter(t *testing.T) {
	source := string(must(Starter("codex")))
	p := compiled(t, source)
	for want, commands := range map[audit.Decision][]string{
		audit.Allow:           {"ls", "go test ./... | tail -5", "echo x > /app/y"},
		audit.Confirm:         {"git push", "git -C site push", "frobnicate", "git reset --hard"},
		audit.RequireApproval: {"cat notes", "git -C other push", "cat .e*", "cat prod.env", "cat ~/.config/gh/hosts.yml", "cat id_rsa", "cat terraform.tfstate"},
	} {
		for _, command := range commands {
			if v := p.Evaluate(commandCall(t, command), Session{}); v.Decision != want {
				t.Errorf("%q: got %s (%s), want %s", command, v.Decision, v.Reason, want)
			}
		}
	}
}

// Pages mark a step by Effects.Grave, so that and the starter must agree.
func TestCodingStarterHasARuleForEveryEffect(t *testing.T) {
	rules := strings.Split(string(must(Starter("gemini"))), "- id:")
	for _, name := range shell.AllEffects.Names() {
		i := slices.IndexFunc(rules, func(rule string) bool { return strings.Contains(rule, strconv.Quote(name)) })
		if i < 0 || strings.Contains(rules[i], "effect: require_approval") != shell.ParseEffect(name).Grave() {
			t.Errorf("%s has no rule, or the wrong one", name)
		}
	}
}

func TestConditionsOnSteps(t *testing.T) {
	p := compiled(t, `
default: allow
rules:
  - {id: migrations, effect: block, when: 'steps.exists(s, s.writes.exists(f, f.startsWith(input.context.project + "/db/")))'}
  - {id: verbose, effect: block, when: 'steps.exists(s, s.program == "make" && s.args.hasAny(["-d"]) && size(s.does) == 0)'}
`)
	for command, rule := range map[string]string{"cd db && touch x": "migrations", "env nice make -d": "verbose", "cat db/x; echo make -d": RuleDefault} {
		if v := p.Evaluate(commandCall(t, command), Session{}); v.Rule != rule {
			t.Errorf("%q: %s decided: %s", command, v.Rule, v.Reason)
		}
	}
}

func TestAMisspeltEffectIsRefused(t *testing.T) {
	for _, when := range []string{`"forcepush" in does`, `does.hasAny(["send", "forcepush"])`, `steps.exists(s, "forcepush" in s.does)`} {
		_, err := Compile([]byte("rules: [{id: a, effect: block, when: '" + when + "'}]"))
		if err == nil || !strings.Contains(err.Error(), "force-push") {
			t.Errorf("%s: %v", when, err)
		}
	}
}

func TestReplayDoesNotGuessAtAMaskedCommand(t *testing.T) {
	p := compiled(t, string(must(Starter("claude-code"))))
	for command, unknowable := range map[string]bool{"ls": false, "psql postgres://app:hunter2secret@db.example.com/app": true} {
		c := commandCall(t, command)
		replayed, session, _, err := replay(Recorded{Hook: c.Hook, Input: p.Store(c, p.Evaluate(c, Session{})).Input})
		if v := p.Evaluate(replayed, session); err != nil || v.unknowable != unknowable {
			t.Errorf("%q: %+v, %v", command, v, err)
		}
	}
}

func TestCodingPoliciesPassTheirOwnTests(t *testing.T) {
	_, example, _ := strings.Cut(string(must(os.ReadFile("../../docs/coding-agents.md"))), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	for _, source := range []string{example, string(must(Starter("claude-code")))} {
		p := compiled(t, source)
		if err := p.Vet(time.Now()); err != nil || p.TestCount() == 0 {
			t.Errorf("%d tests: %v", p.TestCount(), err)
		}
	}
}
