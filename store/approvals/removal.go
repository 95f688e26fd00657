package approvals

import (
	"context"
	"fmt"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/writer"
)

// announceRemoval records what the alert rule looks for, and sets the deadline.
func announceRemoval(ctx context.Context, tx *writer.SQLTx, by identity.Actor, r approval.Request) error {
	tx.Record(ledger.KindChange, by, map[string]any{
		"change": "admin_removal_proposed", "request_id": r.ID, "name": r.Name(), "takes_effect_at": r.ExpiresAt,
	})
	return tx.Q.AddRemoval(ctx, r.ID, r.ExpiresAt.Time)
}

// CarryOutRemovals removes the admins whose removal nobody rejected in time.
// The oldest goes first, so of two admins who would remove each other, the second's proposal is void.
func (s *Store) CarryOutRemovals(ctx context.Context) error {
	due, err := s.db.Q.DueRemovals(ctx)
	if err != nil {
		return fmt.Errorf("read the removals that are due: %w", err)
	}
	for _, id := range due {
		remove := func(tx *writer.SQLTx) error { return s.carryOutRemoval(ctx, tx, id) }
		if err := s.writer.Change(ctx, remove, ByID.Read(id)); err != nil {
			return fmt.Errorf("carry out the removal %s: %w", id, err)
		}
	}
	return nil
}

func (s *Store) carryOutRemoval(ctx context.Context, tx *writer.SQLTx, id string) error {
	r := s.Tick(tx.Tx, ByID.In(tx.Tx)[id])
	if r.Status == approval.Pending {
		return nil // the clock has gone back
	}
	if err := tx.Q.ForgetRemoval(ctx, id); err != nil || !r.Unopposed() {
		return err
	}
	if why, err := whyOvertaken(ctx, tx, r); why != nil || err != nil {
		return err
	}
	s.Put(tx.Tx, approval.TakeEffect(r, tx.Now), identity.System())
	return applyControl(ctx, tx, r)
}
