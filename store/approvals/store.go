// Package approvals keeps requests: their steps, events and timers, who waits for them, and the two-admin rule.
// The rules themselves are in internal/approval. A method here locks, calls one, and saves.
package approvals

import (
	"context"
	"errors"
	"time"

	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/sessions"
	"github.com/countersign-desk/countersign/store/writer"
)

// Store is this part of the store.
type Store struct {
	db       *database.DB
	writer   *writer.Writer
	sessions *sessions.Store

	changes writer.Buffer[changes]
	waiters waiters
	timers  timers
}

// New builds it from the parts below it.
func New(conns *database.DB, w *writer.Writer, sessions *sessions.Store) *Store {
	s := &Store{db: conns, writer: w, sessions: sessions}
	s.waiters.first, s.timers.setAside = make(chan struct{}), map[string]time.Time{}
	s.changes.Save = s.save
	w.AfterEveryChange(func(ctx context.Context, tx *writer.SQLTx) error {
		return errors.Join(s.voidOvertaken(ctx, tx), s.endUndermined(ctx, tx))
	})
	return s
}
