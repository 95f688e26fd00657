package approval

import (
	"slices"
	"strings"
	"time"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/policy"
)

// Claim spends the approval. asked is the keyed digest of the input that the agent
// sent, and forbidden says why today's settings rule the action out, if they do.
func Claim(r Request, asked [16]byte, forbidden error, now time.Time) (Request, error) {
	if err := r.checkClaimable(now); err != nil {
		return r, err
	}
	if asked != r.Action.Asked {
		return r, ErrInputMismatch
	}
	if forbidden != nil {
		return r, forbidden
	}
	r.ClaimedAt = canon.At(now)
	return r.after(Step{What: Claimed, EvidenceDigest: r.EvidenceDigest}, now), nil
}

func (r Request) checkClaimable(now time.Time) error {
	switch {
	case r.Decision != Approved || r.Control != nil:
		return ErrNotApproved
	case !r.ClaimedAt.IsZero():
		return ErrAlreadyClaimed
	case r.Revoked:
		revocation, _ := r.Last(Revoked)
		return ErrRevoked.Saying("The approval has been revoked: %s", revocation.Comment)
	case !now.Before(r.ClaimBy.Time):
		return ErrClaimExpired
	}
	return nil
}

// Forbids returns why today's verdict on the action rules out a claim, or nil.
func (r Request) Forbids(today policy.Verdict) error {
	if today.Decision == audit.Block {
		return ErrBlocked.Saying("This action is now blocked: %s", today.Reason)
	}
	for _, rule := range today.Requirements {
		if label, fails := r.unseenFailure(rule); fails {
			return ErrBlocked.Saying("A check has failed since this was asked: %s. Ask again.", strings.TrimSuffix(label, "."))
		}
		if rule.Limit && !slices.Contains(r.Rules(), rule.Rule) {
			return ErrBlocked.Saying("%s Nobody has approved that. Ask again.", rule.Reason)
		}
		if r.Overridden() && !rule.Override || !slices.ContainsFunc(r.Needs, func(n Need) bool { return n.covers(rule) }) {
			return ErrBlocked.Saying("Rule %s now asks for more than this approval has. Ask again.", rule.Rule)
		}
	}
	return nil
}

// unseenFailure returns the label of a check that fails today, and that the approvers were not shown failing.
func (r Request) unseenFailure(rule policy.Requirement) (string, bool) {
	for _, label := range rule.Failed {
		if !slices.ContainsFunc(r.Needs, func(n Need) bool { return n.Rule.Rule == rule.Rule && slices.Contains(n.Rule.Failed, label) }) {
			return label, true
		}
	}
	return "", false
}

// failing notes which checks the approvers of an edited action are shown failing.
func (r Request) failing(rules []policy.Requirement) Request {
	r.Needs = slices.Clone(r.Needs)
	for i, n := range r.Needs {
		r.Needs[i].Rule.Failed = nil
		if at := slices.IndexFunc(rules, func(rule policy.Requirement) bool { return rule.Rule == n.Rule.Rule }); at >= 0 {
			r.Needs[i].Rule.Failed = rules[at].Failed
		}
	}
	return r
}

// Report notes that the action ran. Only the first report after a claim counts.
func Report(r Request, failed bool, now time.Time) Request {
	if _, reported := r.Last(Ran); reported || r.ClaimedAt.IsZero() {
		return r
	}
	return r.after(Step{What: Ran, Failed: failed}, now)
}

// Joinable reports whether the same action, asked again, can belong to this request.
func (r Request) Joinable(now time.Time) bool {
	return r.PendingAt(now) || r.checkClaimable(now) == nil
}

// Refused reports whether the action, as it was asked, has had a no that no appeal has lifted.
func (r Request) Refused() bool { return r.Decision == Rejected || r.Revoked || r.upheldInPart() }

// upheldInPart reports whether r is an appeal that was approved only as edited.
func (r Request) upheldInPart() bool {
	return r.AppealOf != "" && r.Decision == Approved && len(r.Edits) > 0
}

// Rebuffs reports whether a person's no still answers a repeat of the action.
func (r Request) Rebuffs(now time.Time) bool {
	if revocation, revoked := r.Last(Revoked); revoked {
		return revocation.By != nil && (now.Before(r.ExpiresAt.Time) || now.Before(r.ClaimBy.Time))
	}
	return r.Refused() && !r.IsSentBack() && now.Before(r.ExpiresAt.Time)
}

// Rebuff is what the agent is then told.
func (r Request) Rebuff() string {
	if revocation, revoked := r.Last(Revoked); revoked {
		return "The approval of this action was revoked: " + revocation.Comment
	}
	if r.upheldInPart() {
		return "A reviewer rejected this action, and its appeal was approved only in an edited form."
	}
	return "A reviewer rejected this action: " + r.Ending().Comment
}
