package access

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

// keyPrefix lets secret scanners, and our own masking, recognise a key.
const keyPrefix = "csk_"

// Scopes are all that a key can carry.
var Scopes = []string{identity.ScopeGate, identity.ScopeIngest, identity.ScopeRead, identity.ScopePropose}

var errNeedsOwner = fault.Incomplete("owner_required", "An agent that uses the gate must have an owner.").At("/owner")

// NewKey describes an API key to be made.
type NewKey struct {
	Agent  string
	Label  string
	Scopes []string      // gate, if there are none
	Life   time.Duration // 0 for no expiry
}

// APIKey is what is known of a key after it has been shown.
type APIKey = db.ListAPIKeysRow

// APIKeys returns an agent's keys and credentials, or for "" those of all agents, newest first.
func (s *Store) APIKeys(ctx context.Context, agent string) ([]APIKey, error) {
	return s.listKeys(ctx, agent, "")
}

func (s *Store) listKeys(ctx context.Context, agent, holder string) ([]APIKey, error) {
	if err := s.SaveKeyUses(ctx); err != nil {
		return nil, err
	}
	keys, err := s.db.Q.ListAPIKeys(ctx, agent, holder)
	if err != nil {
		return nil, fmt.Errorf("read the API keys: %w", err)
	}
	return keys, nil
}

// mintedKey is a key whose secret has been drawn. It is all that a request for it keeps.
type mintedKey struct {
	ID        string   `json:"id"`
	Hash      []byte   `json:"hash"`
	Agent     string   `json:"agent"`
	Scopes    []string `json:"scopes"`
	LifeNanos int64    `json:"life_ns"`
	Label     string   `json:"label"`

	holder identity.Person // of a personal credential, which needs no request
}

func mint(key NewKey) (_ mintedKey, secret string, err error) {
	if key.Scopes, err = tidyScopes(key.Scopes); err != nil {
		return mintedKey{}, "", err
	}
	if err := audit.CheckID("/label", key.Label); err != nil {
		return mintedKey{}, "", err
	}
	if key.Life < 0 {
		return mintedKey{}, "", fault.Incomplete("invalid_expiry", "A key cannot expire in the past.").At("/expires_in")
	}
	secret = keyPrefix + strings.ToLower(rand.Text()+rand.Text())
	return mintedKey{
		ID: "key_" + strings.ToLower(rand.Text()[:16]), Hash: hashSecret(secret), Agent: key.Agent, Scopes: key.Scopes, LifeNanos: int64(key.Life),
		Label: key.Label,
	}, secret, nil
}

var createKey = approvals.Declare(approvals.Control[mintedKey]{
	Name: "create_key",
	State: func(ctx context.Context, tx *writer.SQLTx, name string) (any, error) {
		agent, err := getAgent(ctx, tx.Q, name)
		return agent.ID, err
	},
	Alone: func(_ *writer.SQLTx, _ identity.Person, _ string, key mintedKey) bool {
		return !slices.Contains(key.Scopes, identity.ScopeRead)
	},
	Apply: func(ctx context.Context, tx *writer.SQLTx, by identity.Actor, _ string, key mintedKey) error {
		return addKey(ctx, tx, by, key)
	},
})

// CreateKey returns the secret of a new key for an existing agent. It makes by a maker of that key's requests.
// If it also returns a request, the key works only once a second admin has approved that.
func (s *Store) CreateKey(ctx context.Context, by identity.Person, key NewKey) (secret, requestID string, err error) {
	minted, secret, err := mint(key)
	if err == nil {
		err = checkFitFor(ctx, s.db.Q, minted)
	}
	if err != nil {
		return "", "", err
	}
	life := "It never expires."
	if key.Life > 0 {
		life = fmt.Sprintf("It expires %s after it is approved.", policy.Duration(key.Life))
	}
	requestID, err = approvals.Propose(ctx, s.approvals, by, createKey, approvals.Proposal[mintedKey]{
		Target: key.Agent, Payload: minted, Shown: approval.ShownChange{
			Title: "Create a key that reads every record, for the agent " + key.Agent,
			After: fmt.Sprintf("%s has the key %s, with the scopes %s. %s", by.Label(), minted.ID, strings.Join(minted.Scopes, ", "), life),
		},
	})
	return secret, requestID, err
}

// CreateKeyByCommand is CreateKey on the server: it adds the agent if need be, and gives it owner unless that is empty.
func (s *Store) CreateKeyByCommand(ctx context.Context, key NewKey, owner string) (secret string, err error) {
	key.Agent, owner = strings.TrimSpace(key.Agent), strings.TrimSpace(owner)
	minted, secret, err := mint(key)
	if err != nil {
		return "", err
	}
	err = s.writer.Change(ctx, func(tx *writer.SQLTx) (err error) {
		switch _, known := tx.Settings.Agents[key.Agent]; {
		case !known:
			err = addAgent(ctx, tx, identity.Command(), key.Agent, owner)
		case owner != "":
			err = setOwner(ctx, tx, identity.Command(), key.Agent, owner)
		}
		if err == nil {
			err = checkFitFor(ctx, tx.Q, minted)
		}
		if err != nil {
			return err
		}
		return addKey(ctx, tx, identity.Command(), minted)
	})
	return secret, err
}

// checkFitFor refuses a key that its agent could not use.
func checkFitFor(ctx context.Context, q *db.Queries, key mintedKey) error {
	agent, err := getAgent(ctx, q, key.Agent)
	switch {
	case err != nil || !slices.Contains(key.Scopes, identity.ScopeGate):
		return err
	case agent.Owner == "":
		return errNeedsOwner
	case !agent.PlainKeys:
		return fault.Conflict("login_required", "This agent takes only logins. Allow shared keys on its page first.").At("/scope")
	}
	return nil
}

func addKey(ctx context.Context, tx *writer.SQLTx, by identity.Actor, key mintedKey) error {
	row := db.AddAPIKeyParams{
		ID: key.ID, AgentID: key.Agent, Hash: key.Hash, Scopes: key.Scopes, CreatedBy: by.ID, CreatedAt: tx.Now,
		Label: tx.Settings.Policy.MaskText(key.Label), Personal: key.holder.ID != "", ProviderSession: key.holder.ProviderSession,
	}
	change := accessChange{Change: "key_created", AgentID: key.Agent, KeyID: key.ID, Scopes: key.Scopes, Label: row.Label, UserID: key.holder.ID}
	if key.LifeNanos > 0 {
		change.ExpiresAt = canon.At(tx.Now.Add(time.Duration(key.LifeNanos)))
		row.ExpiresAt = &change.ExpiresAt.Time
	}
	recordAccess(tx, by, change)
	return tx.Q.AddAPIKey(ctx, row)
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
	if scopes = slices.Compact(scopes); len(scopes) > 1 && slices.Contains(scopes, identity.ScopePropose) {
		return nil, fault.Incomplete("invalid_scope", "A key with the scope propose has no other.").At("/scope")
	}
	return scopes, nil
}

// RevokeKey ends a key at once, on every server.
func (s *Store) RevokeKey(ctx context.Context, by identity.Actor, id string) error {
	if err := audit.CheckID("/key", id); err != nil {
		return err
	}
	return s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		agent, err := tx.Q.RevokeAPIKey(ctx, id)
		if err != nil {
			return database.OrNotFound(err, "key in use as "+id)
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
