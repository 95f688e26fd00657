// Package sessions is what the gate remembers of each agent's session.
package sessions

import (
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
}

// New builds it from the parts below it.
func New(conns *database.DB, w *writer.Writer) *Store {
	return &Store{db: conns, writer: w, cache: recent.Map[keyring.Tag, State]{Budget: cachedBytes}}
}
