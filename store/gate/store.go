// Package gate judges agents' calls and claims.
//
// A call is planned outside the lock, on a snapshot of the settings and the session. Under the lock
// the plan is recorded if that snapshot still holds, and made again if not.
package gate

import (
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/graph"
	"github.com/countersign-desk/countersign/store/sessions"
	"github.com/countersign-desk/countersign/store/writer"
)

// Store is this part of the store.
type Store struct {
	db        *database.DB
	writer    *writer.Writer
	sessions  *sessions.Store
	graph     *graph.Store
	approvals *approvals.Store
}

// New builds it from the parts below it.
func New(conns *database.DB, w *writer.Writer, sessions *sessions.Store, graph *graph.Store, approvals *approvals.Store) *Store {
	return &Store{db: conns, writer: w, sessions: sessions, graph: graph, approvals: approvals}
}
