package rulecheck

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/authority"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/passkey"
	"github.com/countersign-desk/countersign/internal/policy"
)

// takeBallot also takes the escalation of a timer, which names nobody.
func (c *Checker) takeBallot(r *request, p place, s step) error {
	if r.hasEvent {
		return errors.New("it has a ballot after its end")
	}
	if s.What == approval.Escalated {
		r.escalations = append(r.escalations, s.Role)
	}
	if s.By == nil {
		if s.What != approval.Escalated {
			return errors.New("it is decided by nobody")
		}
		return nil
	}
	if s.Voter != nil || r.sight != tooOld {
		if err := c.checkRoles(s.Step); err != nil {
			return err
		}
	}
	verified, err := c.checkSignature(p, s)
	if err != nil || r.sight != whole {
		return err
	}
	if err := r.admits(p, s.Step); err != nil {
		return err
	}
	switch s.What {
	case approval.Escalated:
		r.terms.Barred = append(r.terms.Barred, s.By.ID)
		r.approvals = slices.DeleteFunc(r.approvals, func(earlier approval.Step) bool { return earlier.By.ID == s.By.ID })
	case approval.Approved:
		r.approvals = append(r.approvals, approval.Step{By: &approval.Who{ID: s.By.ID, Roles: s.By.Roles}, Standing: s.Standing})
		return r.checkAssurance(p, s.Step, verified)
	}
	return nil
}

// checkRoles wants a grant in force for each role that the ballot claims. Who is in a group is the issuer's word.
func (c *Checker) checkRoles(s approval.Step) error {
	if s.Voter == nil {
		return errors.New("the ballot names no grants")
	}
	if c.authority.Has(authority.Change{What: authority.Deactivated, UserID: s.By.ID}) {
		return errors.New("the ballot is by someone who had been deactivated")
	}
	for _, role := range s.By.Roles {
		gives := func(g identity.Grant) bool {
			person := identity.Person{Subject: s.Voter.Subject, Email: s.By.Email, EmailVerified: true, Groups: []string{g.Value}}
			return g.Role == role && g.Covers(person) && c.authority.Has(authority.Change{What: authority.GrantAdded, Grant: g})
		}
		if !slices.ContainsFunc(s.Voter.Grants, gives) {
			return fmt.Errorf("no grant in force gave %.80s the role %.80q", s.By.ID, role)
		}
	}
	return nil
}

// mustSign reports whether a person had a passkey then, by the file that they pinned.
func (c *Checker) mustSign(personID string, p place) bool { return len(c.pinnedAt(personID, p)) > 0 }

// pinnedAt goes by both index and time, so that backdating one of them does not help.
func (c *Checker) pinnedAt(personID string, p place) []passkey.Key {
	return slices.DeleteFunc(slices.Clone(c.pinned[personID]), func(k passkey.Key) bool {
		enrolled := p.index > k.EnrolledIndex || p.at.After(k.EnrolledAt.Time)
		return !enrolled || k.Removed() && p.index > k.RemovedIndex
	})
}

// checkSignature also reports whether the signature stands in for a fresh sign-in.
func (c *Checker) checkSignature(p place, s step) (verified bool, err error) {
	enrolled, statement := c.authority.Passkeys(s.By.ID), s.Statement(s.RequestID)
	if s.What != approval.Approved {
		return false, nil
	}
	c.approvals++
	if s.Passkey == nil {
		if len(enrolled) > 0 || c.mustSign(s.By.ID, p) {
			return false, fmt.Errorf("%.80s had a passkey, and it has not signed their approval", s.By.ID)
		}
		return false, nil
	}
	c.signed++
	key, err := s.Passkey.Check(statement, enrolled)
	if err != nil {
		return false, fmt.Errorf("the approval does not hold under the passkeys that %.80s had enrolled. %w", s.By.ID, err)
	}
	if c.pinned[s.By.ID] != nil {
		c.vouched++
		if key, err = s.Passkey.Check(statement, c.pinnedAt(s.By.ID, p)); err != nil {
			return false, fmt.Errorf("the approval does not hold under the pinned passkeys of %.80s. %w", s.By.ID, err)
		}
	}
	r := c.request(s.RequestID)
	if slices.Contains(r.nonces, s.Passkey.Nonce) {
		return false, errors.New("one passkey signature is used twice")
	}
	r.nonces = append(r.nonces, s.Passkey.Nonce)
	return key.Fresh && s.Passkey.Verified(), nil
}

// admits refuses a ballot that its person may not cast.
func (r *request) admits(p place, s approval.Step) error {
	permission := identity.Reviewer
	switch {
	case s.AuthorityReference != "":
		permission = identity.Override
	case r.evidence.Change != nil:
		permission = identity.Admin
	}
	forbidsGlass := func(rule policy.Requirement) bool { return !rule.Override }
	switch {
	case s.EvidenceDigest != r.evidence.digest:
		return errors.New("the ballot is on other evidence")
	case p.at.After(r.deadline):
		return errors.New("the ballot came after it had expired")
	case r.madeBy(s):
		return fmt.Errorf("%.80s is one of its makers", s.By.ID)
	case slices.Contains(r.terms.Barred, s.By.ID):
		return fmt.Errorf("%.80s had escalated it, or taken part in what it appeals", s.By.ID)
	case !slices.Contains(s.By.Roles, permission):
		return fmt.Errorf("%.80s did not hold the role %s", s.By.ID, permission)
	case s.AuthorityReference != "" && (s.ReasonCode == "" || slices.ContainsFunc(r.evidence.Rules, forbidsGlass)):
		return errors.New("its break-glass has no reason, or a rule forbids it")
	}
	return nil
}

func (r *request) madeBy(s approval.Step) bool {
	person := identity.Person{ID: s.By.ID, Subject: s.Voter.Subject}
	person.Handles = append(slices.Clip(s.Voter.Handles), identity.Handle(s.By.Email), identity.Handle(s.Voter.Subject))
	person.Handles = slices.DeleteFunc(person.Handles, func(handle string) bool { return handle == "" })
	for _, g := range s.Voter.Grants {
		if g.Kind == identity.ByGroup {
			person.Groups = append(person.Groups, g.Value)
		}
	}
	// The evidence names other makers only as pages show them, but it is what a passkey signs.
	return person.Among(r.terms.Makers) || slices.ContainsFunc(r.evidence.Makers, func(m approval.Maker) bool {
		if m.Part == approval.PartGrantee {
			return slices.Contains(person.AsGrantee(), m.Name)
		}
		return (m.Part == approval.PartOwner || m.Part == approval.PartRequester) && person.Among([]string{identity.Handle(m.Name)})
	})
}

// checkAssurance holds an approval to passkey and fresh_login.
func (r *request) checkAssurance(p place, s approval.Step, verified bool) error {
	for _, rule := range r.evidence.Rules {
		stale := p.at.Sub(s.By.AuthTime.Time) > time.Duration(rule.FreshLogin)+time.Millisecond // both times are cut to milliseconds
		switch {
		case rule.Passkey && s.Passkey == nil:
			return fmt.Errorf("rule %.80s needs a passkey, and the approval is not signed", rule.Rule)
		case rule.FreshLogin > 0 && stale && !verified:
			return fmt.Errorf("rule %.80s needs a fresh sign-in", rule.Rule)
		}
	}
	return nil
}

// metBy refuses approvals that do not meet every rule and every escalation.
func (r *request) metBy(approvals []approval.Step) error {
	holders := func(role string) int {
		people := map[string]bool{}
		for _, s := range approvals {
			if role != "" && slices.Contains(s.By.Roles, role) {
				people[s.By.ID] = true
			}
		}
		return len(people)
	}
	for _, rule := range r.evidence.Rules {
		given := holders(rule.Role)
		if slices.Contains(r.escalations, rule.EscalateTo) {
			given = max(given, holders(rule.EscalateTo))
		}
		if r.evidence.Appeal != nil || len(r.evidence.Rounds) > 0 {
			given = max(given, holders(r.terms.Escalated[rule.Rule]))
		}
		if given < max(rule.Approvals, 1) {
			return fmt.Errorf("rule %.80s needs %d different people with the role %.80q, and has %d", rule.Rule, rule.Approvals, rule.Role, given)
		}
	}
	for _, role := range r.escalations {
		ofRule := slices.ContainsFunc(r.evidence.Rules, func(rule policy.Requirement) bool { return rule.Role == role })
		if !ofRule && holders(role) == 0 {
			return fmt.Errorf("it was escalated to the role %.80q, in which nobody approved", role)
		}
	}
	return nil
}
