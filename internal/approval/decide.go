package approval

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/passkey"
	"github.com/countersign-desk/countersign/internal/policy"
)

// The actions of a ballot.
const (
	Approve  = "approve"
	Reject   = "reject"
	Escalate = "escalate"
	Question = "question" // send it back, for the agent to answer and ask again
)

// MaxCommentBytes bounds a comment.
const MaxCommentBytes = 10_000

// Ballot is what a person submits.
type Ballot struct {
	Action         string
	EvidenceDigest string // of what they were shown
	Confirmed      bool
	ReasonCode     string
	Comment        string
	Role           string // to escalate to; empty for the rule's own
	PageOpen       time.Duration
	Warnings       []string // that the page showed from outside the evidence, see Request.News

	BreakGlass         bool
	AuthorityReference string

	Standing  *Scope     // to approve the like of it too
	Amendment *Amendment // to edit, then approve
	Passkey   *passkey.Assertion
}

// Decide returns the request after the ballot, or the rule that forbids it.
// Every way of deciding goes through here.
func Decide(r Request, by identity.Person, b Ballot, now time.Time) (Request, error) {
	if r.spent(b) {
		return r, passkey.ErrNonce
	}
	next, step, err := r.admitBallot(by, b, now)
	if err == nil {
		err = next.checkSignature(by, step, now)
	}
	if err != nil {
		return r, err
	}
	switch {
	case b.refuses():
		next = next.end(Decided, Rejected, now)
	case b.Action == Escalate:
		next = next.escalatedBy(by, step.Role)
	case b.BreakGlass:
		next = next.approved(now)
	default:
		next = next.counting(by, now)
	}
	return next.after(step, now).withStanding(now), nil
}

// filled lets the failed checks speak for a rejection that gives no reason.
func (r Request) filled(b Ballot) Ballot {
	if b.Action == Reject && strings.TrimSpace(b.Comment) == "" {
		b.Comment = r.Brief.Rejection()
	}
	return b
}

// admitBallot returns the request after any edits, and the step that the ballot would add to it.
func (r Request) admitBallot(by identity.Person, b Ballot, now time.Time) (Request, Step, error) {
	if err := r.admits(by, b.BreakGlass, now); err != nil {
		return r, Step{}, err
	}
	b = r.filled(b)
	next, err := r.amended(by, b, now)
	switch {
	case err != nil:
		return r, Step{}, err
	case b.EvidenceDigest != next.EvidenceDigest:
		return r, Step{}, ErrEvidenceMoved
	case b.Action == Approve && !b.BreakGlass && !next.wants(by):
		return r, Step{}, ErrCounted
	case b.refuses() && !b.BreakGlass && !next.MayRefuse(by):
		return r, Step{}, ErrEscalated
	case b.Action == Approve && !next.CanBeFresh(by, now):
		return r, Step{}, ErrStaleLogin
	case b.Action == Reject && r.WouldRemove(by):
		return r, Step{}, ErrOwnRemoval
	}
	if err := b.complete(next); err != nil {
		return r, Step{}, err
	}

	step := b.step(next, by)
	step.Standing, err = next.scopeOf(b)
	return next, step, err
}

func (b Ballot) refuses() bool { return b.Action == Reject || b.Action == Question }

var reasonCode = regexp.MustCompile(`^[\w.:-]{0,64}$`)

// complete returns what the ballot lacks, or nil.
func (b Ballot) complete(r Request) error {
	mayPassOn := r.Control == nil && !b.BreakGlass
	switch {
	case b.Action != Approve && b.Action != Reject && (b.Action != Escalate && b.Action != Question || !mayPassOn):
		return ErrUnknownAction
	case b.Action == Approve && !b.Confirmed:
		return ErrUnconfirmed
	case b.Action == Approve && len(r.Brief.Failed) > 0 && strings.TrimSpace(b.Comment) == "":
		return ErrNoComment.Saying("A check has failed. Say in a comment why you approve all the same.")
	case b.Action == Question && strings.TrimSpace(b.Comment) == "":
		return ErrNoComment.Saying("Write your question to the agent.")
	case b.Action == Escalate && !isName(r.escalationRole(b.Role)):
		return ErrNoRole
	case !reasonCode.MatchString(b.ReasonCode) && !slices.Contains(r.ReasonCodes(), b.ReasonCode):
		return ErrBadReason
	case b.BreakGlass && b.ReasonCode == "":
		return ErrNoReason
	case b.BreakGlass && !isName(b.AuthorityReference):
		return ErrNoAuthority
	}
	return checkComment(b.Comment, b.Action != Approve)
}

// isName reports whether text can stand in an event, which holds no email address.
func isName(text string) bool {
	return strings.TrimSpace(text) != "" && audit.CheckID("", text) == nil && !strings.Contains(text, "@")
}

func checkComment(comment string, required bool) error {
	switch {
	case required && strings.TrimSpace(comment) == "":
		return ErrNoComment
	case len(comment) > MaxCommentBytes:
		return ErrLongComment
	}
	return nil
}

var stepOfAction = map[string]string{Approve: Approved, Reject: Rejected, Question: Rejected, Escalate: Escalated}

func (b Ballot) step(r Request, by identity.Person) Step {
	s := Step{
		What: stepOfAction[b.Action], By: WhoIs(by), Role: r.roleOf(by), ReasonCode: r.reasonFor(b), Comment: b.Comment,
		EvidenceDigest: b.EvidenceDigest, Confirmed: b.Confirmed, PageOpenMillis: b.PageOpen.Milliseconds(),
		Warnings: append(r.Brief.warnings(), knownWarnings(b.Warnings)...),
		Voter:    &Voter{by.Subject, by.Handles, by.Grants}, Passkey: b.Passkey,
	}
	switch {
	case b.Action == Escalate:
		s.Role = r.escalationRole(b.Role)
	case b.BreakGlass:
		s.Role, s.AuthorityReference = r.OpenRoles()[0], b.AuthorityReference
	}
	return s
}

// counting counts by toward each need that wants them, and approves the request once all are met.
func (r Request) counting(by identity.Person, now time.Time) Request {
	r.Needs = slices.Clone(r.Needs)
	for i, n := range r.Needs {
		if n.Wants(by) {
			r.Needs[i].ApprovedBy = append(slices.Clip(n.ApprovedBy), *WhoIs(by))
		}
	}
	if len(r.OpenRoles()) == 0 {
		return r.approved(now)
	}
	return r.released(by.ID)
}

func (r Request) approved(now time.Time) Request {
	if r.Control == nil {
		r.ClaimBy = canon.At(now.Add(r.shortest(func(rule policy.Requirement) policy.Duration { return rule.ClaimWithin })))
	}
	return r.end(Decided, Approved, now)
}

// Repeats reports whether the ballot is the person's last one again, as when a form is sent twice, and that one still stands.
// A signed one never is: its nonce works once.
func (r Request) Repeats(by identity.Person, b Ballot) bool {
	for _, s := range slices.Backward(r.History) {
		if s.IsBallot() && s.By.ID == by.ID && b.Passkey == nil {
			return s.What == stepOfAction[b.Action] && s.EvidenceDigest == b.EvidenceDigest && s.Comment == r.filled(b).Comment &&
				(s.AuthorityReference != "") == b.BreakGlass && (!b.refuses() || s.ReasonCode == r.reasonFor(b)) && r.upholds(s)
		}
	}
	return false
}

// upholds reports whether nothing has overtaken the ballot: another outcome, a revocation, an edit or an escalation.
func (r Request) upholds(ballot Step) bool {
	if r.Status != Pending {
		return r.Decision == ballot.What && !r.Revoked
	}
	return ballot.What == Escalated || slices.ContainsFunc(r.Needs, func(n Need) bool {
		return slices.ContainsFunc(n.ApprovedBy, func(w Who) bool { return w.ID == ballot.By.ID })
	})
}
