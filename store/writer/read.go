package writer

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
)

// Head is the ledger as of its last commit.
type Head struct {
	Size       int64
	Checkpoint []byte // signed
	Halted     string // why nothing can be written; empty when all is well
}

// Head returns the ledger's size and checkpoint.
func (w *Writer) Head(ctx context.Context) (Head, error) { return ReadHead(ctx, w.db.Q) }

// ReadHead is Head for q. Work on the slow pool asks there, since a read replica may be behind.
func ReadHead(ctx context.Context, q *db.Queries) (Head, error) {
	row, err := q.GetHead(ctx)
	if err != nil {
		return Head{}, fmt.Errorf("read the ledger's head: %w", err)
	}
	return Head{Size: row.Size, Checkpoint: row.Checkpoint, Halted: row.Halted}, nil
}

// Entry returns one entry.
func (w *Writer) Entry(ctx context.Context, index int64) (ledger.Entry, error) {
	row, err := w.db.Q.GetEntry(ctx, index)
	return ledger.Entry{Index: index, Leaf: row.Leaf, Body: row.Body}, database.OrNotFound(err, "entry")
}

// InclusionProof proves that an entry is in the tree of the given size.
func (w *Writer) InclusionProof(ctx context.Context, index, size int64) ([]ledger.Hash, error) {
	if err := w.checkSize(ctx, size); err != nil {
		return nil, err
	}
	if index < 0 || index >= size {
		return nil, fault.NotFound(fmt.Sprintf("entry in a tree of size %d", size))
	}
	return tlog.ProveRecord(size, index, ReadTiles(ctx, w.db.Q).Cached())
}

// ConsistencyProof proves that the tree of size to extends that of size from.
func (w *Writer) ConsistencyProof(ctx context.Context, from, to int64) ([]ledger.Hash, error) {
	if err := w.checkSize(ctx, to); err != nil {
		return nil, err
	}
	if from < 0 || from > to {
		return nil, fault.Invalid("invalid_size", "from must lie between 0 and to (%d).", to)
	}
	if from == 0 {
		return nil, nil // every tree extends the empty one
	}
	return tlog.ProveTree(to, from, ReadTiles(ctx, w.db.Q).Cached())
}

func (w *Writer) checkSize(ctx context.Context, size int64) error {
	head, err := w.Head(ctx)
	if err == nil && (size < 0 || size > head.Size) {
		return fault.Invalid("invalid_size", "There is no tree of size %d: the ledger has %d entries.", size, head.Size)
	}
	return err
}

// ReadTiles reads the tree through q. A tile that is not full comes from the level below it.
func ReadTiles(ctx context.Context, q *db.Queries) ledger.TileReader {
	return func(level int, n int64) ([]ledger.Hash, error) {
		packed, err := q.GetTile(ctx, int16(level), n) //nolint:gosec // below 8
		if !errors.Is(err, pgx.ErrNoRows) {
			return ledger.UnpackHashes(packed), err
		}
		first, end := n*ledger.TileWidth, (n+1)*ledger.TileWidth
		if level > 0 {
			packed, err := q.TileRoots(ctx, int16(level-1), first, end) //nolint:gosec // below 8
			return ledger.UnpackHashes(packed), err
		}
		leaves, err := q.Leaves(ctx, first, end)
		hashes := make([]ledger.Hash, len(leaves))
		for i, leaf := range leaves {
			hashes[i] = ledger.LeafHash(leaf)
		}
		return hashes, err
	}
}

// RecordAt returns the record of an entry, or nil once it is purged.
func (w *Writer) RecordAt(ctx context.Context, index int64) ([]byte, error) {
	entry, err := w.Entry(ctx, index)
	return ledger.RecordOf(entry.Body), err
}
