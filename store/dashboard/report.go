package dashboard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/search"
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

// StandingOfRule is the standing approvals given under one rule, and the calls that such approvals allowed.
type StandingOfRule struct {
	Rule        string
	Given, Used int64
	Uses        search.Filter // selects those calls
}

// Dashboard returns the figures for a window, exact as of one moment.
func (s *Store) Dashboard(ctx context.Context, window tally.Window, zone *time.Location) (d Dashboard, err error) {
	err = database.ReadSnapshot(ctx, s.db.Slow, func(tx pgx.Tx) error {
		d.Report, err = readReport(ctx, tx, window, zone, tally.Decisions, tally.BlockedByRule, tally.BlockedByAgent, tally.BlockedByChannel,
			tally.Transitions, tally.Marks, tally.Unpermitted, tally.Outcomes, tally.Overrides, tally.Unclaimed, tally.Took)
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
	if errors.Is(err, pgx.ErrNoRows) { // the rows have been altered, and the dashboard must open to say so
		return nil
	}
	return err
}

// Oversight returns the figures for a window.
func (s *Store) Oversight(ctx context.Context, window tally.Window, zone *time.Location) (o Oversight, err error) {
	err = database.ReadSnapshot(ctx, s.db.Slow, func(tx pgx.Tx) error {
		o.Report, err = readReport(ctx, tx, window, zone,
			slices.Concat(tally.ConductMeasures, []tally.Measure{tally.RuleOutcomes, tally.Unpermitted, tally.Marks, tally.Decisions})...)
		return err
	})
	if err == nil {
		o.Standing, err = s.standingByRule(ctx, o.Period)
	}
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

func (s *Store) standingByRule(ctx context.Context, period search.Period) (all []StandingOfRule, err error) {
	rows, err := s.db.SlowQ.StandingByRule(ctx, database.TimeOrNull(period.From), database.TimeOrNull(period.To))
	if err != nil {
		return nil, err
	}
	covered := search.Records().During(period).With(search.Mark, audit.StandingApproval)
	for _, row := range rows {
		rule := StandingOfRule{Rule: row.Rule, Given: row.Given, Uses: covered.With(search.DecidedBy, row.Rule)}
		if rule.Used, err = s.index.CountEntries(ctx, rule.Uses); err != nil {
			return nil, err
		}
		if rule.Given+rule.Used > 0 {
			all = append(all, rule)
		}
	}
	return all, nil
}

// readReport adds up the stored counts and the entries that they have yet to reach.
func readReport(ctx context.Context, tx pgx.Tx, window tally.Window, zone *time.Location, measures ...tally.Measure) (*tally.Report, error) {
	q := db.New(tx)
	extent, err := q.TallyExtent(ctx, Cursor)
	if err != nil {
		return nil, err
	}
	tail := tally.Tally{}
	for from := extent.Tallied; from < extent.Size; from += tallyStep {
		counts, err := tallyOf(ctx, tx, from, min(from+tallyStep, extent.Size), nil)
		if err != nil {
			return nil, err
		}
		for key, sum := range counts {
			tail[key] = tail[key].Plus(sum)
		}
	}
	var months []time.Time
	if window.Buckets == 0 {
		if months, err = q.TalliedBuckets(ctx, int16(tally.Month), string(tally.Decisions)); err != nil {
			return nil, err
		}
	}
	report := tally.NewReport(window, extent.Now.Truncate(time.Millisecond).In(zone), append(months, tail.Months()...))
	report.AddTally(tail)
	rows, err := q.ReadTallies(ctx, partsOf(report, measures))
	for _, row := range rows {
		key := tally.Key{Measure: tally.Measure(row.Measure), Subject: row.Subject, Detail: row.Detail}
		report.Add(report.Parts[row.Part], key, tally.Sum{Count: row.Count, Millis: row.Millis})
	}
	return report, err
}

func partsOf(report *tally.Report, measures []tally.Measure) (wanted db.ReadTalliesParams) {
	for i, part := range report.Parts {
		for _, measure := range measures {
			if part.Span == nil || measure == tally.Decisions {
				wanted.Parts, wanted.Measures = append(wanted.Parts, int32(i)), append(wanted.Measures, string(measure))
				wanted.Grains = append(wanted.Grains, int16(part.Grain))
				wanted.Starts, wanted.Ends = append(wanted.Starts, part.From), append(wanted.Ends, part.To)
			}
		}
	}
	return wanted
}
