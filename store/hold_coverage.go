package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/retention"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/db"
)

const (
	// quickEntries is how many entries are tried against holds AtOnce.
	quickEntries = 5000
	// What these cost, in entries read.
	requestCost, sessionCost = 10, 50

	anyHold = ""
)

// EntryCounts is how many entries there are of each kind.
type EntryCounts map[string]int64

// Total is their sum.
func (c EntryCounts) Total() (total int64) {
	for _, n := range c {
		total += n
	}
	return total
}

// Coverage is how much a hold covers so far.
type Coverage struct {
	Kinds    EntryCounts
	Requests int64
	// Uncounted says that it was too much to count AtOnce. All that is known then is
	// AtLeast: the entries that the search index lists under the hold's own names.
	Uncounted bool
	AtLeast   int64
}

// Coverage says how much a hold with this scope would cover. It places the hold, counts, and rolls back.
func (s *Store) Coverage(ctx context.Context, scope retention.Scope, effort Effort) (Coverage, error) {
	if err := scope.Check(); err != nil {
		return Coverage{}, err
	}
	draft := holdRow(scope)
	return s.countHeld(ctx, func(q *db.Queries) (c Coverage, err error) {
		head, err := readHead(ctx, q)
		if err = errors.Join(err, q.AddHold(ctx, draft)); err != nil {
			return c, err
		}
		names, err := q.HoldNames(ctx, 0, draft.ID)
		if err != nil {
			return c, err
		}
		if effort == AtOnce {
			if _, links, err := s.countIndexed(ctx, linkFilters(names[0], search.Filter{})); err != nil || links > quickEntries {
				return s.uncounted(ctx, names, err)
			}
		}
		if err := s.reach(ctx, q, db.HoldsToReachRow{ID: draft.ID, Size: head.Size}); err != nil {
			return c, err
		}
		return s.heldBy(ctx, q, draft.ID, nil, effort)
	})
}

// CoverageOf says how much a hold covers.
func (s *Store) CoverageOf(ctx context.Context, id string, effort Effort) (Coverage, error) {
	_, err := getHold(ctx, s.q, id)
	if err = errors.Join(err, s.ReachHolds(ctx)); err != nil {
		return Coverage{}, err
	}
	return s.countHeld(ctx, func(q *db.Queries) (Coverage, error) { return s.heldBy(ctx, q, id, nil, effort) })
}

// countHeld counts in a transaction that it rolls back.
func (s *Store) countHeld(ctx context.Context, count func(*db.Queries) (Coverage, error)) (c Coverage, err error) {
	tx, err := s.pool.BeginTx(ctx, pgx.TxOptions{BeginQuery: "BEGIN; SET LOCAL plan_cache_mode = force_generic_plan; " + followKeys})
	if err == nil {
		defer func() { _ = tx.Rollback(ctx) }()
		c, err = count(db.New(tx))
	}
	if err != nil {
		return c, fmt.Errorf("count what a hold covers: %w", err)
	}
	return c, nil
}

// heldBy counts what one hold covers, or anyHold. With expired, it counts only what is as old as that.
func (s *Store) heldBy(ctx context.Context, q *db.Queries, id string, expired *retention.Cutoffs, effort Effort) (Coverage, error) {
	c := Coverage{Kinds: EntryCounts{}}
	holds, err := q.HoldNames(ctx, manySessions, id)
	if err != nil || len(holds) == 0 { // a hold that has lapsed covers nothing
		return c, err
	}
	requests, err := requestsNear(ctx, q, holds)
	if err != nil {
		return c, err
	}
	if effort == AtOnce {
		if quick, err := s.quickToCount(ctx, holds, requests); !quick {
			if expired != nil {
				holds = nil // the index does not know which of their entries are that old
			}
			return s.uncounted(ctx, holds, err)
		}
	}

	among := db.CountHeldAmongParams{HoldID: id}
	if expired != nil {
		among.EntriesCutoff, among.LineageCutoff = &expired.Entries, &expired.Lineage
	}
	for numbers := range requests.Chunks(false, heldAtOnce, heldAtOnce) {
		rows, err := q.CountHeldRequests(ctx, db.CountHeldRequestsParams{
			Numbers: numbers, HoldID: id, EntriesCutoff: among.EntriesCutoff, LineageCutoff: among.LineageCutoff,
		})
		if err != nil {
			return c, err
		}
		for _, row := range rows {
			c.Requests += row.Requests
			c.Kinds[row.Kind] += row.Entries
		}
	}
	_, err = s.eachCandidate(ctx, coverFilters(holds), 0, func(indexes []int64) error {
		among.Idxs = indexes
		rows, err := q.CountHeldAmong(ctx, among)
		for _, row := range rows {
			c.Kinds[row.Kind] += row.Entries
		}
		return err
	})
	return c, err
}

func (s *Store) quickToCount(ctx context.Context, holds []db.HoldNamesRow, requests search.Set) (bool, error) {
	head, err := readHead(ctx, s.slowQ)
	if err != nil || head.Size <= quickEntries {
		return err == nil, err
	}
	cost := int64(requestCost * requests.Len())
	for _, h := range holds {
		cost += int64(sessionCost * (len(h.Sessions) + len(h.Reached)))
	}
	if cost > quickEntries {
		return false, nil
	}
	_, entries, err := s.countIndexed(ctx, coverFilters(holds))
	return err == nil && cost+entries <= quickEntries, err
}

func (s *Store) uncounted(ctx context.Context, holds []db.HoldNamesRow, err error) (Coverage, error) {
	c := Coverage{Uncounted: true}
	if err == nil && len(holds) > 0 {
		c.AtLeast, _, err = s.countIndexed(ctx, namedFilters(holds[0]))
	}
	return c, err
}
