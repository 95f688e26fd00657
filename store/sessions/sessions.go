package sessions

import (
	"cmp"
	"context"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/fact"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/lineage"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

// State is what the gate remembers of an agent's session. The zero value is a new one.
type State struct {
	Taint    audit.Level `json:"-"`
	Chain    []string    `json:"chain,omitempty"`    // the agents that delegated down to it
	Depth    int         `json:"depth,omitzero"`     // the most steps in which any of them did
	Makers   []Maker     `json:"makers,omitempty"`   // inherited from them
	Callees  []Callee    `json:"callees,omitempty"`  // the sessions that it delegated to, until they answer
	Holder   string      `json:"holder,omitempty"`   // whose it is, under an agent that people log in to
	ResetAt  int64       `json:"reset_at,omitzero"`  // the entry of its last reset
	RaisedAt int64       `json:"raised_at,omitzero"` // the entry that raised its taint to what it is
	Reads    int         `json:"reads,omitzero"`     // since its last reset

	Facts       fact.Set    `json:"facts,omitzero"` // ByKey leaves out what is known: see WithFacts
	FactsDigest keyring.Tag `json:"facts_digest,omitzero"`
	saved       knownFacts

	lastIndex int64 // as of the lock; 0 for a new one
}

// Callee is a session that was delegated to. The zero value is none.
type Callee struct {
	lineage.Session
	Key keyring.Tag `json:"key"`
}

// Maker is an approval.Maker with the handle or person id that it is matched by.
type Maker struct {
	approval.Maker
	Handle string `json:"handle"`
}

// KeyCreator returns whoever holds the key or made it on the admin page, if anyone did.
func KeyCreator(key identity.Key) []Maker {
	switch {
	case key.CreatedBy == "":
		return nil
	case key.Personal():
		return []Maker{{approval.Maker{Part: approval.PartRequester, Name: key.Requester("")}, key.CreatedBy}}
	}
	return []Maker{{approval.Maker{Part: approval.PartKeyCreator, Name: cmp.Or(key.CreatorName, key.CreatedBy)}, key.CreatedBy}}
}

// Use says whose a session is, and the last entry that used it.
type Use struct {
	AgentID, SessionID string
	Index              int64
}

// ByKey is the sessions.
var ByKey = writer.Table[keyring.Tag, State]{
	Select: "SELECT " + sealed.List() + " FROM sessions WHERE key = ANY($1)", Sealed: sealed,
	Scan: func(row pgx.Row, key *keyring.Tag, into *State) error { return scan(row, key, into) },
}

var sealed = writer.DeclareSealed(writer.Sealed{Table: "sessions", Columns: []string{"key", "last_idx", "taint", "state"}})

func scan(row pgx.Row, key *keyring.Tag, into *State, first ...any) error {
	var taint int16
	var state []byte
	if err := row.Scan(append(first, key, &into.lastIndex, &taint, &state, nil)...); err != nil {
		return err
	}
	into.Taint = min(max(audit.Level(taint), audit.Public), audit.Restricted)
	if len(state) <= len("{}") {
		return nil
	}
	return json.Unmarshal(state, into)
}

// Key names a session without revealing its id.
func (s *Store) Key(agentID, sessionID string) keyring.Tag {
	return s.writer.DigestKey().Tag("session", []byte(agentID), []byte(sessionID))
}

// Put keeps the state of a session that the op has read.
func Put(tx *writer.Tx, key keyring.Tag, state State, use Use) {
	states := ByKey.In(tx)
	if state.Taint > states[key].Taint {
		state.RaisedAt = use.Index
	}
	states[key] = state
	uses := touched.In(tx)
	if *uses == nil {
		*uses = map[keyring.Tag]Use{}
	}
	(*uses)[key] = use
}

var touched = writer.Buffer[map[keyring.Tag]Use]{Save: func(ctx context.Context, tx *writer.Tx, uses map[keyring.Tag]Use) {
	rows, states := db.SaveSessionsParams{UsedAt: tx.Now}, ByKey.In(tx)
	var facts factChanges
	for key, use := range uses {
		changed := states[key]
		facts.note(tx, key, &changed)
		states[key] = changed
		rows.Keys = append(rows.Keys, key)
		rows.LastIdxs = append(rows.LastIdxs, use.Index)
		rows.AgentIds = append(rows.AgentIds, use.AgentID)
		rows.SessionIds = append(rows.SessionIds, use.SessionID)
		rows.Taints = append(rows.Taints, int16(states[key].Taint))
		state := tx.Encode(states[key])
		rows.States = append(rows.States, state)
		rows.Seals = append(rows.Seals, tx.Seal(sealed, key, use.Index, int16(states[key].Taint), state))
	}
	_ = tx.Later.SaveSessions(ctx, rows)
	facts.save(ctx, tx)
}}
