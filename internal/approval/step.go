package approval

import (
	"slices"
	"time"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/passkey"
)

// What a Step can be, beside Approved, Rejected, Expired and Cancelled.
const (
	Opened    = "opened"
	Escalated = "escalated"
	Edited    = "edited"
	Assigned  = "assigned"
	Appealed  = "appealed"
	Revoked   = "revoked"
	Claimed   = "claimed"
	Ran       = "ran"
)

// Step is one thing that happened to a request.
type Step struct {
	What  string     `json:"what"`
	At    canon.Time `json:"at"`
	By    *Who       `json:"by,omitzero"`    // nil for the agent and for timers
	Index int64      `json:"index,omitzero"` // its entry, once recorded

	Role           string   `json:"role,omitempty"` // the role that a ballot was cast in; for an escalation, the new one
	ReasonCode     string   `json:"reason_code,omitempty"`
	Comment        string   `json:"comment,omitempty"`
	EvidenceDigest string   `json:"evidence_digest,omitempty"`
	Confirmed      bool     `json:"confirmed,omitzero"`
	PageOpenMillis int64    `json:"page_open_ms,omitzero"` // 0 when not known
	Warnings       []string `json:"warnings,omitempty"`    // that the page showed
	// AuthorityReference is set on a break-glass ballot, and on no other.
	AuthorityReference string `json:"authority_reference,omitempty"`

	Standing *Scope `json:"standing,omitzero"` // what an approval allows beyond the action

	Voter   *Voter             `json:"voter,omitzero"`
	Passkey *passkey.Assertion `json:"passkey,omitzero"`

	To     *Who   `json:"to,omitzero"`     // the assignee
	Edits  []Edit `json:"edits,omitempty"` // of an edit
	Failed bool   `json:"failed,omitzero"` // the action ran and reported an error

	// HistoryLost marks an end that a restore or a rollback imposed. In what was lost, the action may have run.
	HistoryLost bool `json:"history_lost,omitzero"`
}

// IsBallot reports whether the step is a person's approval, rejection or escalation.
func (s Step) IsBallot() bool {
	return s.By != nil && (s.What == Approved || s.What == Rejected || s.What == Escalated)
}

// Who is a person as they were at one moment.
type Who struct {
	ID         string     `json:"id"`
	Name       string     `json:"name"`
	Email      string     `json:"email,omitempty"`
	Issuer     string     `json:"issuer"`
	Roles      []string   `json:"roles"`
	SignedInAt canon.Time `json:"signed_in_at,omitzero"`
	AuthTime   canon.Time `json:"auth_time,omitzero"`
}

// WhoIs captures p.
func WhoIs(p identity.Person) *Who {
	return &Who{
		ID: p.ID, Name: p.Label(), Email: p.Email, Issuer: p.Issuer, Roles: p.Roles,
		SignedInAt: canon.At(p.SignedInAt), AuthTime: canon.At(p.AuthTime),
	}
}

func (r Request) after(s Step, now time.Time) Request {
	s.At = canon.At(now)
	r.History = append(slices.Clip(r.History), s)
	return r
}

// Last returns the latest step that is one of what.
func (r Request) Last(what ...string) (Step, bool) {
	for _, s := range slices.Backward(r.History) {
		if slices.Contains(what, s.What) {
			return s, true
		}
	}
	return Step{}, false
}

// Ending returns the step that ended the request, or a zero Step while it is pending.
func (r Request) Ending() Step {
	s, _ := r.Last(r.Decision)
	return s
}

// Overridden reports whether break-glass decided the request.
func (r Request) Overridden() bool { return r.Ending().AuthorityReference != "" }

// Reviewers returns the ids of the people who have cast a ballot.
func (r Request) Reviewers() []string {
	ids := []string{}
	for _, s := range r.History {
		if s.IsBallot() && !slices.Contains(ids, s.By.ID) {
			ids = append(ids, s.By.ID)
		}
	}
	return ids
}
