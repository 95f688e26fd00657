package gate

import (
	"context"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/store/sessions"
	"github.com/countersign-desk/countersign/store/writer"
)

// firstTry is what a call or a claim did to its session, which must not count against its own retry.
type firstTry struct {
	Before audit.Level `json:"taint_before"`
	After  audit.Level `json:"taint_after"`

	ActionID string `json:"action_id"`
	Standing string `json:"standing_approval,omitempty"`
}

// forRetry leaves out the taint, the doubt on facts and the amounts that the first try brought.
func (b snapshot) forRetry(first *firstTry) snapshot {
	if b.used = nil; first == nil {
		return b
	}
	if b.session.Taint == first.After {
		b.session.Taint = first.Before
	}
	b.session.Facts = b.session.Facts.Before(first.ActionID)
	return b
}

// keptAnswer is what is kept of a call for its retries.
type keptAnswer struct {
	client.Answer
	PolicyVersion int32 `json:"policy_version"`
}

// planRetry works out what the call is held to, should it turn out to be a retry.
func (s *Store) planRetry(ctx context.Context, p *gatePlan) {
	if p.retried = p.verdict; p.first != nil || p.snapshot.used != nil {
		p.retried = p.snapshot.forRetry(p.first).judge(p.call, p.answers)
	}
	if p.first != nil && p.first.Standing != "" {
		r, err := s.approvals.Request(ctx, p.first.Standing)
		p.standingEnded = err != nil || r.Standing == nil || r.Standing.Ended || !p.verdict.Coverable() || !r.Covers(s.likeness(p))
	}
}

// recall returns the answer that the call got before, if that may be given again. again says that it got one.
func (p *gatePlan) recall(tx *writer.Tx) (stands *client.Answer, again bool, err error) {
	var kept keptAnswer
	if again, err = p.replay.Recall(tx, &kept); !again || err != nil {
		return nil, again, err
	}
	if p.retried.ReadFacts && !p.snapshot.session.Facts.Equal(sessions.ByKey.In(tx)[p.sessionKey].Facts) {
		return nil, true, errStale
	}
	if p.stillStands(tx, kept) {
		return new(p.withInput(kept.Answer, p.retried)), true, nil
	}
	if p.first == nil { // it may be only the first try that speaks against it
		p.first = &firstTry{}
		if _, err = p.replay.Recall(tx, p.first); err == nil {
			err = errStale
		}
	}
	return nil, true, err
}

func (p *gatePlan) stillStands(tx *writer.Tx, first keptAnswer) bool {
	v, was := p.retried, audit.Decision(first.Decision)
	switch {
	case was == audit.Block:
		return true
	case v.Decision == audit.Block:
		return false
	case was == audit.RequireApproval:
		return true
	case was == audit.Redact && v.Redacted == nil:
		return false // we keep no input, so the old redaction cannot be rebuilt
	case p.sent.Rejoin && p.groundsAreGone(first) && (p.first == nil || sessions.StepIsOpen.In(tx)[first.ActionID]):
		return false
	}
	return v.TaintGranted <= p.snapshot.session.Taint // else a reset came between
}

// groundsAreGone is for a caller that may have been paused for hours, with the action still to run.
// That the call's own use has spent a standing approval, or that a fact has aged, is not enough.
func (p *gatePlan) groundsAreGone(first keptAnswer) bool {
	for _, now := range []audit.Decision{p.verdict.Decision, p.retried.Decision} {
		if now == audit.Allow || string(now) == first.Decision {
			return false
		}
	}
	if first.StandingApproval != "" {
		return p.first == nil || p.standingEnded
	}
	return first.PolicyVersion != p.snapshot.settings.PolicyVersion || len(p.retried.FailedChecks()) > 0
}
