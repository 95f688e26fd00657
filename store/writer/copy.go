package writer

import (
	"encoding/binary"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/ledger"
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
func (tx *Tx) copyDrafts(w *wire) (tiles []ledger.Tile) {
	tx.leaves = make([]ledger.Hash, 0, len(tx.drafts))
	for drafts := range slices.Chunk(tx.drafts, max(copyRows, len(tx.drafts)/mostCopies)) {
		tiles = append(tiles, tx.copySome(w, drafts)...)
	}
	return tiles
}

// copySome encodes the rows itself, because pgx's general encoder would hold the lock several times as long.
func (tx *Tx) copySome(w *wire, drafts []draft) (tiles []ledger.Tile) {
	w.exec(copyEntries)
	stamp := canon.At(tx.Now).String()
	out := append(w.scratch[:0], copyHeader...)
	var leaf []byte
	for _, d := range drafts {
		if len(out) >= wireChunk {
			w.copyData(out)
			out = w.scratch[:0]
		}
		leaf = d.AppendLeaf(leaf[:0], stamp)
		out = binary.BigEndian.AppendUint16(out, copyFields)
		out = appendTime(appendBigint(out, tx.tree.Size()), tx.Now)
		out = appendColumns(appendField(out, d.Kind), &d.Columns)
		out = appendField(appendField(out, leaf), d.Body)
		if d.dedup == nil {
			out = appendNull(appendNull(out))
		} else {
			out = appendBigint(appendField(out, d.dedup.ID[:]), d.dedup.Content)
		}
		hash := ledger.LeafHash(leaf)
		tx.leaves, tiles = append(tx.leaves, hash), append(tiles, tx.tree.Append(hash)...)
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
	out = appendTextArray(appendTextArray(out, c.Rules), c.RecordIDs)
	return appendTextArray(out, c.Marks)
}
