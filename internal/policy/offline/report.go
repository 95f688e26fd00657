package offline

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/policy"
)

// Counts is calls by what became of them. A redacted one is allowed, and an observed one counts as if it were enforced.
type Counts struct {
	Allowed   int `json:"allowed"`
	Confirmed int `json:"confirmed"`
	Asked     int `json:"asked"`
	Blocked   int `json:"blocked"`
}

func (c *Counts) add(decision audit.Decision) {
	switch decision {
	case audit.Confirm:
		c.Confirmed++
	case audit.RequireApproval:
		c.Asked++
	case audit.Block:
		c.Blocked++
	default:
		c.Allowed++
	}
}

// Rule is the calls that one rule or limit decided.
type Rule struct {
	ID string `json:"id"`
	Counts
	Matched int `json:"matched"` // whether or not it decided
}

// Check is how one check came out.
type Check struct {
	Rule    string                `json:"rule"`
	Label   string                `json:"label"`
	Results map[policy.Result]int `json:"results"`
}

// Report is how a policy decides a file of calls.
type Report struct {
	Calls int `json:"calls"`
	Counts
	Rules      []*Rule  `json:"rules"`
	Checks     []*Check `json:"checks"`
	CouldStand int      `json:"could_stand"` // of Asked: those that standing approvals could cover
	Observed   int      `json:"observed"`    // that observe would let through
	Forgotten  int      `json:"forgotten"`   // sessions and totals dropped to bound memory
}

// Simulate runs the calls in order, taking people to say yes to all that they are asked.
func Simulate(p *policy.Policy, calls io.Reader) (*Report, error) {
	report, rehearsal := &Report{}, p.Rehearse()
	rules := map[string]*Rule{}
	rule := func(id string) *Rule {
		if rules[id] == nil {
			rules[id] = &Rule{ID: id}
			report.Rules = append(report.Rules, rules[id])
		}
		return rules[id]
	}
	for _, id := range p.RuleIDs() {
		rule(id)
	}
	err := Each(calls, func(_ int, step policy.Step) error {
		scene, err := rehearsal.Take(step)
		if err != nil {
			return err
		}
		decider := rule(scene.Rule)
		for _, id := range scene.RulesEvaluated {
			if matched := rules[id]; matched != nil {
				matched.Matched++
			}
		}
		report.add(scene, decider)
		return nil
	})
	report.Forgotten = rehearsal.Forgotten()
	return report, err
}

func (r *Report) add(scene policy.Scene, decider *Rule) {
	decision := cmp.Or(scene.WouldHave, scene.Decision)
	r.Calls++
	r.Counts.add(decision)
	decider.add(decision)
	if scene.CouldStand {
		r.CouldStand++
	}
	if scene.WouldHave != "" {
		r.Observed++
	}
	for _, c := range scene.Situation().Checks {
		i := slices.IndexFunc(r.Checks, func(have *Check) bool { return have.Rule == c.Rule && have.Label == c.Label })
		if i < 0 {
			i, r.Checks = len(r.Checks), append(r.Checks, &Check{c.Rule, c.Label, map[policy.Result]int{}})
		}
		r.Checks[i].Results[c.Result]++
	}
}

// String lays the report out for a terminal.
func (r *Report) String() string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "Rule\tAllows\tConfirms\tAsks\tBlocks\tMatches")
	for _, rule := range r.Rules {
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\n", rule.ID, rule.Allowed, rule.Confirmed, rule.Asked, rule.Blocked, rule.Matched)
	}
	fmt.Fprintf(table, "All calls\t%d\t%d\t%d\t%d\t%d\n", r.Allowed, r.Confirmed, r.Asked, r.Blocked, r.Calls)
	if len(r.Checks) > 0 {
		fmt.Fprintln(table, "\nCheck\tPass\tFail\tUnknown")
	}
	for _, c := range r.Checks {
		fmt.Fprintf(table, "%s: %s\t%d\t%d\t%d\n", c.Rule, c.Label, c.Results[policy.Pass], c.Results[policy.Fail], c.Results[policy.Unknown])
	}
	_ = table.Flush() // a Builder does not fail
	share := func(n int) float64 { return 100 * float64(n) / float64(r.Calls) }
	fmt.Fprintf(&out, "\n%.1f%% of the calls need a second person, %.1f%% ask their own user, and %.1f%% are blocked.\n", share(r.Asked), share(r.Confirmed), share(r.Blocked))
	if r.CouldStand > 0 {
		fmt.Fprintf(&out, "Standing approvals, given in full, would cover %d of the %d that need a second person.\n", r.CouldStand, r.Asked)
	}
	if r.Observed > 0 {
		fmt.Fprintf(&out, "Under observe, %d of those that ask or are blocked would be let through and recorded.\n", r.Observed)
	}
	if r.Forgotten > 0 {
		fmt.Fprintf(&out, "To bound memory, %d idle sessions and totals were forgotten; any that came back started afresh.\n", r.Forgotten)
	}
	return out.String()
}
