package policy

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/limit"
)

// Situation is what policy tells a reviewer about a call. All of it is masked and redacted.
type Situation struct {
	Title    string         `json:"title,omitempty"` // it can hold the agent's text
	Checks   []Check        `json:"checks,omitempty"`
	Limits   []LimitUse     `json:"limits,omitempty"`
	Standing *StandingOffer `json:"standing,omitzero"`
}

// Result is how a check came out.
type Result string

// The results.
const (
	Pass    Result = "pass"
	Fail    Result = "fail"
	Unknown Result = "unknown"
)

// Check is one of a rule's checks, as it came out for a call.
type Check struct {
	Rule   string  `json:"rule"`
	Label  string  `json:"label"`
	Result Result  `json:"result"`
	Detail string  `json:"detail,omitempty"` // why it is unknown, such as "order 7 was never looked up"
	Values []Value `json:"values,omitempty"`
}

// Value is something that a check read.
type Value struct {
	Name  string         `json:"name"`           // such as "args.amount" or "order.status"
	Value jsontext.Value `json:"value"`          // JSON; a long one is cut, and is then a string
	From  string         `json:"from,omitempty"` // of a fact: the tool that returned it
}

// FailedChecks returns the checks that failed.
func (s Situation) FailedChecks() []Check {
	return slices.DeleteFunc(slices.Clone(s.Checks), func(c Check) bool { return c.Result != Fail })
}

// LimitUse is how a call stands against a limit. The amounts are decimal numbers.
type LimitUse struct {
	ID       string   `json:"id"`
	Per      string   `json:"per"`    // whose total it is
	Used     string   `json:"used"`   // before this call
	Amount   string   `json:"amount"` // what this call adds
	Max      string   `json:"max"`
	Within   Duration `json:"within"`
	Exceeded bool     `json:"exceeded,omitzero"`
}

// After is the total with this call.
func (u LimitUse) After() string { return limit.Amount(u.Used).Plus(limit.Amount(u.Amount)).String() }

// WouldExceed works Exceeded out from the figures.
func (u LimitUse) WouldExceed() bool { return limit.Amount(u.After()).Exceeds(limit.Amount(u.Max)) }

// StandingOffer is the most that an approver may allow beyond the call itself.
type StandingOffer struct {
	UpTo Duration `json:"up_to"`
	Uses int      `json:"uses"`
	Same []Value  `json:"same"` // what a later call must share with this one
}
