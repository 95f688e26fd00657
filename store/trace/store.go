// Package trace answers questions about lineage.
package trace

import (
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/graph"
	"github.com/countersign-desk/countersign/store/index"
	"github.com/countersign-desk/countersign/store/policies"
	"github.com/countersign-desk/countersign/store/writer"
)

// Store is this part of the store.
type Store struct {
	conn      db.DBTX // what lineage is read through
	writer    *writer.Writer
	index     *index.Store
	graph     *graph.Store
	policies  *policies.Store
	approvals *approvals.Store
}

// New builds it from the parts below it.
func New(conns *database.DB, w *writer.Writer, index *index.Store, graph *graph.Store, policies *policies.Store, approvals *approvals.Store) *Store {
	return &Store{conn: conns.Slow, writer: w, index: index, graph: graph, policies: policies, approvals: approvals}
}
