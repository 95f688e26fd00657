package writer

import (
	"context"
	"errors"
	"math/rand/v2"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
)

var (
	errNotHalted = fault.Conflict("not_halted", "The ledger is not halted, so there is no rollback to acknowledge. If you know of one, add --unnoticed.")
	errDamaged   = fault.Conflict("ledger_damaged", "The ledger is damaged, not merely older.")
)

// Rollback is the record of a rollback entry.
type Rollback struct {
	Reason  string             `json:"reason"`           // the admin's
	Halted  string             `json:"halted"`           // the server's
	Damaged bool               `json:"damaged,omitzero"` // the entries kept were not those of a signed checkpoint
	Kept    int64              `json:"kept"`             // how many entries the new line of checkpoints starts from
	Altered []ledger.Tampering `json:"settings_accepted,omitempty"`
	// The two checkpoints that disagreed.
	Seen  string `json:"seen_checkpoint"`
	Found string `json:"found_checkpoint"`

	Origin    string `json:"origin"`
	Cancelled int    `json:"requests_cancelled"`
	Revoked   int    `json:"approvals_revoked"`
}

// Restart lets a halted ledger go on from what it now holds, under a new origin, so that no two checkpoints
// of one origin contradict each other. Unless acceptDamage is set, it refuses entries that no checkpoint
// vouches for. apply records the rollback, and undoes what the lost history may have made unsafe.
func (w *Writer) Restart(ctx context.Context, acceptDamage bool, apply func(*SQLTx, Rollback) error) error {
	defer w.saveCheckpoint()
	var record Rollback
	return w.await(ctx, &job{
		adopt: func(tx *SQLTx) (err error) {
			record, err = w.adoptRolledBack(ctx, tx, acceptDamage)
			return err
		},
		change: func(tx *SQLTx) error {
			if tx.Head.Halted == "" { // only the settings were at fault
				return apply(tx, record)
			}
			return errors.Join(apply(tx, record), tx.Q.DropTilesPast(ctx, record.Kept), tx.Q.SetHalted(ctx, ""))
		},
	})
}

// Generation rises each time that this server sees a rollback acknowledged.
func (w *Writer) Generation() int { return w.seen.get().Generation() }

func (w *Writer) adoptRolledBack(ctx context.Context, tx *SQLTx, acceptDamage bool) (record Rollback, err error) {
	rows, _, altered, err := w.readBound(ctx, tx.Q)
	switch {
	case err != nil:
		return record, err
	case tx.Head.Halted == "" && altered == nil:
		return record, errNotHalted
	case altered != nil && !acceptDamage:
		return record, errDamaged.Saying("The settings have been tampered with (%s), so this is more than a rollback. "+
			"See `countersign ledger check`, and restore a backup. Adding --accept-damage would put every forged row in force.", altered[0])
	}
	tx.binding = binding{id: rand.Int64(), digests: w.digestsOf(rows)}
	if tx.Settings, err = w.settingsOf(rows, tx.binding.id); err != nil {
		return record, err
	}
	end, err := tx.Q.EntriesEnd(ctx)
	if err != nil {
		return record, err
	}
	tx.tree, err = ledger.LoadTree(end, ReadTiles(ctx, tx.Q))
	if errors.Is(err, ledger.ErrHashesMissing) {
		return record, errDamaged.Saying("The ledger cannot go on, because %v. Restore a backup.", err)
	}
	if err != nil {
		return record, err
	}
	found, unsigned := ledger.OpenCheckpoint(tx.Head.Checkpoint, tx.Settings.Keys[keyring.Checkpoint].Public)
	damaged := unsigned != nil || found.Size != end || found.Root != tx.tree.Root()
	if damaged && !acceptDamage {
		return record, errDamaged.Saying("The entries are not those that the ledger's own checkpoint signed, so this is more than a rollback. " +
			"See `countersign ledger check`, and restore a backup. To sign them as they are, add --accept-damage.")
	}
	tx.origin = ledger.NewOrigin(max(found.Generation(), w.seen.get().Generation()) + 1)
	return Rollback{
		Halted: tx.Head.Halted, Damaged: damaged, Altered: altered, Kept: end, Origin: tx.origin,
		Seen: string(w.seen.note()), Found: string(tx.Head.Checkpoint),
	}, nil
}
