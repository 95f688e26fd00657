package desk

import (
	"context"
	"fmt"
	"slices"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/identity"
)

// ShortRoles returns the roles for lack of which pending requests cannot be
// approved. It looks at the 1,000 that expire first.
func (s *Store) ShortRoles(ctx context.Context) ([]string, error) {
	now, err := s.db.Now(ctx)
	if err != nil {
		return nil, err
	}
	states, err := s.db.Q.DeskSamples(ctx, 1000)
	if err != nil {
		return nil, fmt.Errorf("read the pending requests: %w", err)
	}
	requests, err := s.standingAt(ctx, states, now)
	if err != nil {
		return nil, err
	}
	known, err := s.freshRoster(ctx)
	if err != nil {
		return nil, err
	}
	holders := known.holders(identity.Reviewer, identity.Admin)
	var roles []string
	for _, r := range requests {
		roles = append(roles, r.StandingAmong(holders, now).Short...)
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
