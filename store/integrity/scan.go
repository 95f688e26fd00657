package integrity

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/writer"
)

const scanStep = 32 * ledger.TileWidth

// ledgerScan is a ledger check under way.
type ledgerScan struct {
	store *Store
	size  int64
	roots map[int64]ledger.Hash // that the tree must have, by size
	found ledger.Findings

	tree           ledger.Tree
	sound          int64 // the last size at which the tree had its root
	unknown        bool  // a leaf is lost, so no root can be compared
	departed       bool
	latest         time.Time
	purged         int64
	counts         counts
	lastPurgedCall int64
	keys           map[string]writer.RecordedKey

	hashes  []*ledger.Hash    // of the step's leaves; nil for one that is missing
	claimed map[int64][]int64 // the step's purged entries, by the purge that they name
	want    []byte
}

// step checks the next entries, then the tiles over them.
func (scan *ledgerScan) step(ctx context.Context) error {
	from := scan.tree.Size()
	to := min(from+scanStep, scan.size)
	scan.hashes, scan.claimed = make([]*ledger.Hash, to-from), map[int64][]int64{}
	err := scan.store.writer.EachStored(ctx, from, to, func(e *writer.StoredEntry) { scan.checkEntry(from, e) })
	if err == nil {
		err = scan.checkPurges(ctx)
	}
	for tile := range slices.Chunk(scan.hashes, ledger.TileWidth) {
		if err == nil {
			err = scan.extend(ctx, tile)
		}
	}
	return err
}

func (scan *ledgerScan) checkEntry(from int64, e *writer.StoredEntry) {
	index, kind, leaf, body, purgedBy, recordedAt := e.Index, e.Kind, e.Leaf, e.Body, e.PurgedBy, e.RecordedAt
	scan.hashes[index-from] = new(ledger.LeafHash(leaf))

	draft := ledger.Draft{Kind: kind}
	if body != nil {
		record, source := ledger.Split(body)
		draft.Digest, draft.Columns = sha256.Sum256(body), ledger.ColumnsOf(kind, source, record)
		if source.Type == identity.ActorGate && (kind == ledger.KindAudit || kind == ledger.KindClaim) {
			scan.counts.note(index, kind, record)
		}
		if kind == ledger.KindKey {
			scan.noteKeys(record)
		}
	} else {
		draft.Digest, _ = canon.ParseDigest(canon.Text(canon.Member(leaf, "digest"))) // a bad one fails the next test
	}
	scan.want = draft.AppendLeaf(scan.want[:0], canon.At(recordedAt).String())
	if !bytes.Equal(scan.want, leaf) || recordedAt.Before(scan.latest) || recordedAt.UnixMicro()%1000 != 0 {
		scan.found.Add(ledger.Changed, index, index)
		return
	}
	scan.latest = recordedAt

	switch {
	case (body == nil) != (purgedBy != nil), body == nil && kind.Permanent():
		scan.found.Add(ledger.FalsePurge, index, index)
		return
	case body == nil:
		scan.purged++
		if kind == ledger.KindAudit || kind == ledger.KindClaim {
			scan.lastPurgedCall = index
		}
		scan.claimed[*purgedBy] = append(scan.claimed[*purgedBy], index)
	}
	if !e.HasColumns(&draft.Columns) {
		scan.found.Add(ledger.ColumnsChanged, index, index)
	}
}

func (scan *ledgerScan) noteKeys(record []byte) {
	var added writer.KeyRecord
	_ = json.Unmarshal(record, &added) // if it is damaged, its keys stay unknown and are reported
	for _, key := range added.Keys {
		scan.keys[key.ID] = key
	}
}

// checkPurges holds each purged entry to the purge that it names, which the scan checks in its turn.
func (scan *ledgerScan) checkPurges(ctx context.Context) error {
	var uncovered []int64
	for by, indexes := range scan.claimed {
		bodies, err := scan.store.db.Q.PurgeEntry(ctx, by)
		if err != nil {
			return err
		}
		var purge ledger.Purge
		for _, body := range bodies {
			_ = json.Unmarshal(ledger.RecordOf(body), &purge) // if it is damaged, it covers nothing
		}
		uncovered = append(uncovered, slices.DeleteFunc(indexes, func(index int64) bool { return index < by && purge.Covers(index) })...)
	}
	slices.Sort(uncovered)
	for _, index := range uncovered {
		scan.found.Add(ledger.FalsePurge, index, index)
	}
	return nil
}

// extend adds one tile's leaves to the tree. Where the stored tile disagrees with a leaf, or has
// one that is gone, it goes on with the stored hash, so that the rest can still be checked.
func (scan *ledgerScan) extend(ctx context.Context, hashes []*ledger.Hash) (err error) {
	var stored []ledger.Hash
	if len(hashes) == ledger.TileWidth {
		if stored, err = scan.soundTile(ctx, 0, scan.tree.Size()/ledger.TileWidth); err != nil {
			return err
		}
	}
	for i, hash := range hashes {
		index := scan.tree.Size()
		switch {
		case hash == nil:
			scan.found.Add(ledger.Missing, index, index)
			scan.unknown, hash = scan.unknown || stored == nil, &ledger.Hash{}
		case stored != nil && *hash != stored[i]:
			scan.found.Add(ledger.Changed, index, index)
		}
		if stored != nil {
			hash = &stored[i]
		}
		if err := scan.checkUpperTiles(ctx, scan.tree.Append(*hash)); err != nil {
			return err
		}
		scan.checkRoot()
	}
	return nil
}

// soundTile returns the hashes of a full tile, or nil, and a finding, if it is absent or at odds with its own root.
func (scan *ledgerScan) soundTile(ctx context.Context, level int, n int64) ([]ledger.Hash, error) {
	row, err := scan.store.db.Q.TileRow(ctx, int16(level), n) //nolint:gosec // below 8
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return nil, err
	}
	if hashes := ledger.UnpackHashes(row.Hashes); len(hashes) == ledger.TileWidth {
		if root := ledger.SubtreeRoot(hashes); bytes.Equal(root[:], row.Root) {
			return hashes, nil
		}
	}
	span := ledger.TileSpan(level)
	scan.found.Add(ledger.TileChanged, n*span, (n+1)*span-1)
	return nil, nil
}

func (scan *ledgerScan) checkUpperTiles(ctx context.Context, filled []ledger.Tile) error {
	for _, tile := range filled {
		if tile.Level == 0 {
			continue
		}
		stored, err := scan.soundTile(ctx, tile.Level, tile.N)
		if err != nil {
			return err
		}
		span := ledger.TileSpan(tile.Level - 1)
		for i := range stored {
			if first := (tile.N*ledger.TileWidth + int64(i)) * span; stored[i] != tile.Hashes[i] {
				scan.found.Add(ledger.TileChanged, first, first+span-1)
			}
		}
	}
	return nil
}

// checkRoot names the entries between the last trusted root that the tree had and the first that it lacks.
func (scan *ledgerScan) checkRoot() {
	size := scan.tree.Size()
	want, trusted := scan.roots[size]
	switch {
	case !trusted || scan.unknown || scan.departed:
	case scan.tree.Root() == want:
		scan.sound = size
	default:
		scan.departed = true
		scan.found.Add(ledger.NotSigned, scan.sound, size-1)
	}
}
