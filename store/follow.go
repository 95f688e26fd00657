package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/store/db"
)

// followKeys is for queries that only read a range of the ledger and look rows up by key. The
// planner's statistics lag behind a growing ledger, and compiling takes longer than such a query.
const followKeys = `SET LOCAL enable_seqscan = off; SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0`

// following begins a follower's step. The planner takes the ledger's newest range for a few rows, and would sort it.
var following = pgx.TxOptions{BeginQuery: "BEGIN; SET LOCAL enable_sort = off; " + followKeys}

// follow takes the follower called name one step along the ledger. derive is given the
// entries from from on, before to, at most step of them, and returns how far it got. What
// it writes commits together with the cursor, without the ledger lock.
//
// follow returns the cursor, and whether it moved. It does not move when there is
// nothing new, or while another replica is taking the step.
func (s *Store) follow(
	ctx context.Context, name string, step int64, derive func(tx pgx.Tx, from, to int64) (int64, error),
) (next int64, moved bool, err error) {
	if next, err = s.q.StartCursor(ctx, name); err != nil {
		return 0, false, fmt.Errorf("start the cursor for %s: %w", name, err)
	}
	err = pgx.BeginTxFunc(ctx, s.pool, following, func(tx pgx.Tx) error {
		q := db.New(tx)
		cursor, err := q.TakeCursor(ctx, name)
		if errors.Is(err, pgx.ErrNoRows) {
			return nil
		}
		if next = cursor.NextIdx; err != nil || next >= cursor.Size {
			return err
		}
		reached, err := derive(tx, next, min(cursor.Size, next+step))
		if err != nil || reached == next {
			return err
		}
		next, moved = reached, true
		return q.MoveCursor(ctx, name, next)
	})
	if err != nil {
		return 0, false, fmt.Errorf("follow the ledger for %s: %w", name, err)
	}
	return next, moved, nil
}
