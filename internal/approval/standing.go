package approval

import (
	"cmp"
	"slices"
	"time"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/policy"
)

// MadeBy reports whether p may be a maker. Any name that they have gone by is enough to bar them.
func (r Request) MadeBy(p identity.Person) bool {
	grantee, isGrant := r.grantee()
	return p.Among(r.Makers) || isGrant && slices.Contains(p.AsGrantee(), grantee)
}

func (r Request) grantee() (name string, isGrant bool) {
	if r.Control == nil || r.Control.Grant == nil {
		return "", false
	}
	return r.Control.Grant.Grantee(), true
}

// OwnedBy reports whether p is surely a maker. It gives rights, so a name that anyone could choose does not count.
func (r Request) OwnedBy(p identity.Person) bool {
	return slices.ContainsFunc(r.Makers, func(maker string) bool {
		return maker == p.ID || maker == identity.Handle(p.Subject) || p.EmailVerified && maker == identity.Handle(p.Email)
	})
}

// Permission is the role that anyone who decides the request must hold.
func (r Request) Permission() string {
	if r.Control != nil {
		return identity.Admin
	}
	return identity.Reviewer
}

// VisibleTo reports whether p may read the request and its evidence.
func (r Request) VisibleTo(p identity.Person) bool {
	return p.Has(identity.Compliance) ||
		p.Has(r.Permission()) && slices.ContainsFunc(r.Roles(), p.Has) ||
		p.Has(identity.Override) && r.Overridable() ||
		r.Control == nil && r.OwnedBy(p)
}

// Overridable reports whether every rule allows break-glass.
func (r Request) Overridable() bool {
	return !slices.ContainsFunc(r.Needs, func(n Need) bool { return !n.Rule.Override })
}

// FreshLogin returns how recent an approver's sign-in must be, or 0 for any.
func (r Request) FreshLogin() time.Duration {
	return r.shortest(func(rule policy.Requirement) policy.Duration { return rule.FreshLogin })
}

// FreshEnough reports whether p signed in recently enough to approve.
func (r Request) FreshEnough(p identity.Person, now time.Time) bool {
	within := r.FreshLogin()
	return within == 0 || !p.AuthTime.IsZero() && now.Sub(p.AuthTime) <= within
}

// Admits returns why p cannot cast a ballot now, or nil.
func (r Request) Admits(p identity.Person, now time.Time) error { return r.admits(p, false, now) }

// AdmitsOverride returns why p cannot use break-glass now, or nil.
func (r Request) AdmitsOverride(p identity.Person, now time.Time) error {
	return r.admits(p, true, now)
}

// Awaits reports whether p's approval would count now.
func (r Request) Awaits(p identity.Person, now time.Time) bool {
	return r.Admits(p, now) == nil && r.wants(p)
}

func (r Request) admits(p identity.Person, breakGlass bool, now time.Time) error {
	switch {
	case breakGlass && !(p.Has(identity.Override) && r.Overridable()): //nolint:staticcheck // reads as the rule does
		return ErrNoOverride
	case !breakGlass && !p.Has(r.Permission()):
		return ErrNotReviewer
	case !breakGlass && r.roleOf(p) == "":
		return ErrRoleRequired
	case r.MadeBy(p) && r.Control != nil:
		return ErrOwnRequest.Saying("You proposed this change or would gain from it, so another admin must decide.")
	case r.MadeBy(p):
		return ErrOwnRequest
	case slices.Contains(r.Barred, p.ID):
		return ErrTookPart
	}
	return r.checkPending(now)
}

func (r Request) checkPending(now time.Time) error {
	switch {
	case r.PendingAt(now):
		return nil
	case r.Status == Pending || r.Status == Expired:
		return ErrExpired
	}
	return cmp.Or[error](r.whyVoid(), ErrEnded)
}

func (r Request) wants(p identity.Person) bool {
	return slices.ContainsFunc(r.Needs, func(n Need) bool { return n.Wants(p) })
}

// roleOf returns the required role in which p acts, or "". Of several it
// prefers one that is still wanted, and a particular one to the general.
func (r Request) roleOf(p identity.Person) string {
	role, best := "", -1
	for _, n := range r.Needs {
		rank := 0
		if n.Wants(p) {
			rank += 2
		}
		if n.Role != identity.Reviewer {
			rank++
		}
		if p.Has(n.Role) && rank > best {
			role, best = n.Role, rank
		}
	}
	return role
}

// Finished returns the ids of the people who are barred, or who have counted toward all that they can,
// and the grantee of a role.
func (r Request) Finished() []string {
	ids := append([]string{}, r.Barred...)
	if grantee, isGrant := r.grantee(); isGrant {
		ids = append(ids, grantee)
	}
	for _, n := range r.Needs {
		for _, w := range n.ApprovedBy {
			if !r.wants(identity.Person{ID: w.ID, Roles: w.Roles}) && !slices.Contains(ids, w.ID) {
				ids = append(ids, w.ID)
			}
		}
	}
	return ids
}

// Standing says who could still decide a pending request.
type Standing struct {
	Deciders []identity.Person // of those who have signed in
	Short    []string          // the roles in which there are too few of them
	Gone     []Who             // whose approvals count, but who no longer hold the role
}

// StandingAmong returns which of people the request waits for.
func (r Request) StandingAmong(people []identity.Person, now time.Time) Standing {
	var s Standing
	for _, p := range people {
		if r.Awaits(p, now) {
			s.Deciders = append(s.Deciders, p)
		}
	}
	for _, need := range r.Needs {
		for _, w := range r.goneFrom(need, people) {
			if !slices.ContainsFunc(s.Gone, func(other Who) bool { return other.ID == w.ID }) {
				s.Gone = append(s.Gone, w)
			}
		}
		missing := need.Rule.Approvals - len(need.ApprovedBy)
		for _, p := range s.Deciders {
			if need.Wants(p) {
				missing--
			}
		}
		if missing > 0 && !slices.Contains(s.Short, need.Role) {
			s.Short = append(s.Short, need.Role)
		}
	}
	return s
}

// goneFrom returns those of a need's approvers who are not among people with its role.
func (r Request) goneFrom(n Need, people []identity.Person) []Who {
	return slices.DeleteFunc(slices.Clone(n.ApprovedBy), func(w Who) bool {
		return slices.ContainsFunc(people, func(p identity.Person) bool { return p.ID == w.ID && p.Has(n.Role) && p.Has(r.Permission()) })
	})
}
