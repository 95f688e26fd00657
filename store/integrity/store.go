// Package integrity checks the ledger, and lets it go on after a rollback.
package integrity

import (
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/graph"
	"github.com/countersign-desk/countersign/store/index"
	"github.com/countersign-desk/countersign/store/sessions"
	"github.com/countersign-desk/countersign/store/writer"
)

// Store is this part of the store.
type Store struct {
	db        *database.DB
	writer    *writer.Writer
	graph     *graph.Store
	sessions  *sessions.Store
	index     *index.Store
	approvals *approvals.Store
}

// New builds it from the parts below it.
func New(conns *database.DB, w *writer.Writer, sessions *sessions.Store, graph *graph.Store, index *index.Store, approvals *approvals.Store) *Store {
	return &Store{db: conns, writer: w, sessions: sessions, graph: graph, index: index, approvals: approvals}
}
