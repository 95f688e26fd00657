package sessions

import (
	"context"
	"encoding/hex"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/fact"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

// A session's row holds only a digest of its facts. They have rows of their own, which are read
// when this server does not remember them, and written one by one as they come and go.
var sealedFacts = writer.DeclareSealed(writer.Sealed{Table: "session_facts", Columns: []string{"session_key", "place", "fact"}})

// factRow is where one of State.Facts.Known is stored.
type factRow struct {
	place int64
	seal  keyring.Tag
}

// knownFacts is the facts of a session, and their rows in the same order.
type knownFacts struct {
	facts []fact.Fact
	rows  []factRow
}

// storedFacts is a session's facts as the database has them.
type storedFacts struct {
	places []int64
	facts  [][]byte
}

const selectFacts = `ARRAY(SELECT place FROM session_facts WHERE session_key = key ORDER BY place),
	ARRAY(SELECT fact FROM session_facts WHERE session_key = key ORDER BY place)`

var factsByKey = writer.Table[keyring.Tag, storedFacts]{
	Select: `SELECT key, ` + selectFacts + ` FROM unnest($1::uuid[]) key`,
	Scan:   func(row pgx.Row, key *keyring.Tag, f *storedFacts) error { return row.Scan(key, &f.places, &f.facts) },
}

// ReadFacts is what an op must read once WithFacts has returned false.
func ReadFacts(key keyring.Tag) writer.Read { return factsByKey.Read(key) }

// WithFacts gives a session that the op has read its facts, and reports whether they were at hand.
func (s *Store) WithFacts(tx *writer.Tx, key keyring.Tag) (bool, error) {
	state := ByKey.In(tx)[key]
	if state.hasFacts() {
		return true, nil
	}
	if guess := s.Guess(key); guess.FactsDigest == state.FactsDigest && guess.hasFacts() {
		state.saved = guess.saved
	} else if stored, read := factsByKey.In(tx)[key]; !read {
		return false, nil
	} else if !s.adopt(&state, key, stored) {
		return false, s.writer.Refuse(factsAltered(key))
	}
	state.Facts.Known = state.saved.facts
	ByKey.In(tx)[key] = state
	return true, nil
}

func (state State) hasFacts() bool {
	return state.FactsDigest == keyring.Tag{} || state.saved.rows != nil
}

func factsAltered(key keyring.Tag) ledger.Tampering {
	return ledger.Tampering{Table: sealedFacts.Table, Row: hex.EncodeToString(key[:]), Problem: ledger.Unrecorded}
}

// adopt gives state the stored facts, if they are those of its digest.
func (s *Store) adopt(state *State, key keyring.Tag, stored storedFacts) bool {
	known := knownFacts{facts: make([]fact.Fact, len(stored.facts))}
	for i, encoded := range stored.facts {
		known.rows = append(known.rows, factRow{stored.places[i], s.writer.Seal(sealedFacts, key, stored.places[i], encoded)})
		if json.Unmarshal(encoded, &known.facts[i]) != nil {
			return false
		}
	}
	state.saved, state.Facts.Known = known, known.facts
	return digestOf(s.writer.DigestKey(), known.rows) == state.FactsDigest
}

func digestOf(digests *keyring.Key, rows []factRow) keyring.Tag {
	if len(rows) == 0 {
		return keyring.Tag{}
	}
	seals := make([]byte, 0, len(rows)*len(keyring.Tag{}))
	for _, row := range rows {
		seals = append(seals, row.seal[:]...)
	}
	return digests.Tag("facts", seals)
}

// factChanges is the rows that a commit adds and drops.
type factChanges struct {
	added         db.AddFactsParams
	droppedKeys   []keyring.Tag
	droppedPlaces []int64
}

// note brings the rows of state in line with its facts. A fact only ever leaves the list, or joins it at the end.
func (c *factChanges) note(tx *writer.Tx, key keyring.Tag, state *State) {
	known, saved := state.Facts.Known, state.saved
	if !state.hasFacts() || len(known) == len(saved.facts) && (len(known) == 0 || &known[0] == &saved.facts[0]) {
		return
	}
	rows, next := make([]factRow, 0, len(known)), int64(0)
	for i, old := range saved.facts {
		if kept := len(rows); kept < len(known) && known[kept].Seq == old.Seq && known[kept].Key == old.Key && known[kept].Name == old.Name {
			rows = append(rows, saved.rows[i])
		} else {
			c.droppedKeys, c.droppedPlaces = append(c.droppedKeys, key), append(c.droppedPlaces, saved.rows[i].place)
		}
		next = saved.rows[i].place + 1
	}
	for _, f := range known[len(rows):] {
		encoded := tx.Encode(f)
		row := factRow{next, tx.Seal(sealedFacts, key, next, encoded)}
		c.added.SessionKeys = append(c.added.SessionKeys, key)
		c.added.Places = append(c.added.Places, row.place)
		c.added.Facts = append(c.added.Facts, encoded)
		c.added.Seals = append(c.added.Seals, row.seal)
		rows, next = append(rows, row), next+1
	}
	state.saved, state.FactsDigest = knownFacts{known, rows}, digestOf(tx.Settings.Keys[keyring.Digest], rows)
}

func (c *factChanges) save(ctx context.Context, tx *writer.Tx) {
	if c.droppedKeys != nil {
		_ = tx.Later.DropFacts(ctx, c.droppedKeys, c.droppedPlaces)
	}
	if c.added.Places != nil {
		_ = tx.Later.AddFacts(ctx, c.added)
	}
}

// wholeSession is a session with its facts, as of one moment.
type wholeSession struct {
	State
	stored storedFacts
}

var wholeByKey = writer.Table[keyring.Tag, wholeSession]{
	Select: `SELECT ` + selectFacts + `, ` + sealed.List() + ` FROM sessions WHERE key = ANY($1)`, Sealed: sealed,
	Scan: func(row pgx.Row, key *keyring.Tag, w *wholeSession) error {
		return scan(row, key, &w.State, &w.stored.places, &w.stored.facts)
	},
}

// Read returns a session as it was last committed.
func (s *Store) Read(ctx context.Context, key keyring.Tag) (State, error) {
	whole, _, err := wholeByKey.Get(ctx, s.writer, key)
	if err == nil && !s.adopt(&whole.State, key, whole.stored) {
		err = s.writer.Refuse(factsAltered(key))
	}
	return whole.State, err
}

// FindAlteredFacts passes found each session whose facts are not those of its digest.
func (s *Store) FindAlteredFacts(ctx context.Context, found func(ledger.Tampering)) error {
	for after := (keyring.Tag{}); ; {
		keys, err := s.db.Q.SessionsWithFacts(ctx, after)
		if err != nil || len(keys) == 0 {
			return err
		}
		for _, after = range keys {
			whole, _, err := wholeByKey.Get(ctx, s.writer, after)
			if err != nil && !errors.Is(err, writer.ErrForged) {
				return err
			}
			if !s.adopt(&whole.State, after, whole.stored) {
				found(factsAltered(after))
			}
		}
	}
}
