// Package approval is the maker-checker rules. Each is a pure function from a request
// to the request after it, or to the refusal. Every change adds a Step to the request's
// History, and the store records the steps that it has not seen.
package approval

import (
	"cmp"
	"slices"
	"time"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/policy"
)

// MaxPendingPerAgent bounds how many requests one agent can have waiting.
const MaxPendingPerAgent = 10_000

// A request is Pending, then exactly once Decided, Expired or Cancelled. Its
// decision is Approved or Rejected when Decided, and otherwise equals its status.
const (
	Pending   = "pending"
	Decided   = "decided"
	Expired   = "expired"
	Cancelled = "cancelled"
	Approved  = "approved"
	Rejected  = "rejected"
)

// Request is a question put to people.
type Request struct {
	ID          string             `json:"id"`
	Index       int64              `json:"index"` // the entry that opened it
	Action      Action             `json:"action,omitzero"`
	Control     *Control           `json:"control,omitzero"` // set in place of Action for an admin's change
	Correlation client.Correlation `json:"correlation"`

	Makers      []string `json:"makers"`           // handles and person ids
	Barred      []string `json:"barred,omitempty"` // people who escalated it, or took part in the request that it appeals
	Needs       []Need   `json:"needs"`
	EscalatedTo string   `json:"escalated_to,omitempty"` // the role that a person last chose

	EvidenceIndex  int64  `json:"evidence_index"`
	EvidenceDigest string `json:"evidence_digest"`
	Edits          []Edit `json:"edits,omitempty"`
	Brief          Brief  `json:"brief,omitzero"`

	Status      string     `json:"status"`
	Decision    string     `json:"decision,omitempty"`
	RequestedAt canon.Time `json:"requested_at"`
	ExpiresAt   canon.Time `json:"expires_at"`
	DecidedAt   canon.Time `json:"decided_at,omitzero"`
	ClaimBy     canon.Time `json:"claim_by,omitzero"`
	ClaimedAt   canon.Time `json:"claimed_at,omitzero"`
	Revoked     bool       `json:"revoked,omitzero"`
	Overtaken   canon.Time `json:"overtaken,omitzero"` // when the gate last let the same action by without it

	AssignedTo     *Who   `json:"assigned_to,omitzero"`
	ReassignedFrom *Who   `json:"reassigned_from,omitzero"`
	AppealOf       string `json:"appeal_of,omitempty"` // the request that this one appeals
	AppealID       string `json:"appeal_id,omitempty"` // the request that appeals this one
	Follows        string `json:"follows,omitempty"`   // the request that this one repeats, after a question
	SendBacks      int    `json:"send_backs,omitzero"` // how often the action was sent back before

	Standing *StandingApproval `json:"standing,omitzero"`

	EventID    string `json:"event_id,omitempty"`
	EventIndex int64  `json:"event_index,omitzero"`
	History    []Step `json:"history"`
}

// Action is what an agent asked to do. Its input is in the evidence.
type Action struct {
	ID           string      `json:"id"`
	AgentID      string      `json:"agent_id"`
	KeyID        string      `json:"key_id,omitempty"` // of the API key that asked
	SessionID    string      `json:"session_id"`
	RequestedBy  string      `json:"requested_by,omitempty"`
	Holder       string      `json:"holder,omitempty"` // the person whose credential asked
	Hook         audit.Hook  `json:"hook_type"`
	Name         string      `json:"name"` // the tool, or what stands for one with another hook
	Level        audit.Level `json:"level"`
	RecordIDs    []string    `json:"record_ids,omitempty"`
	AcceptsEdits bool        `json:"accepts_edits,omitzero"`
	Answers      string      `json:"answers,omitempty"` // of a response: the action that it answers

	// What its input was written from, which a later reset of the session does not undo.
	Taint     audit.Level `json:"taint,omitzero"`
	LineageID string      `json:"lineage_id,omitempty"`

	Groups []string `json:"groups,omitempty"` // of a verified requester
	Like   Likeness `json:"like,omitzero"`    // where its rules have standing

	// Keyed digests, which bind masked values too.
	Key     [16]byte `json:"key"`             // equal for the asks that may join
	Asked   [16]byte `json:"asked"`           // the input as it was sent
	Offered [16]byte `json:"offered"`         // the input after redaction
	Edited  [16]byte `json:"edited,omitzero"` // of the masked input after any edits
}

// ToRun is the keyed digest of the input that an approval would let run.
func (a Action) ToRun() [16]byte { return cmp.Or(a.Edited, a.Asked) }

// isLike reports whether two actions were asked alike, or have been made so.
func (a Action) isLike(other Action) bool {
	return a.Asked == other.Asked || a.ToRun() == other.ToRun()
}

// Need is one rule's demand on the request, and how far it is met.
type Need struct {
	Rule       policy.Requirement `json:"rule"`
	Role       string             `json:"role"` // the rule's own, until escalation
	Escalated  bool               `json:"escalated,omitzero"`
	ApprovedBy []Who              `json:"approved_by,omitempty"`
}

// Met reports whether the need has all its approvals.
func (n Need) Met() bool { return len(n.ApprovedBy) >= n.Rule.Approvals }

// Wants reports whether an approval by p would count toward the need.
func (n Need) Wants(p identity.Person) bool {
	return !n.Met() && p.Has(n.Role) && !slices.ContainsFunc(n.ApprovedBy, func(w Who) bool { return w.ID == p.ID })
}

// Open starts r, which names what is asked and by whom, under every one of rules.
func Open(r Request, rules []policy.Requirement, now time.Time) Request {
	r.Status, r.RequestedAt = Pending, canon.At(now)
	r = r.needing(rules).renewed(rules)
	r.ExpiresAt = canon.At(now.Add(r.lifetime()))
	return r.after(Step{What: Opened}, now)
}

// AlsoUnder brings an open request under more rules. They count their time from now, and can only shorten its own.
func (r Request) AlsoUnder(rules []policy.Requirement, now time.Time) Request {
	r = r.needing(rules)
	if sooner := canon.At(now.Add(r.lifetime())); sooner.Before(r.ExpiresAt.Time) {
		r.ExpiresAt = sooner
	}
	return r
}

// needing adds those of rules that the request is not yet under.
func (r Request) needing(rules []policy.Requirement) Request {
	r.Needs = slices.Clone(r.Needs)
	for _, rule := range rules {
		if !slices.ContainsFunc(r.Needs, func(n Need) bool { return n.Rule.Rule == rule.Rule && n.covers(rule) }) {
			r.Needs = append(r.Needs, Need{Rule: rule, Role: rule.Role})
		}
	}
	return r
}

// renewed puts the needs that come from an earlier request under their rules as those are today, which is what the evidence shows.
func (r Request) renewed(rules []policy.Requirement) Request {
	r.Needs = slices.Clone(r.Needs)
	for i, n := range r.Needs {
		if at := slices.IndexFunc(rules, func(rule policy.Requirement) bool { return rule.Rule == n.Rule.Rule && n.covers(rule) }); at >= 0 {
			r.Needs[i].Rule = rules[at]
		}
	}
	return r
}

// covers reports whether meeting n is at least as hard as meeting rule.
// An escalation stands in for the role of its own rule only.
func (n Need) covers(rule policy.Requirement) bool {
	if rule.Limit && n.Rule.Rule != rule.Rule {
		return false // only those who were shown the excess have approved it
	}
	if rule.Passkey && !n.Rule.Passkey {
		return false
	}
	standsIn := n.Rule.Rule == rule.Rule && n.Rule.Role == rule.Role
	return n.Rule.Approvals >= rule.Approvals && (rule.Role == n.Role || rule.Role == identity.Reviewer || standsIn)
}

func (r Request) lifetime() time.Duration {
	return r.shortest(func(rule policy.Requirement) policy.Duration { return rule.ExpiresIn })
}

// shortest returns the shortest time that any rule sets, or 0 if none does.
func (r Request) shortest(of func(policy.Requirement) policy.Duration) time.Duration {
	var least policy.Duration
	for _, n := range r.Needs {
		if d := of(n.Rule); d > 0 && (least == 0 || d < least) {
			least = d
		}
	}
	return time.Duration(least)
}

// PendingAt reports whether the request can still be decided, whether or not its expiry has been recorded.
func (r Request) PendingAt(now time.Time) bool {
	return r.Status == Pending && now.Before(r.ExpiresAt.Time)
}

// Name is what lists call the request.
func (r Request) Name() string {
	if r.Control != nil {
		return r.Control.Title
	}
	return r.Action.Name
}

// Title is the policy's words for the request, or else its Name.
func (r Request) Title() string { return cmp.Or(r.Brief.Title, r.Name()) }

// Rules returns the ids of the rules that it is under.
func (r Request) Rules() []string {
	return r.gather(func(n Need) []string { return []string{n.Rule.Rule} })
}

// Roles returns every role that it has required.
func (r Request) Roles() []string {
	return r.gather(func(n Need) []string { return []string{n.Rule.Role, n.Role} })
}

// OpenRoles returns the roles whose approval it still lacks.
func (r Request) OpenRoles() []string {
	return r.gather(func(n Need) []string {
		if n.Met() {
			return nil
		}
		return []string{n.Role}
	})
}

// ReasonCodes returns the codes that its rules offer.
func (r Request) ReasonCodes() []string {
	return r.gather(func(n Need) []string { return n.Rule.ReasonCodes })
}

// gather returns the distinct non-empty values, in order.
func (r Request) gather(of func(Need) []string) []string {
	all := []string{}
	for _, n := range r.Needs {
		for _, value := range of(n) {
			if value != "" && !slices.Contains(all, value) {
				all = append(all, value)
			}
		}
	}
	return all
}

func (r Request) end(status, decision string, at time.Time) Request {
	r.Status, r.Decision, r.DecidedAt = status, decision, canon.At(at)
	return r
}
