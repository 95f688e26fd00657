package integrity

import (
	"context"
	"errors"
	"time"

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
		return s.endLive(ctx, tx, "The database was restored from a backup.", madeAt.Time, func(counts Ended) {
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

// endLive cancels the pending requests, revokes the unclaimed approvals, signs everyone out and stops purges: in the history
// that was lost from lostAt on, they may have been decided, spent, ended or held. record puts the cause into the ledger before them.
func (s *Store) endLive(ctx context.Context, tx *writer.SQLTx, why string, lostAt time.Time, record func(Ended)) error {
	live, err := s.approvals.LoadLive(ctx, tx, lostAt)
	if err != nil {
		return err
	}
	var ended Ended
	for i, r := range live {
		var what string
		if live[i], what = approval.Abandon(r, why, lostAt, tx.Now); what == approval.Cancelled {
			ended.Cancelled++
		} else if what != "" {
			ended.Revoked++
		}
	}
	record(ended)
	for _, r := range live {
		s.approvals.Put(tx.Tx, r, identity.Command())
	}
	tx.Record(ledger.KindSignOut, identity.Command(), access.SignOutRecord{})
	return errors.Join(tx.Q.EndAllBrowserSessions(ctx), tx.Q.EndAllLogins(ctx), tx.Q.SetPurgesStopped(ctx, true))
}
