// Package index finds entries, and requests by their terms. Its inverted index follows the ledger, and only says where to look.
package index

import (
	"github.com/countersign-desk/countersign/store/database"
)

// Store is this part of the store.
type Store struct {
	db *database.DB

	common commonSets
}

// New builds it from the parts below it.
func New(conns *database.DB) *Store {
	return &Store{db: conns}
}
