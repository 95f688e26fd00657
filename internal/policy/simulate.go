package policy

import (
	"cmp"
	"slices"
	"time"

	"github.com/countersign-desk/countersign/internal/audit"
)

const maxExamples = 3

// Recorded is a gate call as its audit record has it.
type Recorded struct {
	Index                         int64
	Hook                          audit.Hook
	Agent, SessionID, RequestedBy string
	Input                         []byte
	Decision, WouldHave           audit.Decision
	DecidedBy                     string
	TaintBefore, TaintAfter       audit.Level
	RequestID                     string
	Overruled                     bool // something other than policy decided, such as the stop switch

	At                   time.Time
	ActionID             string
	CanConfirm, Personal bool
	Covered              bool // a standing approval allowed it

	// Of a response from a source of facts, while its session still holds all of it.
	Response, Server string
	Arguments        []byte
}

// Forecast is how a draft would have decided recorded calls. It holds nothing of their content.
type Forecast struct {
	Calls      int      `json:"calls"`
	HeldBefore int      `json:"held_before"` // calls that needed approval
	HeldAfter  int      `json:"held_after"`  // and that would; unknowable ones count as they were decided
	Changes    []Change `json:"changes"`
	Unknowable Sample   `json:"unknowable"` // the draft needs a value that the record does not hold
	Overruled  int      `json:"overruled"`
	CouldStand int      `json:"could_stand,omitzero"` // of HeldAfter: those that standing approvals could cover
	Forgotten  int      `json:"forgotten,omitzero"`   // sessions and totals dropped to bound memory
}

// Sample counts calls, and keeps the ledger indexes of the latest few.
type Sample struct {
	Count    int     `json:"count"`
	Examples []int64 `json:"examples"`
}

func (s *Sample) add(index int64) {
	s.Count++
	s.Examples = append(s.Examples[max(0, len(s.Examples)+1-maxExamples):], index)
}

// Change is the calls whose decision one rule of the draft would change in one way.
type Change struct {
	Shift
	Sample
}

// Shift is a recorded decision, the draft's, and the draft's rule that gives it.
type Shift struct {
	From audit.Decision `json:"from"`
	To   audit.Decision `json:"to"`
	Rule string         `json:"rule"`
}

// Changed is the number of calls that would be decided otherwise.
func (f Forecast) Changed() (n int) {
	for _, change := range f.Changes {
		n += change.Count
	}
	return n
}

// Simulation runs a draft over recorded calls, in ledger order. It follows each session's taint
// and facts and each total under the draft, so a source that is reclassified changes later outputs too.
type Simulation struct {
	world
	held     recent[string, action] // by request id
	changes  map[Shift]*Sample
	forecast Forecast
}

// Simulate starts a simulation with p as the draft.
func (p *Policy) Simulate() *Simulation {
	return &Simulation{world: world{policy: p}, changes: map[Shift]*Sample{}}
}

// Call takes the next recorded call.
func (sim *Simulation) Call(r Recorded) {
	sim.forecast.Calls++
	session := sim.resume(r)
	if r.Overruled {
		sim.forecast.Overruled++
		if r.TaintAfter > r.TaintBefore { // a response raises the taint whatever the answer
			session.taint = max(session.taint, r.TaintAfter)
		}
		return
	}
	c, known, redacted, err := replay(r)
	var v Verdict
	if err == nil {
		v = sim.judge(session, c, known)
	}
	if v.response != nil && !c.Failed && r.Response == "" && session.facts.Awaits(c.ActionID) {
		session.blind = true
	}
	if r.Covered && v.Coverable() {
		v = v.Covered(r.RequestID)
	}
	// Observing ends, so a change behind it is the one to show.
	enforced := Shift{cmp.Or(r.WouldHave, r.Decision), cmp.Or(v.WouldHave, v.Decision), v.Rule}
	switch {
	case err != nil, v.unknowable && v.Decision != audit.Block, redacted && v.Decision != r.Decision:
		sim.forecast.Unknowable.add(r.Index)
		v.Decision = r.Decision
	case enforced.From != enforced.To:
		sim.note(enforced, r.Index)
	case v.Decision != r.Decision && v.WouldHave != "":
		sim.note(Shift{r.Decision, v.Decision, "observe"}, r.Index)
	case v.Decision != r.Decision:
		sim.note(Shift{r.Decision, v.Decision, v.Rule}, r.Index)
	}
	sim.advance(session, r, c, v)
}

func (sim *Simulation) note(shift Shift, index int64) {
	sim.changes[shift] = cmp.Or(sim.changes[shift], &Sample{})
	sim.changes[shift].add(index)
}

// resume returns the call's session, with whatever happened to it between its calls.
func (sim *Simulation) resume(r Recorded) *worldSession {
	session := sim.session(sessionName{r.Agent, r.SessionID})
	if !session.explained && r.TaintBefore > session.recorded {
		session.taint = max(session.taint, r.TaintBefore)
	}
	session.recorded, session.explained = r.TaintAfter, false
	return session
}

// advance takes reviewers to approve what ran, and nothing else.
func (sim *Simulation) advance(session *worldSession, r Recorded, c Call, v Verdict) {
	if r.Decision == audit.RequireApproval {
		sim.forecast.HeldBefore++
	}
	if v.Decision == audit.RequireApproval {
		sim.forecast.HeldAfter++
		if session.couldStand(v, r.At) {
			sim.forecast.CouldStand++
		}
	}
	a := actionOf(r.ActionID, session.name, c, v)
	ran := v.Decision.Permits() || v.Decision != audit.Block && r.Decision.Permits()
	sim.apply(a, ran, r.At)
	// A call that joins a request runs, if at all, as the action that opened it.
	if _, joins := sim.held.get(r.RequestID); !ran && !joins && v.Decision != audit.Block && r.RequestID != "" {
		bytes := 4 * entryBytes
		for _, charge := range v.Charges {
			bytes += len(charge.Per)
		}
		sim.held.put(r.RequestID, a, bytes+len(r.Response))
	}
}

// Claim takes the next claim of an approval.
func (sim *Simulation) Claim(requestID string, at time.Time) {
	if a, ok := sim.held.get(requestID); ok {
		sim.held.remove(requestID)
		sim.apply(a, true, at)
		sim.session(a.session).explained = true
	}
}

// Forecast returns the result so far, the largest change first.
func (sim *Simulation) Forecast() Forecast {
	f := sim.forecast
	f.Forgotten = sim.Forgotten()
	for shift, sample := range sim.changes {
		f.Changes = append(f.Changes, Change{shift, *sample})
	}
	slices.SortFunc(f.Changes, func(a, b Change) int {
		return cmp.Or(b.Count-a.Count, cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To))
	})
	return f
}
