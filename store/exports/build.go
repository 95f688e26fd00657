package exports

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/bundle"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/export"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

// recentSizes is for how many of the latest tree sizes a bundle can prove consistency unasked. It costs up to 1.3 MB.
const recentSizes = 1 << 15

// build writes the whole file into the database.
func (r *exportRun) build(ctx context.Context) error {
	e := exportOf(r.row)
	selection, err := export.ParseSelection(e.Filter)
	if err != nil {
		return err
	}
	selection.Span.To = min(selection.Span.To, e.TreeSize-1)
	if err := r.awaitReadReplica(ctx); err != nil {
		return err
	}
	if err := r.db.Q.ClearExportChunks(ctx, e.ID, r.row.Attempt); err != nil {
		return fmt.Errorf("clear the last attempt: %w", err)
	}
	chunks, meter := r.newChunkWriter(ctx, r.row), bundle.NewMeter()
	var purged int64
	err = r.withWriter(ctx, io.MultiWriter(chunks, meter), selection, func(w export.Writer) (err error) {
		purged, err = r.fill(ctx, w, selection)
		return err
	})
	if err == nil {
		err = chunks.flush()
	}
	if err != nil {
		return err
	}
	file := meter.File()
	r.reached.Store(e.TreeSize)
	sealed, err := r.db.Q.SealExport(ctx, db.SealExportParams{
		ID: e.ID, Attempt: r.row.Attempt, Digest: file.Digest, Bytes: file.Bytes, Entries: r.entries.Load(), Purged: purged,
	})
	if errors.Is(err, pgx.ErrNoRows) {
		return errExportTaken
	} else if err == nil {
		r.row = sealed
	}
	return err
}

// awaitReadReplica waits until the slow pool sees the whole tree, or the export would end short.
func (r *exportRun) awaitReadReplica(ctx context.Context) error {
	for {
		if head, err := writer.ReadHead(ctx, r.db.SlowQ); err != nil || head.Size >= r.row.Size {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// fill writes the selected entries, and returns how many purged ones it listed.
func (r *exportRun) fill(ctx context.Context, w export.Writer, selection export.Selection) (purged int64, err error) {
	err = r.eachSelected(ctx, selection, func(e ledger.Entry) error {
		r.reached.Store(e.Index)
		r.entries.Add(1)
		if e.Body == nil {
			purged++
		}
		return w.Add(e)
	})
	if err != nil {
		return 0, err
	}
	var purges []export.PurgeDay
	if !selection.Whole() {
		// Read last, so that a purge which ran during the export is listed too.
		if purges, err = r.purgesByDay(ctx); err != nil {
			return 0, err
		}
		purged = 0 // the days count every purged entry, those with a line of their own too
	}
	for _, day := range purges {
		purged += day.Count
	}
	return purged, w.Finish(purges)
}

func (s *Store) purgesByDay(ctx context.Context) (days []export.PurgeDay, err error) {
	for after := int64(-1); ; {
		indexes, err := s.db.SlowQ.PurgeEntryIndexes(ctx, after)
		if err != nil || len(indexes) == 0 {
			return days, err
		}
		after = indexes[len(indexes)-1]
		err = s.eachListed(ctx, indexes, func(e ledger.Entry) (err error) {
			days, err = export.AddPurge(days, e)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
}

func (r *exportRun) withWriter(ctx context.Context, out io.Writer, selection export.Selection, use func(export.Writer) error) error {
	e := exportOf(r.row)
	switch e.Format {
	case export.JSONL:
		return use(export.NewJSONL(out))
	case export.CSV:
		return use(export.NewCSV(out, r.fatesAhead(ctx)))
	}
	subject := bundle.Subject{ExportID: e.ID, CreatedAt: canon.At(e.CreatedAt), CreatedBy: e.CreatedBy, Filter: e.Filter}
	if selection.Whole() {
		subject.Range = &selection.Span
	}
	tree, err := r.tree(ctx)
	if err != nil {
		return err
	}
	key, err := r.writer.SigningKey(ctx, keyring.Manifest)
	if err != nil {
		return err
	}
	scratch, err := os.CreateTemp(r.writer.DataDir(), ".proofs-*")
	if err != nil {
		return fmt.Errorf("make room for the proofs: %w", err)
	}
	defer scratch.Close()
	_ = os.Remove(scratch.Name()) // it lasts while it is open, and a crash leaves nothing
	w, err := bundle.NewWriter(out, scratch, subject, tree, key.Private)
	if err != nil {
		return err
	}
	return use(w)
}

func (r *exportRun) tree(ctx context.Context) (tree bundle.Tree, err error) {
	tree = bundle.Tree{Checkpoint: r.row.Checkpoint, Tiles: writer.ReadTiles(ctx, r.db.Q)}
	authority, err := r.db.SlowQ.AuthorityEntries(ctx, 0, r.row.Size)
	if err != nil {
		return tree, fmt.Errorf("read the entries of grants and passkeys: %w", err)
	}
	for _, row := range authority {
		tree.Authority = append(tree.Authority, ledger.Entry{Index: row.Idx, Leaf: row.Leaf, Body: row.Body})
	}
	if tree.Cosignatures, err = r.witnesses.Cosignatures(ctx, r.row.Checkpoint); err != nil {
		return tree, err
	}
	if r.row.Schedule != nil {
		return tree, nil // its range starts where the last one's checkpoint ends
	}
	tree.Cuts, err = r.db.Q.EarlierBundleSizes(ctx, r.row.Size)
	tree.Cuts, tree.Recent = append(tree.Cuts, r.row.SinceSize), recentSizes
	return tree, err
}

// fatesAhead answers for rising indexes, and reads a stretch of the ledger at a time.
func (s *Store) fatesAhead(ctx context.Context) export.FateOf {
	const stretch = 256
	var fates map[int64]approval.Fate
	var end int64
	return func(index int64) (_ *approval.Fate, err error) {
		if index >= end {
			var indexes []int64
			for end = index; end < index+stretch; end++ {
				indexes = append(indexes, end)
			}
			fates, err = s.approvals.Fates(ctx, indexes)
		}
		if fate, known := fates[index]; known {
			return &fate, nil
		}
		return nil, err
	}
}
