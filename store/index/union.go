package index

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/search"
)

// Candidates is at least the entries that meet one of some filters. It takes a bit for each entry.
type Candidates struct {
	Sure, Possible map[int64]search.Set // by where each set starts
	End            int64                // how far the search looked; on a read replica, maybe short of the ledger's end
}

// FindAny searches from an index on, and reads only the entries that the index has not reached.
func (s *Store) FindAny(ctx context.Context, filters []search.Filter, from int64) (Candidates, error) {
	c := Candidates{Sure: map[int64]search.Set{}, Possible: map[int64]search.Set{}}
	err := s.planSearch(ctx, search.Filter{}, Scan{From: from}, func(plan *searchPlan) (err error) {
		c.End = plan.scan.To
		for _, plan.filter = range filters {
			for window := range plan.windows(ctx) {
				for _, run := range window {
					c.add(run.Start, run.set, run.exact)
				}
			}
			plan.unindexed(func(st stretch) bool {
				where := st.within(entryCondition(plan.filter))
				var offsets []int64
				rows, _ := plan.tx.Query(ctx, "SELECT idx FROM entries WHERE "+where.String(), where.Args...)
				offsets, err = pgx.CollectRows(rows, pgx.RowTo[int64])
				for i := range offsets {
					offsets[i] -= st.from
				}
				c.add(st.from, search.SetOf(offsets...), true)
				return err == nil
			})
			if err != nil || plan.err != nil {
				break
			}
		}
		return err
	})
	return c, err
}

func (c Candidates) add(start int64, set search.Set, exact bool) {
	if c.Possible[start] = set.Or(c.Possible[start]); exact {
		c.Sure[start] = set.Or(c.Sure[start])
	}
}

// SizeOf counts the members of sets.
func SizeOf(sets map[int64]search.Set) (n int64) {
	for _, set := range sets {
		n += int64(set.Len())
	}
	return n
}

// Each passes visit all the candidates, oldest first, CandidatesAtOnce at a time.
func (c Candidates) Each(visit func([]int64) error) error {
	var indexes []int64
	for _, start := range slices.Sorted(maps.Keys(c.Possible)) {
		for offset := range c.Possible[start].All(false) {
			if indexes = append(indexes, start+int64(offset)); len(indexes) == CandidatesAtOnce {
				if err := visit(indexes); err != nil {
					return err
				}
				indexes = nil
			}
		}
	}
	if len(indexes) == 0 {
		return nil
	}
	return visit(indexes)
}

// CandidatesAtOnce is how many Each passes at a time.
const CandidatesAtOnce = 8192
