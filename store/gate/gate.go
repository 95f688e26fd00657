package gate

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/sessions"
	"github.com/countersign-desk/countersign/store/totals"
	"github.com/countersign-desk/countersign/store/writer"
)

var errNoOwner = fault.Forbidden("owner_required", "This agent has no owner, and an agent that uses the gate must have one.")

// Ask judges a call, and answers once its record is committed. A request in the answer lacks its URL.
func (s *Store) Ask(ctx context.Context, key identity.Key, in Call) (answer client.Answer, err error) {
	a, err := s.newAsk(key, in)
	if err != nil {
		return answer, err
	}
	if a.call.Hook == audit.PostToolResponse {
		if a.answers, err = s.findAnswered(ctx, a); err != nil {
			return answer, writer.Unavailable(err)
		}
	}
	a.fillCorrelation()
	if a.cited, err = s.citedLevel(ctx, a.call); err != nil {
		return answer, writer.Unavailable(err)
	}
	err = s.submitOnSnapshot(ctx, subject{a.sessionKey, a.call.Hook, a.answers.delegatedTo()}, func(b snapshot) (writer.Op, error) {
		p, err := s.planGate(ctx, a, b)
		if err != nil {
			return writer.Op{}, writer.Unavailable(err)
		}
		return writer.Op{Reads: p.reads(), Bytes: p.bytes(), Apply: func(tx *writer.Tx) (err error) {
			answer, err = s.applyCall(tx, p)
			return err
		}}, nil
	})
	if err == nil && a.resumes != nil && answer.Request != nil && answer.Request.ID == a.resumes.ID {
		s.approvals.NoteTold(ctx, key, a.resumes)
	}
	return answer, err
}

// gatePlan is all of a gate call that can be worked out without the lock.
type gatePlan struct {
	*ask
	snapshot      snapshot
	verdict       policy.Verdict
	retried       policy.Verdict // what a retry is held to
	stored        policy.Stored
	response      sessions.Response // when it answers a call that we know
	charges       totals.Charges
	shortcut      shortcut
	standingEnded bool            // the standing approval that allowed its first try has been revoked, or no longer covers it
	request       *plannedRequest // when it needs approval
	draft         ledger.Draft    // when it is settled
}

func (s *Store) planGate(ctx context.Context, a *ask, b snapshot) (p *gatePlan, err error) {
	b = a.lessons.teach(b)
	b.cited, a.call = a.cited, b.verified(a.call, a.key)
	p = &gatePlan{ask: a, snapshot: b, verdict: b.judge(a.call, a.answers)}
	s.planRetry(ctx, p)
	if err := s.planShortcut(ctx, p); err != nil {
		return nil, err
	}
	p.charges = totals.Of(s.writer.DigestKey(), p.verdict)
	p.stored = b.settings.Policy.Store(a.call, p.verdict)
	if p.answers != nil {
		if p.response, err = s.planResponse(p); err != nil {
			return nil, err
		}
	}
	if p.verdict.Decision == audit.RequireApproval {
		p.request, err = s.planRequest(ctx, p)
	} else if p.isSettled() {
		p.draft, err = p.draftRecord(p.flowUnder(p.verdict), nil, nil)
	}
	return p, err
}

func (p *gatePlan) flowUnder(v policy.Verdict) dataFlow {
	return dataFlow{actor: p.actor, snapshot: p.snapshot, verdict: v, content: p.stored.Content, actionID: p.actionID, recordIDs: p.recordIDs()}
}

func (p *gatePlan) reads() []writer.Read {
	reads := append([]writer.Read{p.actor.reads(), p.replay.Read(), p.charges.Read()}, p.shortcut.reads()...)
	if p.request != nil {
		reads = append(reads, approvals.LatestOfAction.Read(p.request.Action.Key), approvals.PendingOfAgent.Read(p.key.Agent),
			approvals.RefusalOfSubject.Read(p.request.subject), approvals.EscalatedOfSubject.Read(p.request.subject))
	}
	if p.first != nil {
		reads = append(reads, sessions.StepIsOpen.Read(p.first.ActionID))
	}
	if p.answers != nil {
		reads = append(reads, sessions.StepIsOpen.Read(p.answers.ActionID))
	}
	if p.answers != nil && p.answers.RequestID != "" {
		reads = append(reads, approvals.ByID.Read(p.answers.RequestID))
	}
	return reads
}

func (p *gatePlan) bytes() int {
	if p.request != nil {
		return len(p.stored.Input) + len(p.request.evidence.Draft.Body)
	}
	return len(p.stored.Input) + len(p.stored.Text)
}

// applyCall records the call under the lock.
func (s *Store) applyCall(tx *writer.Tx, p *gatePlan) (answer client.Answer, err error) {
	if err := cmp.Or(tx.CheckGateKey(p.key), p.checkHolder(tx)); err != nil {
		return answer, err
	}
	if tx.Settings.Agents[p.key.Agent].Owner == "" {
		return answer, errNoOwner
	}
	if p.answers != nil {
		p.answers.open = sessions.StepIsOpen.In(tx)[p.answers.ActionID]
	}
	stands, again, err := p.recall(tx)
	if stands != nil {
		return *stands, nil
	} else if err != nil {
		return answer, err
	}

	if !p.lessons.bearOut(tx, p.sessionKey, p.snapshot, p.verdict, p.charges, p.request != nil) {
		return answer, errStale
	}

	v, request := p.verdict, (*approval.Request)(nil)
	if p.shortcut.taken {
		if v, request, err = s.takeShortcut(tx, p); err != nil {
			return answer, err
		}
	}
	if p.request != nil {
		if !p.request.history.holdsIn(tx) {
			p.lessons.forgetful = true
			return answer, errStale
		}
		if !p.resumesRightly(tx) {
			return answer, errStale
		}
		s.sessions.Remember(tx, p.sessionKey, p.request.history.History)
		v, request = p.findRequest(tx)
	}
	if v.Decision.Permits() && p.overfillsCallee(tx, p.snapshot) {
		v = p.snapshot.blocked(v, p.call, policy.RuleCalleeLimit, tooManyMakers)
	}
	flow := p.flowUnder(v)
	if request != nil {
		flow.requestID = request.ID
	}
	index := tx.Next()
	lineageID := p.record(tx, flow)
	s.recordLineage(tx, lineageID, flow)
	answer = client.Answer{
		ActionID: p.actionID, Decision: string(v.Decision), Reason: v.Reason, RulesEvaluated: v.RulesEvaluated,
		TaintBefore: p.snapshot.session.Taint.String(), TaintAfter: v.TaintAfter.String(), Index: index, Flagged: v.Flagged,
		LineageID: lineageID, StandingApproval: p.shortcut.standing, WouldHave: string(v.WouldHave),
	}
	if request != nil {
		if p.request != nil && request.ID == p.request.ID {
			request.Action.LineageID = lineageID
			*request = s.approvals.Open(tx, *request, p.request.evidence, p.source())
		}
		answer.Request = new(request.ForAgent())
	}

	if v.Decision.Permits() {
		p.goAhead(tx, p.snapshot, v, index)
		p.charges.Add(tx, index)
	} else {
		own := sessions.ByKey.In(tx)[p.sessionKey]
		own.Taint = v.TaintAfter
		p.keep(tx, own, index)
	}
	p.learn(tx, v, p.actionID, v.Decision.Permits(), index)
	s.keepStep(tx, p, v, request, index)
	if p.answers != nil {
		s.recordOutcome(tx, p, index)
	}
	if !again || v.Decision != audit.Block { // a block may be lifted, and the first answer then holds again
		p.replay.Remember(tx, keptAnswer{answer, tx.Settings.PolicyVersion})
	}
	return p.withInput(answer, v), nil
}

func (p *gatePlan) withInput(answer client.Answer, v policy.Verdict) client.Answer {
	if answer.Decision == string(audit.Redact) || answer.Decision == string(audit.Confirm) && v.Redacted != nil {
		answer.Input = json.RawMessage(v.Input(p.call))
	}
	return answer
}

func (p *gatePlan) source() identity.Actor { return p.key.Actor(identity.ActorGate) }
