package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"
)

// check is something that a reviewer would otherwise look up.
type check struct {
	label       string
	when, holds *expression
	blocks      bool
}

func (r *reader) checks(node ast.Node) (all []*check) {
	for _, item := range r.items(node) {
		c := &check{}
		r.object(item, fields{
			"label":     func(n ast.Node) { c.label = strings.Join(strings.Fields(r.text(n)), " ") },
			"when":      func(n ast.Node) { c.when = r.expression(n, ruleEnv(), true) },
			"holds":     func(n ast.Node) { c.holds = r.expression(n, ruleEnv(), true) },
			"otherwise": func(n ast.Node) { c.blocks = scalar(r, n, parseOtherwise) },
		}, "label", "holds")
		if c.label != "" && slices.ContainsFunc(all, func(other *check) bool { return other.label == c.label }) {
			r.fail(item, "another check of this rule has this label")
		}
		all = append(all, c)
	}
	return all
}

func parseOtherwise(text string) (blocks bool, err error) {
	switch strings.ToLower(text) {
	case "block":
		return true, nil
	case "ask", "require_approval":
		return false, nil
	}
	return false, fmt.Errorf("otherwise is ask or block, not %.64q", text)
}

// outcome is how a check that applies to a call came out.
type outcome struct {
	*check
	rule     string
	result   Result
	cause    error // of Unknown
	personal bool  // it rests on a response that the agent could have made up
}

func (c *check) run(sc *scope) (o outcome, applies bool) {
	sc.advising = true
	defer func() { sc.advising = false }()
	o = outcome{check: c, result: Unknown}
	applies, o.cause = c.when.holds(sc)
	if o.personal = c.when != nil && sc.facts.personal; !applies {
		return o, o.cause != nil
	}
	holds, cause := c.holds.holds(sc)
	switch o.cause, o.personal = cause, o.personal || sc.facts.personal; {
	case holds:
		o.result = Pass
	case cause == nil:
		o.result = Fail
	}
	return o, true
}

// applyAsking applies a matching rule that would put a question to someone, unless its checks answer it.
func (v *Verdict) applyAsking(ru *rule, sc *scope) {
	needs, passed, waived := ru.requirement, 0, ru.waivable && !sc.session.Escalated
	for _, c := range ru.checks {
		o, applies := c.run(sc)
		if waived = waived && !o.personal; !applies {
			continue
		}
		o.rule = ru.id
		v.outcomes = append(v.outcomes, o)
		switch {
		case o.result == Pass:
			passed++
			continue
		case errors.Is(o.cause, errCost): // or a long argument would turn a block into a question
			v.consider(block, ru.id, fmt.Sprintf("Rule %s could not be evaluated: %s.", ru.id, errCost))
		case o.result == Unknown:
			v.unknowable = v.unknowable || errors.Is(o.cause, errNotRecorded) && (c.blocks || ru.waivable)
		case c.blocks:
			v.consider(block, ru.id, fmt.Sprintf("Rule %s blocks this, because a check failed: %s.", ru.id, strings.TrimSuffix(c.label, ".")))
		default:
			needs.Failed = append(needs.Failed, c.label)
		}
		waived = false
	}
	if waived && passed > 0 {
		v.Waived = true
		v.consider(allow, ru.id, fmt.Sprintf("Rule %s allows this, because its checks pass.", ru.id))
		return
	}
	reason := ru.reason
	if ru.effect == confirm && len(needs.Failed) > 0 { // the person at the keyboard sees no evidence
		reason += " Failed: " + strings.Join(needs.Failed, "; ") + "."
	}
	v.consider(ru.effect, ru.id, reason)
	v.Requirements, v.asking = append(v.Requirements, needs), append(v.asking, ru)
}

// factsRead returns the names of the facts that the rule's condition and checks read.
func (ru *rule) factsRead() (names []string) {
	expressions := []*expression{ru.when}
	for _, c := range ru.checks {
		expressions = append(expressions, c.when, c.holds)
	}
	for _, e := range expressions {
		if e != nil {
			names = append(names, e.facts...)
		}
	}
	return names
}

// checkWaiver refuses to let a rule be waived on the strength of a fact of any age.
func (p *Policy) checkWaiver(ru *rule) error {
	for _, name := range ru.factsRead() {
		if source := p.factSource(name); ru.waivable && source != nil && source.maxAge == 0 {
			return fmt.Errorf("allow_when_checks_pass needs a max_age on the fact %s", name)
		}
	}
	return nil
}
