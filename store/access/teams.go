package access

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/writer"
)

// opening is a group that may log in to an agent.
type opening struct {
	Agent string `json:"agent"`
	Group string `json:"group"`
}

var openAgent = approvals.Declare(approvals.Control[opening]{
	Name: "open_agent",
	State: func(ctx context.Context, tx *writer.SQLTx, target string) (any, error) {
		name, group, _ := strings.Cut(target, "\n")
		agent, err := getAgent(ctx, tx.Q, name)
		switch {
		case err != nil:
			return nil, err
		case agent.Owner == "":
			return nil, errNeedsOwner
		case slices.Contains(agent.Groups, group):
			return nil, fault.Conflict("already_open", "The agent is open to that group already.").At("/group")
		}
		return "closed", nil
	},
	Apply: func(ctx context.Context, tx *writer.SQLTx, by identity.Actor, _ string, o opening) error {
		agent := tx.Settings.Agents[o.Agent]
		recordAccess(tx, by, accessChange{Change: "agent_opened", AgentID: o.Agent, Group: o.Group})
		return tx.Q.SetAgentLogins(ctx, o.Agent, append(slices.Clip(agent.Groups), o.Group), agent.PlainKeys && len(agent.Groups) > 0)
	},
})

// OpenAgent lets a group log in to an agent, or asks a second admin to. With its first group, it stops taking plain keys.
func (s *Store) OpenAgent(ctx context.Context, by identity.Person, name, group string) (requestID string, err error) {
	agent, err := s.Agent(ctx, name)
	if err != nil {
		return "", err
	}
	if group, err = identity.GroupName(group); err != nil {
		return "", err
	}
	after := "Each member can log in, and then acts as this agent in their own name."
	if len(agent.Groups) == 0 {
		after += " Its shared keys stop working at the gate."
	}
	return approvals.Propose(ctx, s.approvals, by, openAgent, approvals.Proposal[opening]{
		Target: name + "\n" + group, Payload: opening{name, group},
		Shown: approval.ShownChange{Title: fmt.Sprintf("Open the agent %s to the group %s", name, group), After: after},
	})
}

// CloseAgent ends a group's logins to an agent, and the credentials that came of them. Plain keys stay as they are.
func (s *Store) CloseAgent(ctx context.Context, by identity.Person, name, group string) error {
	return s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		agent := tx.Settings.Agents[name]
		i := slices.Index(agent.Groups, group)
		if i < 0 {
			return fault.NotFound("group of that agent")
		}
		recordAccess(tx, by.Actor(), accessChange{Change: "agent_closed", AgentID: name, Group: group})
		if err := tx.Q.SetAgentLogins(ctx, name, slices.Delete(slices.Clone(agent.Groups), i, i+1), agent.PlainKeys); err != nil {
			return err
		}
		return revokeUnfit(ctx, tx, by.Actor())
	})
}

var setPlainKeys = approvals.Declare(approvals.Control[bool]{
	Name: "allow_plain_keys",
	State: func(ctx context.Context, tx *writer.SQLTx, name string) (any, error) {
		agent, err := getAgent(ctx, tx.Q, name)
		return agent.PlainKeys, err
	},
	Alone: func(tx *writer.SQLTx, _ identity.Person, name string, allow bool) bool {
		return !allow || tx.Settings.Agents[name].PlainKeys
	},
	Apply: func(ctx context.Context, tx *writer.SQLTx, by identity.Actor, name string, allow bool) error {
		change := accessChange{Change: "shared_keys_refused", AgentID: name}
		if allow {
			change.Change = "shared_keys_allowed"
		}
		recordAccess(tx, by, change)
		return tx.Q.SetAgentLogins(ctx, name, tx.Settings.Agents[name].Groups, allow)
	},
})

// SetPlainKeys says whether keys that are nobody's own may use an agent's gate. Allowing them may wait for a second admin.
func (s *Store) SetPlainKeys(ctx context.Context, by identity.Person, name string, allow bool) (requestID string, err error) {
	return approvals.Propose(ctx, s.approvals, by, setPlainKeys, approvals.Proposal[bool]{Target: name, Payload: allow, Shown: approval.ShownChange{
		Title:  "Allow shared keys for the agent " + name,
		Before: "Every call is known to be one person's.",
		After:  "Whoever has a shared key can ask without being named, and so could approve their own call.",
	}})
}

// AllowPlainKeysByCommand allows them without an admin, if the agent refuses them.
func (s *Store) AllowPlainKeysByCommand(ctx context.Context, name string) error {
	return s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		if agent, known := tx.Settings.Agents[name]; !known || agent.PlainKeys {
			return nil
		}
		return setPlainKeys.Apply(ctx, tx, identity.Command(), name, true)
	})
}

// AgentsOpenTo returns the names of the agents that a person may log in to.
func (s *Store) AgentsOpenTo(ctx context.Context, p identity.Person) (names []string, _ error) {
	set, err := s.writer.FreshSettings(ctx)
	if err != nil {
		return nil, err
	}
	for name, agent := range set.Agents {
		if p.InAny(agent.Groups) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, nil
}

// Credentials returns those of a person that work, newest first.
func (s *Store) Credentials(ctx context.Context, of identity.Person) ([]APIKey, error) {
	keys, err := s.listKeys(ctx, "", of.ID)
	return slices.DeleteFunc(keys, func(key APIKey) bool { return key.Status != "active" }), err
}

// RevokeCredential lets a person end a credential of their own.
func (s *Store) RevokeCredential(ctx context.Context, by identity.Person, id string) error {
	set, err := s.writer.FreshSettings(ctx)
	if err != nil {
		return err
	}
	if key := set.APIKeys[id]; !key.Personal() || key.Holder.ID != by.ID {
		return fault.NotFound("credential of yours")
	}
	return s.RevokeKey(ctx, by.Actor(), id)
}

// revokeUnfit follows whatever can take away someone's right to log in. The credential ends for good, even if the right returns.
func revokeUnfit(ctx context.Context, tx *writer.SQLTx, by identity.Actor) error {
	revoked, err := tx.Q.RevokeUnfitCredentials(ctx)
	for _, key := range revoked {
		recordAccess(tx, by, accessChange{Change: "key_revoked", AgentID: key.AgentID, KeyID: key.ID, UserID: key.CreatedBy})
	}
	return err
}

// Readiness says what keeps an agent from the gate.
type Readiness struct{ Stopped, CanAsk bool }

// Readiness returns that of one agent.
func (s *Store) Readiness(ctx context.Context, name string) (Readiness, error) {
	set, setErr := s.writer.FreshSettings(ctx)
	now, nowErr := s.db.Now(ctx)
	if err := errors.Join(setErr, nowErr); err != nil {
		return Readiness{}, err
	}
	return Readiness{set.Stopped(name), set.CanAsk(name, now)}, nil
}
