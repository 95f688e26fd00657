package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/internal/tally"
	"github.com/countersign-desk/countersign/store/db"
)

// requestMatches is the requests that a filter selects: all of sure, and the others
// of possible that pass check. Only a period, a time to decide and a hold leave such others.
type requestMatches struct {
	sure, possible search.Set
	check          condition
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
	sets, err := readRequestSets(ctx, q, wanted.terms(), across, []string{termPending, termEnded})
	if err != nil {
		return m, err
	}
	m.sure = sets.matching(wanted)
	m.possible, m.check = m.sure, condition{}.during(requestTime, f.Period)
	m.keep(sets.during(f.Period))
	if f.TookAtLeast > 0 {
		m.check = m.check.and("r.decided_at - r.requested_at >= %s", f.TookAtLeast)
	}
	if f.TookUnder > 0 {
		m.check = m.check.and("r.decided_at - r.requested_at < %s", f.TookUnder)
	}
	if f.TookAtLeast > 0 || f.TookUnder > 0 {
		m.keep(sets.withAny(within...), sets.withAny(across...))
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
		only(q.RequestNumbersBySession(ctx, []string{f.SessionID}))
	}
	if f.Hold == "" || err != nil {
		return err
	}
	holds, err := q.HoldNames(ctx, manySessions, f.Hold)
	if err != nil {
		return err
	}
	held, err := requestsNear(ctx, q, holds)
	m.keep(nil, held)
	m.check = m.check.and("EXISTS (SELECT FROM held_requests h WHERE h.hold_id = %s AND h.request_id = r.id OFFSET 0)", f.Hold)
	return err
}

func termFilterOf(ctx context.Context, q *db.Queries, f search.RequestFilter) (termFilter, error) {
	wanted := termFilter{anyOf: []string{termPending, termEnded}, allOf: slices.Concat(
		prefixed("agent:", f.AgentID), prefixed("tool:", f.Tool), prefixed("rule:", f.Rule),
		prefixed("outcome:", f.Outcome), prefixed("ballot:", f.Ballot),
	)}
	for term, answer := range map[string]string{"overridden": f.Override, "claimed": f.Claimed} {
		switch answer {
		case "true":
			wanted.allOf = append(wanted.allOf, term)
		case "false":
			wanted.noneOf = append(wanted.noneOf, term)
		}
	}
	if f.Claimed != "" {
		wanted.noneOf = append(wanted.noneOf, "control")
	}
	if f.Reviewer == "" {
		return wanted, nil
	}
	people, err := q.PeopleCalled(ctx, f.Reviewer, identity.Handle(f.Reviewer))
	if err != nil {
		return wanted, fmt.Errorf("find the reviewer: %w", err)
	}
	if wanted.anyOf = prefixed("reviewer:", people...); f.Ballot != "" {
		wanted.anyOf = prefixed(f.Ballot+"-by:", people...)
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
