package integrity

import (
	"context"
	"errors"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/access"
	"github.com/countersign-desk/countersign/store/writer"
)

// Ended counts the requests that a restore or a rollback has ended.
type Ended struct {
	Cancelled int `json:"requests_cancelled"`
	Revoked   int `json:"approvals_revoked"`
}

// SettleRestore records that the backup made at a time has been restored, and ends what was live in it.
func (s *Store) SettleRestore(ctx context.Context, madeAt canon.Time) (ended Ended, err error) {
	err = s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		return s.endLive(ctx, tx, "The database was restored from a backup.", func(counts Ended) {
			ended = counts
			tx.Record(ledger.KindChange, identity.Command(), struct {
				Change string     `json:"change"`
				MadeAt canon.Time `json:"backup_created_at"`
				Ended
			}{"backup_restored", madeAt, ended})
		})
	})
	return ended, err
}

// endLive cancels the pending requests, revokes the unclaimed approvals and signs everyone out: in the history
// that was lost, they may have been decided, spent or ended. record puts the cause into the ledger before them.
func (s *Store) endLive(ctx context.Context, tx *writer.SQLTx, why string, record func(Ended)) error {
	live, err := s.approvals.LoadLive(ctx, tx)
	if err != nil {
		return err
	}
	var ended Ended
	for i, r := range live {
		if cancelled, err := approval.Cancel(r, nil, why, tx.Now); err == nil {
			live[i] = cancelled
			ended.Cancelled++
		} else if revoked, err := approval.Revoke(r, nil, why, tx.Now); err == nil {
			live[i] = revoked
			ended.Revoked++
		} else {
			continue
		}
		live[i].History[len(r.History)].HistoryLost = true
	}
	record(ended)
	for _, r := range live {
		s.approvals.Put(tx.Tx, r, identity.Command())
	}
	tx.Record(ledger.KindSignOut, identity.Command(), access.SignOutRecord{})
	return errors.Join(tx.Q.EndAllBrowserSessions(ctx), tx.Q.EndAllLogins(ctx))
}
