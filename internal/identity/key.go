package identity

import (
	"slices"
	"time"
)

// The scopes of an API key.
const (
	ScopeGate   = "gate"
	ScopeIngest = "ingest"
	ScopeRead   = "read"
)

// Key is an API key, without its secret.
type Key struct {
	ID          string
	Agent       string
	Scopes      []string
	CreatedBy   string // the person who made it on the admin page, if anyone did
	CreatorName string
	ExpiresAt   time.Time // zero for never
	Holder      *Person   // whose personal credential it is; nil for a plain key
}

// Personal reports whether a person holds the key on their own machine, where their agent can read it.
func (k Key) Personal() bool { return k.Holder != nil }

// Groups returns those of the verified requester. A plain key has none.
func (k Key) Groups() []string {
	if k.Holder == nil {
		return nil
	}
	return k.Holder.Groups
}

// Has reports whether the key carries scope.
func (k Key) Has(scope string) bool { return slices.Contains(k.Scopes, scope) }

// ExpiredAt reports whether the key's life had ended at now.
func (k Key) ExpiredAt(now time.Time) bool { return !k.ExpiresAt.IsZero() && !now.Before(k.ExpiresAt) }
