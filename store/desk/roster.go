package desk

import (
	"context"
	"fmt"
	"slices"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/store/people"
	"github.com/countersign-desk/countersign/store/writer"
)

// roster is everyone who has signed in. Only a sign-in or a change of settings outdates it.
type roster struct {
	settings, lastSignIn int64
	withRoles            []identity.Person // by name
	names                map[string]string // by address; only one that the provider has verified lends its name
}

func (s *Store) rosterAt(ctx context.Context, set *writer.Settings, lastSignIn int64) (*roster, error) {
	if r := s.roster.Load(); r != nil && r.settings == set.Version && r.lastSignIn == lastSignIn {
		return r, nil
	}
	everyone, err := people.All(ctx, s.db.Q, set.Grants)
	if err != nil {
		return nil, err
	}
	r := &roster{settings: set.Version, lastSignIn: lastSignIn, names: map[string]string{}}
	for _, p := range everyone {
		if len(p.Roles) > 0 {
			r.withRoles = append(r.withRoles, p)
		}
		if p.EmailVerified && p.Name != "" {
			r.names[identity.Handle(p.Email)] = p.Name
		}
	}
	s.roster.Store(r)
	return r, nil
}

func (s *Store) freshRoster(ctx context.Context) (*roster, error) {
	set, err := s.writer.CachedSettings(ctx)
	if err != nil {
		return nil, err
	}
	lastSignIn, err := s.db.Q.LastSignIn(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the people: %w", err)
	}
	return s.rosterAt(ctx, set, lastSignIn)
}

// holders returns the people who hold one of roles.
func (r *roster) holders(roles ...string) (found []identity.Person) {
	for _, p := range r.withRoles {
		if slices.ContainsFunc(roles, p.Has) {
			found = append(found, p)
		}
	}
	return found
}
