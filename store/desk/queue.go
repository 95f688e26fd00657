package desk

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/index"
)

// fewQueued is so few matches that sorting them is quicker than walking the queue for a page of them.
const fewQueued = 500

// queueOf selects the pending requests that wait for p.
func queueOf(p identity.Person, f search.DeskFilter) index.TermFilter {
	wanted := index.TermFilter{
		AllOf:  termsOf(f),
		NoneOf: slices.Concat(index.MakerTerms(p.ID), index.MakerTerms(p.Handles...), index.Prefixed("barred:", p.ID), index.Prefixed("barred:", p.AsGrantee()...)),
	}
	if f.View == search.BreakGlass {
		if p.Has(identity.Override) {
			wanted.AnyOf, wanted.AllOf = []string{"overridable"}, append(wanted.AllOf, index.TermPending)
		}
		return wanted
	}
	for _, kind := range kindsDecidedBy(p) {
		wanted.AnyOf = append(wanted.AnyOf, index.Prefixed(kind+"-awaits:", p.Roles...)...)
	}
	if f.View == search.AssignedToMe {
		wanted.AllOf = append(wanted.AllOf, "assigned:"+p.ID)
	}
	return wanted
}

// inQueue is the rules' last word on a request that the terms have found.
func inQueue(r approval.Request, p identity.Person, f search.DeskFilter, now time.Time) bool {
	if f.View == search.BreakGlass {
		return r.AdmitsOverride(p, now) == nil
	}
	return r.Awaits(p, now)
}

func (at deskMoment) queued(wanted index.TermFilter) search.Set {
	return at.Matching(wanted).Without(search.SetOf(at.Overdue...))
}

// firstQueued returns the matches that expire first, one more than a page.
func (s *Store) firstQueued(ctx context.Context, at deskMoment, wanted index.TermFilter, after search.DeskCursor) (rows []db.DeskQueueRow, err error) {
	if !after.Expiry.After(at.Now) {
		after = search.DeskCursor{Expiry: at.Now}
	}
	numbers := at.queued(wanted).First(false, fewQueued+1)
	if len(numbers) > fewQueued {
		return s.db.Q.DeskQueue(ctx, db.DeskQueueParams{
			AnyOf: wanted.AnyOf, AllOf: append([]string{}, wanted.AllOf...), NoneOf: wanted.NoneOf,
			AfterExpiry: after.Expiry, AfterIdx: after.Index, MaxRows: deskPageSize + 1,
		})
	}
	sorted, err := s.db.Q.DeskQueueAmong(ctx, db.DeskQueueAmongParams{
		Numbers: numbers, AfterExpiry: after.Expiry, AfterIdx: after.Index, MaxRows: deskPageSize + 1,
	})
	for _, row := range sorted {
		rows = append(rows, db.DeskQueueRow(row))
	}
	return rows, err
}

func (s *Store) listQueue(
	ctx context.Context, p identity.Person, at deskMoment, wanted index.TermFilter, f search.DeskFilter,
) (_ []approval.Request, next search.DeskCursor, _ error) {
	rows, err := s.firstQueued(ctx, at, wanted, f.After)
	if err != nil {
		return nil, next, err
	}
	if len(rows) > deskPageSize {
		rows = rows[:deskPageSize]
		next = search.DeskCursor{Index: rows[deskPageSize-1].Idx, Expiry: rows[deskPageSize-1].ExpiresAt}
	}
	numbers := make([]int64, len(rows))
	for i, row := range rows {
		numbers[i] = row.Number
	}
	found, err := s.requestsAt(ctx, numbers, at.Now)
	return slices.DeleteFunc(found, func(r approval.Request) bool { return !inQueue(r, p, f, at.Now) }), next, err
}

// Arrivals counts what has come into one of p's queues since the ledger had the
// size seen. An escalation or an assignment brings an older request too.
func (s *Store) Arrivals(ctx context.Context, p identity.Person, f search.DeskFilter, seen int64) (int, error) {
	wanted, passedOn := queueOf(p, f), []string{"escalated", "assigned:" + p.ID}
	at, err := s.readDesk(ctx, wanted.Terms(), passedOn)
	if err != nil {
		return 0, err
	}
	queued := at.queued(wanted)
	opened, openedErr := index.OpenedIn(ctx, s.db.Q, queued, index.Scan{From: seen})
	older := queued.Without(opened).And(at.WithAny(passedOn...))
	brought, broughtErr := s.db.Q.DeskChangedSince(ctx, older.First(false, older.Len()), seen)
	if err := errors.Join(openedErr, broughtErr); err != nil {
		return 0, fmt.Errorf("count the arrivals: %w", err)
	}
	changed, err := approvals.DecodeAll(brought)
	changed = slices.DeleteFunc(changed, func(r approval.Request) bool {
		step, _ := r.Last(approval.Escalated, approval.Assigned)
		return step.Index < seen
	})
	return opened.Len() + len(changed), err
}

// NextRequest returns the id of the most urgent request that waits for p and is not assigned to another, or "".
// It keeps to f. A view that is no queue stands for all that waits.
func (s *Store) NextRequest(ctx context.Context, p identity.Person, f search.DeskFilter) (string, error) {
	wanted := queueOf(p, f)
	first := db.DeskNextParams{Person: p.ID, ExceptIds: []string{}, AnyOf: wanted.AnyOf, AllOf: append([]string{}, wanted.AllOf...), NoneOf: wanted.NoneOf}
	for range deskPageSize { // the terms only narrow the search; the rules have the last word
		row, err := s.db.Q.DeskNext(ctx, first)
		if errors.Is(err, pgx.ErrNoRows) {
			break
		} else if err != nil {
			return "", fmt.Errorf("read the queue: %w", err)
		}
		found, err := s.standingAt(ctx, [][]byte{row.State}, row.Now)
		if err != nil {
			return "", err
		}
		if inQueue(found[0], p, f, row.Now) {
			return found[0].ID, nil
		}
		first.ExceptIds = append(first.ExceptIds, found[0].ID)
	}
	return "", nil
}
