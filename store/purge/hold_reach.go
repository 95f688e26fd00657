package purge

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/index"
	"github.com/countersign-desk/countersign/store/writer"
)

// heldAtOnce is how many entries one statement tries against a hold.
const heldAtOnce = 8192

var errHoldBehind = errors.New("a hold has yet to find its sessions")

// ReachHolds finds the sessions that the holds have come to cover since it last ran.
func (s *Store) ReachHolds(ctx context.Context) error {
	holds, err := s.db.Q.HoldsToReach(ctx)
	for _, hold := range holds {
		err = errors.Join(err, s.reach(ctx, s.db.Q, hold))
	}
	if err != nil {
		return fmt.Errorf("find the sessions that holds cover: %w", err)
	}
	return nil
}

// reach asks the search index about a long way, and reads the rest.
func (s *Store) reach(ctx context.Context, q *db.Queries, hold db.HoldsToReachRow) error {
	if hold.Size-hold.ReachedIdx <= heldAtOnce {
		return reachByReading(ctx, q, hold)
	}
	names, err := q.HoldNames(ctx, 0, hold.ID)
	if err != nil || len(names) == 0 { // it may just have lapsed
		return err
	}
	links, err := s.index.FindAny(ctx, linkFilters(names[0], search.Filter{}), hold.ReachedIdx)
	if err != nil {
		return err
	}
	return reachThrough(ctx, q, hold, links)
}

func reachThrough(ctx context.Context, q *db.Queries, hold db.HoldsToReachRow, links index.Candidates) error {
	if err := links.Each(func(indexes []int64) error { return q.ReachSessions(ctx, hold.ID, indexes) }); err != nil {
		return err
	}
	hold.ReachedIdx = links.End
	return reachByReading(ctx, q, hold)
}

func reachByReading(ctx context.Context, q *db.Queries, hold db.HoldsToReachRow) error {
	for next := hold.ReachedIdx; next < hold.Size; {
		var indexes []int64
		for ; next < hold.Size && len(indexes) < heldAtOnce; next++ {
			indexes = append(indexes, next)
		}
		if err := q.ReachSessions(ctx, hold.ID, indexes); err != nil {
			return err
		}
	}
	if err := q.ReachCallees(ctx, hold.ID); err != nil {
		return err
	}
	return q.SetReached(ctx, hold.Size, hold.ID)
}

// reachHolds is ReachHolds under the ledger lock, where it must not take long.
func reachHolds(ctx context.Context, tx *writer.SQLTx) error {
	holds, err := tx.Q.HoldsToReach(ctx)
	if err != nil {
		return err
	}
	for _, hold := range holds {
		if hold.Size-hold.ReachedIdx > heldAtOnce {
			return errHoldBehind
		}
		if err := reachByReading(ctx, tx.Q, hold); err != nil {
			return err
		}
	}
	return nil
}

// linkFilters select, within base, the entries that tie a session to a hold.
func linkFilters(names db.HoldNamesRow, base search.Filter) []search.Filter {
	return eitherOf(base, map[search.Field][]string{search.RecordID: names.RecordIds, search.UserID: names.Users, search.Owner: names.Users})
}

// eitherOf returns a filter for each field that has values.
func eitherOf(base search.Filter, values map[search.Field][]string) (filters []search.Filter) {
	for field, some := range values {
		if len(some) > 0 {
			filters = append(filters, base.With(field, some...))
		}
	}
	return filters
}

// ReachHold makes the views held_entries and held_requests complete for one hold.
// It refuses one that has lapsed, whose empty list would read as if nothing had been held.
func (s *Store) ReachHold(ctx context.Context, id string) error {
	hold, err := s.Hold(ctx, id)
	if err != nil {
		return err
	}
	if hold.Lapsed {
		return fault.Conflict("hold_lapsed", "This hold was released and has lapsed, so it no longer covers anything.")
	}
	return s.ReachHolds(ctx)
}

// HeldIndexes lists the entries from up to to that a hold covered at the last ReachHold, oldest first.
func (s *Store) HeldIndexes(ctx context.Context, id string, from, to int64) (indexes []int64, err error) {
	// Not on a read replica, which may lack what ReachHold has just found.
	err = database.ReadSnapshot(ctx, s.db.Quick, func(tx pgx.Tx) error {
		indexes, err = db.New(tx).HeldIndexes(ctx, id, from, to)
		return err
	})
	return indexes, err
}
