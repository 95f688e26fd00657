package integrity

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/dashboard"
	"github.com/countersign-desk/countersign/store/purge"
	"github.com/countersign-desk/countersign/store/writer"
)

// AcknowledgeRollback lets a halted ledger go on: see writer.Writer.Restart. It ends the
// live requests and everyone's sessions, and stops agents and purges until an admin has looked.
func (s *Store) AcknowledgeRollback(ctx context.Context, reason string, acceptDamage bool) (record writer.Rollback, err error) {
	err = s.writer.Restart(ctx, acceptDamage, func(tx *writer.SQLTx, found writer.Rollback) error {
		record = found
		record.Reason = strings.TrimSpace(reason)
		if err := forgetCutTail(ctx, tx, record); err != nil {
			return err
		}
		live, err := liveRequests(ctx, tx, &record)
		if err != nil {
			return err
		}
		tx.Record(ledger.KindRollback, identity.Command(), record)
		for _, r := range live {
			s.approvals.Put(tx.Tx, r, identity.Command())
		}
		return errors.Join(tx.Q.EndAllBrowserSessions(ctx), tx.Q.SetAgentsStopped(ctx, true), tx.Q.SetPurgesStopped(ctx, true))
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

// liveRequests returns the pending requests cancelled and the unclaimed approvals
// revoked: in the history that was lost, they may have been decided or spent.
func liveRequests(ctx context.Context, tx *writer.SQLTx, record *writer.Rollback) ([]approval.Request, error) {
	const why = "The ledger was rolled back."
	states, err := tx.Q.LiveRequests(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the live requests: %w", err)
	}
	live, err := approvals.DecodeAll(states)
	for i, r := range live {
		approvals.ByID.In(tx.Tx)[r.ID] = r
		if cancelled, err := approval.Cancel(r, nil, why, tx.Now); err == nil {
			live[i] = cancelled
			record.Cancelled++
		} else if revoked, err := approval.Revoke(r, nil, why, tx.Now); err == nil {
			live[i] = revoked
			record.Revoked++
		}
	}
	return live, err
}
