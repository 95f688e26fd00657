package gate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/limit"
	"github.com/countersign-desk/countersign/internal/lineage"
	"github.com/countersign-desk/countersign/internal/list"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/store/sessions"
	"github.com/countersign-desk/countersign/store/writer"
)

// errStale says that what an op was planned on no longer holds.
var errStale = errors.New("the plan is stale")

const maxPlans = 64

// snapshot is what policy is evaluated on, outside the lock.
type snapshot struct {
	settings *writer.Settings
	session  sessions.State
	cited    audit.Level // for an output: the level of the lineage that it names

	now       time.Time
	used      map[policy.Account]limit.Amount
	escalated bool
	// For a response: the highest taint among the session's callees, and the one that it is taken to come from.
	calleeTaint audit.Level
	heardFrom   lineage.Session
}

// subject is the session that an op is about, and what it does there.
type subject struct {
	key      keyring.Tag
	hook     audit.Hook
	answered sessions.Callee // of a response to an invocation
}

// callees returns the sessions whose taint the call may carry back. We cannot
// tell which response carries an open delegation's answer, so each counts as if it did.
func (sub subject) callees(of sessions.State) []sessions.Callee {
	switch {
	case sub.hook != audit.PostToolResponse:
		return nil
	case sub.answered == sessions.Callee{}:
		return of.Callees
	}
	return list.Union([]sessions.Callee{sub.answered}, of.Callees...)
}

// submitOnSnapshot plans an op on what this server last knew of a session, and runs it if that
// still holds under the lock. If not, it plans again on what it found. Taint only rises, so that ends soon.
func (s *Store) submitOnSnapshot(ctx context.Context, sub subject, plan func(snapshot) (writer.Op, error)) error {
	set, err := s.writer.CachedSettings(ctx)
	if err != nil {
		return err
	}
	next := sub.snapshotIn(set, s.sessions.Guess)
	var facts writer.Read
	for range maxPlans {
		planned := next
		o, err := plan(planned)
		if err != nil {
			return err
		}
		keys, read := []keyring.Tag{sub.key}, sub.callees(planned.session)
		for _, c := range read {
			keys = append(keys, c.Key)
		}
		apply := o.Apply
		o.Reads = append(o.Reads, sessions.ByKey.Read(keys...), facts)
		o.Apply = func(tx *writer.Tx) error {
			s.sessions.Note(tx, keys)
			if atHand, err := s.sessions.WithFacts(tx, sub.key); !atHand {
				facts = sessions.ReadFacts(sub.key)
				return cmp.Or(err, errStale)
			}
			next = sub.snapshotIn(tx.Settings, func(key keyring.Tag) sessions.State { return sessions.ByKey.In(tx)[key] })
			if unread := len(list.Union(read, sub.callees(next.session)...)) > len(read); unread || !next.agrees(planned) {
				return errStale
			}
			return apply(tx)
		}
		if err := s.writer.Submit(ctx, o); !errors.Is(err, errStale) {
			return err
		}
	}
	return writer.ErrBusy
}

func (sub subject) snapshotIn(set *writer.Settings, sessionOf func(keyring.Tag) sessions.State) snapshot {
	b := snapshot{settings: set, session: sessionOf(sub.key), heardFrom: sub.answered.Session}
	for _, c := range sub.callees(b.session) {
		taint := sessionOf(c.Key).Taint
		if taint > max(b.calleeTaint, b.session.Taint) && sub.answered == (sessions.Callee{}) {
			b.heardFrom = c.Session
		}
		b.calleeTaint = max(b.calleeTaint, taint)
	}
	return b
}

func (b snapshot) agrees(earlier snapshot) bool {
	now, then := b.session, earlier.session
	return b.settings.Version == earlier.settings.Version && b.calleeTaint == earlier.calleeTaint && b.heardFrom == earlier.heardFrom &&
		now.Taint == then.Taint && now.Depth == then.Depth && slices.Equal(now.Chain, then.Chain) && slices.Equal(now.Makers, then.Makers)
}

// maxOpenDelegations bounds the sessions that one has delegated to and not heard back from.
const maxOpenDelegations = 256

// known is what policy is told of a call's session. answered, for a response, is the call that it answers.
func (b snapshot) known(answered *answeredCall) policy.Session {
	return policy.Session{
		Taint: b.session.Taint, Chain: b.session.Chain, Depth: b.session.Depth, Facts: b.session.Facts, Now: b.now, Used: b.used,
		Arguments: answered.arguments(), Server: answered.server(), CalleeTaint: b.calleeTaint, Cited: b.cited, Escalated: b.escalated,
	}
}

func (b snapshot) judge(call policy.Call, answered *answeredCall) policy.Verdict {
	v := b.settings.Policy.Evaluate(call, b.known(answered))
	switch {
	case b.settings.Stopped(call.Agent):
		return b.blocked(v, call, policy.RuleStopSwitch, "An admin has stopped this agent.")
	case len(b.session.Makers) > maxInheritedMakers && !v.Decision.Permits() && v.Decision != audit.Block:
		return b.blocked(v, call, policy.RuleCalleeLimit, tooManyMakers)
	case call.Hook == audit.AgentInvocation && len(b.session.Callees) >= maxOpenDelegations:
		return b.blocked(v, call, policy.RuleCalleeLimit, "The session has reached the limit of 256 delegations whose response it has not reported.")
	}
	return v
}

// blocked overrules a verdict.
func (b snapshot) blocked(v policy.Verdict, call policy.Call, rule, reason string) policy.Verdict {
	v.Decision, v.Rule, v.Reason, v.Requirements, v.WouldHave = audit.Block, rule, reason, nil, ""
	v.RulesEvaluated = append(slices.Clip(v.RulesEvaluated), rule)
	if call.Hook != audit.PostToolResponse { // the agent has a response, whatever we answer
		v.TaintAfter = b.session.Taint
	}
	return v
}
