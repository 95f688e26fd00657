// Package desk reads requests for people: queues, lists and pages.
package desk

import (
	"sync/atomic"

	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/purge"
	"github.com/countersign-desk/countersign/store/writer"
)

// Store is this part of the store.
type Store struct {
	db        *database.DB
	writer    *writer.Writer
	approvals *approvals.Store
	purge     *purge.Store

	roster atomic.Pointer[roster]
}

// New builds it from the parts below it.
func New(conns *database.DB, w *writer.Writer, approvals *approvals.Store, purge *purge.Store) *Store {
	return &Store{db: conns, writer: w, approvals: approvals, purge: purge}
}
