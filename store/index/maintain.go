package index

import (
	"context"
	"fmt"
	"math"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

// IndexStep does the next piece of work on the search index, and reports
// whether there was any. Replicas take turns. The runs are their own cursor,
// so emptying the tables is all that a rebuild takes.
func (s *Store) IndexStep(ctx context.Context) (worked bool, err error) {
	err = pgx.BeginTxFunc(ctx, s.db.Quick, writer.FollowerTx, func(tx pgx.Tx) error {
		q := db.New(tx)
		if mine, err := q.TryIndexerLock(ctx); err != nil || !mine {
			return err
		}
		extent, err := q.SearchExtent(ctx)
		if err != nil {
			return err
		}
		if extent.Indexed > extent.Size { // the ledger was cut, and other entries will take these places
			worked = true
			return q.DropSearchRuns(ctx, extent.Size, math.MaxInt64)
		}
		if worked, err = dropPurgedTerms(ctx, q); err != nil || extent.Size-extent.Indexed < search.ShortSpan {
			return err
		}
		worked = true
		return s.extendIndex(ctx, tx, extent.Indexed)
	})
	if err != nil {
		return false, fmt.Errorf("index the ledger: %w", err)
	}
	return worked, nil
}

// extendIndex adds a short run, or the long one that it completes.
func (s *Store) extendIndex(ctx context.Context, tx pgx.Tx, start int64) error {
	q, end := db.New(tx), start+search.ShortSpan
	run, err := buildRun(ctx, writer.RowsBetween(tx, start, end), start, search.ShortSpan)
	if err != nil {
		return err
	}
	if end%search.LongSpan != 0 {
		return saveRun(ctx, q, run)
	}

	var runs []search.Run
	for at := end - search.LongSpan; at < start; at += search.ShortSpan {
		earlier, err := loadRun(ctx, q, at, search.ShortSpan)
		if err != nil {
			return err
		}
		runs = append(runs, earlier)
	}
	if run, err = search.Merge(append(runs, run), search.NewSet(search.LongSpan)); err != nil {
		return err
	}
	return replaceRuns(ctx, q, run)
}

// Forget has the indexer drop the terms of entries that tx purges. Until
// it has, searches still check each of them against entries.
func Forget(ctx context.Context, tx *writer.SQLTx, indexes []int64) error {
	if err := tx.Q.NoteSearchPurge(ctx, search.ShortSpan, indexes); err != nil {
		return fmt.Errorf("note the purge for the search index: %w", err)
	}
	return nil
}

// dropPurgedTerms rewrites one run that has purged entries, if there is one.
func dropPurgedTerms(ctx context.Context, q *db.Queries) (bool, error) {
	start, err := q.FirstSearchPurge(ctx)
	if err != nil || start < 0 {
		return false, err
	}
	runs, err := q.SearchRuns(ctx, start, start+1)
	if err != nil {
		return false, err
	}
	if len(runs) == 0 { // not indexed yet, so they never will be
		return true, q.DropSearchPurges(ctx, start, start+1)
	}
	// The notes go first: a purge that commits after this leaves its own.
	if err := q.DropSearchPurges(ctx, runs[0].Start, runs[0].Start+int64(runs[0].Span)); err != nil {
		return false, err
	}
	run, err := loadRun(ctx, q, runs[0].Start, int(runs[0].Span))
	if err != nil {
		return false, err
	}
	if run, err = withoutPurged(ctx, q, run); err != nil {
		return false, err
	}
	return true, replaceRuns(ctx, q, run)
}

func withoutPurged(ctx context.Context, q *db.Queries, run search.Run) (search.Run, error) {
	indexes, err := q.PurgedIndexes(ctx, run.Start, run.End())
	if err != nil {
		return run, err
	}
	purged := search.NewSet(run.Span)
	for _, index := range indexes {
		purged.Add(int(index - run.Start))
	}
	return search.Merge([]search.Run{run}, purged)
}

func loadRun(ctx context.Context, q *db.Queries, start int64, span int) (search.Run, error) {
	rows, err := q.SearchBlocks(ctx, int32(span), start)
	run := search.Run{Start: start, Span: span, Blocks: make([]search.Block, len(rows))}
	for i, row := range rows {
		run.Blocks[i] = search.Block{Last: search.Term(row.LastTerm), Data: row.Data}
	}
	return run, err
}

func replaceRuns(ctx context.Context, q *db.Queries, run search.Run) error {
	if err := q.DropSearchRuns(ctx, run.Start, run.End()); err != nil {
		return err
	}
	return saveRun(ctx, q, run)
}

func saveRun(ctx context.Context, q *db.Queries, run search.Run) error {
	blocks := make([]db.AddSearchBlocksParams, len(run.Blocks))
	for i, block := range run.Blocks {
		blocks[i] = db.AddSearchBlocksParams{Start: run.Start, Span: int32(run.Span), LastTerm: int64(block.Last), Data: block.Data}
	}
	if _, err := q.AddSearchBlocks(ctx, blocks); err != nil {
		return err
	}
	times := run.Times()
	return q.AddSearchRun(ctx, db.AddSearchRunParams{
		Start: run.Start, Span: int32(run.Span), Earliest: int64(times.First), Latest: int64(times.Last),
	})
}
