package graph

import (
	"cmp"
	"context"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/lineage"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/writer"
)

// IDPrefix starts the ids that the gate gives to lineage.
const IDPrefix = "lin"

// Key names a lineage record without revealing its id.
func (s *Store) Key(id string) keyring.Tag { return s.writer.DigestKey().Tag("lineage", []byte(id)) }

// SessionKey is the key of a session, or the zero key for none.
func (s *Store) SessionKey(of lineage.Session) keyring.Tag {
	if of.SessionID == "" {
		return keyring.Tag{}
	}
	return s.sessions.Key(of.AgentID, of.SessionID)
}

// Row is a row of lineage_nodes.
type Row struct {
	lineage.Node
	inputKeys, inputIDs string // an array's text, and lines
}

// NewRow prepares a record's node.
func (s *Store) NewRow(r lineage.Record, imported bool) Row {
	to := r.Destination
	row := Row{Node: lineage.Node{
		ID: r.LineageID, Kind: r.Kind, Name: r.Origin.SourceName, At: r.Origin.AccessedAt, Imported: imported,
		AgentID: r.AgentID, SessionID: r.CurrentLocation.SessionID, UserID: r.UserID, Decision: r.Decision,
		Channel: to.Channel, Recipient: cmp.Or(to.Callee.AgentID, strings.Join(to.Recipients, ", ")), CalleeSessionID: to.Callee.SessionID,
		Key: s.Key(r.LineageID), Enters: s.SessionKey(r.Enters()), DrawsOn: s.SessionKey(r.InferredFrom),
		OwnLevel: r.Classification.Level,
	}}
	if last := len(r.Transformations) - 1; imported && last >= 0 {
		row.Name, row.At = cmp.Or(row.Name, r.Transformations[last].Type), cmp.Or(r.Transformations[last].Timestamp, row.At)
	}
	ids := slices.Compact(slices.Sorted(slices.Values(r.Inputs())))
	keys := make([]string, len(ids))
	for i, id := range ids {
		key := s.Key(id)
		keys[i] = hex.EncodeToString(key[:])
	}
	row.inputKeys, row.inputIDs = "{"+strings.Join(keys, ",")+"}", strings.Join(ids, "\n")
	return row
}

// Add keeps the node of the entry at index.
func Add(tx *writer.Tx, row Row, index int64) {
	row.Index = index
	rows := added.In(tx)
	*rows = append(*rows, row)
}

const insertLineage = `WITH added AS (
	INSERT INTO lineage_nodes
	SELECT idx, key, nullif(enters, $20), nullif(draws_on, $20), level, imported, kind, inputs::uuid[], lineage_id, at,
	       name, agent_id, session_id, user_id, decision, channel, recipient, callee_session, input_ids
	FROM unnest($1::bigint[], $2::uuid[], $3::uuid[], $4::uuid[], $5::smallint[], $6::boolean[], $7::timestamptz[],
	            $8::text[], $9::text[], $10::text[], $11::text[], $12::text[], $13::text[], $14::text[], $15::text[],
	            $16::text[], $17::text[], $18::text[], $19::text[])
	  AS r (idx, key, enters, draws_on, level, imported, at, kind, inputs, lineage_id,
	        name, agent_id, session_id, user_id, decision, channel, recipient, callee_session, input_ids)
	RETURNING key, inputs
) INSERT INTO lineage_links SELECT unnest(inputs), key FROM added`

var added = writer.Buffer[[]Row]{Save: save}

func save(_ context.Context, tx *writer.Tx, rows []Row) {
	text := func(of func(*Row) string) []string { return database.ColumnOf(rows, of) }
	tx.Queue(insertLineage,
		database.ColumnOf(rows, func(r *Row) int64 { return r.Index }),
		database.ColumnOf(rows, func(r *Row) lineage.Key { return r.Key }),
		database.ColumnOf(rows, func(r *Row) lineage.Key { return r.Enters }),
		database.ColumnOf(rows, func(r *Row) lineage.Key { return r.DrawsOn }),
		database.ColumnOf(rows, func(r *Row) int16 { return int16(r.OwnLevel) }),
		database.ColumnOf(rows, func(r *Row) bool { return r.Imported }),
		database.ColumnOf(rows, func(r *Row) time.Time { return cmp.Or(r.At.Time, tx.Now) }),
		text(func(r *Row) string { return string(r.Kind) }),
		text(func(r *Row) string { return r.inputKeys }),
		text(func(r *Row) string { return r.ID }),
		text(func(r *Row) string { return ledger.Column(r.Name) }),
		text(func(r *Row) string { return r.AgentID }),
		text(func(r *Row) string { return r.SessionID }),
		text(func(r *Row) string { return ledger.Column(r.UserID) }),
		text(func(r *Row) string { return string(r.Decision) }),
		text(func(r *Row) string { return r.Channel }),
		text(func(r *Row) string { return ledger.Column(r.Recipient) }),
		text(func(r *Row) string { return r.CalleeSessionID }),
		text(func(r *Row) string { return r.inputIDs }),
		lineage.Key{},
	)
}
