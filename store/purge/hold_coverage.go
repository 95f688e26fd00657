package purge

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/lineage"
	"github.com/countersign-desk/countersign/internal/retention"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/index"
	"github.com/countersign-desk/countersign/store/writer"
)

const (
	// quickEntries is how many entries are tried against holds index.Bounded.
	quickEntries = 8000
	// requestCost is what a request counts as, in entries.
	requestCost = 10

	anyHold = ""
)

// Coverage is how much a hold covers so far.
type Coverage struct {
	Kinds    index.EntryCounts
	Requests int64
	// Uncounted says that it was too much to count index.Bounded. All that is known then is
	// AtLeast: the entries that bear one of the hold's own names.
	Uncounted bool
	AtLeast   int64
}

// Coverage says how much a hold with this scope would cover. It places the hold, counts, and rolls back.
func (s *Store) Coverage(ctx context.Context, scope retention.Scope, limit index.ReadLimit) (Coverage, error) {
	if err := scope.Check(); err != nil {
		return Coverage{}, err
	}
	draft := holdRow(scope)
	return s.countHeld(ctx, func(tx pgx.Tx) (c Coverage, err error) {
		q := db.New(tx)
		head, err := writer.ReadHead(ctx, q)
		if err = errors.Join(err, q.AddHold(ctx, draft)); err != nil {
			return c, err
		}
		names, err := q.HoldNames(ctx, 0, draft.ID)
		if err != nil {
			return c, err
		}
		links, err := s.index.FindAny(ctx, linkFilters(names[0], search.Filter{}), 0)
		if err != nil || limit == index.Bounded && index.SizeOf(links.Possible) > quickEntries/2 { // these are read twice
			return s.uncounted(ctx, names, err)
		}
		nodes := lineage.NoLimit
		if limit == index.Bounded {
			nodes = quickEntries
		}
		err = s.reach(ctx, tx, db.HoldsToReachRow{ID: draft.ID, Size: head.Size, NamesRecords: len(scope.RecordIDs) > 0}, links, nodes)
		if errors.Is(err, errHoldBehind) {
			return s.uncounted(ctx, names, nil)
		} else if err != nil {
			return c, err
		}
		return s.heldBy(ctx, q, draft.ID, nil, limit)
	})
}

// CoverageOf says how much a hold covers.
func (s *Store) CoverageOf(ctx context.Context, id string, limit index.ReadLimit) (Coverage, error) {
	_, err := getHold(ctx, s.db.Q, id)
	if err = errors.Join(err, s.ReachHolds(ctx)); err != nil {
		return Coverage{}, err
	}
	return s.countHeld(ctx, func(tx pgx.Tx) (Coverage, error) { return s.heldBy(ctx, db.New(tx), id, nil, limit) })
}

// countHeld counts in a transaction that it rolls back.
func (s *Store) countHeld(ctx context.Context, count func(pgx.Tx) (Coverage, error)) (c Coverage, err error) {
	tx, err := s.db.Quick.BeginTx(ctx, pgx.TxOptions{BeginQuery: "BEGIN; SET LOCAL plan_cache_mode = force_generic_plan; " + database.PlanByKey})
	if err == nil {
		defer func() { _ = tx.Rollback(ctx) }()
		c, err = count(tx)
	}
	if err != nil {
		return c, fmt.Errorf("count what a hold covers: %w", err)
	}
	return c, nil
}

// heldBy counts what one hold covers, or anyHold. With expired, it counts only what is as old as that.
func (s *Store) heldBy(ctx context.Context, q *db.Queries, id string, expired *retention.Cutoffs, limit index.ReadLimit) (Coverage, error) {
	c := Coverage{Kinds: index.EntryCounts{}}
	holds, err := q.HoldNames(ctx, ManySessions, id)
	if err != nil || len(holds) == 0 { // a hold that has lapsed covers nothing
		return c, err
	}
	requests, err := RequestsNear(ctx, q, holds)
	if err != nil {
		return c, err
	}
	traced, err := tracedBy(ctx, q, holds, limit)
	if err != nil {
		return c, err
	}
	entries, within, err := s.entriesNear(ctx, holds, int64(requestCost*requests.Len()+len(traced)), limit)
	if !within {
		if expired != nil {
			holds = nil // the index does not know which of their entries are that old
		}
		return s.uncounted(ctx, holds, err)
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
	err = eachOfEither(entries, traced, func(indexes []int64) error {
		among.Idxs = indexes
		rows, err := q.CountHeldAmong(ctx, among)
		for _, row := range rows {
			c.Kinds[row.Kind] += row.Entries
		}
		return err
	})
	return c, err
}

// entriesNear finds where the holds' entries can be, unless counting them, on top of cost, is more than the limit allows.
func (s *Store) entriesNear(ctx context.Context, holds []db.HoldNamesRow, cost int64, limit index.ReadLimit) (c index.Candidates, within bool, err error) {
	head, err := writer.ReadHead(ctx, s.db.SlowQ)
	if err != nil {
		return c, false, err
	}
	bounded := limit == index.Bounded && head.Size > quickEntries
	// A session is looked up in every run of the index, and a lookup costs as much as two entries.
	runs := head.Size/search.LongSpan + head.Size%search.LongSpan/search.ShortSpan
	for _, h := range holds {
		cost += 2 * runs * int64(len(h.Sessions)+len(h.Reached))
	}
	if bounded && cost > quickEntries {
		return c, false, nil
	}
	c, err = s.index.FindAny(ctx, coverFilters(holds), 0)
	return c, err == nil && (!bounded || cost+index.SizeOf(c.Possible) <= quickEntries), err
}

func (s *Store) uncounted(ctx context.Context, holds []db.HoldNamesRow, err error) (Coverage, error) {
	var named index.Candidates
	if err == nil && len(holds) > 0 {
		named, err = s.index.FindAny(ctx, namedFilters(holds[0]), 0)
	}
	return Coverage{Uncounted: true, AtLeast: index.SizeOf(named.Sure)}, err
}
