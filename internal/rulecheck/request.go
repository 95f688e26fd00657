package rulecheck

import (
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/policy"
)

// sight is how much of a request the bundle shows.
type sight uint8

const (
	whole  sight = iota
	partly       // some of its entries are left out or purged
	tooOld       // it was opened before openings recorded their terms
)

// request is a request as far as its entries have come.
type request struct {
	summary
	id     string
	lapsed bool // it was closed, and has lost what follows

	evidence    evidence
	terms       approval.Terms
	deadline    time.Time
	escalations []string // the roles
	approvals   []approval.Step
	nonces      []string

	lastStep   string // what it was
	lastBy     string
	lastDigest string // of the evidence that it names
	lastGlass  bool   // it was by break-glass

	byGlass   bool
	decidedAt time.Time
	uses      int
}

// follow notes that the request's last step was, by its issuer's word, the entry at index.
func (c *Checker) follow(r *request, index int64) error {
	switch {
	case r.sight != whole || index == r.last && index >= 0:
	case index > r.last && c.lacks(index):
		r.sight = partly
	default:
		return errors.New("the entry does not follow the request's last step")
	}
	return nil
}

func (c *Checker) takeEvidence(p place, d document) error {
	c.evidence = evidence{index: p.index, digest: canon.Digest(d.Value)}
	if err := json.Unmarshal(d.Value, &c.evidence); err != nil {
		return fmt.Errorf("the evidence cannot be read: %.200w", err)
	}
	for i, rule := range c.evidence.Rules { // without their words, since they are kept
		c.evidence.Rules[i] = policy.Requirement{
			Rule: rule.Rule, Role: rule.Role, Approvals: rule.Approvals, ExpiresIn: rule.ExpiresIn, ClaimWithin: rule.ClaimWithin,
			EscalateTo: rule.EscalateTo, FreshLogin: rule.FreshLogin, Override: rule.Override, Passkey: rule.Passkey, Standing: rule.Standing,
		}
	}
	return nil
}

func (c *Checker) takeStep(p place, s step) error {
	r := c.request(s.RequestID)
	if err := c.connect(r, p, s); err != nil {
		return err
	}
	if !s.At.Equal(p.at) && r.sight != tooOld {
		return errors.New("the step is dated otherwise than its entry")
	}
	var err error
	switch s.What {
	case approval.Opened, approval.Edited:
		err = c.show(r, p, s)
	case approval.Approved, approval.Rejected, approval.Escalated:
		err = c.takeBallot(r, p, s)
	case approval.Claimed:
		err = c.takeClaim(r, p, s)
	case approval.Revoked:
		r.revoked = true
	case approval.StandingEnded:
		r.standingEnded = true
	}
	r.last, r.lastStep, r.lastBy = p.index, s.What, ""
	r.lastDigest, r.lastGlass = s.EvidenceDigest, s.AuthorityReference != ""
	if s.By != nil {
		r.lastBy = s.By.ID
	}
	if s.What == approval.Rejected || s.What == approval.Expired || s.What == approval.Cancelled {
		c.ending = r
	}
	return err
}

// connect places a step in its request's history.
func (c *Checker) connect(r *request, p place, s step) error {
	opens, early := s.What == approval.Opened, s.Terms == nil && s.Previous == 0
	switch {
	case opens && r.last >= 0:
		return errors.New("it is opened twice")
	case early && r.last < 0 && !c.termed:
		r.sight = tooOld
	case opens && s.Terms == nil:
		return errors.New("it is opened without its terms")
	case opens:
		r.terms, c.termed = *s.Terms, true
	case s.Previous >= p.index:
		return errors.New("the entry does not follow the request's last step")
	default:
		return c.follow(r, s.Previous)
	}
	return nil
}

// show takes the evidence that an opening or an edit puts before the reviewers. It is the entry before.
func (c *Checker) show(r *request, p place, s step) error {
	e := c.evidence
	if r.sight == whole && c.lacks(p.index-1) {
		r.sight = partly
	}
	switch {
	case r.sight != whole:
		return nil
	case r.hasEvent:
		return errors.New("it is edited after its end")
	case e.index != p.index-1 || e.RequestID != r.id || e.digest != s.EvidenceDigest:
		return errors.New("its evidence is not the one that is on file")
	case len(e.Rules) == 0:
		return errors.New("its evidence names no rule")
	}
	r.evidence, r.approvals = e, nil
	deadline := p.at.Add(r.shortest(func(rule policy.Requirement) policy.Duration { return rule.ExpiresIn }))
	if s.What == approval.Opened || deadline.Before(r.deadline) {
		r.deadline = deadline
	}
	return nil
}

// shortest returns the shortest time that a rule sets, or 0 if none does.
func (r *request) shortest(of func(policy.Requirement) policy.Duration) (least time.Duration) {
	for _, rule := range r.evidence.Rules {
		if d := time.Duration(of(rule)); d > 0 && (least == 0 || d < least) {
			least = d
		}
	}
	return least
}

func (r *request) claimWindow() time.Duration {
	return r.shortest(func(rule policy.Requirement) policy.Duration { return rule.ClaimWithin })
}

func (c *Checker) takeEvent(p place, record eventRecord) error {
	r, e := c.request(record.RequestID), record.Event
	if r.hasEvent {
		return errors.New("it has a second event")
	}
	r.hasEvent, r.approved, r.byGlass, r.decidedAt = true, e.Decision == approval.Approved, r.lastGlass, p.at
	var reviewer string
	if e.Reviewer != nil {
		reviewer = e.Reviewer.ID
	}
	if r.last != p.index-1 {
		if r.approved && c.mustSign(reviewer, p) {
			return errors.New("the bundle does not show the signed ballot behind this approval, so it could be forged. Ask for an export that has the request's ballots too")
		}
		return c.follow(r, p.index-1)
	}
	switch {
	case e.RequestID != r.id || e.Decision != r.lastStep || (e.Override != nil) != r.lastGlass:
		return errors.New("its event says otherwise than its last step")
	case (r.approved || e.Decision == approval.Rejected) && reviewer != r.lastBy:
		return errors.New("its event names someone else than its last ballot")
	case r.approved && e.PresentedEvidenceDigest != r.lastDigest:
		return errors.New("its event names other evidence than its last ballot")
	case e.DecidedAt.Before(e.RequestedAt.Time) || e.DecidedAt.After(p.at):
		return errors.New("the times of its event do not run forwards")
	case r.sight != whole:
		return nil
	case e.PresentedEvidenceDigest != r.evidence.digest:
		return errors.New("its event names other evidence")
	case r.approved && !r.lastGlass:
		return r.metBy(r.approvals)
	}
	return nil
}

// checkApproved refuses to spend an approval that was never given, or has been taken back.
func (c *Checker) checkApproved(r *request) error {
	if r.sight == whole && !r.hasEvent && r.lastStep == approval.Approved && c.lacks(r.last+1) {
		r.sight = partly
	}
	switch {
	case !r.approved && (r.hasEvent || r.sight == whole):
		return errors.New("it is acted on without having been approved")
	case r.revoked:
		return errors.New("it is acted on after it was revoked")
	}
	return nil
}

func (c *Checker) takeClaim(r *request, p place, s step) error {
	if r.claimed {
		return errors.New("it is claimed twice")
	}
	r.claimed = true
	switch err := c.checkApproved(r); {
	case err != nil || r.sight != whole:
		return err
	case r.lapsed || p.at.After(r.decidedAt.Add(r.claimWindow())):
		return errors.New("it is claimed after its window")
	case s.EvidenceDigest != r.evidence.digest:
		return errors.New("its claim is on other evidence")
	}
	return nil
}
