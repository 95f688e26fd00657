package approval

import (
	"time"

	"github.com/countersign-desk/countersign/internal/identity"
)

// Cancel ends a pending request. by is nil for the agent and for the server.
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
// by is nil for the server.
func Revoke(r Request, by *identity.Person, comment string, now time.Time) (Request, error) {
	if r.checkClaimable(now) != nil && r.Stands(now) {
		return EndStanding(r, by, comment, now)
	}
	step := Step{What: Revoked, Comment: comment}
	if by != nil {
		if err := r.MayRevoke(*by, now); err != nil {
			return r, err
		}
		step.By = WhoIs(*by)
	}
	if r.checkClaimable(now) != nil {
		return r, ErrNotRevocable
	}
	if err := checkComment(comment, true); err != nil {
		return r, err
	}
	r.Revoked = true
	return r.withoutStanding().after(step, now), nil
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
