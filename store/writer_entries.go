package store

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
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

	// A COPY gathers up to 1,000 rows before it stores any, and is quicker with fewer. Each one
	// is answered, and the answers must fit the socket, since we read none until all is sent.
	copyRows   = 128
	mostCopies = 32

	year2000 = 946_684_800_000_000 // PostgreSQL counts microseconds from there
)

// copyDrafts sends the drafts, adds them to the tree, and returns the tiles that they fill.
func (tx *Tx) copyDrafts(w *wire) (tiles []ledger.Tile) {
	for drafts := range slices.Chunk(tx.drafts, max(copyRows, len(tx.drafts)/mostCopies)) {
		tiles = append(tiles, tx.copySome(w, drafts)...)
	}
	return tiles
}

// copySome encodes the rows itself, because pgx's general encoder would hold the lock several times as long.
func (tx *Tx) copySome(w *wire, drafts []numbered) (tiles []ledger.Tile) {
	w.exec(copyEntries)
	stamp := canon.At(tx.head.RecordedAt).String()
	out := append(w.rows[:0], copyHeader...)
	var leaf []byte
	for _, d := range drafts {
		if len(out) >= wireChunk {
			w.copyData(out)
			out = w.rows[:0]
		}
		leaf = d.AppendLeaf(leaf[:0], stamp)
		out = binary.BigEndian.AppendUint16(out, copyFields)
		out = appendTime(appendBigint(out, tx.tree.Size()), tx.head.RecordedAt)
		out = appendField(appendField(appendField(out, d.Kind), leaf), d.Body)
		if d.once == nil {
			out = appendNull(appendNull(out))
		} else {
			out = appendBigint(appendField(out, d.once.key[:]), d.once.check)
		}
		out = appendColumns(out, &d.Columns)
		tiles = append(tiles, tx.tree.Append(ledger.LeafHash(leaf))...)
	}
	w.copyData(append(out, 0xff, 0xff))
	w.add(&pgproto3.CopyDone{})
	return tiles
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
