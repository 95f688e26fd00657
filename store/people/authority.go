package people

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/countersign-desk/countersign/internal/authority"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

// AuthorityChanges returns the grants, passkeys and deactivations that the ledger still has from first on, before end.
func AuthorityChanges(ctx context.Context, q *db.Queries, first, end int64) (changes []authority.Change, err error) {
	rows, err := q.AuthorityEntries(ctx, first, end)
	if err != nil {
		return nil, fmt.Errorf("read the entries of grants and passkeys: %w", err)
	}
	for _, row := range rows {
		if change, ok := authority.Read(row.Idx, row.Body); ok {
			changes = append(changes, change)
		}
	}
	return changes, nil
}

// RestateAuthority records whatever the settings hold and the ledger no longer says, since ballots will rely on it.
// The first release purged the entries of grants in force, and a rollback can lose any.
func RestateAuthority(ctx context.Context, tx *writer.SQLTx) error {
	recorded, err := AuthorityChanges(ctx, tx.Q, 0, tx.Next())
	if err != nil {
		return err
	}
	var truth []authority.Change
	for _, g := range tx.Settings.Grants {
		truth = append(truth, authority.Change{What: authority.GrantAdded, Grant: g})
	}
	for _, id := range slices.Sorted(maps.Keys(tx.Settings.Deactivated)) {
		truth = append(truth, authority.Change{What: authority.Deactivated, UserID: id})
	}
	for _, key := range tx.Settings.Passkeys {
		if key.InForce() {
			truth = append(truth, authority.Change{What: authority.Enrolled, UserID: key.PersonID, Passkey: key})
		}
	}
	for _, change := range authority.NewState(recorded...).Restate(truth) {
		tx.Record(ledger.KindChange, identity.System(), change)
	}
	return nil
}
