package integrity

import (
	"context"
	"errors"
	"math"
	"strings"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/dashboard"
	"github.com/countersign-desk/countersign/store/purge"
	"github.com/countersign-desk/countersign/store/writer"
)

// Halt is for a rollback that no server can notice, as on a new machine. AcknowledgeRollback can then follow.
func (s *Store) Halt(ctx context.Context) error {
	return s.db.Q.HaltUnlessHalted(ctx, "an operator has said that history was lost")
}

// AcknowledgeRollback lets a halted ledger go on: see writer.Writer.Restart. It ends the
// live requests and everyone's sessions, and stops agents and purges until an admin has looked.
func (s *Store) AcknowledgeRollback(ctx context.Context, reason string, acceptDamage bool) (record writer.Rollback, err error) {
	err = s.writer.Restart(ctx, acceptDamage, func(tx *writer.SQLTx, found writer.Rollback) error {
		record = found
		record.Reason = strings.TrimSpace(reason)
		if err := forgetCutTail(ctx, tx, record); err != nil {
			return err
		}
		lostAt, err := tx.Q.RecordedAt(ctx, record.Kept-1)
		if err != nil {
			return err
		}
		err = s.endLive(ctx, tx, "The ledger was rolled back.", lostAt, func(ended Ended) {
			record.Cancelled, record.Revoked = ended.Cancelled, ended.Revoked
			tx.Record(ledger.KindRollback, identity.Command(), record)
		})
		if err != nil {
			return err
		}
		return tx.Q.SetAgentsStopped(ctx, true)
	})
	return record, err
}

// forgetCutTail removes what was derived from the entries that were not kept. Only a damaged ledger has any.
func forgetCutTail(ctx context.Context, tx *writer.SQLTx, record writer.Rollback) error {
	kept := record.Kept
	if record.Damaged {
		if err := tx.Q.ForgetCutReplays(ctx, kept); err != nil {
			return err
		}
	}
	return errors.Join(
		tx.Q.ForgetCutTail(ctx, kept, dashboard.Cursor, purge.Block), // before the cursors move
		tx.Q.PullCursorsBack(ctx, kept), tx.Q.DropSearchRuns(ctx, kept, math.MaxInt64),
	)
}
