// Package evidence works out what a reviewer is shown of a session: where each value of the
// action was seen before, and the parts of the earlier calls that bear on it.
package evidence

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/jsontree"
)

// How much of a session is shown.
const (
	shownRelated  = 12
	shownRecent   = 10
	shownRequests = 10
)

// History is the part of a session that was read.
type History struct {
	Steps           []Step             // oldest first
	Older           bool               // the session had steps before these
	Entries         *approval.Entries  // of Steps
	Requests        []approval.Summary // the latest of those of Steps, and their appeals, oldest first
	RequestsLeftOut int
}

// Step is an earlier call.
type Step struct {
	approval.EarlierCall
	RequestID     string `json:"request_id"`
	ResponseIndex int64  `json:"-"`
}

// Gather returns e with its Origins and its Session.
func Gather(e approval.Evidence, h History) approval.Evidence {
	values := valuesOf(e.Action.Arguments())
	var calls []*call
	ranAnyway := map[string]approval.Fate{} // by request, which does not know of it
	for _, step := range withoutJoined(h.Steps) {
		c := readCall(h.asItEnded(step), values)
		if c.requestID, calls = step.RequestID, append(calls, c); c.Decision == audit.RequireApproval && c.Fate.RanAnyway() {
			ranAnyway[h.latestRound(step.RequestID).ID] = c.Fate
		}
	}
	e.Origins = values.origins(e.Attachments, calls)
	e.Session = approval.SessionSoFar{Entries: h.Entries, Unsearched: unsearched(e.Attachments, calls, h.Older)}

	related := mostRelated(calls, e.Origins)
	for _, c := range related {
		e.Session.Related = append(e.Session.Related, c.excerpt(values, relatedBytes))
	}
	others := slices.DeleteFunc(slices.Clone(calls), func(c *call) bool { return slices.Contains(related, c) })
	requests := last(h.Requests, shownRequests)
	others = slices.DeleteFunc(others, func(c *call) bool { // its request says as much
		return c.brought == nil && slices.ContainsFunc(requests, func(r approval.Summary) bool { return r.ID == c.requestID })
	})
	for _, c := range last(others, shownRecent) {
		e.Session.Recent = append(e.Session.Recent, c.excerpt(values, recentBytes))
	}
	e.Session.LeftOut = int64(len(others) - len(e.Session.Recent))

	for _, r := range requests {
		r.Fate = cmp.Or(ranAnyway[r.ID], r.Fate)
		e.Session.Requests = append(e.Session.Requests, r.EarlierRequest)
	}
	e.Session.RequestsLeftOut = int64(h.RequestsLeftOut + len(h.Requests) - len(e.Session.Requests))
	return e
}

func last[T any](items []T, n int) []T { return items[max(0, len(items)-n):] }

// withoutJoined keeps one of the calls that share a request, since they ran at most once, unless several were reported.
func withoutJoined(steps []Step) []Step {
	stands := map[string]bool{} // by request: a call stands for it
	for _, step := range steps {
		if step.Decision == audit.RequireApproval && step.Response != nil {
			stands[step.RequestID] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(steps), func(step Step) bool {
		if step.Decision != audit.RequireApproval || step.Response != nil || step.RequestID == "" {
			return false
		}
		joined := stands[step.RequestID]
		stands[step.RequestID] = true
		return joined
	})
}

// asItEnded gives a step its fate and, if a reviewer edited it, the input that was approved.
func (h History) asItEnded(step Step) approval.EarlierCall {
	c := step.EarlierCall
	made, request := approval.Call{Decision: c.Decision}, h.latestRound(step.RequestID)
	if c.Response != nil {
		made.Reported, made.Failed = true, c.Response.Failed
	}
	if request == nil && c.Decision == audit.RequireApproval {
		c.Input = nil // it may have been edited, and we have not read how it ended
		return c
	}
	if request == nil {
		c.Fate = made.FateGiven(nil)
		return c
	}
	c.Fate = made.FateGiven(&request.Fate)
	if c.Fate.RanEarly = made.Reported && c.Fate.Claimed && step.ResponseIndex < request.ClaimIndex; c.Fate.Edited {
		if input, fits := approval.ApplyEdits(c.Input, request.Edits); fits {
			c.Input, c.Edits = input, request.Edits
		}
	}
	return c
}

// latestRound returns a request, or its appeal if it has one.
func (h History) latestRound(id string) *approval.Summary {
	request := h.request(id)
	if request == nil {
		return nil
	}
	return cmp.Or(h.request(request.AppealID), request)
}

func (h History) request(id string) *approval.Summary {
	for i := range h.Requests {
		if h.Requests[i].ID == id {
			return &h.Requests[i]
		}
	}
	return nil
}

// call is an earlier call that has been searched.
type call struct {
	approval.EarlierCall
	requestID string
	arguments jsontree.Value
	brought   *approval.Text // what it brought into the session, if anything
	content   jsontree.Value // the same, parsed
	given     valueSet       // the action's values that are among its arguments
	fields    valueSet       // those that are fields of the content
	mentions  valueSet       // those that are anywhere in the content
}

func readCall(earlier approval.EarlierCall, values values) *call {
	c := &call{EarlierCall: earlier, arguments: earlier.Arguments(), brought: earlier.Brought()}
	if earlier.Text == nil {
		_, c.given = values.in(c.arguments)
	}
	if c.brought != nil {
		c.content = jsontree.ParseContent(c.brought.Text)
		c.fields, c.mentions = values.in(c.content)
	}
	return c
}

// mostRelated picks among the calls that share a value with the action, the most telling first.
// A rare value, such as a booking's id, counts for more than one that many calls have.
func mostRelated(calls []*call, origins []approval.Origin) []*call {
	var uses [maxValues]float64
	for _, c := range calls {
		for i := range (c.given | c.mentions).all() {
			uses[i]++
		}
	}
	scores, repeated := map[*call]float64{}, map[string]bool{}
	var related []*call
	for _, c := range slices.Backward(calls) {
		for i := range (c.given | c.mentions).all() {
			scores[c] += 1 / uses[i]
		}
		scores[c] += float64(min(bits.OnesCount64(uint64(c.given)), 1)) // it was about the same thing
		for _, o := range origins {
			differs := o.Differs != nil && o.Differs.Index == c.Index
			if differs || o.Suspect && slices.ContainsFunc(o.From, func(s approval.Source) bool { return s.Index == c.Index }) {
				scores[c] += maxValues
			}
		}
		asked := c.Name + string(c.Input)
		if c.brought == nil || c.brought.Failed || c.Response != nil && repeated[asked] {
			scores[c] /= 100 // it adds little to a later or a better answer
		}
		repeated[asked] = repeated[asked] || c.Response != nil
		if scores[c] > 0 {
			related = append(related, c)
		}
	}
	slices.SortStableFunc(related, func(a, b *call) int { return cmp.Compare(scores[b], scores[a]) })
	return related[:min(len(related), shownRelated)]
}
