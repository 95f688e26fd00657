package index

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
)

const (
	// A search first asks about a few runs, which is enough for a page of a
	// common value, and then about ever more at once, for a rare one.
	firstWindow = 4
	widenWindow = 8
	lastWindow  = 256

	// longestStretch bounds the entries that one query reads.
	longestStretch = 2 * search.ShortSpan
)

// stretch is a part of the ledger to check against a filter with one query.
type stretch struct {
	from, to   int64
	candidates []int64 // nil for every entry
}

func (st stretch) within(c database.Condition) database.Condition {
	if st.candidates == nil {
		return c.And("idx >= %s AND idx < %s", st.from, st.to)
	}
	return c.And("idx = ANY(%s)", slices.DeleteFunc(slices.Clone(st.candidates), func(index int64) bool {
		return index < st.from || index >= st.to
	}))
}

// searchPlan says where the entries that a filter selects can be: among the
// index's candidates, or anywhere in the end that is not yet indexed.
type searchPlan struct {
	db.SearchExtentRow
	tx     pgx.Tx
	common *commonSets
	filter search.Filter
	scan   Scan
	err    error // what ended stretches early

	// counted, when set, takes the runs whose matches the index knows exactly.
	counted func(matches int)
}

// planSearch runs use with a plan whose scan ends no later than the ledger does.
func (s *Store) planSearch(ctx context.Context, f search.Filter, scan Scan, use func(*searchPlan) error) error {
	err := pgx.BeginTxFunc(ctx, s.db.Slow, database.SearchSnapshot, func(tx pgx.Tx) error {
		extent, err := db.New(tx).SearchExtent(ctx)
		if err != nil {
			return err
		}
		if scan.To == 0 || scan.To > extent.Size {
			scan.To = max(extent.Size, scan.From)
		}
		plan := &searchPlan{SearchExtentRow: extent, tx: tx, common: &s.common, filter: f, scan: scan}
		if err := use(plan); err != nil {
			return err
		}
		return plan.err
	})
	if err != nil {
		return fmt.Errorf("search the ledger: %w", err)
	}
	return nil
}

// stretches yields the places to look, in the scan's order. The first has at
// most size candidates, and later ones have more.
func (p *searchPlan) stretches(ctx context.Context, size int) iter.Seq[stretch] {
	return func(yield func(stretch) bool) {
		if p.scan.Backward {
			_ = p.unindexed(yield) && p.fromIndex(ctx, size, yield)
		} else {
			_ = p.fromIndex(ctx, size, yield) && p.unindexed(yield)
		}
	}
}

func (p *searchPlan) unindexed(yield func(stretch) bool) bool {
	for from, to := max(p.scan.From, p.Indexed), p.scan.To; from < to; {
		next := stretch{from: from, to: to}
		if p.scan.Backward {
			next.from = max(from, to-longestStretch)
			to = next.from
		} else {
			next.to = min(to, from+longestStretch)
			from = next.to
		}
		if !yield(next) {
			return false
		}
	}
	return true
}

func (p *searchPlan) fromIndex(ctx context.Context, size int, yield func(stretch) bool) bool {
	var candidates []int64
	flush := func() bool {
		if len(candidates) == 0 {
			return true
		}
		next := stretch{from: slices.Min(candidates), to: slices.Max(candidates) + 1, candidates: candidates}
		candidates, size = nil, min(2*size, longestStretch)
		return yield(next)
	}
	for window := range p.windows(ctx) {
		for _, run := range window {
			if run.exact && p.counted != nil {
				p.counted(run.set.Len())
				continue
			}
			for offset := range run.set.All(p.scan.Backward) {
				if index := run.Start + int64(offset); p.scan.From <= index && index < p.scan.To {
					candidates = append(candidates, index)
				}
				if len(candidates) >= size && !flush() {
					return false
				}
			}
		}
		if !flush() {
			return false
		}
	}
	return p.err == nil
}

// windows yields the runs that have candidates, some at a time.
func (p *searchPlan) windows(ctx context.Context) iter.Seq[[]*runHits] {
	return func(yield func([]*runHits) bool) {
		if p.scan.From >= p.Indexed {
			return
		}
		var runs []db.SearchRunsRow
		runs, p.err = db.New(p.tx).SearchRuns(ctx, p.scan.From, p.scan.To)
		period := p.filter.Terms()
		runs = slices.DeleteFunc(runs, func(run db.SearchRunsRow) bool {
			return max(run.Earliest, int64(period.First)) > min(run.Latest, int64(period.Last))
		})
		if p.scan.Backward {
			slices.Reverse(runs)
		}
		width := firstWindow
		if p.counted != nil {
			width = lastWindow // a count needs them all
		}
		for ; len(runs) > 0; width = min(width*widenWindow, lastWindow) {
			n := min(width, len(runs))
			var hits []*runHits
			if hits, p.err = p.narrow(ctx, runs[:n]); p.err != nil || !yield(hits) {
				return
			}
			runs = runs[n:]
		}
	}
}
