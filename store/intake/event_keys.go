package intake

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/event"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/approvals"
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

var registration = approvals.Declare(approvals.Control[[]eventKeyChange]{
	Name: "register_event_keys",
	// The target is the keys' ids, a line each.
	State: func(ctx context.Context, tx *writer.SQLTx, ids string) (any, error) {
		known, err := tx.Q.EventKeys(ctx)
		for _, key := range known {
			if slices.Contains(strings.Split(ids, "\n"), key.ID) {
				return nil, fault.Conflict("key_id_taken", "Another key is registered under the id %q. Remove it first.", key.ID).At("/keys")
			}
		}
		return "absent", err
	},
	Apply: func(ctx context.Context, tx *writer.SQLTx, by identity.Actor, _ string, keys []eventKeyChange) error {
		for _, key := range keys {
			tx.Record(ledger.KindChange, by, key)
			row := db.AddEventKeyParams{ID: key.KeyID, System: key.System, PublicKey: key.PublicKey, AddedAt: tx.Now}
			if err := tx.Q.AddEventKey(ctx, row); err != nil {
				return err
			}
		}
		return nil
	},
})

// RegisterEventKeys adds the keys of a JWK Set that may sign events, or asks a second admin to. It returns how many are new.
func (s *Store) RegisterEventKeys(ctx context.Context, by identity.Person, system string, jwks []byte) (added int, requestID string, err error) {
	if system = strings.TrimSpace(system); system == "" {
		return 0, "", fault.Incomplete("missing_field", "Name the system that these keys belong to.").At("/system")
	}
	if err := audit.CheckID("/system", system); err != nil {
		return 0, "", err
	}
	keys, err := s.unregistered(ctx, jwks)
	if err != nil || len(keys) == 0 {
		return 0, "", err
	}
	var changes []eventKeyChange
	var ids, lines []string
	for _, key := range keys {
		changes, ids = append(changes, eventKeyChange{"event_key_registered", system, key.ID, key.Public}), append(ids, key.ID)
		lines = append(lines, fmt.Sprintf("%s, with the thumbprint %s", key.ID, keyring.Thumbprint(key.Public)))
	}
	requestID, err = approvals.Propose(ctx, s.approvals, by, registration, approvals.Proposal[[]eventKeyChange]{
		Target: strings.Join(ids, "\n"), Payload: changes,
		Shown: approval.ShownChange{Title: "Trust approval events that are signed by " + system, After: strings.Join(lines, "\n")},
	})
	return len(keys), requestID, err
}

// unregistered returns those keys of a JWK Set that are not registered just so.
func (s *Store) unregistered(ctx context.Context, jwks []byte) (fresh event.KeySet, _ error) {
	keys, err := eventKeysIn(jwks)
	if err != nil {
		return nil, fault.From(err).At("/keys")
	}
	known, err := s.RegisteredKeySet(ctx)
	for _, key := range keys {
		sameID := func(other event.Key) bool { return other.ID == key.ID }
		same := func(other event.Key) bool { return sameID(other) && other.Public.Equal(key.Public) }
		switch {
		case slices.ContainsFunc(known, same), slices.ContainsFunc(fresh, same):
		case slices.ContainsFunc(fresh, sameID):
			return nil, fault.Invalid("invalid_key", "Two of these keys have the id %q.", key.ID).At("/keys")
		default:
			fresh = append(fresh, key)
		}
	}
	return fresh, err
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
