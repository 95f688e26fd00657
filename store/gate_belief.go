package store

import (
	"context"
	"errors"
	"slices"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/lineage"
	"github.com/countersign-desk/countersign/internal/policy"
)

// errStale says that what an op was planned on no longer holds.
var errStale = errors.New("the plan is stale")

const maxPlans = 64

// belief is what policy is evaluated on, outside the lock.
type belief struct {
	settings *settings
	session  session
	cited    audit.Level // for an output: the level of the lineage that it names

	// For a response: the highest taint among the session's callees, and the one that it is taken to come from.
	calleeTaint audit.Level
	heardFrom   lineage.Session
}

// subject is the session that an op is about, and what it does there.
type subject struct {
	key      keyring.Tag
	hook     audit.Hook
	answered callee // of a response to an invocation
}

// callees returns the sessions whose taint the call may carry back. We cannot
// tell which response carries an open delegation's answer, so each counts as if it did.
func (sub subject) callees(of session) []callee {
	switch {
	case sub.hook != audit.PostToolResponse:
		return nil
	case sub.answered == callee{}:
		return of.Callees
	}
	return union([]callee{sub.answered}, of.Callees...)
}

// submitOnBelief plans an op on what this server last knew of a session, and runs it if that
// still holds under the lock. If not, it plans again on what it found. Taint only rises, so that ends soon.
func (s *Store) submitOnBelief(ctx context.Context, sub subject, plan func(belief) (*op, error)) error {
	set, err := s.cachedSettings(ctx)
	if err != nil {
		return err
	}
	next := sub.beliefIn(set, s.sessions.get)
	for range maxPlans {
		believed := next
		o, err := plan(believed)
		if err != nil {
			return err
		}
		o.needs.sessions = append(o.needs.sessions, sub.key)
		read := sub.callees(believed.session)
		for _, c := range read {
			o.needs.sessions = append(o.needs.sessions, c.Key)
		}
		apply := o.apply
		o.apply = func(tx *Tx) error {
			next = sub.beliefIn(tx.settings, func(key keyring.Tag) session { return tx.sessions[key] })
			if unread := len(union(read, sub.callees(next.session)...)) > len(read); unread || !next.agrees(believed) {
				return errStale
			}
			return apply(tx)
		}
		if err := s.submit(ctx, o); !errors.Is(err, errStale) {
			return err
		}
	}
	return errBusy
}

func (sub subject) beliefIn(set *settings, sessionOf func(keyring.Tag) session) belief {
	b := belief{settings: set, session: sessionOf(sub.key), heardFrom: sub.answered.Session}
	for _, c := range sub.callees(b.session) {
		taint := sessionOf(c.Key).Taint
		if taint > max(b.calleeTaint, b.session.Taint) && sub.answered == (callee{}) {
			b.heardFrom = c.Session
		}
		b.calleeTaint = max(b.calleeTaint, taint)
	}
	return b
}

func (b belief) agrees(earlier belief) bool {
	now, then := b.session, earlier.session
	return b.settings.version == earlier.settings.version && b.calleeTaint == earlier.calleeTaint && b.heardFrom == earlier.heardFrom &&
		now.Taint == then.Taint && now.Depth == then.Depth && slices.Equal(now.Chain, then.Chain) && slices.Equal(now.Makers, then.Makers)
}

// taintChange is what a call did to its session's taint.
type taintChange struct {
	Before audit.Level `json:"taint_before"`
	After  audit.Level `json:"taint_after"`
}

// forRetry leaves out the taint that the first try itself brought, which must not block its own retry.
func (b belief) forRetry(first *taintChange) belief {
	if first != nil && b.session.Taint == first.After {
		b.session.Taint = first.Before
	}
	return b
}

// maxOpenDelegations bounds the sessions that one has delegated to and not heard back from.
const maxOpenDelegations = 256

// judge evaluates a call. arguments, for a response, are those of the call that it answers.
func (b belief) judge(call policy.Call, arguments []byte) policy.Verdict {
	v := b.settings.policy.Evaluate(call, policy.Session{
		Taint: b.session.Taint, Chain: b.session.Chain, Depth: b.session.Depth,
		Arguments: arguments, CalleeTaint: b.calleeTaint, Cited: b.cited,
	})
	switch {
	case b.settings.stopped(call.Agent):
		return b.blocked(v, call, policy.RuleStopSwitch, "An admin has stopped this agent.")
	case call.Hook == audit.AgentInvocation && len(b.session.Callees) >= maxOpenDelegations:
		return b.blocked(v, call, policy.RuleCalleeLimit, "The session has reached the limit of 256 delegations whose response it has not reported.")
	}
	return v
}

// blocked overrules a verdict.
func (b belief) blocked(v policy.Verdict, call policy.Call, rule, reason string) policy.Verdict {
	v.Decision, v.Rule, v.Reason, v.Requirements = audit.Block, rule, reason, nil
	v.RulesEvaluated = append(slices.Clip(v.RulesEvaluated), rule)
	if call.Hook != audit.PostToolResponse { // the agent has a response, whatever we answer
		v.TaintAfter = b.session.Taint
	}
	return v
}
