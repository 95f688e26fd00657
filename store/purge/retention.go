package purge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/retention"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/index"
	"github.com/countersign-desk/countersign/store/writer"
)

// readRetention returns the setting as it stands now, and that time.
func readRetention(ctx context.Context, q *db.Queries) (retention.Setting, time.Time, error) {
	setting := retention.Setting{Periods: retention.Defaults}
	row, err := q.GetRetention(ctx)
	if err == nil && row.Setting != nil {
		err = json.Unmarshal(row.Setting, &setting)
	}
	if err != nil {
		return setting, row.Now, fmt.Errorf("read the retention periods: %w", err)
	}
	return setting.At(row.Now), row.Now, nil
}

var shortenRetention = approvals.Declare(approvals.Control[retention.Periods]{
	Name: "shorten_retention",
	State: func(ctx context.Context, tx *writer.SQLTx, _ string) (any, error) {
		setting, _, err := readRetention(ctx, tx.Q)
		return setting.Goal(), err
	},
	Apply: func(ctx context.Context, tx *writer.SQLTx, by identity.Actor, _ string, wanted retention.Periods) error {
		old, _, err := readRetention(ctx, tx.Q)
		if err != nil {
			return err
		}
		return changeRetention(ctx, tx, by, old, wanted)
	},
})

func changeRetention(ctx context.Context, tx *writer.SQLTx, by identity.Actor, old retention.Setting, wanted retention.Periods) error {
	changed := old.Change(wanted, tx.Now)
	if changed == old {
		return nil
	}
	tx.Record(ledger.KindChange, by, map[string]any{"change": "retention_set", "before": old, "after": changed})
	return tx.Q.SetRetention(ctx, tx.Encode(changed))
}

// SetRetention asks for other periods. Whatever of that is longer holds at once. What is shorter
// needs a second admin, if there is one, and then waits; it returns the request for that admin.
func (s *Store) SetRetention(ctx context.Context, by identity.Person, wanted retention.Periods) (requestID string, err error) {
	if err := wanted.Check(); err != nil {
		return "", err
	}
	var goal retention.Periods
	err = s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		old, _, err := readRetention(ctx, tx.Q)
		if err != nil {
			return err
		}
		goal = wanted.AtLeast(old.Goal())
		return changeRetention(ctx, tx, by.Actor(), old, goal)
	})
	if err != nil || goal == wanted {
		return "", err
	}
	shown := approval.ShownChange{Title: "Shorten retention", Before: goal.String(), After: wanted.String()}
	if wanted.BelowSixMonths() {
		shown.After += "\n\n" + retention.SixMonthsWarning
	}
	expiry, err := s.PreviewRetention(ctx, wanted, index.Bounded)
	if err != nil {
		return "", err
	}
	shown.Findings = expiry.inWords()
	return approvals.Propose(ctx, s.approvals, by, shortenRetention, approvals.Proposal[retention.Periods]{Payload: wanted, Shown: shown})
}

// Retention is the periods, and how purging stands.
type Retention struct {
	retention.Setting
	Running               bool
	BlocksDone, BlocksDue int64
	FinishedAt            time.Time
	Removed               int64 // entries, by all purges so far

	// Why expired entries are still there.
	Stopped     bool
	Held, InUse int64
	WaitsFor    string // a follower of the ledger that has yet to get an entry that has expired
	WaitsFrom   int64
	Refusers    []string // the destinations that have set such an entry aside
}

// Retention returns the periods, and how purging stands.
func (s *Store) Retention(ctx context.Context) (Retention, error) {
	setting, now, settingErr := readRetention(ctx, s.db.Q)
	run, runErr := s.db.Q.GetRetention(ctx)
	totals, totalsErr := s.db.Q.PurgeTotals(ctx)
	switches, switchesErr := s.db.Q.SettingsSwitches(ctx)
	slowest, slowestErr := s.db.Q.SlowestFollower(ctx)
	expired, expiredErr := s.endOfExpired(ctx, setting.Periods.CutoffsAt(now))
	refusers, refusersErr := s.db.Q.RefusersBefore(ctx, expired)
	if err := errors.Join(settingErr, runErr, totalsErr, switchesErr, slowestErr, expiredErr, refusersErr); err != nil {
		return Retention{}, fmt.Errorf("read how purging stands: %w", err)
	}
	r := Retention{
		Setting: setting, Running: run.Running, BlocksDone: run.BlocksDone, BlocksDue: run.BlocksDue,
		FinishedAt: database.TimeOrZero(cmp.Or(run.FinishedAt, run.SteppedAt)), Removed: run.Removed, Stopped: switches.PurgesStopped, Held: totals.Held, InUse: totals.InUse,
		Refusers: refusers,
	}
	if slowest.Name != "" && slowest.NextIdx < expired {
		r.WaitsFor, r.WaitsFrom = slowest.Name, slowest.NextIdx
	}
	return r, nil
}
