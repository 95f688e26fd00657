package approval

import (
	"slices"
	"time"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/passkey"
)

// Why an approval needs a passkey.
var (
	ErrUnsigned  = fault.Forbidden("passkey_required", "You have a passkey, so it must sign your approval. That needs JavaScript.")
	ErrNoPasskey = fault.Forbidden("passkey_required", "Only an approval that is signed with a passkey counts here. Add one under Your passkeys.")
)

// Voter is what a ballot records so that an outsider can check its person's right to cast it.
type Voter struct {
	Subject string           `json:"subject"`
	Handles []string         `json:"handles"`
	Grants  []identity.Grant `json:"grants"` // that gave them their roles
}

// Terms is what the opening of a request records for the same purpose, beyond its evidence.
type Terms struct {
	Makers    []string          `json:"makers"`
	Barred    []string          `json:"barred,omitempty"`
	Escalated map[string]string `json:"escalated,omitempty"` // by rule, the role that an earlier request's escalation put in its place
}

// Terms returns those of a request that has just been opened.
func (r Request) Terms() *Terms {
	t := &Terms{Makers: r.Makers, Barred: r.Barred, Escalated: map[string]string{}}
	for _, n := range r.Needs {
		if n.Escalated {
			t.Escalated[n.Rule.Rule] = n.Role
		}
	}
	return t
}

// Statement is what a passkey signs of a ballot on a request.
func (s Step) Statement(requestID string) passkey.Statement {
	decision, length, uses := s.What, "", 0
	if s.What == Approved && s.AuthorityReference != "" {
		decision = "break_glass"
	}
	if s.Standing != nil {
		length, uses = s.Standing.For.String(), s.Standing.Uses
	}
	return passkey.Approval(requestID, s.EvidenceDigest, decision, length, uses)
}

// NeedsPasskey reports whether a rule accepts only signed approvals.
func (r Request) NeedsPasskey() bool {
	return slices.ContainsFunc(r.Needs, func(n Need) bool { return n.Rule.Passkey })
}

// CanBeFresh reports whether p is fresh enough to approve, or has a passkey that can make up for it.
func (r Request) CanBeFresh(p identity.Person, now time.Time) bool {
	return r.FreshEnough(p, now) || slices.ContainsFunc(p.Passkeys, func(k passkey.Key) bool { return k.Fresh })
}

// ToSign returns what by's passkey must sign for the ballot, or the rule that would refuse it even then.
func ToSign(r Request, by identity.Person, b Ballot, now time.Time) (passkey.Statement, error) {
	_, step, err := r.admitBallot(by, b, now)
	return step.Statement(r.ID), err
}

// checkSignature holds a ballot that is otherwise in order to its person's passkeys.
func (r Request) checkSignature(by identity.Person, s Step, now time.Time) error {
	if s.Passkey == nil {
		switch {
		case s.What != Approved:
			return nil
		case len(by.Passkeys) > 0:
			return ErrUnsigned
		case r.NeedsPasskey():
			return ErrNoPasskey
		}
		return nil
	}
	key, err := s.Passkey.Check(s.Statement(r.ID), by.Passkeys)
	if err == nil && s.What == Approved && !r.FreshEnough(by, now) && (!key.Fresh || !s.Passkey.Verified()) {
		return ErrStaleLogin
	}
	return err
}

// spent reports whether an earlier ballot has used the nonce of b.
func (r Request) spent(b Ballot) bool {
	return b.Passkey != nil && slices.ContainsFunc(r.History, func(s Step) bool {
		return s.Passkey != nil && s.Passkey.Nonce == b.Passkey.Nonce
	})
}
