package dashboard

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/tally"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/people"
)

// Dashboard is the figures of the compliance dashboard.
type Dashboard struct {
	*tally.Report
	Queue  []int64   // the pending requests in each of tally.Waits
	Oldest time.Time // when the oldest of them was opened
}

// Oversight is how reviewers have voted, and what ran without permission.
type Oversight struct {
	*tally.Report
	Names map[string]string // of the reviewers, by id

	Standing []StandingOfRule
}

// StandingOfRule is the standing approvals given under one rule, and their uses.
type StandingOfRule = db.StandingByRuleRow

// Dashboard returns the figures for a window, exact as of one moment.
func (s *Store) Dashboard(ctx context.Context, window tally.Window) (d Dashboard, err error) {
	err = database.ReadSnapshot(ctx, s.db.Slow, func(tx pgx.Tx) error {
		d.Report, err = readReport(ctx, tx, window, tally.Decisions, tally.BlockedByRule, tally.BlockedByAgent, tally.BlockedByChannel,
			tally.Transitions, tally.Unpermitted, tally.Outcomes, tally.Overrides, tally.Unclaimed, tally.Took)
		if err != nil {
			return err
		}
		return d.readQueue(ctx, db.New(tx))
	})
	if err != nil {
		return d, fmt.Errorf("read the dashboard: %w", err)
	}
	return d, nil
}

func (d *Dashboard) readQueue(ctx context.Context, q *db.Queries) error {
	var times []time.Time
	for _, wait := range slices.Backward(tally.Waits[1:]) {
		times = append(times, wait.Opened(d.Now).To)
	}
	bands, err := q.QueueByAge(ctx, times)
	d.Queue = make([]int64, len(tally.Waits))
	for _, band := range bands {
		d.Queue[len(times)-int(band.Band)] += band.Count
	}
	if len(bands) > 0 {
		d.Oldest, err = q.QueueSince(ctx)
	}
	return err
}

// Oversight returns the figures for a window, exact as of one moment.
func (s *Store) Oversight(ctx context.Context, window tally.Window) (o Oversight, err error) {
	err = database.ReadSnapshot(ctx, s.db.Slow, func(tx pgx.Tx) error {
		o.Report, err = readReport(ctx, tx, window,
			tally.Approvals, tally.Rejections, tally.Escalations, tally.Timed, tally.Hasty, tally.RuleOutcomes, tally.Unpermitted)
		if err == nil {
			o.Standing, err = db.New(tx).StandingByRule(ctx, database.TimeOrNull(o.Period.From), database.TimeOrNull(o.Period.To))
		}
		return err
	})
	if err != nil {
		return o, fmt.Errorf("read the oversight figures: %w", err)
	}
	var reviewers []string
	for _, conduct := range o.Conduct() {
		if conduct.Rule == "" {
			reviewers = append(reviewers, conduct.Reviewer)
		}
	}
	o.Names, err = people.Labels(ctx, s.db.Q, reviewers)
	return o, err
}

// readReport adds up the stored counts and the entries that they have yet to reach.
func readReport(ctx context.Context, tx pgx.Tx, window tally.Window, measures ...tally.Measure) (*tally.Report, error) {
	q := db.New(tx)
	extent, err := q.TallyExtent(ctx, Cursor)
	if err != nil {
		return nil, err
	}
	report := tally.NewReport(window, extent.Now.UTC().Truncate(time.Millisecond))
	wanted := db.ReadTalliesParams{Grain: int16(report.Grain()), FromAt: database.TimeOrNull(report.Period.From), ToAt: database.TimeOrNull(report.Period.To)}
	for _, measure := range measures {
		wanted.Measures = append(wanted.Measures, string(measure))
	}
	rows, err := q.ReadTallies(ctx, wanted)
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		key := tally.Key{Grain: report.Grain(), Measure: tally.Measure(row.Measure), Bucket: row.Bucket, Subject: row.Subject, Detail: row.Detail}
		report.Add(key, tally.Sum{Count: row.Count, Millis: row.Millis})
	}

	for from := extent.Tallied; from < extent.Size; from += tallyStep {
		tail, err := tallyOf(ctx, tx, from, min(from+tallyStep, extent.Size), nil)
		if err != nil {
			return nil, err
		}
		for key, sum := range tail {
			report.Add(key, sum)
		}
	}
	return report, nil
}
