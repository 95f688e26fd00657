package identity

import (
	"slices"
	"time"

	"github.com/countersign-desk/countersign/internal/fault"
)

// The scopes of an API key.
const (
	ScopeGate    = "gate"
	ScopeIngest  = "ingest"
	ScopeRead    = "read"
	ScopePropose = "propose"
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
	Barred      bool      // a plain key whose agent takes only logins, and so without its scope gate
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

// HolderID is the id of the person whose credential it is. It is empty for a plain key.
func (k Key) HolderID() string {
	if k.Holder == nil {
		return ""
	}
	return k.Holder.ID
}

// Requester is on whose behalf a call is made. Only a plain key's caller is taken at its word.
func (k Key) Requester(claimed string) string {
	switch {
	case k.Holder == nil:
		return claimed
	case k.Holder.EmailVerified:
		return k.Holder.Email
	}
	return k.Holder.Subject
}

// ErrLoginRequired refuses the gate to a key that is Barred.
var ErrLoginRequired = fault.Forbidden("login_required", "This agent is open to a group, and takes no shared key. Unset COUNTERSIGN_API_KEY, and run `countersign login`.")
