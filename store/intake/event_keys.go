package intake

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/event"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

// EventKey is another system's key, which an admin has registered.
type EventKey struct {
	event.Key
	System  string
	AddedAt time.Time
}

type eventKeyChange struct {
	Change    string `json:"change"`
	System    string `json:"system"`
	KeyID     string `json:"key_id"`
	PublicKey []byte `json:"public_key"`
}

// OwnKeySet returns this ledger's public keys, past ones too.
func (s *Store) OwnKeySet(ctx context.Context) (event.KeySet, error) {
	keys, err := s.writer.PublicKeys(ctx)
	set := make(event.KeySet, len(keys))
	for i, key := range keys {
		set[i] = event.Key{ID: key.ID, Purpose: key.Purpose, Public: key.Key}
	}
	return set, err
}

// EventKeys returns the registered keys, by system.
func (s *Store) EventKeys(ctx context.Context) ([]EventKey, error) {
	rows, err := s.db.Q.EventKeys(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the registered keys: %w", err)
	}
	keys := make([]EventKey, len(rows))
	for i, row := range rows {
		keys[i] = EventKey{event.Key{ID: row.ID, Purpose: keyring.Event, Public: row.PublicKey}, row.System, row.AddedAt}
	}
	return keys, nil
}

// RegisteredKeySet returns the registered keys, which vouch for events and nothing else.
func (s *Store) RegisteredKeySet(ctx context.Context) (event.KeySet, error) {
	keys, err := s.EventKeys(ctx)
	set := make(event.KeySet, len(keys))
	for i, key := range keys {
		set[i] = key.Key
	}
	return set, err
}

// RegisterEventKeys adds the keys of a JWK Set that may sign events, and returns how many were new.
func (s *Store) RegisterEventKeys(ctx context.Context, by identity.Person, system string, jwks []byte) (added int, err error) {
	if system = strings.TrimSpace(system); system == "" {
		return 0, fault.Incomplete("missing_field", "Name the system that these keys belong to.").At("/system")
	}
	if err := audit.CheckID("/system", system); err != nil {
		return 0, err
	}
	keys, err := eventKeysIn(jwks)
	if err != nil {
		return 0, fault.From(err).At("/keys")
	}
	err = s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		added = 0
		for _, key := range keys {
			isNew, err := registerEventKey(ctx, tx, by, system, key)
			if err != nil {
				return err
			}
			if isNew {
				added++
			}
		}
		return nil
	})
	return added, err
}

func eventKeysIn(jwks []byte) (event.KeySet, error) {
	const most = 100
	keys, err := event.ParseKeySet(jwks)
	if err != nil {
		return nil, err
	}
	if keys = keys.For(keyring.Event); len(keys) == 0 || len(keys) > most {
		return nil, fault.Invalid("invalid_key", "There are %d keys here that may sign events. Give from 1 to %d.", len(keys), most)
	}
	for _, key := range keys {
		if err := audit.CheckID("/kid", key.ID); err != nil {
			return nil, err
		}
	}
	return keys, nil
}

func registerEventKey(ctx context.Context, tx *writer.SQLTx, by identity.Person, system string, key event.Key) (isNew bool, err error) {
	known, err := tx.Q.AddEventKey(ctx, db.AddEventKeyParams{ID: key.ID, System: system, PublicKey: key.Public, AddedAt: tx.Now})
	switch {
	case err != nil:
		return false, err
	case known == nil:
		tx.Record(ledger.KindChange, by.Actor(), eventKeyChange{"event_key_registered", system, key.ID, key.Public})
	case !bytes.Equal(known, key.Public):
		return false, fault.Conflict("key_id_taken", "Another key is registered under the id %q. Remove it first.", key.ID).At("/keys")
	}
	return known == nil, nil
}

// RemoveEventKey stops trusting a key. Events that it has already vouched for stay as they are.
func (s *Store) RemoveEventKey(ctx context.Context, by identity.Person, id string) error {
	if err := audit.CheckID("/id", id); err != nil {
		return err
	}
	return s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		key, err := tx.Q.RemoveEventKey(ctx, id)
		if err != nil {
			return database.OrNotFound(err, "key")
		}
		tx.Record(ledger.KindChange, by.Actor(), eventKeyChange{"event_key_removed", key.System, key.ID, key.PublicKey})
		return nil
	})
}
