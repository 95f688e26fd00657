package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
)

var errLastAdmin = fault.Conflict("last_admin", "This is the last grant of the admin role. Grant it to someone else first.")

var grantRole = declare(control[identity.Grant]{
	name: "grant_role",
	state: func(ctx context.Context, tx *Tx, target string) (any, error) {
		grants, err := listGrants(ctx, tx.Q)
		if slices.ContainsFunc(grants, func(g Grant) bool { return g.String() == target }) {
			return nil, fault.Conflict("grant_exists", "That role is granted to them already.").At("/value")
		}
		return "absent", err
	},
	apply: func(ctx context.Context, tx *Tx, by identity.Actor, _ string, g identity.Grant) error {
		return tx.addGrant(ctx, by, g)
	},
})

// GrantRole adds a grant. It returns the id of a request when a second admin must agree first.
func (s *Store) GrantRole(ctx context.Context, by identity.Person, g identity.Grant) (requestID string, err error) {
	return propose(ctx, s, by, grantRole, proposal[identity.Grant]{
		target: g.String(), payload: g, grant: &g,
		shown: approval.ShownChange{Title: fmt.Sprintf("Grant the role %s to the %s %s", g.Role, g.Kind, g.Value), After: g.String()},
	})
}

var removeAdmin = declare(control[identity.Grant]{
	name: "remove_admin",
	// All admin grants are the state, so that two removals approved side by side cannot leave none.
	state: func(ctx context.Context, tx *Tx, target string) (any, error) {
		grants, err := listGrants(ctx, tx.Q)
		var admins []string
		for _, g := range grants {
			if g.Role == identity.Admin {
				admins = append(admins, g.String())
			}
		}
		slices.Sort(admins)
		switch {
		case err != nil:
			return nil, err
		case !slices.Contains(admins, target):
			return nil, fault.NotFound("grant")
		case len(admins) == 1:
			return nil, errLastAdmin
		}
		return admins, nil
	},
	apply: func(ctx context.Context, tx *Tx, by identity.Actor, _ string, g identity.Grant) error {
		return tx.removeGrant(ctx, by, g)
	},
})

// RemoveGrant takes a grant away at once, unless it is of the admin role and a second admin must agree.
func (s *Store) RemoveGrant(ctx context.Context, by identity.Person, g identity.Grant) (requestID string, err error) {
	if g, err = identity.NewGrant(g.Role, g.Kind, g.Value); err != nil {
		return "", fault.NotFound("grant")
	}
	if g.Role == identity.Admin {
		return propose(ctx, s, by, removeAdmin, proposal[identity.Grant]{
			target: g.String(), payload: g,
			shown: approval.ShownChange{Title: fmt.Sprintf("Take the admin role from the %s %s", g.Kind, g.Value), Before: g.String()},
		})
	}
	return "", s.write(ctx, func(tx *Tx) error {
		if !slices.Contains(tx.settings.grants, g) {
			return fault.NotFound("grant")
		}
		return tx.removeGrant(ctx, by.Actor(), g)
	})
}

// ownerChange names both owners, so that what the second admin reads is what is checked.
type ownerChange struct {
	From string `json:"from"`
	To   string `json:"to"`
}

var changeOwner = declare(control[ownerChange]{
	name: "change_owner",
	state: func(ctx context.Context, tx *Tx, name string) (any, error) {
		agent, err := getAgent(ctx, tx.Q, name)
		return agent.Owner, err
	},
	apply: func(ctx context.Context, tx *Tx, by identity.Actor, agent string, change ownerChange) error {
		if tx.settings.agents[agent].Owner != change.From {
			return fault.Conflict("owner_moved", "The agent's owner has changed meanwhile.").At("/owner")
		}
		return tx.setOwner(ctx, by, agent, change.To)
	},
})

// ChangeOwner gives an agent another owner. It returns the id of a request when a second admin must agree first.
func (s *Store) ChangeOwner(ctx context.Context, by identity.Person, name, owner string) (requestID string, err error) {
	agent, err := s.Agent(ctx, name)
	switch err = cmp.Or(err, checkOwner(owner)); {
	case err != nil:
		return "", err
	case owner == "":
		return "", errNeedsOwner
	case identity.Handle(owner) == identity.Handle(agent.Owner):
		return "", fault.Conflict("same_owner", "They own this agent already.").At("/owner")
	}
	return propose(ctx, s, by, changeOwner, proposal[ownerChange]{
		target: name, payload: ownerChange{agent.Owner, owner},
		shown: approval.ShownChange{Title: "Change the owner of the agent " + name, Before: agent.Owner, After: owner},
	})
}
