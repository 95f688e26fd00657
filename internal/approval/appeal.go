package approval

import (
	"slices"
	"time"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/identity"
)

// Appealable reports whether the request is a first rejection that nobody has appealed.
func (r Request) Appealable() bool {
	return r.Decision == Rejected && !r.IsSentBack() && r.Control == nil && r.AppealOf == "" && r.AppealID == ""
}

// Appeal returns the rejected request, marked, and a new one called id for people
// who took no part in it. by is nil for the agent. The new one lacks its evidence.
func Appeal(r Request, by *identity.Person, comment, id string, now time.Time) (first, second Request, err error) {
	step, err := r.makersStep(Appealed, by, comment, true)
	if err == nil && !r.Appealable() {
		err = ErrNoAppeal
	}
	if err != nil {
		return r, Request{}, err
	}

	second = Request{
		ID: id, Action: r.Action, Correlation: r.Correlation, Makers: r.Makers, Edits: r.Edits, AppealOf: r.ID,
		Brief: r.Brief, SendBacks: r.SendBacks, EscalatedTo: r.EscalatedTo,
		Needs: r.unmetNeeds(), Status: Pending, RequestedAt: canon.At(now),
		ExpiresAt: canon.At(now.Add(min(r.ExpiresAt.Sub(r.RequestedAt.Time), r.lifetime()))),
	}
	second.Correlation.ParentEventID = r.EventID
	for _, s := range r.History {
		if s.By != nil && !slices.Contains(second.Barred, s.By.ID) {
			second.Barred = append(second.Barred, s.By.ID)
		}
	}
	r.AppealID = id
	return r.after(step, now), second.after(Step{What: Opened, By: step.By, Comment: comment}, now), nil
}

// unmetNeeds returns the needs as they stand, with no approval counted.
func (r Request) unmetNeeds() []Need {
	needs := slices.Clone(r.Needs)
	for i := range needs {
		needs[i].ApprovedBy = nil
	}
	return needs
}
