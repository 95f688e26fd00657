package desk

import (
	"context"
	"fmt"
	"slices"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/store/people"
)

// holdersOf returns the people who may hold one of roles, each with all their roles.
func (s *Store) holdersOf(ctx context.Context, grants []identity.Grant, roles ...string) ([]identity.Person, error) {
	rows, err := s.db.Q.DeskPeople(ctx, roles)
	if err != nil {
		return nil, fmt.Errorf("read who holds %v: %w", roles, err)
	}
	holders := make([]identity.Person, len(rows))
	for i, row := range rows {
		holders[i] = people.Of(row).Under(grants)
	}
	return holders, nil
}

// requesterNames returns the names of those for whom the requests were made, by their addresses.
func (s *Store) requesterNames(ctx context.Context, requests ...approval.Request) (map[string]string, error) {
	var addresses []string
	for _, r := range requests {
		if r.Action.RequestedBy != "" {
			addresses = append(addresses, identity.Handle(r.Action.RequestedBy))
		}
	}
	if addresses == nil {
		return nil, nil
	}
	rows, err := s.db.Q.DeskNames(ctx, addresses)
	if err != nil {
		return nil, fmt.Errorf("read the requesters' names: %w", err)
	}
	names := map[string]string{}
	for _, row := range rows {
		names[row.Address] = row.Name
	}
	return names, nil
}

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
	set, err := s.writer.CachedSettings(ctx)
	if err != nil {
		return nil, err
	}
	holders, err := s.holdersOf(ctx, set.Grants, identity.Reviewer, identity.Admin)
	if err != nil {
		return nil, err
	}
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
