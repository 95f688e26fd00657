package client

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

// longPoll stays under the idle timeout of common load balancers.
const longPoll = 25 * time.Second

// Ask puts a call to the gate and returns its answer, whatever the decision.
func (c *Client) Ask(ctx context.Context, call Call) (Answer, error) {
	answer, _, err := c.ask(ctx, call)
	return answer, err
}

func (c *Client) ask(ctx context.Context, call Call) (Answer, *Message, error) {
	call.CanConfirm, call.Rejoin = call.CanConfirm || c.Confirm != nil, true
	return post[Answer](ctx, c, "/v1/gate", call)
}

// Request returns a request as it is now.
func (c *Client) Request(ctx context.Context, id string) (Request, error) {
	var request Request
	err := c.DoJSON(ctx, Message{Path: requestPath(id, "")}, &request)
	return request, err
}

// Wait returns the request once it has ended. It outlasts a server that is away,
// and gives up only when ctx ends or the request's expiry has passed unanswered.
func (c *Client) Wait(ctx context.Context, request Request) (Request, error) {
	poll := Message{
		Path:    requestPath(request.ID, fmt.Sprintf("?wait=%.0f", longPoll.Seconds())),
		Timeout: longPoll + answerTimeout,
	}
	for {
		var latest Request
		err := c.DoJSON(ctx, poll, &latest)
		switch {
		case err == nil && latest.Status != "pending":
			return latest, nil
		case err == nil:
			request = latest
		case ctx.Err() == nil && (!transient(err) || time.Now().After(request.ExpiresAt)):
			return request, err
		}
		// A server that is shutting down answers "pending" at once.
		if !sleep(ctx, firstBackoff) {
			return request, ctx.Err()
		}
	}
}

// Claim spends an approval and returns what to run. input is that of the call.
// Only this invocation can repeat the claim, so no other process runs the action too.
func (c *Client) Claim(ctx context.Context, id string, input json.RawMessage) (Claim, error) {
	claim, _, err := c.claim(ctx, id, input)
	return claim, err
}

func (c *Client) claim(ctx context.Context, id string, input json.RawMessage) (Claim, *Message, error) {
	return post[Claim](ctx, c, requestPath(id, "/claim"), Claim{Input: input})
}

// Cancel ends a pending request.
func (c *Client) Cancel(ctx context.Context, id string) (Request, error) {
	var request Request
	err := c.DoJSON(ctx, Message{Method: http.MethodPost, Path: requestPath(id, "/cancel")}, &request)
	return request, err
}

// Appeal asks other people to look at a rejected request, and returns the request that this opens.
func (c *Client) Appeal(ctx context.Context, id, comment string) (Request, error) {
	request, _, err := post[Request](ctx, c, requestPath(id, "/appeal"), map[string]string{"comment": comment})
	return request, err
}

// post draws a key for this call alone: its retries are one call, and the next call is another.
func post[T any](ctx context.Context, c *Client, path string, in any) (out T, sent *Message, err error) {
	body, err := encode(in)
	if err != nil {
		return out, nil, err
	}
	sent = &Message{Method: http.MethodPost, Path: path, Body: body, IdempotencyKey: rand.Text()}
	err = c.DoJSON(ctx, *sent, &out)
	return out, sent, err
}

func requestPath(id, rest string) string { return "/v1/requests/" + url.PathEscape(id) + rest }
