package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/goccy/go-yaml/ast"

	"github.com/countersign-desk/countersign/internal/audit"
)

// Aliases can make a small file stand for a vast one, so these hold for all of a file's tests together.
const (
	maxTestSteps = 5000
	maxTestBytes = 4 << 20
	maxTestDepth = 32
)

// test is one entry of the file's tests section.
type test struct {
	name    string
	place   Problem
	earlier []Step
	Step
	expect audit.Decision
	rule   string   // that should decide; "" for any
	failed []string // the labels of the checks that should fail; nil for any
}

func (r *reader) tests(node ast.Node) (all []*test) {
	for i, item := range r.items(node) {
		t := &test{name: strconv.Itoa(i + 1), place: r.place(item)}
		known := r.stepFields(&t.Step)
		known["name"] = func(n ast.Node) { t.name = strconv.Quote(r.text(n)) }
		known["earlier"] = func(n ast.Node) { t.earlier = r.steps(n) }
		known["expect"] = func(n ast.Node) { t.expect = scalar(r, n, parseDecision) }
		known["rule"] = func(n ast.Node) { t.rule = r.text(n) }
		known["failed"] = func(n ast.Node) { t.failed = append([]string{}, list(r, n, parseLabel)...) }
		r.object(item, known, "expect")
		if all = append(all, t); !r.roomForTests(item, 1, 0) {
			break
		}
	}
	return all
}

func (r *reader) steps(node ast.Node) (steps []Step) {
	for _, item := range r.items(node) {
		if !r.roomForTests(item, 1, 0) {
			break
		}
		var step Step
		known := r.stepFields(&step)
		known["response"] = func(n ast.Node) { step.Response = r.json(n) }
		known["error"] = func(n ast.Node) { step.Error = r.json(n) }
		r.object(item, known)
		steps = append(steps, step)
	}
	return steps
}

func (r *reader) stepFields(s *Step) fields {
	return fields{
		"tool":         func(n ast.Node) { s.Tool = r.text(n) },
		"args":         func(n ast.Node) { s.Arguments = r.json(n) },
		"server":       func(n ast.Node) { s.Server = r.text(n) },
		"hook":         func(n ast.Node) { s.Hook = scalar(r, n, audit.ParseHook) },
		"input":        func(n ast.Node) { s.Input = r.json(n) },
		"agent":        func(n ast.Node) { s.Agent = r.text(n) },
		"requested_by": func(n ast.Node) { s.RequestedBy = r.text(n) },
		"groups":       func(n ast.Node) { s.Groups = list(r, n, parseName) },
		"taint":        func(n ast.Node) { s.Taint = r.level(n) },
		"now":          func(n ast.Node) { s.At = scalar(r, n, ParseTime) },
		"can_confirm":  func(n ast.Node) { s.CanConfirm = scalar(r, n, parseBool) },
	}
}

func parseLabel(text string) (string, error) { return strings.Join(strings.Fields(text), " "), nil }

func parseDecision(text string) (audit.Decision, error) {
	if decision := audit.Decision(strings.ToUpper(text)); slices.Contains(audit.Decisions, decision) {
		return decision, nil
	}
	return "", fmt.Errorf("%.64q is not a decision; use allow, redact, confirm, require_approval or block", text)
}

func (r *reader) roomForTests(node ast.Node, steps, bytes int) bool {
	fits := func() bool { return r.testSteps <= maxTestSteps && r.testBytes <= maxTestBytes }
	if !fits() {
		return false
	}
	if r.testSteps, r.testBytes = r.testSteps+steps, r.testBytes+bytes; !fits() {
		r.fail(node, "the limit for all tests together is %d calls and %d MiB", maxTestSteps, maxTestBytes>>20)
	}
	return fits()
}

// json returns YAML as JSON.
func (r *reader) json(node ast.Node) jsontext.Value {
	encoded, err := json.Marshal(r.data(node, 0))
	if err != nil {
		r.fail(node, "this has no form in JSON: %v", err)
	}
	return encoded
}

func (r *reader) data(node ast.Node, depth int) any {
	node = r.resolve(node)
	if depth > maxTestDepth {
		r.roomForTests(node, 0, maxTestBytes+1) // an alias that holds itself
	}
	if !r.roomForTests(node, 0, 8+len(node.GetToken().Value)) {
		return nil
	}
	switch n := node.(type) {
	case ast.MapNode:
		members := map[string]any{}
		r.pairs(node, func(name string, _, value ast.Node) {
			r.roomForTests(value, 0, len(name))
			members[name] = r.data(value, depth+1)
		})
		return members
	case *ast.SequenceNode:
		items := []any{}
		for _, item := range n.Values {
			items = append(items, r.data(item, depth+1))
		}
		return items
	case *ast.LiteralNode:
		return r.data(n.Value, depth)
	case ast.ScalarNode:
		if _, isTagged := node.(*ast.TagNode); !isTagged {
			return n.GetValue()
		}
	}
	return r.text(node)
}

// TestCount is the number of tests in the file.
func (p *Policy) TestCount() int { return len(p.tests) }

// Vet returns the Problems that keep a policy from being published at a time: a test that fails,
// text that would not match, or observing for too long. Compile leaves them out, since a version once published must always compile.
func (p *Policy) Vet(now time.Time) error {
	problems := slices.Concat(p.unfit, p.observation.problems(now))
	for _, t := range p.tests {
		if err := t.run(p); err != nil && len(problems) < maxProblems {
			problems = append(problems, Problem{Line: t.place.Line, Column: t.place.Column, Message: fmt.Sprintf("test %s: %v", t.name, err)})
		}
	}
	if len(problems) == 0 {
		return nil
	}
	return problems
}

// CheckFile compiles a policy file and vets it.
func CheckFile(source []byte, now time.Time) (*Policy, error) {
	p, err := Compile(source)
	if err == nil {
		err = p.Vet(now)
	}
	return p, err
}

func (t *test) run(p *Policy) error {
	rehearsal := p.Rehearse()
	rehearsal.now, rehearsal.unobserved = cmp.Or(t.At, someMonday), true
	for i, step := range t.earlier {
		step.Agent, step.RequestedBy = cmp.Or(step.Agent, t.Agent), cmp.Or(step.RequestedBy, t.RequestedBy)
		if step.Groups == nil {
			step.Groups = t.Groups
		}
		if _, err := rehearsal.Take(step); err != nil {
			return fmt.Errorf("earlier call %d: %w", i+1, err)
		}
	}
	got, err := rehearsal.Take(t.Step)
	if err != nil {
		return err
	}
	var failed []string
	for _, o := range got.outcomes {
		if o.result == Fail {
			failed = append(failed, o.label)
		}
	}
	switch {
	case got.Decision != t.expect:
		return fmt.Errorf("expected %s, got %s: %s%s", t.expect, got.Decision, got.Reason, unknownChecks(got))
	case t.rule != "" && got.Rule != t.rule:
		return fmt.Errorf("expected the rule %s to decide, but %s did", t.rule, got.Rule)
	case t.failed != nil && !slices.Equal(slices.Sorted(slices.Values(failed)), slices.Sorted(slices.Values(t.failed))):
		return fmt.Errorf("expected the failed checks %q, got %q.%s", t.failed, failed, unknownChecks(got))
	}
	return nil
}

func unknownChecks(scene Scene) (words string) {
	for _, c := range scene.Situation().Checks {
		if c.Result == Unknown {
			words += fmt.Sprintf(" The check %q is unknown: %s.", c.Label, c.Detail)
		}
	}
	return words
}
