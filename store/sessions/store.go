// Package sessions is what the gate remembers of each agent's session.
package sessions

import (
	"golang.org/x/sync/semaphore"

	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/recent"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/writer"
)

// Store is this part of the store.
type Store struct {
	db     *database.DB
	writer *writer.Writer

	cache recent.Map[keyring.Tag, State]
	steps writer.Buffer[newSteps]
	tails tails

	historyTurns *semaphore.Weighted
}

// New builds it from the parts below it.
func New(conns *database.DB, w *writer.Writer) *Store {
	s := &Store{db: conns, writer: w, historyTurns: semaphore.NewWeighted(longHistories)}
	s.cache.Budget, s.tails.bySession.Budget, s.steps.Save = cachedBytes, tailsBytes, s.saveSteps
	return s
}
