package policy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"github.com/goccy/go-yaml/ast"

	"github.com/countersign-desk/countersign/internal/limit"
)

// limitRule is one entry of the file's limits section: a rule that applies once a total is passed.
type limitRule struct {
	*rule
	sum, per *expression // nil for 1, and for the agent
	within   Duration
	max      limit.Amount
}

func (r *reader) limits(node ast.Node) (all []*limitRule) {
	for _, item := range r.items(node) {
		all = append(all, r.oneLimit(item))
	}
	r.rule = ""
	return all
}

func (r *reader) oneLimit(node ast.Node) *limitRule {
	ru, known := r.startRule(node, conditionEnv())
	l := &limitRule{rule: ru}
	l.effect, l.requirement.Limit = requireApproval, true
	known["sum"] = func(n ast.Node) { l.sum = r.expression(n, conditionEnv(), false) }
	known["per"] = func(n ast.Node) { l.per = r.expression(n, conditionEnv(), false) }
	known["within"] = func(n ast.Node) { l.within = scalar(r, n, parseDuration) }
	known["max"] = func(n ast.Node) { l.max = scalar(r, n, parseAmount) }
	known["effect"] = func(n ast.Node) { l.effect = scalar(r, n, parseLimitEffect) }
	r.finishRule(node, ru, known, map[effect]fields{requireApproval: r.approvalFields(&ru.requirement)}, "id", "within", "max")
	if l.reason == "" {
		l.reason = fmt.Sprintf("This would pass the limit %s, which is %s within %s.", l.id, l.max, l.within)
	}
	l.requirement.Reason = l.reason
	return l
}

var plainNumber = regexp.MustCompile(`^\d{1,40}(\.\d{1,20})?$`)

func parseAmount(text string) (limit.Amount, error) {
	if !plainNumber.MatchString(text) {
		return "", fmt.Errorf("%.64q is not an amount; write it like 1500 or 99.50", text)
	}
	return limit.Amount(text), nil
}

func parseLimitEffect(text string) (effect, error) {
	if e, err := parseEffect(text); err == nil && e >= requireApproval {
		return e, nil
	}
	return block, fmt.Errorf("a limit's effect is require_approval or block, not %.64q", text)
}

// Account names one of a limit's totals.
type Account struct {
	Limit string
	Per   string // unmasked
}

// Charge is what a call adds to a total if it goes ahead.
type Charge struct {
	Account
	Amount   limit.Amount
	Exceeded bool // by the totals that Evaluate was given

	used limit.Amount
	rule *limitRule
}

// Within is the length of the limit's window.
func (c Charge) Within() time.Duration { return time.Duration(c.rule.within) }

// Exceeds reports whether the charge would take a total of used over the limit.
func (c Charge) Exceeds(used limit.Amount) bool { return used.Plus(c.Amount).Exceeds(c.rule.max) }

func (p *Policy) applyLimits(v *Verdict, sc *scope) {
	for _, l := range p.limits {
		if !slices.Contains(l.hooks, sc.call.Hook) {
			continue
		}
		charge, applies, err := l.chargeOf(sc)
		if !applies && err == nil {
			continue
		}
		v.RulesEvaluated = append(v.RulesEvaluated, l.id)
		if err != nil {
			p.failed(v, "Limit", l.id, err)
			continue
		}
		if v.Charges = append(v.Charges, charge); !charge.Exceeded {
			continue
		}
		v.consider(l.effect, l.id, l.reason)
		needs := l.requirement
		if needs.Editable == nil && len(v.Requirements) > 0 {
			needs.Editable = v.Requirements[0].Editable // so that a reviewer can still lower the amount
		}
		v.Requirements = append(v.Requirements, needs)
	}
}

func (l *limitRule) chargeOf(sc *scope) (c Charge, applies bool, err error) {
	if applies, err = l.when.holds(sc); !applies {
		return c, false, err
	}
	c = Charge{Account: Account{Limit: l.id}, rule: l}
	if c.Per, err = l.perIn(sc); err != nil {
		return c, true, fmt.Errorf("per: %w", err)
	}
	if c.Amount, err = l.amountIn(sc); err != nil {
		return c, true, fmt.Errorf("sum: %w", err)
	}
	c.used = sc.session.Used[c.Account]
	c.Exceeded = c.Exceeds(c.used)
	return c, true, nil
}

func (l *limitRule) perIn(sc *scope) (string, error) {
	if l.per == nil {
		return sc.call.Agent, nil
	}
	return l.per.text(sc)
}

func (l *limitRule) amountIn(sc *scope) (limit.Amount, error) {
	if l.sum == nil {
		return "1", nil
	}
	value, err := l.sum.eval(sc)
	if err != nil {
		return "", err
	}
	text, err := textOf(value)
	switch {
	case err != nil || value.Type() == types.StringType || value.Type() == types.BoolType:
		return "", errors.New("it is not a number")
	case strings.HasPrefix(text, "-"):
		return "", errors.New("it is negative")
	}
	return limit.Amount(text), nil
}

// shown takes whose total it is, and the amount, from the masked and redacted call.
func (c Charge) shown(sc *scope) LimitUse {
	per, _ := c.rule.perIn(sc)
	use := LimitUse{ID: c.Limit, Per: shorten(per, maxValueBytes), Used: c.used.String(), Max: c.rule.max.String(), Within: c.rule.within, Exceeded: c.Exceeded}
	if amount, err := c.rule.amountIn(sc); err == nil {
		use.Amount = amount.String()
	}
	return use
}
