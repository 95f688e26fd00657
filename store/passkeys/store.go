// Package passkeys keeps people's passkeys. They are settings, so they are read from there.
package passkeys

import (
	"context"
	"slices"

	"github.com/countersign-desk/countersign/internal/authority"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/passkey"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/writer"
)

// Store is this part of the store.
type Store struct {
	db        *database.DB
	writer    *writer.Writer
	approvals *approvals.Store
}

// New builds it from the parts below it.
func New(conns *database.DB, w *writer.Writer, approvals *approvals.Store) *Store {
	return &Store{db: conns, writer: w, approvals: approvals}
}

// Of returns every passkey that a person has or has had, those that wait included.
func (s *Store) Of(ctx context.Context, personID string) ([]passkey.Key, error) {
	set, err := s.writer.FreshSettings(ctx)
	if err != nil {
		return nil, err
	}
	return keysOf(set, personID), nil
}

func keysOf(set *writer.Settings, personID string) []passkey.Key {
	return slices.DeleteFunc(slices.Clone(set.Passkeys), func(k passkey.Key) bool { return k.PersonID != personID })
}

// find returns a passkey that is in force or waiting.
func find(set *writer.Settings, id string) (passkey.Key, error) {
	at := slices.IndexFunc(set.Passkeys, func(k passkey.Key) bool { return k.ID == id && !k.Removed() })
	if at < 0 {
		return passkey.Key{}, fault.NotFound("passkey")
	}
	return set.Passkeys[at], nil
}

// save keeps a key as the change leaves it, and records that.
func save(ctx context.Context, tx *writer.SQLTx, by identity.Actor, what string, key passkey.Key, signed *passkey.Assertion) error {
	switch what {
	case authority.Enrolled:
		key.EnrolledAt, key.EnrolledIndex = canon.At(tx.Now), tx.Next()
	case authority.Removed:
		key.RemovedIndex = tx.Next()
	}
	tx.Record(ledger.KindChange, by, authority.Change{What: what, UserID: key.PersonID, Passkey: key, Signed: signed})
	return tx.Q.SavePasskey(ctx, key.ID, tx.Encode(key))
}
