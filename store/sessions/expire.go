package sessions

import (
	"context"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/store/writer"
)

// Expire removes the state and the steps of sessions. Each keeps its taint until its last record is purged.
func (s *Store) Expire(ctx context.Context, tx *writer.SQLTx, keys []keyring.Tag) error {
	rows, err := tx.Q.SessionsByKey(ctx, keys)
	if err != nil {
		return err
	}

	var taints []int16
	var found, seals []keyring.Tag
	for _, row := range rows {
		if s.writer.CheckSeal(sealed, row.Seal, row.Key, row.LastIdx, row.Taint, row.State) != nil {
			row.Taint = int16(audit.Restricted) // what it was is not known
		}
		found = append(found, row.Key)
		taints = append(taints, row.Taint)
		seals = append(seals, tx.Seal(sealed, row.Key, row.LastIdx, row.Taint, nil))
	}
	return tx.Q.ExpireSessions(ctx, found, taints, seals)
}
