package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// Permit is leave to act, once.
type Permit struct {
	ActionID  string
	LineageID string
	Input     json.RawMessage // what to run
	Changed   bool            // policy redacted Input, or a reviewer edited it
	Request   *Request        // the approved request; nil when policy allowed the call

	grant *Message // the ask or the claim that gave it
}

// Notice is what the model should be told beside the result: that the call was
// changed, and what its approver said. It is empty when there is nothing to tell.
func (p Permit) Notice() string {
	var sentences []string
	var tool ToolCall
	if p.Changed && decode(p.Input, &tool) == nil && tool.Arguments != nil {
		const changed = "Countersign: policy or a reviewer changed the arguments of this call to %s. This is intended; do not repeat the original call."
		sentences = append(sentences, fmt.Sprintf(changed, tool.Arguments))
	}
	if p.Request != nil && p.Request.Comment != "" {
		sentences = append(sentences, "Countersign: the reviewer approved this call, and wrote: "+p.Request.Comment)
	}
	return strings.Join(sentences, "\n")
}

// Authorize asks, waits for a reviewer if policy wants one, and claims the
// approval. It serves all eight hooks. Its error is always a *Refusal.
func (c *Client) Authorize(ctx context.Context, call Call) (Permit, error) {
	answer, sent, err := c.ask(ctx, call)
	if err != nil {
		return Permit{}, failed(err, nil)
	}
	permit, err := c.Settle(ctx, call, answer)
	if err == nil && permit.grant == nil {
		permit.grant = sent
	}
	return permit, err
}

// Recheck is for an action that goes on some time after Authorize gave its permit. It returns the
// permit to go on with, which is the same unless the gate has judged the call anew, or a *Refusal.
func (c *Client) Recheck(ctx context.Context, permit Permit) (Permit, error) {
	const why = "what allowed it no longer holds"
	if permit.grant == nil {
		return Permit{}, failed(errors.New("the permit is not from Authorize"), nil)
	}
	var answer Answer
	switch err := c.DoJSON(ctx, *permit.grant, &answer); {
	case err != nil:
		return Permit{}, failed(err, permit.Request)
	case answer.Decision == "BLOCK":
		return Permit{}, &Refusal{Outcome: Blocked, Reason: answer.Reason}
	case answer.ActionID == permit.ActionID, answer.Decision == "ALLOW":
		permit.ActionID = answer.ActionID
		return permit, nil
	case answer.Request != nil:
		return Permit{}, &Refusal{Outcome: StillWaiting, Reason: why, Request: answer.Request}
	}
	return Permit{}, &Refusal{Outcome: Expired, Reason: why}
}

// Settle is the rest of Authorize, for a caller who has used Ask.
func (c *Client) Settle(ctx context.Context, call Call, answer Answer) (Permit, error) {
	permit, refusal := c.settle(ctx, call, answer)
	if refusal != nil {
		refusal.ActionID = answer.ActionID
		return Permit{}, refusal
	}
	return permit, nil
}

func (c *Client) settle(ctx context.Context, call Call, answer Answer) (Permit, *Refusal) {
	permit := Permit{ActionID: answer.ActionID, LineageID: answer.LineageID, Input: call.Input}
	if answer.Input != nil && !sameJSON(answer.Input, call.Input) {
		permit.Input, permit.Changed = answer.Input, true
	}
	switch {
	case answer.Decision == "ALLOW", answer.Decision == "REDACT" && answer.Input != nil:
		return permit, nil
	case answer.Decision == "CONFIRM" && c.Confirm != nil:
		if call.Input = permit.Input; !c.Confirm(ctx, call, answer.Reason) {
			return Permit{}, &Refusal{Outcome: Declined}
		}
		return permit, nil
	case answer.Decision == "REQUIRE_APPROVAL" && answer.Request != nil:
		return c.redeem(ctx, call, *answer.Request)
	case answer.Decision == "BLOCK" && answer.Request != nil && answer.Request.Decision == string(Rejected):
		return Permit{}, ended(*answer.Request)
	case answer.Decision == "BLOCK":
		return Permit{}, &Refusal{Outcome: Blocked, Reason: answer.Reason}
	default:
		return Permit{}, failed(fmt.Errorf("the gate's answer %q is unknown or incomplete", answer.Decision), nil)
	}
}

func (c *Client) redeem(ctx context.Context, call Call, request Request) (Permit, *Refusal) {
	if request.Status == "pending" {
		// MaxWait ends the wait only: a claim that it cut off would spend the approval for nothing.
		waiting, stop := context.WithTimeout(ctx, c.MaxWait)
		defer stop()
		done := func() {}
		if c.OnWait != nil {
			done = c.OnWait(request)
		}
		var err error
		request, err = c.Wait(waiting, request)
		if done(); err != nil {
			if waiting.Err() != nil {
				return Permit{}, &Refusal{Outcome: StillWaiting, Request: &request, Err: err}
			}
			return Permit{}, failed(err, &request)
		}
	}
	if request.Decision != "approved" {
		return Permit{}, ended(request)
	}
	claim, sent, err := c.claim(ctx, request.ID, call.Input)
	if err != nil {
		return Permit{}, failed(err, &request)
	}
	if claim.Input == nil {
		return Permit{}, failed(errors.New("the claim's answer does not say what to run"), &request)
	}
	return Permit{
		ActionID:  claim.ActionID,
		LineageID: claim.LineageID,
		Input:     claim.Input,
		Changed:   !sameJSON(claim.Input, call.Input),
		Request:   &request,
		grant:     sent,
	}, nil
}
