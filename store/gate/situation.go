package gate

import (
	"context"
	"slices"
	"time"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/limit"
	"github.com/countersign-desk/countersign/internal/list"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/sessions"
	"github.com/countersign-desk/countersign/store/totals"
	"github.com/countersign-desk/countersign/store/writer"
)

// clockSlack is how far the time that a verdict read may be from the database's.
const clockSlack = time.Second

// lessons is what earlier plans of a call have found under the lock. The first
// plan goes by this server's clock and takes every total to be 0, which is nearly always good enough.
type lessons struct {
	now   time.Time
	used  map[policy.Account]limit.Amount
	spent []string // requests whose standing approval did not cover it after all

	escalated bool // a reviewer has passed the same action up
	forgetful bool // this server's memory of the session was out of date
}

func (l *lessons) teach(b snapshot) snapshot {
	if b.now, b.used, b.escalated = l.now, l.used, l.escalated; b.now.IsZero() {
		b.now = time.Now()
	}
	return b
}

// bearOut reports whether the facts, totals and time that a verdict read hold under the lock. Only those that it read count,
// so that calls in one session do not send each other back. shown says that a reviewer will be shown them all.
func (l *lessons) bearOut(tx *writer.Tx, key keyring.Tag, b snapshot, v policy.Verdict, charges totals.Charges, shown bool) bool {
	used, holds := charges.Used(tx)
	if !holds || shown && l.used == nil && used != nil {
		l.used, holds = used, false
	}
	if v.ReadTime && l.now.IsZero() && !near(tx.Now, b.now) {
		l.now, holds = tx.Now, false
	}
	return holds && (!v.ReadFacts && !shown || b.session.Facts.Equal(sessions.ByKey.In(tx)[key].Facts))
}

// learn keeps what a call, recorded at index, means for its session's facts.
func (a actor) learn(tx *writer.Tx, v policy.Verdict, actionID string, wentAhead bool, index int64) {
	if v.ChangesFacts() {
		own := sessions.ByKey.In(tx)[a.sessionKey]
		own.Facts = v.Facts(own.Facts, actionID, wentAhead, tx.Now)
		a.keep(tx, own, index)
	}
}

// likeness returns what another call must share with this one for one standing approval to cover both.
func (s *Store) likeness(p *gatePlan) (like approval.Likeness) {
	if p.verdict.Likeness == nil {
		return like
	}
	var makers []string
	for _, m := range p.makers(p.snapshot) {
		makers = list.Union(makers, m.Handle)
	}
	slices.Sort(makers)
	parts := [][]byte{nil, p.sessionKey[:]}
	for _, maker := range makers {
		parts = append(parts, []byte(maker))
	}
	for _, text := range p.verdict.Likeness {
		parts[0] = []byte(text)
		like.Tags = append(like.Tags, s.writer.DigestKey().Tag("likeness", parts...))
	}
	like.Level = p.verdict.TaintGranted
	return like
}

// shortcut is how a call that would have gone to a reviewer gets by without one.
type shortcut struct {
	taken    bool
	subject  keyring.Tag
	standing string  // the request whose standing approval covers it, if that is how
	ballots  []int64 // the entries of that request's approvals
}

// planShortcut lets a standing approval cover the call, if one does.
func (s *Store) planShortcut(ctx context.Context, p *gatePlan) (err error) {
	if p.verdict.Decision == audit.RequireApproval && p.verdict.Coverable() {
		p.shortcut.standing, err = s.approvals.FindStanding(ctx, p.snapshot.settings, p.sessionKey, p.snapshot.session, s.likeness(p), p.lessons.spent)
	}
	if p.shortcut.standing != "" {
		p.verdict = p.verdict.Covered(p.shortcut.standing)
	}
	spared := p.shortcut.standing != "" || p.verdict.Decision == audit.Confirm || p.verdict.Waived || p.verdict.WouldHave != ""
	if p.shortcut.taken = spared && p.verdict.Decision.Permits(); p.shortcut.taken {
		action := approval.Action{AgentID: p.key.Agent, SessionID: p.sessionID, Hook: p.call.Hook, Asked: s.approvals.InputTag(p.call.Input)}
		p.shortcut.subject = s.approvals.SubjectKey(action)
	}
	return err
}

func (c shortcut) reads() []writer.Read {
	if !c.taken {
		return nil
	}
	reads := []writer.Read{
		approvals.RefusalOfSubject.Read(c.subject), approvals.EscalatedOfSubject.Read(c.subject), approvals.OpenOfSubject.Read(c.subject),
	}
	if c.standing != "" {
		reads = append(reads, approvals.ByID.Read(c.standing))
	}
	return reads
}

// takeShortcut returns the verdict once it is known, under the lock, what people have said of the same action.
func (s *Store) takeShortcut(tx *writer.Tx, p *gatePlan) (policy.Verdict, *approval.Request, error) {
	refused, id := approvals.RefusalOfSubject.In(tx)[p.shortcut.subject], p.shortcut.standing
	if id == "" && refused.Rebuffs(tx.Now) {
		return p.snapshot.blocked(p.verdict, p.call, policy.RuleRejected, refused.Rebuff()), &refused, nil
	}
	escalated := approvals.EscalatedOfSubject.In(tx)[p.shortcut.subject]
	if id == "" && !p.lessons.escalated && (escalated.EscalationStands() || escalated.IsSentBack()) {
		p.lessons.escalated = true
		return p.verdict, nil, errStale
	}
	open := approvals.OpenOfSubject.In(tx)[p.shortcut.subject]
	if id == "" {
		s.approvals.Overtake(tx, open)
		return p.verdict, nil, nil
	}
	r, session := approvals.ByID.In(tx)[id], sessions.ByKey.In(tx)[p.sessionKey]
	spokenFor := refused.Refused() || open.Joinable(tx.Now) || escalated.EscalationStands()
	if spokenFor || !r.StandsIn(session.Taint, session.ResetAt, tx.Now) {
		p.lessons.spent = append(p.lessons.spent, id)
		return p.verdict, nil, errStale
	}
	s.approvals.UseStanding(tx, id)
	p.shortcut.ballots = nil
	for _, ballot := range r.CountedBallots() {
		p.shortcut.ballots = append(p.shortcut.ballots, ballot.Index)
	}
	return p.verdict, nil, nil
}
