package approvals

import (
	"context"
	"slices"
	"time"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/store/totals"
)

// judged is what policy says of an edited action.
type judged struct {
	policy.Verdict
	situation policy.Situation
}

// rejudge puts the masked input of an edited action through policy, with its session and totals as last committed.
func (s *Store) rejudge(ctx context.Context, rules *policy.Policy, a approval.Action, input []byte, now time.Time) (judged, error) {
	state, err := s.sessions.Read(ctx, s.sessions.Key(a.AgentID, a.SessionID))
	if err != nil {
		return judged{}, err
	}
	call, err := policy.ParseCall(a.Hook, input, a.AgentID, a.RequestedBy)
	if err != nil {
		return judged{}, err
	}
	call.Groups, call.Masked = a.Groups, true
	known := policy.Session{Taint: max(state.Taint, a.Taint), Chain: state.Chain, Facts: state.Facts, Now: now}
	v := rules.Evaluate(call, known)
	if len(v.Charges) > 0 {
		known.Used, err = totals.Of(s.writer.DigestKey(), v).LastCommitted(ctx, s.writer, now)
		v = rules.Evaluate(call, known)
	}
	return judged{v, rules.Explain(call, known, v)}, err
}

// shownAfter returns the situation for the edited evidence. Its digest must last from the preview to the ballot,
// so a total that has moved, and is still on the same side of its limit, stays as it was first shown.
func (j judged) shownAfter(before policy.Situation) policy.Situation {
	after := j.situation
	after.Standing = nil // it never comes from an edit
	for i, use := range after.Limits {
		at := slices.IndexFunc(before.Limits, func(old policy.LimitUse) bool { return old.ID == use.ID && old.Per == use.Per })
		if at < 0 {
			continue
		}
		if use.Used = before.Limits[at].Used; use.WouldExceed() == use.Exceeded {
			after.Limits[i] = use
		}
	}
	return after
}

// withRules returns the rules of an evidence document with those of more that it lacks.
func withRules(rules, more []policy.Requirement) []policy.Requirement {
	for _, rule := range more {
		if !slices.ContainsFunc(rules, func(have policy.Requirement) bool { return have.Rule == rule.Rule }) {
			rules = append(slices.Clip(rules), rule)
		}
	}
	return rules
}
