package writer

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
)

// FollowerTx begins a follower's step. The planner takes the ledger's newest range for a few rows, and would sort it.
var FollowerTx = pgx.TxOptions{BeginQuery: "BEGIN; SET LOCAL enable_sort = off; " + database.PlanByKey}

// Follow takes the follower called name one step along the ledger. derive is given the
// entries from from on, before to, at most step of them, and returns how far it got. What
// it writes commits together with the cursor, without the ledger lock.
//
// Follow returns the cursor, and whether it moved. It does not move when there is
// nothing new, or while another replica is taking the step.
func (w *Writer) Follow(
	ctx context.Context, name string, step int64, derive func(tx pgx.Tx, from, to int64) (int64, error),
) (next int64, moved bool, err error) {
	if next, err = w.db.Q.StartCursor(ctx, name); err != nil {
		return 0, false, fmt.Errorf("start the cursor for %s: %w", name, err)
	}
	err = pgx.BeginTxFunc(ctx, w.db.Quick, FollowerTx, func(tx pgx.Tx) error {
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
