// Package purge is retention and legal holds: what must stay, and removing the rest.
package purge

import (
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/dashboard"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/index"
	"github.com/countersign-desk/countersign/store/sessions"
	"github.com/countersign-desk/countersign/store/trace"
	"github.com/countersign-desk/countersign/store/writer"
)

// Store is this part of the store.
type Store struct {
	db        *database.DB
	writer    *writer.Writer
	index     *index.Store
	sessions  *sessions.Store
	approvals *approvals.Store
	dashboard *dashboard.Store
	trace     *trace.Store
}

// New builds it from the parts below it.
func New(conns *database.DB, w *writer.Writer, index *index.Store, sessions *sessions.Store, approvals *approvals.Store, dashboard *dashboard.Store, trace *trace.Store) *Store {
	return &Store{db: conns, writer: w, index: index, sessions: sessions, approvals: approvals, dashboard: dashboard, trace: trace}
}
