// Package access is who may do what: people and their sessions, grants, agents, keys and the stop switch.
package access

import (
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/index"
	"github.com/countersign-desk/countersign/store/writer"
)

// Store is this part of the store.
type Store struct {
	db        *database.DB
	writer    *writer.Writer
	index     *index.Store
	approvals *approvals.Store

	uses keyUses
}

// New builds it from the parts below it.
func New(conns *database.DB, w *writer.Writer, index *index.Store, approvals *approvals.Store) *Store {
	return &Store{db: conns, writer: w, index: index, approvals: approvals}
}
