package store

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
	"github.com/countersign-desk/countersign/store/db"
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

var shortenRetention = declare(control[retention.Periods]{
	name: "shorten_retention",
	state: func(ctx context.Context, tx *Tx, _ string) (any, error) {
		setting, _, err := readRetention(ctx, tx.Q)
		return setting.Goal(), err
	},
	apply: func(ctx context.Context, tx *Tx, by identity.Actor, _ string, wanted retention.Periods) error {
		old, _, err := readRetention(ctx, tx.Q)
		if err != nil {
			return err
		}
		return tx.changeRetention(ctx, by, old, wanted)
	},
})

func (tx *Tx) changeRetention(ctx context.Context, by identity.Actor, old retention.Setting, wanted retention.Periods) error {
	changed := old.Change(wanted, tx.Now)
	if changed == old {
		return nil
	}
	tx.Record(ledger.KindChange, by, map[string]any{"change": "retention_set", "before": old, "after": changed})
	return tx.Q.SetRetention(ctx, tx.encode(changed))
}

// SetRetention asks for other periods. Whatever of that is longer holds at once. What is shorter
// needs a second admin, if there is one, and then waits; it returns the request for that admin.
func (s *Store) SetRetention(ctx context.Context, by identity.Person, wanted retention.Periods) (requestID string, err error) {
	if err := wanted.Check(); err != nil {
		return "", err
	}
	var goal retention.Periods
	err = s.changeControls(ctx, func(tx *Tx) error {
		old, _, err := readRetention(ctx, tx.Q)
		if err != nil {
			return err
		}
		goal = wanted.AtLeast(old.Goal())
		return tx.changeRetention(ctx, by.Actor(), old, goal)
	})
	if err != nil || goal == wanted {
		return "", err
	}
	shown := approval.ShownChange{Title: "Shorten retention", Before: goal.String(), After: wanted.String()}
	if wanted.BelowSixMonths() {
		shown.After += "\n\n" + retention.SixMonthsWarning
	}
	return propose(ctx, s, by, shortenRetention, proposal[retention.Periods]{payload: wanted, shown: shown})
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
}

// Retention returns the periods, and how purging stands.
func (s *Store) Retention(ctx context.Context) (Retention, error) {
	setting, now, settingErr := readRetention(ctx, s.q)
	run, runErr := s.q.GetRetention(ctx)
	totals, totalsErr := s.q.PurgeTotals(ctx)
	switches, switchesErr := s.q.SettingsSwitches(ctx)
	slowest, slowestErr := s.q.SlowestFollower(ctx)
	expired, expiredErr := s.endOfExpired(ctx, setting.Periods.CutoffsAt(now))
	if err := errors.Join(settingErr, runErr, totalsErr, switchesErr, slowestErr, expiredErr); err != nil {
		return Retention{}, fmt.Errorf("read how purging stands: %w", err)
	}
	r := Retention{
		Setting: setting, Running: run.Running, BlocksDone: run.BlocksDone, BlocksDue: run.BlocksDue,
		FinishedAt: timeOrZero(cmp.Or(run.FinishedAt, run.SteppedAt)), Removed: run.Removed, Stopped: switches.PurgesStopped, Held: totals.Held, InUse: totals.InUse,
	}
	if slowest.Name != "" && slowest.NextIdx < expired {
		r.WaitsFor, r.WaitsFrom = slowest.Name, slowest.NextIdx
	}
	return r, nil
}
