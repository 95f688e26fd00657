package approval

import (
	"slices"
	"time"

	"github.com/countersign-desk/countersign/internal/identity"
)

// Assign asks to to decide. It guides the desk; anyone eligible may still decide.
func Assign(r Request, by, to identity.Person, comment string, now time.Time) (Request, error) {
	if err := r.Admits(by, now); err != nil {
		return r, err
	}
	if !r.Awaits(to, now) {
		return r, ErrIneligible
	}
	if err := checkComment(comment, false); err != nil {
		return r, err
	}
	if r.AssignedTo != nil {
		if r.AssignedTo.ID == to.ID {
			return r, nil
		}
		r.ReassignedFrom = r.AssignedTo
	}
	r.AssignedTo = WhoIs(to)
	return r.after(Step{What: Assigned, By: WhoIs(by), To: r.AssignedTo, Comment: comment}, now), nil
}

// released ends the assignment to a person who has nothing left to do.
func (r Request) released(personID string) Request {
	if r.AssignedTo != nil && r.AssignedTo.ID == personID {
		r.AssignedTo = nil
	}
	return r
}

// withAbleAssignee ends the assignment to a person who lacks the role to which the request has been escalated.
func (r Request) withAbleAssignee() Request {
	beyond := func(n Need) bool { return n.Escalated && !n.Met() && !slices.Contains(r.AssignedTo.Roles, n.Role) }
	if r.AssignedTo != nil && slices.ContainsFunc(r.Needs, beyond) {
		r.AssignedTo = nil
	}
	return r
}
