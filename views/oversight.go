package views

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/internal/tally"
	"github.com/countersign-desk/countersign/store/dashboard"
)

// oversightRows is how many reviewers, rules, and pairs of the two the page shows.
const oversightRows = 100

var rubberStampRule = fmt.Sprintf(
	"A row is flagged when it has at least %d ballots, %d%% or more of them approve, and most were cast within %s of opening the page. "+
		"That is a reason to look, not a finding.", tally.EnoughBallots, tally.StampedPercent, Duration(tally.HastyUnder))

// OversightPage is all that the oversight page shows.
type OversightPage struct{ dashboard.Oversight }

func (p OversightPage) name(reviewer string) string { return cmp.Or(p.Names[reviewer], reviewer) }

func (p OversightPage) conduct() (byReviewer, byPair []tally.Conduct, flagged int) {
	who := map[string]bool{}
	for _, c := range p.Conduct() {
		if c.RubberStamps() {
			who[c.Reviewer] = true
		}
		if c.Rule == "" {
			byReviewer = append(byReviewer, c)
		} else {
			byPair = append(byPair, c)
		}
	}
	return byReviewer, byPair, len(who)
}

func (f figures) ballots(c tally.Conduct) (all []Figure) {
	for i, ballot := range search.Ballots {
		filter := search.RequestFilter{Reviewer: c.Reviewer, Ballot: ballot, Rule: c.Rule, Outcome: search.Ended}
		all = append(all, f.requests(ballot, []int64{c.Approved, c.Rejected, c.Escalated}[i], filter))
	}
	return all
}

// rules lists the rules under which requests ended, the busiest first.
func (f figures) rules() []string {
	ended := map[string]int64{}
	for _, row := range f.Rows(tally.RuleOutcomes) {
		ended[row.Subject] += row.Count
	}
	return mostFirst(ended)
}

func mostFirst(counts map[string]int64) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
}

func (f figures) ruleOutcomes(rule string) (all []Figure) {
	for _, outcome := range []string{approval.Approved, approval.Rejected, approval.Expired} {
		all = append(all, f.requests(outcome, f.Of(tally.RuleOutcomes, rule, outcome).Count, search.RequestFilter{Rule: rule, Decision: outcome}))
	}
	return all
}

func secondsSpent(timed tally.Sum) string {
	if timed.Count == 0 {
		return "–"
	}
	return Count(int64(timed.Mean().Seconds()+0.5)) + " s"
}

func firstRows[T any](rows []T) []T { return rows[:min(len(rows), oversightRows)] }

func rowsNote(rows int, otherwise string) string {
	if rows > oversightRows {
		return fmt.Sprintf("The first %d of %s", oversightRows, Count(rows))
	}
	return otherwise
}

func conductHeadings(first ...string) []string {
	return append(first, Numeric("Approved"), Numeric("Rejected"), Numeric("Escalated"), Numeric("Approval rate"),
		Numeric("Mean time on page"), Numeric("Under "+Duration(tally.HastyUnder)))
}
