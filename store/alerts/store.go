// Package alerts applies alert rules to the ledger, and keeps their alerts.
package alerts

import (
	"sync"

	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/writer"
)

// Store is this part of the store.
type Store struct {
	db        *database.DB
	writer    *writer.Writer
	approvals *approvals.Store
	flaws     sync.Map // of string, by ruleVersion
}

// New builds it from the parts below it.
func New(conns *database.DB, w *writer.Writer, approvals *approvals.Store) *Store {
	return &Store{db: conns, writer: w, approvals: approvals}
}
