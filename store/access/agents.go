package access

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/index"
	"github.com/countersign-desk/countersign/store/writer"
)

// Agent is an agent, with the number of its keys that work.
type Agent = db.ListAgentsRow

// Agents returns every agent, by name.
func (s *Store) Agents(ctx context.Context) ([]Agent, error) {
	agents, err := s.db.Q.ListAgents(ctx, "")
	if err != nil {
		return nil, fmt.Errorf("read the agents: %w", err)
	}
	return agents, nil
}

// Agent returns one agent.
func (s *Store) Agent(ctx context.Context, name string) (Agent, error) {
	return getAgent(ctx, s.db.Q, name)
}

func getAgent(ctx context.Context, q *db.Queries, name string) (Agent, error) {
	if checkAgentName(name) != nil {
		return Agent{}, fault.NotFound("agent")
	}
	agents, err := q.ListAgents(ctx, name)
	switch {
	case err != nil:
		return Agent{}, fmt.Errorf("read the agent: %w", err)
	case len(agents) == 0:
		return Agent{}, fault.NotFound("agent")
	}
	return agents[0], nil
}

// AddAgent registers an agent. Without an owner it cannot use the gate.
func (s *Store) AddAgent(ctx context.Context, by identity.Person, name, owner string) error {
	return s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		if _, known := tx.Settings.Agents[name]; known {
			return fault.Conflict("agent_exists", "There is already an agent of that name.").At("/name")
		}
		return addAgent(ctx, tx, by.Actor(), name, owner)
	})
}

func addAgent(ctx context.Context, tx *writer.SQLTx, by identity.Actor, name, owner string) error {
	if err := cmp.Or(checkAgentName(name), checkOwner(owner)); err != nil {
		return err
	}
	recordAccess(tx, by, accessChange{Change: "agent_added", AgentID: name, Owner: owner})
	return tx.Q.AddAgent(ctx, name, owner, tx.Now)
}

func setOwner(ctx context.Context, tx *writer.SQLTx, by identity.Actor, name, owner string) error {
	before := tx.Settings.Agents[name].Owner
	if err := checkOwner(owner); err != nil || identity.Handle(owner) == identity.Handle(before) {
		return err
	}
	recordAccess(tx, by, accessChange{Change: "owner_changed", AgentID: name, Owner: owner, OwnerBefore: before})
	return tx.Q.SetAgentOwner(ctx, name, owner)
}

func checkAgentName(name string) error {
	if strings.Trim(name, ".") == "" { // dots alone cannot be part of a page's address
		return fault.Incomplete("name_required", "Give the agent a name.").At("/name")
	}
	return audit.CheckID("/name", name)
}

// checkOwner refuses what could match nobody, and so would leave the real owner free to decide.
func checkOwner(owner string) error {
	if strings.ContainsAny(owner, "<>,;") || strings.Contains(owner, "@") && strings.Contains(owner, " ") {
		return fault.Incomplete("invalid_owner", "The owner is one person: give just their email address, username or subject.").At("/owner")
	}
	return audit.CheckID("/owner", owner)
}

// FirstCall describes the oldest gate call that is on file for an agent. It is nil if there is none.
func (s *Store) FirstCall(ctx context.Context, agent string) (*ledger.Columns, error) {
	calls := search.Records().With(search.AgentID, agent).With(search.Source, identity.ActorGate)
	found, err := s.index.Search(ctx, calls, index.Scan{Limit: 1})
	if err != nil {
		return nil, fmt.Errorf("find the agent's first call: %w", err)
	}
	if len(found.Entries) == 0 {
		return nil, nil
	}
	record, source := ledger.Split(found.Entries[0].Body)
	return new(ledger.ColumnsOf(ledger.KindAudit, source, record)), nil
}
