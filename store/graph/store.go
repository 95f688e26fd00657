// Package graph writes the nodes and links of lineage. Package trace reads them.
package graph

import (
	"github.com/countersign-desk/countersign/store/sessions"
	"github.com/countersign-desk/countersign/store/writer"
)

// Store is this part of the store.
type Store struct {
	writer   *writer.Writer
	sessions *sessions.Store
}

// New builds it from the parts below it.
func New(w *writer.Writer, sessions *sessions.Store) *Store {
	return &Store{writer: w, sessions: sessions}
}
