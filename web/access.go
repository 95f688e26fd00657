package web

import (
	"slices"
	"strings"

	"github.com/countersign-desk/countersign/handlers"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
)

// Access names who may use a route. The zero value admits nobody.
type Access struct {
	public   bool
	signedIn bool
	anyRole  bool
	roles    []string
	scopes   []string
}

var (
	// Public admits everyone, at a limited rate.
	Public = Access{public: true}
	// SignedIn admits any person, even one who has no role.
	SignedIn = Access{signedIn: true}
	// AnyRole admits a person who has been granted something.
	AnyRole = Access{anyRole: true}
)

// Roles admits a person who holds one of roles.
func Roles(roles ...string) Access { return Access{roles: roles} }

// Scopes admits an API key that carries one of scopes.
func Scopes(scopes ...string) Access { return Access{scopes: scopes} }

// OrRoles also admits a person who holds one of roles.
func (a Access) OrRoles(roles ...string) Access {
	a.roles = roles
	return a
}

// OrSignedIn also admits any person.
func (a Access) OrSignedIn() Access {
	a.signedIn = true
	return a
}

func (a Access) forPeople() bool { return a.signedIn || a.anyRole || len(a.roles) > 0 }

func (a Access) checkPerson(p identity.Person) error {
	switch {
	case a.signedIn, a.anyRole && len(p.Roles) > 0, slices.ContainsFunc(a.roles, p.Has):
		return nil
	case len(p.Roles) == 0:
		return handlers.ErrNoRole
	}
	return fault.Forbidden("role_required", "This needs the role %s, which you do not hold.", strings.Join(a.roles, " or "))
}

func (a Access) checkKey(k identity.Key) error {
	if slices.ContainsFunc(a.scopes, k.Has) {
		return nil
	}
	if k.Barred && slices.Contains(a.scopes, identity.ScopeGate) {
		return identity.ErrLoginRequired
	}
	return fault.Forbidden("scope_required", "This needs a key with the scope %s.", strings.Join(a.scopes, " or "))
}
