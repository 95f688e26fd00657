package approval

import (
	"cmp"
	"time"

	"github.com/countersign-desk/countersign/internal/identity"
)

// Cancel ends a pending request. by is nil for the agent.
func Cancel(r Request, by *identity.Person, comment string, now time.Time) (Request, error) {
	step, err := r.makersStep(Cancelled, by, comment, false)
	if err == nil {
		err = r.checkPending(now)
	}
	if err != nil {
		return r, err
	}
	return r.end(Cancelled, Cancelled, now).after(step, now), nil
}

// MayRevoke returns why p cannot revoke the approval now, or nil.
func (r Request) MayRevoke(p identity.Person, now time.Time) error {
	switch {
	case !r.MayTakeBack(p):
		return ErrRoleRequired
	case r.checkClaimable(now) != nil:
		return ErrNotRevocable
	}
	return nil
}

// MayTakeBack reports whether p is among those who can revoke. That is the safe direction, so makers may too.
func (r Request) MayTakeBack(p identity.Person) bool {
	return p.Has(r.Permission()) && r.roleOf(p) != "" || p.Has(identity.Override) && r.Overridable() || r.OwnedBy(p)
}

// Revoke takes back what is left of an approval: the action if it has not been claimed, and any standing approval.
func Revoke(r Request, by identity.Person, comment string, now time.Time) (Request, error) {
	if r.checkClaimable(now) != nil && r.Stands(now) {
		return EndStanding(r, &by, comment, now)
	}
	if err := cmp.Or(r.MayRevoke(by, now), checkComment(comment, true)); err != nil {
		return r, err
	}
	r.Revoked = true
	return r.withoutStanding().after(Step{What: Revoked, By: WhoIs(by), Comment: comment}, now), nil
}

// Abandon ends whatever of a request was live when its history was lost, even if its time has run out
// since: it may have been decided, or have run, meanwhile. It returns the step that it took, or "".
func Abandon(r Request, why string, lostAt, now time.Time) (_ Request, what string) {
	switch {
	case r.Status == Pending:
		r, what = r.end(Cancelled, Cancelled, now), Cancelled
	case r.checkClaimable(lostAt) == nil:
		r.Revoked, what = true, Revoked
	case r.Stands(now):
		what = StandingEnded
	default:
		return r, ""
	}
	return r.withoutStanding().after(Step{What: what, Comment: why, HistoryLost: true}, now), what
}

// makersStep starts a step that only the agent (nil) or a maker may take.
func (r Request) makersStep(what string, by *identity.Person, comment string, commentRequired bool) (Step, error) {
	step := Step{What: what, Comment: comment}
	if by != nil {
		if !r.OwnedBy(*by) {
			return step, ErrNotMaker
		}
		step.By = WhoIs(*by)
	}
	return step, checkComment(comment, commentRequired)
}
