// Package tally says what the dashboard counts, and over which spans of time.
//
// A tally is a pure function of ledger entries. So the same counts are added
// when entries arrive, and taken away when they are purged.
package tally

import (
	"slices"
	"time"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/list"
)

// Measure is one thing that is counted.
type Measure string

// The measures, each with what its subject and its detail are.
const (
	Decisions        Measure = "decisions"       // decision
	BlockedByRule    Measure = "blocked_rule"    // rule
	BlockedByAgent   Measure = "blocked_agent"   // agent
	BlockedByChannel Measure = "blocked_channel" // channel
	Transitions      Measure = "transitions"     // taint before, taint after
	Marks            Measure = "marks"           // mark
	Unpermitted      Measure = "unpermitted"     // agent

	Outcomes     Measure = "outcomes"      // the outcome of its approval.Fate
	RuleOutcomes Measure = "rule_outcomes" // rule, outcome
	Overrides    Measure = "overrides"
	Unclaimed    Measure = "unclaimed"
	Took         Measure = "took" // the label of one of Waits; with the time to decide

	// Ballots are counted by reviewer and rule. An empty rule stands for all.
	Approvals   Measure = approval.Approved
	Rejections  Measure = approval.Rejected
	Escalations Measure = approval.Escalated
	Timed       Measure = "timed" // with how long the page was open
	// These count the requests on which the reviewer cast such a ballot. So does each of approval.BallotMarks.
	SawFailure Measure = "saw_failure"
	Unchecked  Measure = "unchecked" // hasty, where no checks had all passed
)

// Key names one count.
type Key struct {
	Grain           Grain
	Measure         Measure
	Bucket          time.Time // in UTC
	Subject, Detail string
}

// Sum is a count, and the time that the counted things took together.
type Sum struct{ Count, Millis int64 }

// Plus adds two sums.
func (s Sum) Plus(other Sum) Sum { return Sum{s.Count + other.Count, s.Millis + other.Millis} }

// Mean is the time that one of them took on average.
func (s Sum) Mean() time.Duration {
	return time.Duration(s.Millis/max(s.Count, 1)) * time.Millisecond
}

// Tally is a set of counts.
type Tally map[Key]Sum

// moment is a time, and the finest grain at which it is counted.
type moment struct {
	at     time.Time
	finest Grain
}

func (t Tally) add(when moment, measure Measure, subject, detail string, sum Sum) {
	for _, grain := range storedGrains {
		if grain >= when.finest {
			key := Key{grain, measure, grain.start(when.at), subject, detail}
			t[key] = t[key].Plus(sum)
		}
	}
}

// Months returns the months in which there are decisions.
func (t Tally) Months() (months []time.Time) {
	for key := range t {
		if key.Grain == Month && key.Measure == Decisions {
			months = append(months, key.Bucket)
		}
	}
	return months
}

// Records is some audit records that are alike, or some claims, which have no decision.
type Records struct {
	At                      time.Time
	Finest                  Grain
	Decision                audit.Decision
	TaintBefore, TaintAfter string
	Rule, Agent, Channel    string // of blocked ones
	Marks                   []string
	Count                   int64
}

// AddRecords counts them.
func (t Tally) AddRecords(r Records) {
	when, sum := moment{r.At, r.Finest}, Sum{Count: r.Count}
	if r.TaintBefore != r.TaintAfter && r.TaintBefore != "" && r.TaintAfter != "" {
		t.add(when, Transitions, r.TaintBefore, r.TaintAfter, sum)
	}
	for _, mark := range r.Marks {
		t.add(when, Marks, mark, "", sum)
	}
	for measure, subject := range map[Measure]string{Decisions: string(r.Decision), BlockedByRule: r.Rule, BlockedByAgent: r.Agent, BlockedByChannel: r.Channel} {
		if subject != "" {
			t.add(when, measure, subject, "", sum)
		}
	}
}

// AddUnpermitted counts a call that ran although it was blocked or never claimed.
func (t Tally) AddUnpermitted(at time.Time, agent string) {
	t.add(moment{at, Quarter}, Unpermitted, agent, "", Sum{Count: 1})
}

// AddEnded counts a request at the time that it ended. It reads only what cannot change after that.
func (t Tally) AddEnded(r approval.Request) {
	when, one := moment{r.DecidedAt.Time, Quarter}, Sum{Count: 1}
	unrevoked := r
	unrevoked.Revoked = false
	t.addOutcome(r, unrevoked.Fate(r.DecidedAt.Time).Outcome, 1)
	if r.Overridden() {
		t.add(when, Overrides, "", "", one)
	}
	if r.Decision == approval.Approved && r.Control == nil {
		t.add(when, Unclaimed, "", "", one)
	}
	if r.Status == approval.Decided {
		took := r.DecidedAt.Sub(r.RequestedAt.Time)
		t.add(when, Took, WaitOf(took).Label, "", Sum{1, took.Milliseconds()})
	}
	t.addBallots(when, r)
}

func (t Tally) addOutcome(r approval.Request, outcome string, count int64) {
	when := moment{r.DecidedAt.Time, Quarter}
	t.add(when, Outcomes, outcome, "", Sum{Count: count})
	for _, rule := range r.Rules() {
		t.add(when, RuleOutcomes, rule, outcome, Sum{Count: count})
	}
}

// AddRevocation moves a request from the approved to the revoked.
func (t Tally) AddRevocation(r approval.Request) {
	t.addOutcome(r, approval.Approved, -1)
	t.addOutcome(r, approval.Revoked, 1)
	t.AddClaim(r.DecidedAt.Time)
}

// AddClaim takes a request that was approved at some time out of those that were not claimed.
func (t Tally) AddClaim(approvedAt time.Time) {
	t.add(moment{approvedAt, Quarter}, Unclaimed, "", "", Sum{Count: -1})
}

// addBallots counts a person once for each way that they voted: an edit can make them approve twice.
func (t Tally) addBallots(when moment, r approval.Request) {
	last, signs := map[string]approval.Step{}, map[string][]Measure{}
	for _, step := range r.History {
		if step.IsBallot() {
			last[step.What+step.By.ID], signs[step.By.ID] = step, list.Union(signs[step.By.ID], signsOf(r, step)...)
		}
	}
	for _, rule := range append(r.Rules(), "") {
		for _, ballot := range last {
			t.add(when, Measure(ballot.What), ballot.By.ID, rule, Sum{Count: 1})
			if ballot.PageOpenMillis > 0 {
				t.add(when, Timed, ballot.By.ID, rule, Sum{1, ballot.PageOpenMillis})
			}
		}
		for reviewer, measures := range signs {
			for _, measure := range measures {
				t.add(when, measure, reviewer, rule, Sum{Count: 1})
			}
		}
	}
}

func signsOf(r approval.Request, ballot approval.Step) (signs []Measure) {
	for _, mark := range ballot.Marks() {
		signs = append(signs, Measure(mark))
	}
	if ballot.SawFailedCheck() {
		signs = append(signs, SawFailure)
	}
	if slices.Contains(signs, approval.Hasty) && !r.Brief.Passed {
		signs = append(signs, Unchecked)
	}
	return signs
}
