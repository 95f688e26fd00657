// Package exports writes the ledger out, on request and on schedules.
package exports

import (
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/desk"
	"github.com/countersign-desk/countersign/store/index"
	"github.com/countersign-desk/countersign/store/purge"
	"github.com/countersign-desk/countersign/store/trace"
	"github.com/countersign-desk/countersign/store/witnesses"
	"github.com/countersign-desk/countersign/store/writer"
)

// Store is this part of the store.
type Store struct {
	db        *database.DB
	writer    *writer.Writer
	index     *index.Store
	approvals *approvals.Store
	trace     *trace.Store
	purge     *purge.Store
	desk      *desk.Store
	witnesses *witnesses.Store
}

// New builds it from the parts below it.
func New(conns *database.DB, w *writer.Writer, index *index.Store, approvals *approvals.Store, trace *trace.Store, purge *purge.Store, desk *desk.Store, witnesses *witnesses.Store) *Store {
	return &Store{db: conns, writer: w, index: index, approvals: approvals, trace: trace, purge: purge, desk: desk, witnesses: witnesses}
}
