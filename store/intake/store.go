// Package intake takes in other systems' records, events and lineage.
package intake

import (
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/graph"
	"github.com/countersign-desk/countersign/store/writer"
)

// Store is this part of the store.
type Store struct {
	db        *database.DB
	writer    *writer.Writer
	graph     *graph.Store
	approvals *approvals.Store
}

// New builds it from the parts below it.
func New(conns *database.DB, w *writer.Writer, graph *graph.Store, approvals *approvals.Store) *Store {
	return &Store{db: conns, writer: w, graph: graph, approvals: approvals}
}
