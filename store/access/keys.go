package access

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

// keyPrefix lets secret scanners, and our own masking, recognise a key.
const keyPrefix = "csk_"

// Scopes are all that a key can carry.
var Scopes = []string{identity.ScopeGate, identity.ScopeIngest, identity.ScopeRead}

var errNeedsOwner = fault.Incomplete("owner_required", "An agent that uses the gate must have an owner.").At("/owner")

// NewKey describes an API key to be made.
type NewKey struct {
	Agent  string
	Scopes []string      // gate, if there are none
	Life   time.Duration // 0 for no expiry
}

// APIKey is what is known of a key after it has been shown.
type APIKey = db.ListAPIKeysRow

// APIKeys returns an agent's keys, newest first.
func (s *Store) APIKeys(ctx context.Context, agent string) ([]APIKey, error) {
	keys, err := s.db.Q.ListAPIKeys(ctx, agent)
	if err != nil {
		return nil, fmt.Errorf("read the API keys: %w", err)
	}
	return keys, nil
}

// CreateKey returns the secret of a new key for an existing agent. It makes by a maker of that key's requests.
func (s *Store) CreateKey(ctx context.Context, by identity.Person, key NewKey) (secret string, err error) {
	err = s.writer.Change(ctx, func(tx *writer.SQLTx) (err error) {
		agent, known := tx.Settings.Agents[key.Agent]
		if !known {
			return fault.NotFound("agent")
		}
		secret, err = addKey(ctx, tx, by.Actor(), key, agent.Owner)
		return err
	})
	return secret, err
}

// CreateKeyByCommand is CreateKey on the server: it adds the agent if need be, and gives it owner unless that is empty.
func (s *Store) CreateKeyByCommand(ctx context.Context, key NewKey, owner string) (secret string, err error) {
	key.Agent, owner = strings.TrimSpace(key.Agent), strings.TrimSpace(owner)
	err = s.writer.Change(ctx, func(tx *writer.SQLTx) (err error) {
		agent, known := tx.Settings.Agents[key.Agent]
		switch {
		case !known:
			err = addAgent(ctx, tx, identity.Command(), key.Agent, owner)
		case owner != "":
			err = setOwner(ctx, tx, identity.Command(), key.Agent, owner)
		}
		if err == nil {
			secret, err = addKey(ctx, tx, identity.Command(), key, cmp.Or(owner, agent.Owner))
		}
		return err
	})
	return secret, err
}

func addKey(ctx context.Context, tx *writer.SQLTx, by identity.Actor, key NewKey, owner string) (secret string, err error) {
	scopes, err := tidyScopes(key.Scopes)
	switch {
	case err != nil:
		return "", err
	case owner == "" && slices.Contains(scopes, identity.ScopeGate):
		return "", errNeedsOwner
	case key.Life < 0:
		return "", fault.Incomplete("invalid_expiry", "A key cannot expire in the past.").At("/expires_in")
	}
	secret = keyPrefix + strings.ToLower(rand.Text()+rand.Text())
	row := db.AddAPIKeyParams{
		ID: "key_" + strings.ToLower(rand.Text()[:16]), AgentID: key.Agent, Hash: hashSecret(secret),
		Scopes: scopes, CreatedBy: by.ID, CreatedAt: tx.Now,
	}
	change := accessChange{Change: "key_created", AgentID: key.Agent, KeyID: row.ID, Scopes: scopes}
	if key.Life > 0 {
		change.ExpiresAt = canon.At(tx.Now.Add(key.Life))
		row.ExpiresAt = &change.ExpiresAt.Time
	}
	recordAccess(tx, by, change)
	return secret, tx.Q.AddAPIKey(ctx, row)
}

func tidyScopes(typed []string) ([]string, error) {
	if len(typed) == 0 {
		return []string{identity.ScopeGate}, nil
	}
	scopes := make([]string, len(typed))
	for i, scope := range typed {
		if scopes[i] = identity.Handle(scope); !slices.Contains(Scopes, scopes[i]) {
			return nil, fault.Incomplete("invalid_scope", "%q is not a scope. There are %s.", scope, strings.Join(Scopes, ", ")).At("/scope")
		}
	}
	slices.Sort(scopes)
	return slices.Compact(scopes), nil
}

// RevokeKey ends a key at once, on every server.
func (s *Store) RevokeKey(ctx context.Context, by identity.Actor, id string) error {
	if err := audit.CheckID("/key", id); err != nil {
		return err
	}
	return s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		agent, err := tx.Q.RevokeAPIKey(ctx, id)
		if err != nil {
			return database.OrNotFound(err, "key in use")
		}
		recordAccess(tx, by, accessChange{Change: "key_revoked", AgentID: agent, KeyID: id})
		return nil
	})
}

// MarkPublicKeysSaved records an admin's word that today's public keys are kept elsewhere.
func (s *Store) MarkPublicKeysSaved(ctx context.Context, by identity.Person) error {
	return s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		marked, err := tx.Q.MarkPublicKeysSaved(ctx)
		if marked > 0 {
			recordAccess(tx, by.Actor(), accessChange{Change: "public_keys_saved"})
		}
		return err
	})
}
