package delivery

import (
	"context"
	"fmt"
	"slices"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

// SetFileDestinations makes the streams that come from the server's file those
// of wanted. One that keeps its name keeps its place in the ledger.
func (s *Store) SetFileDestinations(ctx context.Context, wanted []sink.Named) error {
	return s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		existing, err := tx.Q.ListDestinations(ctx, ForStream, "")
		if err != nil {
			return err
		}
		missing := slices.Clone(wanted)
		for _, row := range existing {
			if i := slices.IndexFunc(missing, func(w sink.Named) bool { return w.Name == row.Destination.Name }); i >= 0 {
				err = s.matchFile(ctx, tx, row.Destination, missing[i].Config)
				missing = slices.Delete(missing, i, i+1)
			} else if row.Destination.FromFile {
				err = removeDestination(ctx, tx, identity.Command(), row.Destination.ID)
			}
			if err != nil {
				return err
			}
		}
		for _, w := range missing {
			d, err := s.sealNew(NewDestination{Purpose: ForStream, Name: w.Name, Config: w.Config, History: true})
			if err == nil {
				err = addDestination(ctx, tx, identity.Command(), d)
			}
			if err != nil {
				return fmt.Errorf("destination %q: %w", w.Name, err)
			}
		}
		return nil
	})
}

func (s *Store) matchFile(ctx context.Context, tx *writer.SQLTx, row db.Destination, wanted sink.Config) error {
	have, err := s.unsealConfig(row)
	if err != nil || have == wanted && row.FromFile {
		return err
	}
	sealed, err := s.sealConfig(row.ID, wanted)
	if err != nil {
		return err
	}
	return reconfigure(ctx, tx, identity.Command(), row.ID, newSettings{"destination_changed", wanted.Kind, wanted.Host(), sealed, row.Sealed})
}
