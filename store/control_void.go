package store

import (
	"context"
	"fmt"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
)

// changeControls is write for a change to what a control's state reads. The proposals that it overtakes
// are void from then on, so that undoing the change does not bring them back.
func (s *Store) changeControls(ctx context.Context, apply func(*Tx) error) error {
	return s.write(ctx, func(tx *Tx) error {
		if err := apply(tx); err != nil {
			return err
		}
		return tx.voidOvertaken(ctx, "")
	})
}

// voidOvertaken ends the pending proposals that no longer fit, but for the one that is being carried out.
func (tx *Tx) voidOvertaken(ctx context.Context, carriedOut string) error {
	states, err := tx.Q.PendingControls(ctx, tx.Now, carriedOut)
	if err != nil {
		return fmt.Errorf("read the pending proposals: %w", err)
	}
	proposals, err := decodeRequests(states)
	for _, r := range proposals {
		tx.requests[r.ID] = r
		if _, err := tx.voidIfOvertaken(ctx, r); err != nil {
			return err
		}
	}
	return err
}

func (tx *Tx) voidIfOvertaken(ctx context.Context, r approval.Request) (void bool, err error) {
	basis, err := controls[r.Control.Name].basis(ctx, tx, r.Control.Target)
	if err != nil && fault.From(err) == nil {
		return false, err
	}
	if void = basis != r.Control.Basis; void {
		tx.put(approval.Void(r, tx.Now), identity.System())
	}
	return void, nil
}
