package gate

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/list"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/writer"
)

// plannedRequest is the request that a call opens, unless it joins one.
type plannedRequest struct {
	approval.Request
	evidence approvals.SealedEvidence
	subject  keyring.Tag
	history  history

	resumedAt int64 // the last entry of the request that it carries on from, if any
	untold    bool  // it rejoins one that was sent back, by an agent that does not know yet
}

func (s *Store) planRequest(ctx context.Context, p *gatePlan) (*plannedRequest, error) {
	v, rules := p.verdict, p.snapshot.settings.Policy
	r := approval.Request{ID: database.NewID("req"), Correlation: p.sent.Correlation, Action: approval.Action{
		ID: p.actionID, AgentID: p.key.Agent, KeyID: p.key.ID, SessionID: p.sessionID, RequestedBy: p.call.RequestedBy, Hook: p.call.Hook,
		Holder: p.key.HolderID(), Taint: p.snapshot.session.Taint,
		Name: p.name(), Level: max(p.snapshot.session.Taint, v.Class.Level), RecordIDs: p.recordIDs(),
		AcceptsEdits: p.sent.AcceptsEdits, Asked: s.approvals.InputTag(p.call.Input), Offered: s.approvals.InputTag(v.Input(p.call)),
		Groups: p.call.Groups, Like: s.likeness(p),
	}}
	if p.answers != nil {
		r.Action.Answers = p.answers.ActionID
	}
	shown := approval.ShownAction{Hook: p.call.Hook, Name: p.name(), Redacted: r.Action.Asked != r.Action.Offered}
	shown.Input, shown.Masked = rules.Mask(v.Input(p.call)) // with its content: a reviewer must read what would be sent
	document := approval.Evidence{
		RequestID: r.ID, AgentID: p.key.Agent, SessionID: p.sessionID, UserID: p.call.RequestedBy, RecordIDs: r.Action.RecordIDs,
		Action: &shown, Summary: rules.MaskText(p.sent.Summary), Rules: v.Requirements,
		PolicyVersion: p.snapshot.settings.PolicyVersion, Taint: p.snapshot.session.Taint,
		Situation: rules.Explain(p.call, p.snapshot.known(p.answers), v),
	}
	for _, a := range p.sent.Evidence {
		document.Attachments = append(document.Attachments, client.Attachment{Title: rules.MaskText(a.Title), Content: rules.MaskText(a.Content)})
	}
	for _, m := range p.makers(p.snapshot) {
		document.Makers, r.Makers = list.Union(document.Makers, m.Maker), list.Union(r.Makers, m.Handle)
	}
	slices.Sort(r.Makers)

	terms, err := canon.Marshal([]any{r.Makers, v.Requirements, p.call.Hook, p.sent.AcceptsEdits})
	if err != nil {
		return nil, err
	}
	r.Action.Key = s.writer.DigestKey().Tag("action", p.sessionKey[:], r.Action.Asked[:], r.Action.Offered[:], terms)

	history, err := s.findHistory(ctx, p)
	if err != nil {
		return nil, err
	}
	if document, err = s.gather(ctx, history, document); err != nil {
		return nil, err
	}
	planned := &plannedRequest{subject: s.approvals.SubjectKey(r.Action), history: history}
	if p.resumes != nil {
		shown, err := s.approvals.Evidence(ctx, *p.resumes)
		if err != nil && !errors.Is(err, approvals.ErrPurged) {
			return nil, err
		}
		if p.sent.Rejoin {
			if planned.untold, err = s.approvals.IsUntold(ctx, *p.resumes); err != nil {
				return nil, err
			}
		}
		planned.resumedAt = approvals.LastEntry(*p.resumes)
		r, document = r.Resuming(*p.resumes), document.Resuming(*p.resumes, shown.Evidence)
	}
	r.Brief = document.Brief()
	_, canonical, err := document.Seal()
	planned.Request, planned.evidence = r, approvals.SealEvidence(p.source(), canonical)
	return planned, err
}

// resumesRightly reports whether the plan carries on from the request that was sent back or
// escalated, if there is one under the lock. If not, the next plan will.
func (p *gatePlan) resumesRightly(tx *writer.Tx) bool {
	refused, escalated := approvals.RefusalOfSubject.In(tx)[p.request.subject], approvals.EscalatedOfSubject.In(tx)[p.request.subject]
	switch {
	case escalated.EscalationStands() && escalated.Index > refused.Index:
		p.resumes = &escalated
	case refused.IsSentBack() && !p.answered(tx, refused):
		p.resumes = &refused
	default:
		p.resumes = nil
		return p.request.resumedAt == 0
	}
	return p.request.resumedAt == approvals.LastEntry(*p.resumes)
}

// answered reports whether the repeat of a request that was sent back has been approved, which ends the matter.
func (p *gatePlan) answered(tx *writer.Tx, sentBack approval.Request) bool {
	latest := approvals.LatestOfAction.In(tx)[p.request.Action.Key]
	return latest.Index > sentBack.Index && (latest.Decision == approval.Approved || latest.Follows != sentBack.ID)
}

// findRequest returns the request that the call joins or opens, or blocks the call.
func (p *gatePlan) findRequest(tx *writer.Tx) (policy.Verdict, *approval.Request) {
	latest, asked := approvals.LatestOfAction.In(tx)[p.request.Action.Key]
	refused := approvals.RefusalOfSubject.In(tx)[p.request.subject]
	switch {
	case asked && latest.Joinable(tx.Now) && (p.sent.Rejoin || len(latest.Edits) == 0):
		return p.verdict, &latest
	case p.request.untold:
		return p.verdict, p.resumes
	case refused.Rebuffs(tx.Now):
		return p.snapshot.blocked(p.verdict, p.call, policy.RuleRejected, refused.Rebuff()), &refused
	case approvals.PendingOfAgent.In(tx)[p.key.Agent] >= approval.MaxPendingPerAgent:
		reason := "The agent has reached the limit of " + strconv.Itoa(approval.MaxPendingPerAgent) + " pending requests."
		return p.snapshot.blocked(p.verdict, p.call, policy.RulePendingLimit, reason), nil
	}
	return p.verdict, new(approval.Open(p.request.Request, p.verdict.Requirements, tx.Now))
}
