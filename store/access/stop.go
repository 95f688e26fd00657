package access

import (
	"context"
	"errors"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/writer"
)

type switchRecord struct {
	Change  string `json:"change"`
	AgentID string `json:"agent_id,omitempty"`
	Stopped bool   `json:"stopped"`
}

// Switches says what has been stopped for everyone.
type Switches struct{ AgentsStopped, PurgesStopped bool }

// Switches returns the switches as they are now.
func (s *Store) Switches(ctx context.Context) (Switches, error) {
	set, err := s.writer.FreshSettings(ctx)
	if err != nil {
		return Switches{}, err
	}
	return Switches{set.Switches.AgentsStopped, set.Switches.PurgesStopped}, nil
}

// SetStopped stops or resumes an agent, or all agents when agentID is "". It needs no second admin.
// Once it has returned, no replica allows a stopped agent a call or a claim.
func (s *Store) SetStopped(ctx context.Context, by identity.Actor, agentID string, stopped bool) error {
	return s.writer.Change(ctx, func(tx *writer.SQLTx) error { return setStopped(ctx, tx, by, agentID, stopped) })
}

// stop is how the switch of one agent, or that of all, stands.
type stop struct {
	On bool   `json:"on"`
	By string `json:"by"` // the one person who stopped it, if it was one
}

func stopOf(set *writer.Settings, agentID string) (stop, error) {
	agent, known := set.Agents[agentID]
	switch {
	case agentID == "":
		return stop{set.Switches.AgentsStopped, set.Switches.StoppedBy}, nil
	case !known:
		return stop{}, fault.NotFound("agent")
	}
	return stop{agent.Stopped, agent.StoppedBy}, nil
}

func setStopped(ctx context.Context, tx *writer.SQLTx, by identity.Actor, agentID string, stopped bool) error {
	was, err := stopOf(tx.Settings, agentID)
	if err != nil {
		return err
	}
	stopper := by.ID
	if !stopped || was.On && was.By != by.ID {
		stopper = ""
	}
	tx.Record(ledger.KindChange, by, switchRecord{"stop_switch", agentID, stopped})
	if agentID == "" {
		return errors.Join(tx.Q.SetAgentsStopped(ctx, stopped), tx.Q.SetAgentsStopper(ctx, stopper))
	}
	return tx.Q.SetAgentStopped(ctx, agentID, stopped, stopper)
}

var resumeAgents = approvals.Declare(approvals.Control[struct{}]{
	Name: "resume_agents",
	State: func(_ context.Context, tx *writer.SQLTx, agentID string) (any, error) {
		return stopOf(tx.Settings, agentID)
	},
	Alone: func(tx *writer.SQLTx, by identity.Person, agentID string, _ struct{}) bool {
		was, _ := stopOf(tx.Settings, agentID) // State has found the agent
		return !was.On || was.By == by.ID
	},
	Apply: func(ctx context.Context, tx *writer.SQLTx, by identity.Actor, agentID string, _ struct{}) error {
		return setStopped(ctx, tx, by, agentID, false)
	},
})

// Resume undoes a stop. It returns the request for a second admin unless the stop was by's own.
func (s *Store) Resume(ctx context.Context, by identity.Person, agentID string) (requestID string, err error) {
	shown := approval.ShownChange{Title: "Resume the agent " + agentID, Before: "The gate blocks every call.", After: "Policy decides again."}
	if agentID == "" {
		shown.Title = "Resume all agents"
	}
	return approvals.Propose(ctx, s.approvals, by, resumeAgents, approvals.Proposal[struct{}]{Target: agentID, Shown: shown})
}

var resumePurges = approvals.Declare(approvals.Control[struct{}]{
	Name: "resume_purges",
	State: func(_ context.Context, tx *writer.SQLTx, _ string) (any, error) {
		return tx.Settings.Switches.PurgesStopped, nil
	},
	Alone: func(tx *writer.SQLTx, _ identity.Person, _ string, _ struct{}) bool {
		return !tx.Settings.Switches.PurgesStopped
	},
	Apply: func(ctx context.Context, tx *writer.SQLTx, by identity.Actor, _ string, _ struct{}) error {
		tx.Record(ledger.KindChange, by, switchRecord{Change: "purge_switch"})
		return tx.Q.SetPurgesStopped(ctx, false)
	},
})

// ResumePurges lets retention run again after an acknowledged rollback has stopped it, or asks a second admin to.
func (s *Store) ResumePurges(ctx context.Context, by identity.Person) (requestID string, err error) {
	return approvals.Propose(ctx, s.approvals, by, resumePurges, approvals.Proposal[struct{}]{Shown: approval.ShownChange{
		Title:  "Resume purging",
		Before: "Nothing is purged, since a rollback may have lost legal holds.",
		After:  "Whatever has expired, and no hold covers, is purged.",
	}})
}
