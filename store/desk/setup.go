package desk

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/countersign-desk/countersign/internal/identity"
)

// Setup is how far a new admin has come.
type Setup struct {
	Reviewers     bool // someone is granted the role
	Agents        bool // an agent can ask
	Policy        bool
	PublicKeys    bool // an admin has saved every one, which a rotation undoes
	AgentsStopped bool
	Halted        string   // why the ledger cannot be written, if so
	ShortRoles    []string // see Store.ShortRoles
}

// Setup returns the state of the checklist.
func (s *Store) Setup(ctx context.Context) (Setup, error) {
	set, err := s.writer.FreshSettings(ctx)
	if err != nil {
		return Setup{}, err
	}
	head, err := s.writer.Head(ctx)
	if err != nil {
		return Setup{}, err
	}
	unsaved, err := s.db.Q.CountUnsavedPublicKeys(ctx)
	if err != nil {
		return Setup{}, fmt.Errorf("read the checklist: %w", err)
	}
	now, err := s.db.Now(ctx)
	if err != nil {
		return Setup{}, err
	}
	canAsk := func(agent string) bool { return !set.Stopped(agent) && set.CanAsk(agent, now) }
	short, err := s.ShortRoles(ctx)
	return Setup{
		Reviewers: slices.ContainsFunc(set.Grants, func(g identity.Grant) bool { return g.Role == identity.Reviewer }),
		Agents:    slices.ContainsFunc(slices.Collect(maps.Keys(set.Agents)), canAsk), Policy: set.PolicyVersion > 0, PublicKeys: unsaved == 0,
		AgentsStopped: set.Switches.AgentsStopped, Halted: head.Halted, ShortRoles: short,
	}, err
}
