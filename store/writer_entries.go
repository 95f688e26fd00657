package store

import (
	"encoding/binary"
	"iter"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/ledger"
)

// searchColumns names the columns of ledger.Columns, in the order of appendColumns.
const searchColumns = `occurred_at, source_type, source_id, session_id, agent_id, user_id, owner, tool, hook_type,
	decision, taint_before, taint_after, decided_by, channel, correlation_id, execution_id, request_id,
	lineage_id, rules, record_ids`

const (
	copyEntries = `COPY entries (idx, recorded_at, kind, leaf, body, once_key, once_check, ` + searchColumns + `) FROM STDIN BINARY`
	copyFields  = 27
	copyHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"

	copyChunkBytes = 64 << 10

	year2000 = 946_684_800_000_000 // PostgreSQL counts microseconds from there
)

// extendTree adds the drafts' leaves, and returns the tiles that they fill.
func (tx *Tx) extendTree(recordedAt time.Time) (tiles []ledger.Tile) {
	stamp := canon.At(recordedAt).String()
	var leaf []byte
	for _, d := range tx.drafts {
		leaf = d.AppendLeaf(leaf[:0], stamp)
		tiles = append(tiles, tx.tree.Append(ledger.LeafHash(leaf))...)
	}
	return tiles
}

// rows yields the drafts as data for COPY, numbered from first, in chunks that the database can
// work on meanwhile. pgx's general encoder would hold the lock several times as long.
func (w *writer) rows(drafts []numbered, first int64, recordedAt time.Time) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		stamp := canon.At(recordedAt).String()
		out := append(w.buffer[:0], copyHeader...)
		var leaf []byte
		for i, d := range drafts {
			if len(out) >= copyChunkBytes {
				if !yield(out) {
					return
				}
				out = w.buffer[:0]
			}
			leaf = d.AppendLeaf(leaf[:0], stamp)
			out = binary.BigEndian.AppendUint16(out, copyFields)
			out = appendTime(appendBigint(out, first+int64(i)), recordedAt)
			out = appendField(appendField(appendField(out, d.Kind), leaf), d.Body)
			if d.once == nil {
				out = appendNull(appendNull(out))
			} else {
				out = appendBigint(appendField(out, d.once.key[:]), d.once.check)
			}
			out = appendColumns(out, &d.Columns)
		}
		yield(append(out, 0xff, 0xff))
	}
}

func appendColumns(out []byte, c *ledger.Columns) []byte {
	out = appendTime(out, c.OccurredAt)
	for _, text := range [...]string{
		c.SourceType, c.SourceID, c.SessionID, c.AgentID, c.UserID, c.Owner, c.Tool, c.HookType, c.Decision,
		c.TaintBefore, c.TaintAfter, c.DecidedBy, c.Channel, c.CorrelationID, c.ExecutionID, c.RequestID, c.LineageID,
	} {
		out = appendField(out, text)
	}
	return appendTextArray(appendTextArray(out, c.Rules), c.RecordIDs)
}

func appendInt32(out []byte, n int) []byte {
	return binary.BigEndian.AppendUint32(out, uint32(n)) //nolint:gosec // the protocol's int32
}

func appendNull(out []byte) []byte { return appendInt32(out, -1) }

// appendField writes an empty value as NULL.
func appendField[T ~string | ~[]byte](out []byte, value T) []byte {
	if len(value) == 0 {
		return appendNull(out)
	}
	return append(appendInt32(out, len(value)), value...)
}

func appendBigint(out []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(appendInt32(out, 8), uint64(n)) //nolint:gosec // the protocol's int64
}

func appendTime(out []byte, t time.Time) []byte {
	if t.IsZero() {
		return appendNull(out)
	}
	return appendBigint(out, t.UnixMicro()-year2000)
}

func appendTextArray(out []byte, texts []string) []byte {
	if len(texts) == 0 {
		return appendNull(out)
	}
	size := 5 * 4
	for _, text := range texts {
		size += 4 + len(text)
	}
	// The field's size; then dimensions, whether any element is NULL, their type, their number and the first's index.
	for _, n := range [...]int{size, 1, 0, pgtype.TextOID, len(texts), 1} {
		out = appendInt32(out, n)
	}
	for _, text := range texts {
		out = appendField(out, text)
	}
	return out
}
