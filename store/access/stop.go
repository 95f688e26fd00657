package access

import (
	"context"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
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

// SetStopped stops or resumes an agent, or all agents when agentID is "".
// Once it has returned, no replica allows a stopped agent a call or a claim.
func (s *Store) SetStopped(ctx context.Context, by identity.Actor, agentID string, stopped bool) error {
	return s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		if _, known := tx.Settings.Agents[agentID]; agentID != "" && !known {
			return fault.NotFound("agent")
		}
		tx.Record(ledger.KindChange, by, switchRecord{"stop_switch", agentID, stopped})
		if agentID == "" {
			return tx.Q.SetAgentsStopped(ctx, stopped)
		}
		return tx.Q.SetAgentStopped(ctx, agentID, stopped)
	})
}

// ResumePurges lets retention run again after an acknowledged rollback has stopped it.
func (s *Store) ResumePurges(ctx context.Context, by identity.Actor) error {
	return s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		tx.Record(ledger.KindChange, by, switchRecord{Change: "purge_switch"})
		return tx.Q.SetPurgesStopped(ctx, false)
	})
}
