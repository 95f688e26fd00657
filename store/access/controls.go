package access

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/writer"
)

var grantRole = approvals.Declare(approvals.Control[identity.Grant]{
	Name: "grant_role",
	State: func(ctx context.Context, tx *writer.SQLTx, target string) (any, error) {
		grants, err := listGrants(ctx, tx.Q)
		if slices.ContainsFunc(grants, func(g Grant) bool { return g.String() == target }) {
			return nil, fault.Conflict("grant_exists", "That role is granted to them already.").At("/value")
		}
		return "absent", err
	},
	Apply: func(ctx context.Context, tx *writer.SQLTx, by identity.Actor, _ string, g identity.Grant) error {
		if err := addGrant(ctx, tx, by, g); err != nil {
			return err
		}
		return noticeTwoAdmins(ctx, tx)
	},
})

// GrantRole adds a grant. It returns the id of a request when a second admin must agree first.
func (s *Store) GrantRole(ctx context.Context, by identity.Person, g identity.Grant) (requestID string, err error) {
	return approvals.Propose(ctx, s.approvals, by, grantRole, approvals.Proposal[identity.Grant]{
		Target: g.String(), Payload: g, Grant: &g,
		Shown: approval.ShownChange{Title: fmt.Sprintf("Grant the role %s to the %s %s", g.Role, g.Kind, g.Value), After: g.String()},
	})
}

var removeAdmin = approvals.Declare(approvals.Control[identity.Grant]{
	Name: "remove_admin",
	State: func(ctx context.Context, tx *writer.SQLTx, target string) (any, error) {
		_, err := losingGrant(ctx, tx, target)
		return "granted", err
	},
	Removes: losingGrant,
	Apply: func(ctx context.Context, tx *writer.SQLTx, by identity.Actor, _ string, g identity.Grant) error {
		return removeGrant(ctx, tx, by, g)
	},
})

// losingGrant returns the admins who hold the role by that grant alone. It refuses to leave none.
func losingGrant(ctx context.Context, tx *writer.SQLTx, grant string) ([]identity.Person, error) {
	admins, grants, err := readAdmins(ctx, tx.Q)
	if err != nil {
		return nil, err
	}
	others := slices.DeleteFunc(slices.Clone(grants), func(g identity.Grant) bool { return g.String() == grant })
	losing := slices.DeleteFunc(slices.Clone(admins), func(p identity.Person) bool { return p.Under(others).Has(identity.Admin) })
	switch {
	case len(others) == len(grants):
		return nil, fault.NotFound("grant")
	case len(losing) == len(admins):
		return nil, errLastAdmin.Saying("This is the last grant of the admin role that anyone has signed in with. Have another admin sign in first.")
	}
	return losing, nil
}

// RemoveGrant takes a grant away at once, unless it is of the admin role and a second admin must agree.
func (s *Store) RemoveGrant(ctx context.Context, by identity.Person, g identity.Grant) (requestID string, err error) {
	if g, err = identity.NewGrant(g.Role, g.Kind, g.Value); err != nil {
		return "", fault.NotFound("grant")
	}
	if g.Role == identity.Admin {
		return approvals.Propose(ctx, s.approvals, by, removeAdmin, approvals.Proposal[identity.Grant]{
			Target: g.String(), Payload: g,
			Shown: approval.ShownChange{Title: fmt.Sprintf("Take the admin role from the %s %s", g.Kind, g.Value), Before: g.String()},
		})
	}
	return "", s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		if !slices.Contains(tx.Settings.Grants, g) {
			return fault.NotFound("grant")
		}
		return removeGrant(ctx, tx, by.Actor(), g)
	})
}

// ownerChange names both owners, so that what the second admin reads is what is checked.
type ownerChange struct {
	From string `json:"from"`
	To   string `json:"to"`
}

var changeOwner = approvals.Declare(approvals.Control[ownerChange]{
	Name: "change_owner",
	State: func(ctx context.Context, tx *writer.SQLTx, name string) (any, error) {
		agent, err := getAgent(ctx, tx.Q, name)
		return agent.Owner, err
	},
	Apply: func(ctx context.Context, tx *writer.SQLTx, by identity.Actor, agent string, change ownerChange) error {
		if tx.Settings.Agents[agent].Owner != change.From {
			return fault.Conflict("owner_moved", "The agent's owner has changed meanwhile.").At("/owner")
		}
		return setOwner(ctx, tx, by, agent, change.To)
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
	return approvals.Propose(ctx, s.approvals, by, changeOwner, approvals.Proposal[ownerChange]{
		Target: name, Payload: ownerChange{agent.Owner, owner},
		Shown: approval.ShownChange{Title: "Change the owner of the agent " + name, Before: agent.Owner, After: owner},
	})
}
