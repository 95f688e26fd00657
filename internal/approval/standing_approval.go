package approval

import (
	"cmp"
	"slices"
	"time"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/policy"
)

// StandingEnded is the step that ends a standing approval before its time and uses are up.
const StandingEnded = "standing_ended"

// Why a standing approval cannot be given or revoked.
var (
	ErrNoStanding     = fault.Incomplete("standing_not_offered", "This approval can be for this one call only.").At("/standing_for")
	ErrStandingIsOver = fault.Conflict("not_revocable", "The standing approval is no longer in force.")
)

// Likeness is what a later call must share with an action for its standing approval to cover it.
type Likeness struct {
	Tags  [][16]byte  `json:"tags"`  // keyed digests: for each rule, of the rule, the tool, the values under same, and the makers
	Level audit.Level `json:"level"` // the session's taint once the action has run
}

// Scope is how much an approver allows beyond the action itself. In a Ballot, 0 is the most that the rules allow.
type Scope struct {
	For  policy.Duration `json:"for"`
	Uses int             `json:"uses"`
}

func (s Scope) within(most Scope) Scope {
	return Scope{min(cmp.Or(s.For, most.For), most.For), min(cmp.Or(s.Uses, most.Uses), most.Uses)}
}

// StandingApproval is an approval's "and the like, in this session".
type StandingApproval struct {
	Until canon.Time `json:"until"`
	Uses  int        `json:"uses"`
	Used  int        `json:"used"`
	Ended bool       `json:"ended,omitzero"` // by a step of the request
}

// StandingOffer returns the most that an ordinary approval may allow beyond the action, if anything.
func (r Request) StandingOffer() (most Scope, offered bool) {
	if len(r.Action.Like.Tags) == 0 || len(r.Edits) > 0 || r.AppealOf != "" {
		return Scope{}, false
	}
	terms := policy.NarrowestStanding(r.policyRules())
	return Scope{terms.UpTo, terms.Uses}, terms.Uses > 0
}

// policyRules leaves out what an escalation has added.
func (r Request) policyRules() (rules []policy.Requirement) {
	for _, n := range r.Needs {
		if n.Rule.Rule != "" {
			rules = append(rules, n.Rule)
		}
	}
	return rules
}

// scopeOf returns the ballot's choice as the rules cap it, or nil if it makes none.
func (r Request) scopeOf(b Ballot) (*Scope, error) {
	most, offered := r.StandingOffer()
	switch {
	case b.Standing == nil || b.Action != Approve:
		return nil, nil
	case !offered || b.BreakGlass:
		return nil, ErrNoStanding
	}
	return new(b.Standing.within(most)), nil
}

// CountedBallots returns the approvals that count, one for each person.
func (r Request) CountedBallots() (ballots []Step) {
	for _, s := range slices.Backward(r.History) {
		isTheirs := func(w Who) bool { return w.ID == s.By.ID }
		if s.What == Approved && s.By != nil &&
			slices.ContainsFunc(r.Needs, func(n Need) bool { return slices.ContainsFunc(n.ApprovedBy, isTheirs) }) &&
			!slices.ContainsFunc(ballots, func(b Step) bool { return isTheirs(*b.By) }) {
			ballots = append(ballots, s)
		}
	}
	slices.Reverse(ballots)
	return ballots
}

// withStanding gives a request that has just been approved the narrowest scope that its approvers chose.
func (r Request) withStanding(now time.Time) Request {
	scope, offered := r.StandingOffer()
	if !offered || r.Decision != Approved || r.Overridden() {
		return r
	}
	for _, ballot := range r.CountedBallots() {
		if ballot.Standing == nil {
			return r
		}
		scope = ballot.Standing.within(scope)
	}
	r.Standing = &StandingApproval{Until: canon.At(now.Add(time.Duration(scope.For))), Uses: scope.Uses}
	return r
}

// Stands reports whether the request's standing approval has time and uses left, and has not been ended.
func (r Request) Stands(now time.Time) bool {
	s := r.Standing
	return s != nil && !s.Ended && s.Used < s.Uses && now.Before(s.Until.Time)
}

// StandsIn is Stands in a session whose last reset was at the entry resetAt. A reset ends it, since it would hide a rise in taint.
func (r Request) StandsIn(taint audit.Level, resetAt int64, now time.Time) bool {
	return r.Stands(now) && taint <= r.Action.Like.Level && resetAt < r.Index
}

// Covers reports whether a call of the same session is like the request's action.
func (r Request) Covers(call Likeness) bool {
	unlike := func(tag [16]byte) bool { return !slices.Contains(r.Action.Like.Tags, tag) }
	return len(call.Tags) > 0 && !slices.ContainsFunc(call.Tags, unlike) && call.Level <= r.Action.Like.Level
}

// Undermined returns why today's policy and people no longer bear out the standing approval, or "".
func (r Request) Undermined(rules *policy.Policy, people []identity.Person) string {
	for _, rule := range r.policyRules() {
		if !rules.StillHas(rule) {
			return "Rule " + rule.Rule + " has changed."
		}
	}
	for _, n := range r.Needs {
		if len(r.goneFrom(n, people)) > 0 {
			return "An approver no longer holds the role " + n.Role + "."
		}
	}
	return ""
}

// UseStanding counts a call that the standing approval allows. The call's own record is its trace.
func UseStanding(r Request) Request {
	used := *r.Standing
	used.Used++
	r.Standing = &used
	return r
}

// EndStanding ends a standing approval, and leaves the approval of the action itself alone. by is nil for the server.
func EndStanding(r Request, by *identity.Person, comment string, now time.Time) (Request, error) {
	step := Step{What: StandingEnded, Comment: comment}
	if by != nil {
		if !r.MayTakeBack(*by) {
			return r, ErrRoleRequired
		}
		step.By = WhoIs(*by)
	}
	if !r.Stands(now) {
		return r, ErrStandingIsOver
	}
	if err := checkComment(comment, false); err != nil {
		return r, err
	}
	return r.withoutStanding().after(step, now), nil
}

func (r Request) withoutStanding() Request {
	if r.Standing != nil {
		ended := *r.Standing
		ended.Ended, r.Standing = true, &ended
	}
	return r
}
