package index

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/internal/tally"
	"github.com/countersign-desk/countersign/store/db"
)

// Every request has one of these two, and got it at the time by which lists filter it.
const (
	TermPending = "outcome:pending"
	TermEnded   = "outcome:" + search.Ended
)

// TermPassedUp marks a request that a person escalated. The gate finds it by that.
const TermPassedUp = "passed_up"

// KindOfRequest is "control" for an admin's change, and "action" for an agent's.
func KindOfRequest(r *approval.Request) string {
	if r.Control != nil {
		return "control"
	}
	return "action"
}

// AssigneeOf is the id of the person to whom a request is assigned, if any.
func AssigneeOf(r *approval.Request) string {
	if r.AssignedTo == nil {
		return ""
	}
	return r.AssignedTo.ID
}

// TermsOfRequest is everything by which a list finds a request, or lets someone see it.
func TermsOfRequest(r *approval.Request) []string {
	kind, roles, pending := KindOfRequest(r), r.Roles(), r.Status == approval.Pending
	terms := slices.Concat(
		[]string{"agent:" + r.Action.AgentID, "tool:" + ledger.Column(r.Name()), "level:" + r.Action.Level.String()},
		Prefixed("rule:", r.Rules()...), Prefixed(kind+"-role:", roles...),
		Prefixed(kind+"-maker:", r.Makers...), Prefixed("reviewer:", r.Reviewers()...), r.MarkTerms(),
	)
	for _, step := range r.History {
		if step.IsBallot() {
			terms = append(terms, "ballot:"+step.What, step.What+"-by:"+step.By.ID)
		}
	}
	for _, t := range [...]struct {
		term    string
		applies bool
	}{
		{TermPending, pending}, {TermEnded, !pending}, {"outcome:" + r.Decision, !pending},
		{"control", r.Control != nil}, {approval.Revoked, r.Revoked}, {approval.SentBack, r.IsSentBack()},
		{"overridable", r.Overridable()}, {"overridden", r.Overridden()}, {"claimed", !r.ClaimedAt.IsZero()},
		{TermPassedUp, r.EscalatedTo != ""}, {"escalated", pending && len(roles) > 1}, {"assigned:" + AssigneeOf(r), pending && r.AssignedTo != nil},
		{"took:" + tally.WaitOf(r.DecidedAt.Sub(r.RequestedAt.Time)).Label, r.Status == approval.Decided},
	} {
		if t.applies {
			terms = append(terms, t.term)
		}
	}
	if pending {
		terms = slices.Concat(terms, Prefixed(kind+"-awaits:", r.OpenRoles()...), Prefixed("barred:", r.Finished()...))
	}
	slices.Sort(terms)
	return slices.Compact(terms)
}

// Prefixed makes a term of each value that is not empty.
func Prefixed(prefix string, values ...string) []string {
	terms := []string{}
	for _, value := range values {
		if value != "" {
			terms = append(terms, prefix+value)
		}
	}
	return terms
}

// MakerTerms finds the requests of either kind that one of names made.
func MakerTerms(names ...string) []string {
	return append(Prefixed("action-maker:", names...), Prefixed("control-maker:", names...)...)
}

// TermFilter selects the requests that have one of AnyOf, all of AllOf and none of NoneOf.
type TermFilter struct{ AnyOf, AllOf, NoneOf []string }

// WithOutcome narrows f to the requests whose approval.Fate has outcome, unless that is empty.
func (f TermFilter) WithOutcome(outcome string) TermFilter {
	if outcome == approval.Revoked || outcome == approval.SentBack {
		f.AllOf = append(f.AllOf, outcome)
		return f
	}
	if f.AllOf = append(f.AllOf, Prefixed("outcome:", outcome)...); outcome == approval.Approved || outcome == approval.Rejected {
		f.NoneOf = append(f.NoneOf, approval.Revoked, approval.SentBack)
	}
	return f
}

// Terms is all that the filter names.
func (f TermFilter) Terms() []string { return slices.Concat(f.AnyOf, f.AllOf, f.NoneOf) }

// RequestSets says which requests have some terms, by their numbers, as of one moment.
type RequestSets map[string][]db.RequestSet

// ReadRequestSets reads the sets of the terms.
func ReadRequestSets(ctx context.Context, q *db.Queries, terms ...[]string) (RequestSets, error) {
	rows, err := q.RequestSets(ctx, slices.Concat(terms...))
	if err != nil {
		return nil, fmt.Errorf("look requests up: %w", err)
	}
	sets := RequestSets{}
	for _, row := range rows {
		sets[row.Term] = append(sets[row.Term], row)
	}
	return sets, nil
}

// WithAny returns the requests that have one of the terms.
func (sets RequestSets) WithAny(terms ...string) (found search.Set) {
	for _, term := range terms {
		for _, row := range sets[term] {
			found = search.AppendBlock(found, row.Block, row.Members)
		}
	}
	return found
}

// Matching returns the requests that f selects.
func (sets RequestSets) Matching(f TermFilter) search.Set {
	found := sets.WithAny(f.AnyOf...).Without(sets.WithAny(f.NoneOf...))
	for _, term := range f.AllOf {
		found = found.And(sets.WithAny(term))
	}
	return found
}

// During returns the requests whose time must be in period, and those whose time may be.
// It needs the sets of TermPending and TermEnded.
func (sets RequestSets) During(period search.Period) (sure, possible search.Set) {
	for _, row := range slices.Concat(sets[TermPending], sets[TermEnded]) {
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

// OpenedIn keeps the requests that the scan's entries opened.
func OpenedIn(ctx context.Context, q *db.Queries, requests search.Set, scan Scan) (_ search.Set, err error) {
	from, to := int64(0), int64(math.MaxInt64)
	if scan.From > 0 {
		from, err = q.RequestNumberAt(ctx, scan.From)
	}
	if scan.To > 0 && err == nil {
		to, err = q.RequestNumberAt(ctx, scan.To)
	}
	return requests.Between(from, to), err
}
