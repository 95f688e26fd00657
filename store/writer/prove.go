package writer

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
)

// ProvenEntry is an entry with the proof that it is under the latest checkpoint.
type ProvenEntry struct {
	ledger.Entry
	Head
	Hashes   []ledger.Hash
	PurgedBy *int64
	Damage   string // why the proof fails; empty when it holds
}

// ProveEntry reads an entry and checks its proof, as an outsider would.
func (w *Writer) ProveEntry(ctx context.Context, index int64) (p ProvenEntry, err error) {
	if p.Entry, err = w.Entry(ctx, index); err != nil {
		return p, err
	}
	if p.Head, err = w.Head(ctx); err != nil {
		return p, err
	}
	if index < p.Size {
		if p.Hashes, err = w.InclusionProof(ctx, index, p.Size); err != nil && !errors.Is(err, ledger.ErrHashesMissing) {
			return p, err
		}
	}
	keys, err := w.PublicKeys(ctx)
	if err != nil {
		return p, err
	}
	if p.Damage = p.damage(keys); p.Body == nil && p.Damage == "" {
		err = w.findPurge(ctx, &p)
	}
	return p, err
}

func (p ProvenEntry) damage(keys []PublicKey) string {
	var trusted []ed25519.PublicKey
	for _, key := range keys {
		if key.Purpose == keyring.Checkpoint {
			trusted = append(trusted, key.Key)
		}
	}
	checkpoint, err := ledger.OpenCheckpoint(p.Checkpoint, trusted...)
	switch {
	case err != nil:
		return "The ledger's checkpoint does not verify."
	case tlog.CheckRecord(p.Hashes, checkpoint.Size, checkpoint.Root, p.Index, ledger.LeafHash(p.Leaf)) != nil:
		return "Its leaf does not lead to the signed checkpoint."
	case p.Body != nil && canon.Digest(p.Body) != canon.Text(canon.Member(p.Leaf, "digest")):
		return "Its content is not what was recorded."
	}
	return ""
}

// findPurge accepts a missing body only when a purge entry names it.
func (w *Writer) findPurge(ctx context.Context, p *ProvenEntry) error {
	row, err := w.db.Q.PurgeOf(ctx, p.Index)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return fmt.Errorf("find the purge of entry %d: %w", p.Index, err)
	}
	var purge ledger.Purge
	if json.Unmarshal(ledger.RecordOf(row.Body), &purge) == nil && purge.Covers(p.Index) {
		p.PurgedBy = &row.Idx
	} else {
		p.Damage = "Its content is gone, and no purge accounts for that."
	}
	return nil
}
