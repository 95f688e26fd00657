// Package witnesses has the ledger's checkpoints cosigned, and keeps how each witness stands.
package witnesses

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/mod/sumdb/note"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/witness"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

// The states of a witness. The last three raise an alert.
const (
	Waiting      = "waiting" // not asked yet
	Cosigning    = "cosigning"
	Unreachable  = "unreachable"
	Silent       = "silent" // unreachable for long
	Refusing     = "refusing"
	Contradicted = "contradicted" // it has cosigned another history
)

func alarming(state string) bool {
	return state == Silent || state == Refusing || state == Contradicted
}

// Store is this part of the store.
type Store struct {
	db     *database.DB
	writer *writer.Writer
}

// New builds it from the parts below it.
func New(conns *database.DB, w *writer.Writer) *Store { return &Store{db: conns, writer: w} }

// Status is how one witness stands.
type Status struct {
	Name, State, Error string
	Size               int64     // of the latest checkpoint that it cosigned; 0 before the first
	At                 time.Time // of that cosignature
}

// Alarming reports whether the state is one that raises an alert.
func (s Status) Alarming() bool { return alarming(s.State) }

// Panel is all the witnesses, and what one must be told to know this ledger.
type Panel struct {
	Witnesses   []Status
	Origin, Key string
}

// Panel says how the witnesses stand.
func (s *Store) Panel(ctx context.Context) (p Panel, err error) {
	rows, err := s.db.Q.ListWitnesses(ctx)
	if err != nil {
		return p, fmt.Errorf("read the witnesses: %w", err)
	}
	for _, row := range rows {
		key, err := witness.ParseKey(row.Key)
		if err != nil {
			continue // no server wrote it
		}
		latest, _ := key.Open(row.Cosigned) // what does not verify counts as none
		p.Witnesses = append(p.Witnesses, Status{Name: key.Name(), State: row.State, Error: row.Error, Size: latest.Size, At: latest.At})
	}
	// A server that lacks the key in use cannot name it, and its pages must still open.
	if keys, err := s.writer.CheckpointKeys(ctx); err == nil {
		p.Origin = s.writer.Seen().Origin
		p.Key, _ = note.NewEd25519VerifierKey(p.Origin, keys[0])
	}
	return p, nil
}

// SetFlagWitnesses makes these the witnesses, and records it if they were others.
func (s *Store) SetFlagWitnesses(ctx context.Context, all []witness.Witness) error {
	keys := []string{}
	for _, w := range all {
		keys = append(keys, w.String())
	}
	rows, err := s.db.Q.ListWitnesses(ctx)
	dropped := func(row db.Witness) bool { return !slices.Contains(keys, row.Key) }
	if err != nil || len(rows) == len(keys) && !slices.ContainsFunc(rows, dropped) {
		return err
	}
	return s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		tx.Record(ledger.KindChange, identity.System(), struct {
			Change    string   `json:"change"`
			Witnesses []string `json:"witnesses"`
		}{"witnesses_set", keys})
		if err := tx.Q.DropOtherWitnesses(ctx, keys); err != nil {
			return err
		}
		return tx.Q.AddWitnesses(ctx, keys)
	})
}
