package client

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// Outcome says why an action may not go ahead.
type Outcome string

// The outcomes of a Refusal.
const (
	Blocked        Outcome = "blocked"
	Rejected       Outcome = "rejected"
	SentBack       Outcome = "sent_back" // with a question
	Declined       Outcome = "declined"  // by the person at the keyboard
	Expired        Outcome = "expired"
	Cancelled      Outcome = "cancelled"
	StillWaiting   Outcome = "still_waiting"
	AlreadyClaimed Outcome = "already_claimed"
	Failed         Outcome = "failed" // no usable answer
)

// Refusal is anything short of permission. Its text is written for the model.
type Refusal struct {
	Outcome  Outcome
	Reason   string   // the policy's, the reviewer's or the failure's
	Request  *Request // nil when none was opened
	ActionID string   // the gate's record of the call, if it answered
	Ran      bool     // the tool did run, and it is the result that is held back
	Err      error    // the underlying failure, if any
}

func (r *Refusal) Error() string {
	why, advice := r.explain()
	if r.Reason != "" {
		why += ": " + r.Reason
	}
	if strings.TrimRight(why, ".?!") == why {
		why += "."
	}
	text := fmt.Sprintf("Countersign: %s The action did not run. %s", why, advice)
	if r.Ran {
		text = fmt.Sprintf("Countersign: the action ran, so do not repeat it, but its result is withheld: %s", why)
	}
	if r.Request != nil {
		text += " Request: " + r.Request.URL
	}
	return text
}

func (r *Refusal) Unwrap() error { return r.Err }

func (r *Refusal) explain() (why, advice string) {
	switch r.Outcome {
	case Blocked:
		return "blocked", "Do not try it another way."
	case Rejected:
		return "rejected by a reviewer", "Do not try it another way."
	case SentBack:
		return "a reviewer has a question", "Write your answer in a message, then call again with exactly the same arguments."
	case Declined:
		return "the user did not confirm it", "Do not try it another way."
	case Expired:
		return "the request expired", "Call again if it is still needed."
	case Cancelled:
		return "the request was cancelled", "Ask the user before you call again."
	case StillWaiting:
		return "still waiting for a reviewer", "Call again with the same arguments to keep waiting."
	case AlreadyClaimed:
		return "an identical call has already used this approval", "Check what that call did before you ask again."
	default:
		return "permission could not be checked", "Tell the user."
	}
}

// ended explains a request that ended without an approval.
func ended(request Request) *Refusal {
	if request.Decision == string(Rejected) && request.ReasonCode == "needs_information" {
		return &Refusal{Outcome: SentBack, Reason: request.Comment, Request: &request}
	}
	switch outcome := Outcome(request.Decision); outcome {
	case Rejected, Expired, Cancelled:
		return &Refusal{Outcome: outcome, Reason: cmp.Or(request.Comment, request.ReasonCode), Request: &request}
	default:
		return failed(fmt.Errorf("the request ended with the unknown decision %q", request.Decision), &request)
	}
}

var claimOutcomes = map[string]Outcome{
	"already_claimed": AlreadyClaimed,
	"claim_expired":   Expired,
	"revoked":         Cancelled,
	"blocked":         Blocked,
}

func failed(err error, request *Request) *Refusal {
	refusal := &Refusal{Outcome: Failed, Reason: err.Error(), Request: request, Err: err}
	if problem, ok := errors.AsType[*Problem](err); ok && claimOutcomes[problem.Code] != "" {
		refusal.Outcome, refusal.Reason = claimOutcomes[problem.Code], problem.Detail
	}
	return refusal
}
