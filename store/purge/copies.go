package purge

import (
	"context"
	"errors"
	"fmt"

	"github.com/countersign-desk/countersign/store/dashboard"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/index"
	"github.com/countersign-desk/countersign/store/writer"
)

// forgetCopies removes what other tables hold of the entries at indexes, which ascend.
// The entries still have their bodies and columns. Every table that copies anything
// from an entry needs a line here.
func (s *Store) forgetCopies(ctx context.Context, tx *writer.SQLTx, indexes []int64) error {
	for _, forget := range []func(context.Context, *writer.SQLTx, []int64) error{
		dashboard.Forget, // first, since it reads the requests
		index.Forget,
		s.forgetSteps,
		forgetRows,
	} {
		if err := forget(ctx, tx, indexes); err != nil {
			return fmt.Errorf("remove the copies of entries from %d: %w", indexes[0], err)
		}
	}
	return nil
}

func (s *Store) forgetSteps(ctx context.Context, tx *writer.SQLTx, indexes []int64) error {
	sessions, err := tx.Q.GateSessionsOf(ctx, indexes)
	if err != nil || len(sessions) == 0 {
		return err
	}
	steps := db.ForgetStepsParams{Idxs: indexes, Lowest: indexes[0], Highest: indexes[len(indexes)-1]}
	for _, session := range sessions {
		steps.Keys = append(steps.Keys, s.sessions.Key(session.AgentID, session.SessionID))
	}
	return tx.Q.ForgetSteps(ctx, steps)
}

func forgetRows(ctx context.Context, tx *writer.SQLTx, indexes []int64) error {
	if err := tx.Q.ForgetLineage(ctx, indexes); err != nil {
		return err
	}
	return errors.Join(tx.Q.ForgetAlerts(ctx, indexes), tx.Q.ForgetRows(ctx, indexes))
}
