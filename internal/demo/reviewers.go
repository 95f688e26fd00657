package demo

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/demo/idp"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/store/access"
	"github.com/countersign-desk/countersign/store/approvals"
)

var approve = approval.Ballot{Action: approval.Approve, Confirmed: true}

// cast is one ballot of the made-up past.
type cast struct {
	account string
	ballot  approval.Ballot
}

// review plays the people's part in a request, and reports whether the agent comes back for the answer.
func (h *history) review(ctx context.Context, opened client.Request, e episode) (stay bool, err error) {
	ballots := h.ballotsFor(e)
	if ballots == nil {
		if err := h.travel(ctx, time.Since(opened.ExpiresAt)-time.Second); err != nil {
			return false, err
		}
		return false, h.server.Store.Approvals.RunTimers(ctx)
	}
	for _, c := range ballots {
		if err := h.decide(ctx, opened.ID, c); err != nil {
			return false, fmt.Errorf("decide as %s: %w", c.account, err)
		}
	}
	return h.IntN(20) > 0, nil // now and then an approval is never claimed
}

// ballotsFor is nil for a request that nobody gets to.
func (h *history) ballotsFor(e episode) []cast {
	luck := h.IntN(100)
	switch {
	case e.flaw != "" && e.agent == accountsAgent:
		return []cast{{"senior", approval.Ballot{Action: approval.Reject, Comment: e.flaw}}}
	case e.flaw != "":
		return []cast{{"reviewer", approval.Ballot{Action: approval.Reject, Comment: e.flaw}}}
	case e.repeats:
		andTheLike := approve
		andTheLike.Standing = &approval.Scope{}
		return []cast{{"reviewer", andTheLike}}
	case luck < 7:
		return nil
	case e.agent == accountsAgent && luck < 16:
		glass := approve
		glass.BreakGlass, glass.ReasonCode, glass.AuthorityReference = true, "payment_run_closing", fmt.Sprintf("INC-%d", 4000+luck)
		return []cast{{"override", glass}}
	case e.agent == accountsAgent:
		return []cast{{"reviewer", approve}, {"senior", approve}}
	case luck < 14:
		escalate := approval.Ballot{Action: approval.Escalate, Comment: "This customer has asked several times this month."}
		return []cast{{"reviewer", escalate}, {"senior", approve}}
	case luck < 55:
		return []cast{{"reviewer", approve}}
	}
	return []cast{{"senior", approve}}
}

func (h *history) decide(ctx context.Context, requestID string, c cast) error {
	// The senior reviewer waves through what they approve, so that oversight has someone to flag.
	reading := time.Duration(25+h.IntN(110)) * time.Second
	if c.account == "senior" && c.ballot.Action == approval.Approve {
		reading = time.Duration(1500+h.IntN(2500)) * time.Millisecond
	}
	if err := h.pass(ctx, time.Duration(30+h.IntN(600))*time.Second+reading); err != nil {
		return err
	}
	s, now := h.server.Store, time.Now().Add(-h.ago)
	by, err := h.signedIn(ctx, c.account)
	if err != nil {
		return err
	}
	request, err := s.Approvals.Request(ctx, requestID)
	if err != nil {
		return err
	}
	if _, offered := request.StandingOffer(); !offered { // as over a limit
		c.ballot.Standing = nil
	}
	c.ballot.EvidenceDigest = request.EvidenceDigest
	_, err = s.Approvals.Decide(ctx, by, requestID, approvals.Decision{Ballot: c.ballot, PageStamp: s.Approvals.PageStamp(by, requestID, now.Add(-reading))})
	return err
}

// signedIn returns the account's person, who signs in once a shift.
func (h *history) signedIn(ctx context.Context, subject string) (identity.Person, error) {
	const shift = 12 * time.Hour
	now := time.Now().Add(-h.ago)
	if p, ok := h.people[subject]; ok && now.Sub(p.SignedInAt) < shift {
		return p, nil
	}
	account := idp.Accounts[slices.IndexFunc(idp.Accounts, func(a idp.Account) bool { return a.Subject == subject })]
	claims := account.Describe(h.issuer, now)
	p, err := claims.Person("groups")
	if err != nil {
		return p, err
	}
	token, err := h.server.Store.Access.SignIn(ctx, p, claims, access.SessionLife{Idle: time.Hour, Max: shift})
	if err == nil {
		h.people[subject], _, err = h.server.Store.Access.SessionPerson(ctx, token, false)
	}
	return h.people[subject], err
}
