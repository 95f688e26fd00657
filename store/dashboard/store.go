// Package dashboard keeps counts that follow the ledger, and reports from them.
package dashboard

import (
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/index"
	"github.com/countersign-desk/countersign/store/writer"
)

// Store is this part of the store.
type Store struct {
	db     *database.DB
	writer *writer.Writer
	index  *index.Store
}

// New builds it from the parts below it.
func New(conns *database.DB, w *writer.Writer, index *index.Store) *Store {
	return &Store{db: conns, writer: w, index: index}
}
