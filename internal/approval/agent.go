package approval

import (
	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/identity"
)

// ForAgent returns what the agent is told of the request, all but its URL. It names no person.
func (r Request) ForAgent() client.Request {
	ending := r.Ending()
	if r.Revoked {
		ending, _ = r.Last(Revoked)
	}
	return client.Request{
		ID: r.ID, Status: r.Status, Decision: r.Decision, ReasonCode: ending.ReasonCode, Comment: ending.Comment,
		ActionID: r.Action.ID, ExpiresAt: r.ExpiresAt.Time, DecidedAt: r.DecidedAt.Time, ClaimBy: r.ClaimBy.Time,
		ClaimedAt: r.ClaimedAt.Time, Edited: len(r.Edits) > 0, Revoked: r.Revoked, AppealID: r.AppealID,
	}
}

// AskedWith reports whether the request is key's own: of its agent, and of its holder or else of nobody.
func (r Request) AskedWith(key identity.Key) bool {
	return r.Control == nil && r.Action.AgentID == key.Agent && r.Action.Holder == key.HolderID()
}
