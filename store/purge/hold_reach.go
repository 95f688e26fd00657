package purge

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/lineage"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/index"
	"github.com/countersign-desk/countersign/store/writer"
)

// heldAtOnce is how many entries one statement tries against a hold.
const heldAtOnce = 8192

var errHoldBehind = errors.New("a hold reaches further than can be followed in a moment")

// ReachHolds finds the sessions and the lineage that the holds have come to cover since it last ran.
func (s *Store) ReachHolds(ctx context.Context) error {
	holds, err := s.db.Q.HoldsToReach(ctx)
	for _, hold := range holds {
		links, linksErr := s.linksOf(ctx, hold)
		if linksErr == nil {
			linksErr = s.reach(ctx, s.db.Quick, hold, links, lineage.NoLimit)
		}
		err = errors.Join(err, linksErr)
	}
	if err != nil {
		return fmt.Errorf("find what holds cover: %w", err)
	}
	return nil
}

// reachLatest is ReachHolds under the ledger lock, where it must not take long.
func (s *Store) reachLatest(ctx context.Context, tx *writer.SQLTx) error {
	holds, err := tx.Q.HoldsToReach(ctx)
	if err != nil {
		return err
	}
	for _, hold := range holds {
		if hold.Size-hold.ReachedIdx > heldAtOnce {
			return errHoldBehind
		}
		if err := s.reach(ctx, tx.Conn, hold, index.Candidates{}, 2*heldAtOnce); err != nil {
			return err
		}
	}
	return nil
}

// linksOf asks the search index where a hold's names appear, if it has a long way to go.
func (s *Store) linksOf(ctx context.Context, hold db.HoldsToReachRow) (index.Candidates, error) {
	if hold.Size-hold.ReachedIdx <= heldAtOnce {
		return index.Candidates{}, nil
	}
	names, err := s.db.Q.HoldNames(ctx, 0, hold.ID)
	if err != nil || len(names) == 0 { // it may just have lapsed
		return index.Candidates{End: hold.Size}, err
	}
	return s.index.FindAny(ctx, linkFilters(names[0], search.Filter{}), hold.ReachedIdx)
}

// reach brings a hold up to hold.Size. It reads links, and every entry after their end.
// It returns errHoldBehind if the trace from there has more than limit nodes.
func (s *Store) reach(ctx context.Context, conn db.DBTX, hold db.HoldsToReachRow, links index.Candidates, limit int) error {
	q := db.New(conn)
	var naming []int64
	read := func(indexes []int64) error {
		found, err := q.EntriesNamingHeld(ctx, hold.ID, indexes)
		naming = append(naming, found...)
		return errors.Join(err, q.ReachSessions(ctx, hold.ID, indexes))
	}
	err := links.Each(read)
	for next := max(links.End, hold.ReachedIdx); err == nil && next < hold.Size; {
		var indexes []int64
		for ; next < hold.Size && len(indexes) < heldAtOnce; next++ {
			indexes = append(indexes, next)
		}
		err = read(indexes)
	}
	if err == nil && hold.NamesRecords {
		err = s.holdTrace(ctx, conn, hold, naming, limit)
	}
	if err != nil {
		return err
	}
	return q.SetReached(ctx, hold.Size, hold.ID)
}

// holdTrace holds what the trace of a hold's record ids has gained, and each session in it, as a chain of custody has them.
func (s *Store) holdTrace(ctx context.Context, conn db.DBTX, hold db.HoldsToReachRow, naming []int64, limit int) error {
	q := db.New(conn)
	derived, err := q.LineageAfterHeld(ctx, hold.ReachedIdx, hold.Size, hold.ID)
	if err != nil {
		return err
	}
	var gained lineage.Trace
	if len(naming)+len(derived) > 0 {
		gained, err = s.trace.Reach(ctx, conn, naming, derived, limit)
	}
	if gained.Truncated {
		return errHoldBehind
	}
	for nodes := range slices.Chunk(gained.Nodes, heldAtOnce) {
		err = errors.Join(err, q.HoldNodes(ctx, nodeRows(hold.ID, nodes)))
	}
	for sessions := range slices.Chunk(gained.Sessions, heldAtOnce) {
		ids := database.ColumnOf(sessions, func(s *lineage.Session) string { return s.SessionID })
		agents := database.ColumnOf(sessions, func(s *lineage.Session) string { return s.AgentID })
		err = errors.Join(err, q.HoldWholeSessions(ctx, hold.ID, ids, agents))
	}
	return errors.Join(err, q.ReachCallees(ctx, hold.ID))
}

func nodeRows(holdID string, nodes []*lineage.Node) db.HoldNodesParams {
	const awaited = -1
	rows := db.HoldNodesParams{HoldID: holdID}
	for _, n := range nodes {
		index := n.Index
		if n.Status == lineage.Unknown {
			index = awaited
		}
		rows.Idxs, rows.Keys, rows.Enters = append(rows.Idxs, index), append(rows.Keys, n.Key), append(rows.Enters, n.Enters)
	}
	return rows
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
