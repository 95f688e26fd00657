package purge

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/retention"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/index"
)

// Expiry is what has been recorded so far and will have expired by a certain time.
type Expiry struct {
	At       time.Time
	Cutoffs  retention.Cutoffs
	Expired  index.EntryCounts
	Held     Coverage // among those
	Sessions int64
}

// inWords is the preview for a second admin.
func (e Expiry) inWords() []string {
	lines := []string{fmt.Sprintf("By %s, %d entries and the state of %d sessions would have expired.", e.At.UTC().Format("2 Jan 2006 MST"), e.Expired.Total(), e.Sessions)}
	for _, kind := range slices.Sorted(maps.Keys(e.Expired)) {
		if line := fmt.Sprintf("Of the kind %s: %d", kind, e.Expired[kind]); e.Held.Uncounted {
			lines = append(lines, line+". Holds may keep some.")
		} else {
			lines = append(lines, fmt.Sprintf("%s, of which holds keep %d.", line, e.Held.Kinds[kind]))
		}
	}
	return lines
}

// PreviewRetention says what would have expired by the time that wanted took effect.
func (s *Store) PreviewRetention(ctx context.Context, wanted retention.Periods, limit index.ReadLimit) (e Expiry, err error) {
	now, err := s.db.Now(ctx)
	if err != nil {
		return e, err
	}
	e.At = now.Add(retention.Delay)
	e.Cutoffs = wanted.CutoffsAt(e.At)
	var expiredErr, sessionsErr error
	e.Expired, expiredErr = s.countExpired(ctx, e.Cutoffs)
	e.Sessions, sessionsErr = s.db.SlowQ.CountStaleSessions(ctx, e.Cutoffs.Sessions)
	if err = errors.Join(expiredErr, sessionsErr); err == nil && e.Expired.Total() > 0 {
		if err = s.ReachHolds(ctx); err == nil {
			e.Held, err = s.countHeld(ctx, func(tx pgx.Tx) (Coverage, error) { return s.heldBy(ctx, db.New(tx), anyHold, &e.Cutoffs, limit) })
		}
	}
	if err != nil {
		return e, fmt.Errorf("count what would expire: %w", err)
	}
	maps.DeleteFunc(e.Held.Kinds, func(kind string, _ int64) bool { return e.Expired[kind] == 0 })
	return e, nil
}

func (s *Store) countExpired(ctx context.Context, cutoffs retention.Cutoffs) (index.EntryCounts, error) {
	upTo := func(cutoff time.Time) (index.EntryCounts, error) {
		end, err := s.endOfExpired(ctx, retention.Cutoffs{Entries: cutoff, Lineage: cutoff})
		if err != nil {
			return nil, err
		}
		return s.index.CountKinds(ctx, end)
	}
	counts, err := upTo(cutoffs.Entries)
	if lineage := string(ledger.KindLineage); err == nil && !cutoffs.Lineage.Equal(cutoffs.Entries) {
		var others index.EntryCounts
		others, err = upTo(cutoffs.Lineage)
		counts[lineage] = others[lineage]
	}
	maps.DeleteFunc(counts, func(kind string, n int64) bool { return n == 0 || ledger.Kind(kind).Permanent() })
	return counts, err
}
