package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/identity"
)

// Standing says who could still decide a pending request.
type Standing struct {
	Deciders []identity.Person // of those who have signed in
	Short    []string          // the roles in which there are too few of them
}

func standingOf(r approval.Request, people []identity.Person, now time.Time) Standing {
	var s Standing
	for _, p := range people {
		if r.Awaits(p, now) {
			s.Deciders = append(s.Deciders, p)
		}
	}
	for _, need := range r.Needs {
		missing := need.Rule.Approvals - len(need.ApprovedBy)
		for _, p := range s.Deciders {
			if need.Wants(p) {
				missing--
			}
		}
		if missing > 0 && !slices.Contains(s.Short, need.Role) {
			s.Short = append(s.Short, need.Role)
		}
	}
	return s
}

// holdersOf returns the people who may hold one of roles, each with all their roles.
func (s *Store) holdersOf(ctx context.Context, grants []identity.Grant, roles ...string) ([]identity.Person, error) {
	rows, err := s.q.DeskPeople(ctx, roles)
	if err != nil {
		return nil, fmt.Errorf("read who holds %v: %w", roles, err)
	}
	people := make([]identity.Person, len(rows))
	for i, row := range rows {
		people[i] = personOf(row).Under(grants)
	}
	return people, nil
}

// ShortRoles returns the roles for lack of which pending requests cannot be
// approved. It looks at the 1,000 that expire first.
func (s *Store) ShortRoles(ctx context.Context) ([]string, error) {
	now, err := s.Now(ctx)
	if err != nil {
		return nil, err
	}
	states, err := s.q.DeskSamples(ctx, 1000)
	if err != nil {
		return nil, fmt.Errorf("read the pending requests: %w", err)
	}
	requests, err := s.standingAt(ctx, states, now)
	if err != nil {
		return nil, err
	}
	set, err := s.cachedSettings(ctx)
	if err != nil {
		return nil, err
	}
	people, err := s.holdersOf(ctx, set.grants, identity.Reviewer, identity.Admin)
	if err != nil {
		return nil, err
	}
	var roles []string
	for _, r := range requests {
		roles = append(roles, standingOf(r, people, now).Short...)
	}
	slices.Sort(roles)
	return slices.Compact(roles), nil
}

// escalationRoles returns the roles to offer: first those that r's rules name, then every granted approval role.
func escalationRoles(r approval.Request, grants []identity.Grant) []string {
	roles := r.EscalationRoles()
	for _, g := range grants {
		if !slices.Contains(identity.BuiltInRoles, g.Role) && !slices.Contains(roles, g.Role) {
			roles = append(roles, g.Role)
		}
	}
	if !slices.Contains(roles, identity.Reviewer) {
		roles = append(roles, identity.Reviewer)
	}
	return roles
}
