package writer

import (
	"context"
	"crypto/sha256"
	"net/http"
	"slices"
	"time"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/store/database"
)

// ErrBadKey refuses an API key without saying whether it ever existed.
var ErrBadKey = fault.New(http.StatusUnauthorized, "invalid_key", "The API key is unknown, expired or revoked. If it came from `countersign login`, run that again.")

// addKeys follows the agents.
func (set *Settings) addKeys(rows settingRows) {
	holders := make(map[string]*identity.Person, len(rows.Holders))
	for _, p := range rows.Holders {
		holders[p.ID] = &identity.Person{ID: p.ID, Subject: p.Subject, Name: p.Name, Email: p.Email, EmailVerified: p.EmailVerified, Groups: p.Groups}
	}
	names := map[string]string{}
	for _, creator := range rows.KeyCreators {
		names[creator.ID] = creator.Name
	}
	for _, row := range rows.APIKeys {
		key := identity.Key{
			ID: row.ID, Agent: row.AgentID, Scopes: row.Scopes, CreatedBy: row.CreatedBy, CreatorName: names[row.CreatedBy],
			ExpiresAt: database.TimeOrZero(row.ExpiresAt),
		}
		switch {
		case row.Personal && holders[row.CreatedBy] == nil:
			continue // it must not pass for a plain key
		case row.Personal:
			key.Holder = holders[row.CreatedBy]
		case key.Has(identity.ScopeGate) && !set.Agents[key.Agent].PlainKeys:
			key.Barred = true
			key.Scopes = slices.DeleteFunc(slices.Clone(key.Scopes), func(scope string) bool { return scope == identity.ScopeGate })
		}
		set.keysByHash[[sha256.Size]byte(row.Hash)], set.APIKeys[key.ID] = key, key
	}
}

// CanAsk reports whether an agent has a way in to the gate: a key that works there, or a group that may log in.
func (set *Settings) CanAsk(agentID string, now time.Time) bool {
	for _, key := range set.APIKeys {
		if key.Agent == agentID && key.Has(identity.ScopeGate) && !key.ExpiredAt(now) {
			return true
		}
	}
	return len(set.Agents[agentID].Groups) > 0
}

// Authenticate returns the key whose secret is token, if it is good now.
func (w *Writer) Authenticate(ctx context.Context, token string) (identity.Key, error) {
	now, err := w.db.Q.SettingsVersion(ctx)
	if err != nil {
		return identity.Key{}, Unavailable(err)
	}
	set, err := w.SettingsAt(ctx, now.SettingsID)
	if err != nil {
		return identity.Key{}, err
	}
	key, known := set.keysByHash[sha256.Sum256([]byte(token))]
	if !known || key.ExpiredAt(now.Now) {
		return identity.Key{}, ErrBadKey
	}
	return key, nil
}

// AuthenticateWriter is Authenticate from the cache, for calls that answer only
// after the writer has checked the key again under the lock.
func (w *Writer) AuthenticateWriter(ctx context.Context, token string) (identity.Key, error) {
	if cached := w.cached.Load(); cached != nil {
		if key, known := cached.keysByHash[sha256.Sum256([]byte(token))]; known && !key.Barred {
			return key, nil
		}
	}
	return w.Authenticate(ctx, token)
}

// CheckKey refuses a key that does not hold under the lock.
func (tx *Tx) CheckKey(key identity.Key) error {
	if key, known := tx.Settings.APIKeys[key.ID]; !known || key.ExpiredAt(tx.Now) {
		return ErrBadKey
	}
	return nil
}

// CheckGateKey is CheckKey for a call or a claim.
func (tx *Tx) CheckGateKey(key identity.Key) error {
	if tx.Settings.APIKeys[key.ID].Barred {
		return identity.ErrLoginRequired
	}
	return tx.CheckKey(key)
}
