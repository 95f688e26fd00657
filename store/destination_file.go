package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/store/db"
)

// SetFileDestinations makes the streams that come from the server's file those
// of wanted. One that keeps its name keeps its place in the ledger.
func (s *Store) SetFileDestinations(ctx context.Context, wanted []sink.Named) error {
	return s.changeControls(ctx, func(tx *Tx) error {
		existing, err := tx.Q.ListDestinations(ctx, ForStream, "")
		if err != nil {
			return err
		}
		// In the order in which leases lock them.
		slices.SortFunc(existing, func(a, b db.ListDestinationsRow) int { return strings.Compare(a.Destination.ID, b.Destination.ID) })
		missing := slices.Clone(wanted)
		for _, row := range existing {
			if i := slices.IndexFunc(missing, func(w sink.Named) bool { return w.Name == row.Destination.Name }); i >= 0 {
				err = tx.matchFile(ctx, row.Destination, missing[i].Config)
				missing = slices.Delete(missing, i, i+1)
			} else if row.Destination.FromFile {
				err = tx.removeDestination(ctx, identity.Command(), row.Destination.ID)
			}
			if err != nil {
				return err
			}
		}
		for _, w := range missing {
			d := NewDestination{Purpose: ForStream, Name: w.Name, Config: w.Config, History: true, fromFile: true}
			if err := tx.addDestination(ctx, identity.Command(), newID("dst"), d); err != nil {
				return fmt.Errorf("destination %q: %w", w.Name, err)
			}
		}
		return nil
	})
}

func (tx *Tx) matchFile(ctx context.Context, row db.Destination, wanted sink.Config) error {
	have, err := tx.store.unsealConfig(row)
	if err != nil || have == wanted && row.FromFile {
		return err
	}
	if _, err := tx.Q.RestartDestination(ctx, row.ID); err != nil {
		return err
	}
	row.FromFile = true
	return tx.reconfigure(ctx, identity.Command(), "destination_changed", row, wanted)
}
