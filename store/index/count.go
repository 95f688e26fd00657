package index

import (
	"context"
	"slices"

	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/db"
)

// CountKinds counts the entries before an index that have not been purged, by kind.
func (s *Store) CountKinds(ctx context.Context, before int64) (EntryCounts, error) {
	counts := EntryCounts{}
	return counts, s.planSearch(ctx, search.Filter{}, Scan{}, func(plan *searchPlan) error {
		q := db.New(plan.tx)
		read := func(from, to int64) error {
			rows, err := q.CountKinds(ctx, from, min(to, before))
			for _, row := range rows {
				counts[row.Kind] += row.Entries
			}
			return err
		}
		runs, err := q.SearchRuns(ctx, 0, before)
		for _, run := range runs {
			if run.Stale && err == nil {
				err = read(run.Start, run.Start+int64(run.Span))
			}
		}
		if err == nil {
			err = read(plan.Indexed, before)
		}
		if err != nil {
			return err
		}
		return plan.addKinds(ctx, slices.DeleteFunc(runs, func(run db.SearchRunsRow) bool { return run.Stale }), before, counts)
	})
}

// addKinds asks each run about one kind after another, until all its entries are accounted for.
func (p *searchPlan) addKinds(ctx context.Context, runs []db.SearchRunsRow, before int64, counts EntryCounts) error {
	left := map[int64]int{}
	count := func(run *runHits) int { return run.set.Between(0, before-run.Start).Len() }
	hits, err := p.narrow(ctx, runs)
	for _, run := range hits {
		left[run.Start] = count(run)
	}
	for _, kind := range ledger.Kinds {
		if err != nil {
			return err
		}
		runs = slices.DeleteFunc(runs, func(run db.SearchRunsRow) bool { return left[run.Start] == 0 })
		p.filter = search.Filter{}.With(search.Kind, string(kind))
		hits, err = p.narrow(ctx, runs)
		for _, run := range hits {
			n := count(run)
			counts[string(kind)] += int64(n)
			left[run.Start] -= n
		}
	}
	for _, n := range left {
		counts["other"] += int64(n)
	}
	return err
}

// EntryCounts is how many entries there are of each kind.
type EntryCounts map[string]int64

// Total is their sum.
func (c EntryCounts) Total() (total int64) {
	for _, n := range c {
		total += n
	}
	return total
}
