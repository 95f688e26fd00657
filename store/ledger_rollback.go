package store

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
)

var (
	errNotHalted = fault.Conflict("not_halted", "The ledger is not halted, so there is no rollback to acknowledge.")
	errDamaged   = fault.Conflict("ledger_damaged", "The ledger is damaged, not merely older.")
)

// Rollback is the record of a rollback entry.
type Rollback struct {
	Reason  string `json:"reason"`           // the admin's
	Halted  string `json:"halted"`           // the server's
	Damaged bool   `json:"damaged,omitzero"` // the entries kept were not those of a signed checkpoint
	Kept    int64  `json:"kept"`             // how many entries the new line of checkpoints starts from
	// The two checkpoints that disagreed.
	Seen  string `json:"seen_checkpoint"`
	Found string `json:"found_checkpoint"`

	Origin    string `json:"origin"`
	Cancelled int    `json:"requests_cancelled"`
	Revoked   int    `json:"approvals_revoked"`
}

// AcknowledgeRollback lets a halted ledger go on from what it now holds, under a new origin, so
// that no two checkpoints of one origin contradict each other. Unless acceptDamage is set, it
// refuses entries that no checkpoint vouches for.
func (s *Store) AcknowledgeRollback(ctx context.Context, reason string, acceptDamage bool) (Rollback, error) {
	var record Rollback
	err := s.submit(ctx, &op{
		alone: true,
		adopt: func(tx *Tx) (err error) {
			record, err = tx.adoptRolledBack(ctx, acceptDamage)
			record.Reason = strings.TrimSpace(reason)
			return err
		},
		apply: func(tx *Tx) error {
			if err := tx.forgetCutTail(ctx, record); err != nil {
				return err
			}
			live, err := tx.liveRequests(ctx, &record)
			if err != nil {
				return err
			}
			tx.Record(ledger.KindRollback, identity.Command(), record)
			for _, r := range live {
				tx.put(r, identity.Command())
			}
			tx.SettingsChanged()
			return errors.Join(
				tx.Q.EndAllBrowserSessions(ctx), tx.Q.SetAgentsStopped(ctx, true), tx.Q.SetPurgesStopped(ctx, true), tx.Q.SetHalted(ctx, ""),
			)
		},
	})
	s.saveSeenHead()
	return record, err
}

// Generation rises each time that this server sees a rollback acknowledged.
func (s *Store) Generation() int { return s.seen.get().Generation() }

func (tx *Tx) adoptRolledBack(ctx context.Context, acceptDamage bool) (record Rollback, err error) {
	if tx.head.Halted == "" {
		return record, errNotHalted
	}
	if tx.settings, err = tx.store.settingsAt(ctx, tx.Q, tx.head.SettingsVersion); err != nil {
		return record, err
	}
	end, err := tx.Q.EntriesEnd(ctx)
	if err != nil {
		return record, err
	}
	tx.tree, err = ledger.LoadTree(end, readTiles(ctx, tx.Q))
	if errors.Is(err, ledger.ErrHashesMissing) {
		return record, errDamaged.Saying("The ledger cannot go on, because %v. Restore a backup.", err)
	}
	if err != nil {
		return record, err
	}
	found, unsigned := ledger.OpenCheckpoint(tx.head.Checkpoint, tx.settings.keys[keyring.Checkpoint].Public)
	damaged := unsigned != nil || found.Size != end || found.Root != tx.tree.Root()
	if damaged && !acceptDamage {
		return record, errDamaged.Saying("The entries are not those that the ledger's own checkpoint signed, so this is more than a rollback. " +
			"See `countersign ledger check`, and restore a backup. To sign them as they are, add --accept-damage.")
	}
	tx.origin = ledger.NewOrigin(max(found.Generation(), tx.store.seen.get().Generation()) + 1)
	return Rollback{
		Halted: tx.head.Halted, Damaged: damaged, Kept: end, Origin: tx.origin,
		Seen: string(tx.store.seen.note()), Found: string(tx.head.Checkpoint),
	}, nil
}

// forgetCutTail removes what was derived from the entries that were not kept. Only a damaged ledger has any.
func (tx *Tx) forgetCutTail(ctx context.Context, record Rollback) error {
	kept := record.Kept
	if record.Damaged {
		if err := tx.Q.ForgetCutReplays(ctx, kept); err != nil {
			return err
		}
	}
	return errors.Join(
		tx.Q.ForgetCutTail(ctx, kept, tallyCursor, purgeBlock), // before the cursors move
		tx.Q.PullCursorsBack(ctx, kept), tx.Q.DropTilesPast(ctx, kept), tx.Q.DropSearchRuns(ctx, kept, math.MaxInt64),
	)
}

// liveRequests returns the pending requests cancelled and the unclaimed approvals
// revoked: in the history that was lost, they may have been decided or spent.
func (tx *Tx) liveRequests(ctx context.Context, record *Rollback) ([]approval.Request, error) {
	const why = "The ledger was rolled back."
	states, err := tx.Q.LiveRequests(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the live requests: %w", err)
	}
	live, err := decodeRequests(states)
	for i, r := range live {
		tx.requests[r.ID] = r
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
