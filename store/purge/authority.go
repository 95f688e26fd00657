package purge

import (
	"context"
	"slices"

	"github.com/countersign-desk/countersign/internal/authority"
	"github.com/countersign-desk/countersign/store/people"
	"github.com/countersign-desk/countersign/store/writer"
)

// authorityInUse returns the grants, passkeys and deactivations among changes that must stay: while they are in force,
// and while a ballot from that time is kept. The entry that ended one stays until it has gone, or it would seem to be in force again.
func authorityInUse(ctx context.Context, tx *writer.SQLTx, changes []int64) (inUse []int64, err error) {
	here, err := people.AuthorityChanges(ctx, tx.Q, slices.Min(changes), slices.Max(changes)+1)
	if err != nil || here == nil {
		return nil, err
	}
	all, err := people.AuthorityChanges(ctx, tx.Q, 0, tx.Next())
	if err != nil {
		return nil, err
	}
	for begin, end := range authority.Ends(all) {
		if slices.Contains(changes, end) {
			inUse = append(inUse, end)
		}
		if !slices.Contains(changes, begin) {
			continue
		}
		needed := end == 0
		if !needed {
			if needed, err = tx.Q.KeepsBallotBetween(ctx, begin, end); err != nil {
				return nil, err
			}
		}
		if needed {
			inUse = append(inUse, begin)
		}
	}
	return inUse, nil
}
