package desk

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/internal/tally"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/index"
	"github.com/countersign-desk/countersign/store/purge"
)

// requestMatches is the requests that a filter selects: all of sure, and the others
// of possible that pass check. Only a period, a time to decide and a hold leave such others.
type requestMatches struct {
	sure, possible search.Set
	check          database.Condition
}

func (m *requestMatches) keep(sure, possible search.Set) {
	m.sure, m.possible = m.sure.And(sure), m.possible.And(possible)
}

func matchRequests(ctx context.Context, q *db.Queries, f search.RequestFilter) (m requestMatches, err error) {
	wanted, err := termFilterOf(ctx, q, f)
	if err != nil {
		return m, err
	}
	within, across := tookTerms(f)
	sets, err := index.ReadRequestSets(ctx, q, wanted.Terms(), across, []string{index.TermPending, index.TermEnded})
	if err != nil {
		return m, err
	}
	m.sure = sets.Matching(wanted)
	m.possible, m.check = m.sure, database.Condition{}.During(requestTime, f.Period)
	m.keep(sets.During(f.Period))
	if f.TookAtLeast > 0 {
		m.check = m.check.And("r.decided_at - r.requested_at >= %s", f.TookAtLeast)
	}
	if f.TookUnder > 0 {
		m.check = m.check.And("r.decided_at - r.requested_at < %s", f.TookUnder)
	}
	if f.TookAtLeast > 0 || f.TookUnder > 0 {
		m.keep(sets.WithAny(within...), sets.WithAny(across...))
	}
	return m, m.lookUp(ctx, q, f)
}

// lookUp applies the parts of a filter that are not terms.
func (m *requestMatches) lookUp(ctx context.Context, q *db.Queries, f search.RequestFilter) (err error) {
	only := func(numbers []int64, lookupErr error) {
		err = errors.Join(err, lookupErr)
		found := search.SetOf(numbers...)
		m.keep(found, found)
	}
	if f.RequestID != "" {
		only(q.RequestNumbersByID(ctx, f.RequestID))
	}
	if f.SessionID != "" {
		only(q.RequestNumbersBySession(ctx, search.Spellings(f.SessionID)))
	}
	if f.Hold == "" || err != nil {
		return err
	}
	holds, err := q.HoldNames(ctx, purge.ManySessions, f.Hold)
	if err != nil {
		return err
	}
	held, err := purge.RequestsNear(ctx, q, holds)
	m.keep(nil, held)
	m.check = m.check.And("EXISTS (SELECT FROM held_requests h WHERE h.hold_id = %s AND h.request_id = r.id OFFSET 0)", f.Hold)
	return err
}

func termFilterOf(ctx context.Context, q *db.Queries, f search.RequestFilter) (index.TermFilter, error) {
	wanted := index.TermFilter{AnyOf: []string{index.TermPending, index.TermEnded}, AllOf: slices.Concat(
		index.Prefixed("agent:", f.AgentID), index.Prefixed("tool:", f.Tool), index.Prefixed("rule:", f.Rule),
		index.Prefixed("outcome:", f.Decision), index.Prefixed("ballot:", f.Ballot),
	)}.WithOutcome(f.Outcome)
	for term, answer := range map[string]string{"overridden": f.Override, "claimed": f.Claimed} {
		switch answer {
		case "true":
			wanted.AllOf = append(wanted.AllOf, term)
		case "false":
			wanted.NoneOf = append(wanted.NoneOf, term)
		}
	}
	if f.Claimed != "" {
		wanted.NoneOf = append(wanted.NoneOf, "control")
	}
	if f.Mark != "" {
		wanted.AllOf = append(wanted.AllOf, approval.MarkTerm(f.Mark, ""))
	}
	if f.Reviewer == "" {
		return wanted, nil
	}
	people, err := q.PeopleCalled(ctx, f.Reviewer, identity.Handle(f.Reviewer))
	if err != nil {
		return wanted, fmt.Errorf("find the reviewer: %w", err)
	}
	if wanted.AnyOf = index.Prefixed("reviewer:", people...); f.Ballot != "" {
		wanted.AnyOf = index.Prefixed(f.Ballot+"-by:", people...)
	}
	if slices.Contains(approval.BallotMarks, f.Mark) {
		if len(people) == 1 {
			wanted.AllOf = append(wanted.AllOf, wanted.AnyOf...)
		}
		wanted.AnyOf = database.ColumnOf(people, func(id *string) string { return approval.MarkTerm(f.Mark, *id) })
	}
	return wanted, nil
}

// tookTerms names the bands of the time to decide that lie within the filter's, and those that meet it at all.
func tookTerms(f search.RequestFilter) (within, across []string) {
	if f.TookAtLeast == 0 && f.TookUnder == 0 {
		return nil, nil
	}
	for _, band := range tally.Waits {
		if band.AtLeast >= f.TookAtLeast && (f.TookUnder == 0 || band.Under > 0 && band.Under <= f.TookUnder) {
			within = append(within, "took:"+band.Label)
		}
		if (band.Under == 0 || band.Under > f.TookAtLeast) && (f.TookUnder == 0 || band.AtLeast < f.TookUnder) {
			across = append(across, "took:"+band.Label)
		}
	}
	return within, across
}
