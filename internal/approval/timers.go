package approval

import (
	"slices"
	"time"
)

// Tick returns the request after the timers that are due. No timer ever approves.
func Tick(r Request, now time.Time) Request {
	if r.Status != Pending {
		return r
	}
	if !r.PendingAt(now) {
		return r.end(Expired, Expired, r.ExpiresAt.Time).after(Step{What: Expired}, now)
	}
	for i, n := range r.Needs {
		if at, timed := n.escalatesAt(r.RequestedAt.Time); timed && !now.Before(at) {
			r.Needs = slices.Clone(r.Needs)
			r.Needs[i] = n.escalatedTo(n.Rule.EscalateTo)
			r = r.withAbleAssignee()
			r = r.after(Step{What: Escalated, Role: r.Needs[i].Role}, now)
		}
	}
	return r
}

// DueAt returns when Tick will next change a pending request.
func (r Request) DueAt() time.Time {
	due := r.ExpiresAt.Time
	for _, n := range r.Needs {
		if at, timed := n.escalatesAt(r.RequestedAt.Time); timed && at.Before(due) {
			due = at
		}
	}
	return due
}
