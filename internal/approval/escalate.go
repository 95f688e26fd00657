package approval

import (
	"slices"
	"strings"
	"time"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/policy"
)

// EscalationRoles returns the roles that the rules name to escalate to.
func (r Request) EscalationRoles() []string {
	return r.gather(func(n Need) []string {
		if n.Escalated {
			return nil
		}
		return []string{n.Rule.EscalateTo}
	})
}

func (r Request) escalationRole(chosen string) string {
	chosen = strings.TrimSpace(chosen)
	if named := r.EscalationRoles(); chosen == "" && len(named) > 0 {
		return named[0]
	}
	return chosen
}

// escalatedBy passes the request on to role, and bars by from it. The role takes the place of
// by's own where the rule names it, or asks only for any one reviewer; otherwise it is required in addition.
func (r Request) escalatedBy(by identity.Person, role string) Request {
	r.Needs = slices.Clone(r.Needs)
	for i, n := range r.Needs {
		n.ApprovedBy = slices.DeleteFunc(slices.Clone(n.ApprovedBy), func(w Who) bool { return w.ID == by.ID })
		anyOne := n.Rule.EscalateTo == "" && n.Role == identity.Reviewer && n.Rule.Approvals == 1 && role != identity.Reviewer
		if anyOne || n.Rule.EscalateTo == role && by.Has(n.Role) {
			n = n.escalatedTo(role)
		}
		r.Needs[i] = n
	}
	if !slices.Contains(r.OpenRoles(), role) {
		added := policy.Requirement{Role: role, Approvals: 1, Override: true, Editable: r.Editable()} // it vetoes neither
		r.Needs = append(r.Needs, Need{Rule: added, Role: role, Escalated: true})
	}
	r.Barred, r.EscalatedTo = append(slices.Clip(r.Barred), by.ID), role
	return r.released(by.ID).withAbleAssignee()
}

// EscalationStands reports whether a person passed the request up, and nobody there has decided it as it was asked.
// An agent cannot be rid of that by cancelling, or waiting, and asking again.
func (r Request) EscalationStands() bool {
	return r.EscalatedTo != "" && r.AppealOf == "" && (r.Status != Decided || r.Decision == Approved && len(r.Edits) > 0)
}

// MayRefuse reports whether p may reject the request or send it back. Once a
// colleague has escalated it, that is for the role that they chose, until it has approved.
func (r Request) MayRefuse(p identity.Person) bool {
	return p.Has(r.EscalatedTo) || !slices.Contains(r.OpenRoles(), r.EscalatedTo)
}

// Escalation is what escalating to a role would do.
type Escalation struct {
	Role    string
	Dropped []Who // colleagues whose approvals would no longer count
	Stuck   bool  // too few of the people could then approve it
}

// EscalationTo returns what would follow if by escalated to role.
func (r Request) EscalationTo(role string, by identity.Person, people []identity.Person, now time.Time) Escalation {
	next := r.escalatedBy(by, role)
	e := Escalation{Role: role, Stuck: len(next.StandingAmong(people, now).Short) > 0}
	for i, n := range r.Needs {
		for _, w := range n.ApprovedBy {
			same := func(other Who) bool { return other.ID == w.ID }
			if w.ID != by.ID && !slices.ContainsFunc(next.Needs[i].ApprovedBy, same) && !slices.ContainsFunc(e.Dropped, same) {
				e.Dropped = append(e.Dropped, w)
			}
		}
	}
	return e
}

// escalatedTo keeps only the approvals of people who hold the new role.
func (n Need) escalatedTo(role string) Need {
	n.Role, n.Escalated = role, true
	n.ApprovedBy = slices.DeleteFunc(slices.Clone(n.ApprovedBy), func(w Who) bool { return !slices.Contains(w.Roles, n.Role) })
	return n
}

// escalatesAt returns when the need escalates by itself, if it does.
func (n Need) escalatesAt(requestedAt time.Time) (time.Time, bool) {
	timed := n.Rule.EscalateAfter > 0 && n.Rule.EscalateTo != "" && !n.Escalated && !n.Met()
	return requestedAt.Add(time.Duration(n.Rule.EscalateAfter)), timed
}
