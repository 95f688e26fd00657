package approval

import (
	"cmp"
	"slices"
	"time"

	"github.com/countersign-desk/countersign/internal/audit"
)

// The outcomes of a Fate, beside Pending, Approved, Rejected, Revoked, Expired and Cancelled.
const (
	Allowed  = "allowed"
	Blocked  = "blocked"
	Asked    = "asked"     // the person at the keyboard was to confirm it, and the gate never hears their answer
	SentBack = "sent_back" // with a question
)

// Fate is what became of a call. Whatever says so to a person gets it from FateOf or Request.Fate.
type Fate struct {
	Outcome  string `json:"outcome"`
	Appealed bool   `json:"appealed,omitzero"` // Outcome is that of the appeal
	Edited   bool   `json:"edited,omitzero"`
	Passkey  bool   `json:"passkey,omitzero"` // an approval that counts was signed with one
	Claimed  bool   `json:"claimed,omitzero"`
	Lapsed   bool   `json:"lapsed,omitzero"`    // approved, and not claimed in time
	Ran      bool   `json:"ran,omitzero"`       // the agent reported a result
	Failed   bool   `json:"failed,omitzero"`    // and that was an error
	RanEarly bool   `json:"ran_early,omitzero"` // it was claimed, but had already run without permission
	InDoubt  bool   `json:"in_doubt,omitzero"`  // a restore or a rollback ended it, and it may have run in what was lost
}

// Call is what is on record of one call to the gate.
type Call struct {
	Decision audit.Decision // what the gate answered
	Request  *Request       // that it opened or joined, or the appeal of that if there was one
	Reported bool           // the agent reported a response to it
	Failed   bool
}

// FateOf returns what has become of a call by now.
func FateOf(c Call, now time.Time) Fate {
	if c.Request == nil {
		return c.FateGiven(nil)
	}
	return c.FateGiven(new(c.Request.Fate(now)))
}

// FateGiven is FateOf for one who has only the fate of the call's request, if it has one.
func (c Call) FateGiven(ofRequest *Fate) (f Fate) {
	switch {
	case c.Decision == audit.Confirm:
		f.Outcome = Asked
	case c.Decision.Permits():
		f.Outcome = Allowed
	case c.Decision == audit.Block:
		f.Outcome = Blocked
	case ofRequest != nil:
		f = *ofRequest
	default:
		f.Outcome = Pending // its request is not on file, as in an imported log
	}
	f.Ran, f.Failed = f.Ran || c.Reported, f.Failed || c.Failed
	return f
}

// Fate returns what has become of the request by now. For the action of one
// that was appealed, ask the appeal.
func (r Request) Fate(now time.Time) Fate {
	ran, reported := r.Last(Ran)
	f := Fate{
		Outcome: cmp.Or(r.Decision, Pending), Appealed: r.AppealOf != "", Edited: len(r.Edits) > 0,
		Claimed: !r.ClaimedAt.IsZero(), Ran: reported, Failed: ran.Failed, InDoubt: r.Settled().HistoryLost,
		Passkey: slices.ContainsFunc(r.CountedBallots(), func(s Step) bool { return s.Passkey != nil }),
	}
	switch {
	case r.Revoked:
		f.Outcome = Revoked
	case r.IsSentBack():
		f.Outcome = SentBack
	case r.Status == Pending && !r.PendingAt(now):
		f.Outcome = Expired
	case r.Decision == Approved && r.Control == nil:
		f.Lapsed = !f.Claimed && !now.Before(r.ClaimBy.Time)
	}
	return f
}

// Permitted reports whether the agent was told to go ahead.
func (f Fate) Permitted() bool { return f.Outcome == Allowed || f.Outcome == Asked || f.Claimed }

// RanAnyway reports whether the agent ran the action without permission.
func (f Fate) RanAnyway() bool { return f.Ran && !f.Permitted() || f.RanEarly }

// WentAhead reports whether the action must be taken to have happened.
func (f Fate) WentAhead() bool { return f.Permitted() || f.Ran }

// Settled returns the step that gave the request its outcome, or a zero Step while it is pending.
func (r Request) Settled() Step {
	if revocation, revoked := r.Last(Revoked); revoked {
		return revocation
	}
	return r.Ending()
}

// Words returns the outcome, and then what else there is to say.
func (f Fate) Words() []string {
	return append([]string{f.Outcome}, those(
		[]string{"on_appeal", "edited", "passkey", "claimed", "lapsed", "ran", "ran_anyway", "failed", "in_doubt"},
		f.Appealed, f.Edited, f.Passkey, f.Claimed, f.Lapsed, f.Ran && !f.RanAnyway(), f.RanAnyway(), f.Failed, f.InDoubt,
	)...)
}
