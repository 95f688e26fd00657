package views

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/internal/tally"
	"github.com/countersign-desk/countersign/store/dashboard"
)

// oversightRows is how many reviewers, rules, and pairs of the two the page shows.
const oversightRows = 100

var flagRule = fmt.Sprintf(
	"A reviewer is flagged, in all or under one rule, for either of two habits. One is approving over a failed check, at least %d times and more often than not. "+
		"The other is approving %d%% or more of at least %d requests, most within %s of opening the page. "+
		"Speed does not count where all of a request's checks had passed. A flag is a reason to look, not a finding.",
	tally.EnoughOverruled, tally.StampedPercent, tally.EnoughBallots, Duration(approval.HastyUnder))

// OversightPage is all that the oversight page shows.
type OversightPage struct{ dashboard.Oversight }

func (p OversightPage) name(reviewer string) string { return cmp.Or(p.Names[reviewer], reviewer) }

// conduct returns the rows of both tables, and for each flagged reviewer the first row that is flagged.
func (p OversightPage) conduct() (byReviewer, byPair, flagged []tally.Conduct) {
	who := map[string]bool{}
	for _, c := range p.Conduct() {
		if c.Flagged() && !who[c.Reviewer] {
			who[c.Reviewer], flagged = true, append(flagged, c)
		}
		if c.Rule == "" {
			byReviewer = append(byReviewer, c)
		} else {
			byPair = append(byPair, c)
		}
	}
	return byReviewer, byPair, flagged
}

// signs counts the requests on which a reviewer cast a ballot with each mark.
func (f figures) signs(c tally.Conduct) (all []Figure) {
	counts := map[string]int64{approval.OverFailedCheck: c.OverFailure, approval.Hasty: c.Hasty, audit.StandingApproval: c.Standing, audit.Passkey: c.Passkey}
	for _, mark := range approval.BallotMarks {
		filter := search.RequestFilter{Reviewer: c.Reviewer, Mark: mark, Rule: c.Rule, Outcome: search.Ended}
		all = append(all, f.requests(signHeadings[mark], counts[mark], filter))
	}
	return all
}

var signHeadings = map[string]string{
	approval.OverFailedCheck: "Failed check", approval.Hasty: "Under " + Duration(approval.HastyUnder),
	audit.StandingApproval: "Standing", audit.Passkey: "Passkey",
}

// flagWords says why a row is flagged, and links to the requests.
func (f figures) flagWords(c tally.Conduct) (words, href string) {
	overFailure, hasty := f.signs(c)[0], f.signs(c)[1]
	words, href = "decided "+Plural(hasty.Count, "request")+" in under "+Duration(approval.HastyUnder), hasty.Href
	if c.Overrules() {
		words, href = "approved "+Plural(overFailure.Count, "request")+" over a failed check", overFailure.Href
	}
	if c.Rule != "" {
		words += " (rule " + ruleName(c.Rule) + ")"
	}
	return words, href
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
	for _, outcome := range []string{approval.Approved, approval.Rejected, approval.SentBack, approval.Revoked, approval.Expired} {
		all = append(all, f.requests(outcome, f.Of(tally.RuleOutcomes, rule, outcome).Count, search.RequestFilter{Rule: rule, Outcome: outcome}))
	}
	return all
}

func secondsSpent(timed tally.Sum) string {
	if timed.Count == 0 {
		return "–"
	}
	return Count(int64(timed.Mean().Seconds()+0.5)) + " s"
}

func conductHeadings(first ...string) []string {
	headings := append(slices.Clip(first), Numeric("Approved"), Numeric("Rejected"), Numeric("Escalated"), Numeric("Approval rate"), Numeric("Mean time on page"))
	for _, mark := range approval.BallotMarks {
		headings = append(headings, Numeric(signHeadings[mark]))
	}
	return headings
}

func (f figures) standing(of dashboard.StandingOfRule) []Figure {
	given := search.RequestFilter{Rule: of.Rule, Mark: approval.StandingGiven}
	return []Figure{f.requests("Given", of.Given, given), {"Calls allowed", of.Used, of.Uses.URL()}}
}

func firstRows[T any](rows []T) []T { return rows[:min(len(rows), oversightRows)] }

func rowsNote(rows int, otherwise string) string {
	if rows > oversightRows {
		return fmt.Sprintf("The first %d of %s", oversightRows, Count(rows))
	}
	return otherwise
}
