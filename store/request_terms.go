package store

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/internal/tally"
	"github.com/countersign-desk/countersign/store/db"
)

// Every request has one of these two, and got it at the time by which lists filter it.
const (
	termPending = "outcome:pending"
	termEnded   = "outcome:" + search.Ended
)

// termsOfRequest is everything by which a list finds a request, or lets someone see it.
func termsOfRequest(r approval.Request, row db.SaveRequestParams) []string {
	terms := slices.Concat(
		[]string{"agent:" + row.AgentID, "tool:" + row.Tool, "level:" + r.Action.Level.String()},
		prefixed("rule:", row.Rules...), prefixed(row.Kind+"-role:", r.Roles()...),
		prefixed(row.Kind+"-maker:", row.Makers...), prefixed("reviewer:", row.Reviewers...),
	)
	for _, step := range r.History {
		if step.IsBallot() {
			terms = append(terms, "ballot:"+step.What, step.What+"-by:"+step.By.ID)
		}
	}
	pending := r.Status == approval.Pending
	for term, applies := range map[string]bool{
		termPending: pending, termEnded: !pending, "outcome:" + r.Decision: !pending,
		"control": r.Control != nil, "overridable": r.Overridable(), "overridden": row.Overridden, "claimed": row.ClaimedAt != nil,
		"escalated": pending && len(r.Roles()) > 1, "assigned:" + row.AssignedTo: pending && row.AssignedTo != "",
		"took:" + tally.WaitOf(r.DecidedAt.Sub(row.RequestedAt)).Label: r.Status == approval.Decided,
	} {
		if applies {
			terms = append(terms, term)
		}
	}
	if pending {
		terms = slices.Concat(terms, prefixed(row.Kind+"-awaits:", row.OpenRoles...), prefixed("barred:", row.Barred...))
	}
	slices.Sort(terms)
	return slices.Compact(terms)
}

// prefixed makes a term of each value that is not empty.
func prefixed(prefix string, values ...string) []string {
	terms := []string{}
	for _, value := range values {
		if value != "" {
			terms = append(terms, prefix+value)
		}
	}
	return terms
}

// makerTerms finds the requests of either kind that one of names made.
func makerTerms(names ...string) []string {
	return append(prefixed("action-maker:", names...), prefixed("control-maker:", names...)...)
}

// termFilter selects the requests that have one of anyOf, all of allOf and none of noneOf.
type termFilter struct{ anyOf, allOf, noneOf []string }

func (f termFilter) terms() []string { return slices.Concat(f.anyOf, f.allOf, f.noneOf) }

// requestSets says which requests have some terms, by their numbers, as of one moment.
type requestSets map[string][]db.RequestSet

func readRequestSets(ctx context.Context, q *db.Queries, terms ...[]string) (requestSets, error) {
	rows, err := q.RequestSets(ctx, slices.Concat(terms...))
	if err != nil {
		return nil, fmt.Errorf("look requests up: %w", err)
	}
	sets := requestSets{}
	for _, row := range rows {
		sets[row.Term] = append(sets[row.Term], row)
	}
	return sets, nil
}

func (sets requestSets) withAny(terms ...string) (found search.Set) {
	for _, term := range terms {
		for _, row := range sets[term] {
			found = search.AppendBlock(found, row.Block, row.Members)
		}
	}
	return found
}

func (sets requestSets) matching(f termFilter) search.Set {
	found := sets.withAny(f.anyOf...).Without(sets.withAny(f.noneOf...))
	for _, term := range f.allOf {
		found = found.And(sets.withAny(term))
	}
	return found
}

// during returns the requests whose time must be in period, and those whose time may be.
// It needs the sets of termPending and termEnded.
func (sets requestSets) during(period search.Period) (sure, possible search.Set) {
	for _, row := range slices.Concat(sets[termPending], sets[termEnded]) {
		open := period.To.IsZero()
		if !row.Earliest.Before(period.From) && (open || row.Latest.Before(period.To)) {
			sure = search.AppendBlock(sure, row.Block, row.Members)
		}
		if !row.Latest.Before(period.From) && (open || row.Earliest.Before(period.To)) {
			possible = search.AppendBlock(possible, row.Block, row.Members)
		}
	}
	return sure, possible
}

// openedIn keeps the requests that the scan's entries opened.
func openedIn(ctx context.Context, q *db.Queries, requests search.Set, scan Scan) (_ search.Set, err error) {
	from, to := int64(0), int64(math.MaxInt64)
	if scan.From > 0 {
		from, err = q.RequestNumberAt(ctx, scan.From)
	}
	if scan.To > 0 && err == nil {
		to, err = q.RequestNumberAt(ctx, scan.To)
	}
	return requests.Between(from, to), err
}
