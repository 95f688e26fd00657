package index

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

// CheckSearchIndex rebuilds the index from the search columns, and returns the
// ranges where the stored one differs: there, a search could miss an entry.
func (s *Store) CheckSearchIndex(ctx context.Context) (damaged []ledger.Range, err error) {
	for next, done := int64(0), false; !done; {
		err := pgx.BeginTxFunc(ctx, s.db.Slow, database.SearchSnapshot, func(tx pgx.Tx) error {
			runs, err := db.New(tx).SearchRuns(ctx, next, math.MaxInt64)
			if done = len(runs) == 0; done || err != nil {
				return err
			}
			run := runs[0]
			end, sound := run.Start, false // a gap, unless the run reaches back to next
			if run.Start <= next {
				end = run.Start + int64(run.Span)
				sound, err = runIsSound(ctx, tx, run)
			}
			if !sound || (len(runs) > 1 && runs[1].Start < end) {
				damaged = append(damaged, ledger.Range{From: next, To: end - 1})
			}
			next = end
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("check the search index: %w", err)
		}
	}
	return damaged, nil
}

func runIsSound(ctx context.Context, tx pgx.Tx, row db.SearchRunsRow) (bool, error) {
	q := db.New(tx)
	stored, err := loadRun(ctx, q, row.Start, int(row.Span))
	if err != nil {
		return false, err
	}
	if !stored.Keyed() || stored.Times() != (search.Terms{First: search.Term(row.Earliest), Last: search.Term(row.Latest)}) {
		return false, nil
	}
	if row.Stale {
		if stored, err = withoutPurged(ctx, q, stored); errors.Is(err, search.ErrDamaged) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	rebuilt, err := buildRun(ctx, writer.RowsBetween(tx, row.Start, row.Start+int64(row.Span)), row.Start, int(row.Span))
	return rebuilt.Equal(stored), err
}
