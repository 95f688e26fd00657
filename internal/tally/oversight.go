package tally

import (
	"cmp"
	"slices"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/audit"
)

// The thresholds of Conduct.RubberStamps and Conduct.Overrules.
const (
	EnoughBallots   = 10
	StampedPercent  = 95
	EnoughOverruled = 3
)

// ConductMeasures lists what Conduct is made from.
var ConductMeasures = []Measure{
	Approvals, Rejections, Escalations, Timed, SawFailure, Unchecked,
	approval.Hasty, approval.OverFailedCheck, audit.StandingApproval, audit.Passkey,
}

// Conduct is how one reviewer has voted, under one rule or, when Rule is empty, under all.
type Conduct struct {
	Reviewer, Rule                string
	Approved, Rejected, Escalated int64
	Timed                         Sum // the ballots for which we know how long the page was open
	// These count requests.
	Hasty, Unchecked        int64
	SawFailure, OverFailure int64
	Standing, Passkey       int64
}

// Ballots counts them all.
func (c Conduct) Ballots() int64 { return c.Approved + c.Rejected + c.Escalated }

// RubberStamps reports whether nearly all ballots approve, most of them sooner than anyone
// could have checked what policy had not. Speed alone is no sign: passed checks are meant to bring it.
func (c Conduct) RubberStamps() bool {
	return c.Ballots() >= EnoughBallots && 100*c.Approved >= StampedPercent*c.Ballots() && 2*c.Unchecked > c.Timed.Count
}

// Overrules reports whether approving over failed checks is a habit.
func (c Conduct) Overrules() bool {
	return c.OverFailure >= EnoughOverruled && 2*c.OverFailure > c.SawFailure
}

// Flagged reports whether someone should look.
func (c Conduct) Flagged() bool { return c.RubberStamps() || c.Overrules() }

// Conduct lists each reviewer, alone and with each rule: the flagged first, then the busiest.
func (r *Report) Conduct() (all []Conduct) {
	seen := map[[2]string]bool{}
	for _, measure := range []Measure{Approvals, Rejections, Escalations} {
		for names, sum := range r.sums[measure] {
			if sum.Count > 0 && !seen[names] {
				seen[names] = true
				all = append(all, r.conductOf(names[0], names[1]))
			}
		}
	}
	slices.SortFunc(all, func(a, b Conduct) int {
		return cmp.Or(cmp.Compare(b.rank(), a.rank()), cmp.Compare(b.Ballots(), a.Ballots()),
			cmp.Compare(a.Reviewer, b.Reviewer), cmp.Compare(a.Rule, b.Rule))
	})
	return all
}

func (r *Report) conductOf(reviewer, rule string) Conduct {
	count := func(measure Measure) int64 { return r.Of(measure, reviewer, rule).Count }
	return Conduct{
		Reviewer: reviewer, Rule: rule, Approved: count(Approvals), Rejected: count(Rejections), Escalated: count(Escalations),
		Timed: r.Of(Timed, reviewer, rule), Hasty: count(approval.Hasty), Unchecked: count(Unchecked),
		SawFailure: count(SawFailure), OverFailure: count(approval.OverFailedCheck),
		Standing: count(audit.StandingApproval), Passkey: count(audit.Passkey),
	}
}

func (c Conduct) rank() int {
	if c.Flagged() {
		return 1
	}
	return 0
}

// TimedUnder adds up how long every reviewer had the page open under rule.
func (r *Report) TimedUnder(rule string) (total Sum) {
	for names, sum := range r.sums[Timed] {
		if names[1] == rule {
			total = total.Plus(sum)
		}
	}
	return total
}
