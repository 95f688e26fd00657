package writer

import (
	"encoding/binary"
	"slices"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/writer/internal/wire"
)

// searchColumns names the columns of ledger.Columns, in the order of appendColumns.
const searchColumns = `occurred_at, source_type, source_id, session_id, agent_id, user_id, owner, tool, hook_type,
	decision, taint_before, taint_after, decided_by, channel, correlation_id, execution_id, request_id,
	lineage_id, rules, record_ids, marks`

const (
	copyEntries = `COPY entries (idx, recorded_at, kind, ` + searchColumns + `, leaf, body, once_key, once_check) FROM STDIN BINARY`
	copyFields  = 28
	copyHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"

	// A COPY gathers up to 1,000 rows before it stores any, and is quicker with fewer. Each one
	// is answered, and the answers must fit the socket, since we read none until all is sent.
	copyRows   = 128
	mostCopies = 32
)

// copyDrafts sends the drafts, adds them to the tree, and returns the tiles that they fill.
func (tx *Tx) copyDrafts(w *wire.Conn) (tiles []ledger.Tile) {
	tx.leaves = make([]ledger.Hash, 0, len(tx.drafts))
	for drafts := range slices.Chunk(tx.drafts, max(copyRows, len(tx.drafts)/mostCopies)) {
		tiles = append(tiles, tx.copySome(w, drafts)...)
	}
	return tiles
}

// copySome encodes the rows itself, because pgx's general encoder would hold the lock several times as long.
func (tx *Tx) copySome(w *wire.Conn, drafts []draft) (tiles []ledger.Tile) {
	w.Exec(copyEntries)
	stamp := canon.At(tx.Now).String()
	out := append(w.Scratch(), copyHeader...)
	var leaf []byte
	for _, d := range drafts {
		if len(out) >= wire.Chunk {
			w.CopyData(out)
			out = w.Scratch()
		}
		leaf = d.AppendLeaf(leaf[:0], stamp)
		out = binary.BigEndian.AppendUint16(out, copyFields)
		out = wire.AppendTime(wire.AppendBigint(out, tx.tree.Size()), tx.Now)
		out = appendColumns(wire.AppendField(out, d.Kind), &d.Columns)
		out = wire.AppendField(wire.AppendField(out, leaf), d.Body)
		if d.dedup == nil {
			out = wire.AppendNull(wire.AppendNull(out))
		} else {
			out = wire.AppendBigint(wire.AppendField(out, d.dedup.ID[:]), d.dedup.Content)
		}
		hash := ledger.LeafHash(leaf)
		tx.leaves, tiles = append(tx.leaves, hash), append(tiles, tx.tree.Append(hash)...)
	}
	w.CopyData(append(out, 0xff, 0xff))
	w.EndCopy()
	return tiles
}

func appendColumns(out []byte, c *ledger.Columns) []byte {
	out = wire.AppendTime(out, c.OccurredAt)
	for _, text := range [...]string{
		c.SourceType, c.SourceID, c.SessionID, c.AgentID, c.UserID, c.Owner, c.Tool, c.HookType, c.Decision,
		c.TaintBefore, c.TaintAfter, c.DecidedBy, c.Channel, c.CorrelationID, c.ExecutionID, c.RequestID, c.LineageID,
	} {
		out = wire.AppendField(out, text)
	}
	out = wire.AppendTextArray(wire.AppendTextArray(out, c.Rules), c.RecordIDs)
	return wire.AppendTextArray(out, c.Marks)
}
