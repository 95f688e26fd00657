package purge

import (
	"context"
	"slices"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/retention"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

const sessionsAtOnce = 100

// sessionPurge is the record of a purge of session state. It names each session by
// its last record, since an id would outlive the records that it is in.
type sessionPurge struct {
	ledger.Purge
	Sessions []int64 `json:"sessions_ending_at"`
}

// expireSessions removes the state of sessions that have not been used for their period.
// Each keeps its taint, under a keyed digest of its id, until its last record is purged.
func (s *Store) expireSessions(ctx context.Context) error {
	setting, now, err := readRetention(ctx, s.db.Q)
	if err != nil {
		return err
	}
	cutoff := setting.Periods.CutoffsAt(now).Sessions
	for after := (keyring.Tag{}); ; {
		stale, err := s.db.Q.StaleSessions(ctx, after, cutoff, sessionsAtOnce)
		if err != nil || len(stale) == 0 {
			return err
		}
		after = stale[len(stale)-1]
		// Asking first keeps held sessions from costing a turn at the lock each time.
		idle, err := s.db.Q.IdleSessions(ctx, stale, cutoff, now)
		if err == nil && len(idle) > 0 {
			err = s.purgeStep(ctx, func(tx *writer.SQLTx, cutoffs retention.Cutoffs) error {
				return s.expireIdle(ctx, tx, cutoffs, stale)
			})
		}
		if err != nil {
			return err
		}
	}
}

func (s *Store) expireIdle(ctx context.Context, tx *writer.SQLTx, cutoffs retention.Cutoffs, stale []keyring.Tag) error {
	idle, err := tx.Q.IdleSessions(ctx, stale, cutoffs.Sessions, tx.Now)
	if err != nil || len(idle) == 0 {
		return err
	}
	slices.SortFunc(idle, func(a, b db.IdleSessionsRow) int { return int(a.LastIdx - b.LastIdx) })
	record := sessionPurge{Purge: ledger.Purge{Reason: "session state expired"}}
	var keys []keyring.Tag
	for _, session := range idle {
		keys, record.Sessions = append(keys, session.Key), append(record.Sessions, session.LastIdx)
	}
	tx.Record(ledger.KindPurge, identity.System(), record)
	return s.sessions.Expire(ctx, tx, keys)
}
