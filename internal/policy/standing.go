package policy

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/goccy/go-yaml/ast"

	"github.com/countersign-desk/countersign/internal/canon"
)

const maxStandingUses = 10_000

// StandingTerms is the most that a rule lets an approver allow beyond one call.
type StandingTerms struct {
	UpTo    Duration `json:"up_to"`
	Uses    int      `json:"uses"`
	Version string   `json:"version"` // a digest of all that the rule means
}

func (r *reader) standing(node ast.Node, ru *rule) {
	terms := &StandingTerms{}
	seen := r.object(node, fields{
		"up_to": func(n ast.Node) { terms.UpTo = scalar(r, n, parseDuration) },
		"uses":  func(n ast.Node) { terms.Uses = scalar(r, n, parseUses) },
		"same": func(n ast.Node) {
			for _, item := range r.items(n) {
				ru.same = append(ru.same, r.expression(item, conditionEnv(), false))
			}
		},
	}, "up_to", "uses", "same")
	if seen["same"] != nil && len(ru.same) == 0 {
		r.fail(seen["same"], "same is empty; list what a later call must share with the approved one, or write [tool] for nothing more")
	}
	ru.requirement.Standing = terms
}

func parseUses(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > maxStandingUses {
		return 0, fmt.Errorf("uses must be a whole number from 1 to %d", maxStandingUses)
	}
	return n, nil
}

func (ru *rule) checkStanding() error {
	if ru.requirement.Standing != nil && ru.requirement.FreshLogin > 0 {
		return errors.New("fresh_login asks for a person at each call, so the rule cannot have standing")
	}
	if ru.requirement.Standing != nil && ru.requirement.Passkey {
		return errors.New("passkey asks for a signature at each call, so the rule cannot have standing")
	}
	return nil
}

// versionOf digests what a rule means, which its comments and its place in the file do not change.
func (p *Policy) versionOf(ru *rule) string {
	meaning := []any{ru.hooks, ru.when.String(), ru.effect, ru.waivable, ru.requirement}
	for _, e := range ru.same {
		meaning = append(meaning, e.String())
	}
	for _, c := range ru.checks {
		meaning = append(meaning, []any{c.label, c.when.String(), c.holds.String(), c.blocks})
	}
	for _, name := range ru.factsRead() {
		f := p.factSource(name)
		meaning = append(meaning, []any{f.from, f.server, f.each.String(), f.key.String(), f.maxAge})
	}
	return canon.Digest(must(canon.Marshal(meaning)))
}

// StillHas reports whether a rule with standing is in the policy as it was when it gave the requirement.
func (p *Policy) StillHas(needs Requirement) bool {
	return needs.Standing != nil && slices.ContainsFunc(p.rules, func(ru *rule) bool {
		return ru.requirement.Standing != nil && ru.requirement.Standing.Version == needs.Standing.Version
	})
}

// likenessOf returns Verdict.Likeness.
func (v Verdict) likenessOf(sc *scope) (likeness []string) {
	offers := !slices.ContainsFunc(v.Requirements, func(needs Requirement) bool { return needs.Standing == nil })
	if !offers || !sc.call.Hook.CallsTool() {
		return nil
	}
	for _, ru := range v.asking {
		like := []string{ru.requirement.Standing.Version, sc.call.Server, sc.call.Tool}
		for _, e := range ru.same {
			value, err := e.json(sc)
			if err != nil {
				return nil
			}
			like = append(like, string(value))
		}
		likeness = append(likeness, fmt.Sprintf("%q", like))
	}
	return likeness
}

// Coverable reports whether a standing approval for the like of the call may allow it.
func (v Verdict) Coverable() bool {
	return v.Likeness != nil && !slices.ContainsFunc(v.outcomes, func(o outcome) bool { return o.result != Pass })
}

// Covered returns the verdict once the standing approval of a request has allowed the call.
func (v Verdict) Covered(requestID string) Verdict {
	v.letThrough()
	v.Reason, v.TaintAfter = "The standing approval of request "+requestID+" allows this.", v.TaintGranted
	return v
}

func (v Verdict) offer(sc *scope) *StandingOffer {
	if v.Likeness == nil {
		return nil
	}
	terms := NarrowestStanding(v.Requirements)
	offer := &StandingOffer{UpTo: terms.UpTo, Uses: terms.Uses}
	for _, ru := range v.asking {
		for _, e := range ru.same {
			value, err := e.json(sc)
			if err != nil {
				value = []byte(`"(hidden)"`)
			}
			if !slices.ContainsFunc(offer.Same, func(have Value) bool { return have.Name == e.source }) {
				offer.Same = append(offer.Same, Value{Name: e.source, Value: shortValue(value)})
			}
		}
	}
	return offer
}

// NarrowestStanding returns the most that all the rules allow, which is the zero value if one has no standing.
func NarrowestStanding(rules []Requirement) (most StandingTerms) {
	for i, needs := range rules {
		switch terms := needs.Standing; {
		case terms == nil:
			return StandingTerms{}
		case i == 0:
			most = StandingTerms{UpTo: terms.UpTo, Uses: terms.Uses}
		default:
			most.UpTo, most.Uses = min(most.UpTo, terms.UpTo), min(most.Uses, terms.Uses)
		}
	}
	return most
}
