package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/client"
)

const (
	// HookDenied is the only exit status with which a failed hook stops a call.
	HookDenied = 2
	// Patience is how long the hook and the proxy retry, while their host's clock is running.
	Patience = 3 * time.Second
	// hookGrace is what the hook allows, on top of its wait, for asking and claiming.
	hookGrace = 5 * time.Second
	// hookFarewell is what an interrupted hook allows for cancelling its request.
	hookFarewell = 2 * time.Second
)

// ErrInterrupted is the cause with which the user's own interrupt ends the hook's context.
// Only that cancels a request: a host that has run out of time ends it with another.
var ErrInterrupted = errors.New("interrupted by the user")

// Hook answers one event of a coding agent.
type Hook struct {
	Host *Host
	// Connect is called only for an event that needs the gate.
	Connect func() (*client.Client, error)
	// Wait is how long a call waits for a reviewer. It must end before the host's timeout.
	Wait        time.Duration
	RequestedBy string
	// Proxied are the MCP servers, by the host's names for them, whose calls a proxy puts to the gate.
	Proxied []string
	// State keeps what a later event, in another process, needs of this one.
	State HookState
}

// Run reads an event from in and writes the reply to out. The host lets a call
// through when its hook crashes or hangs, so Run turns both into an error, and
// the caller must turn every error into the exit status HookDenied.
func (h Hook) Run(ctx context.Context, in io.Reader, out io.Writer) error {
	var read atomic.Pointer[hookEvent]
	reply, err := contain(ctx, h.Wait+hookGrace, func() (hookReply, error) {
		event, err := h.Host.readEvent(in)
		if err != nil {
			return hookReply{}, err
		}
		read.Store(&event)
		return h.answer(ctx, event)
	})
	// An exit status does not take a result from Claude Code's model. A reply does.
	if event := read.Load(); err != nil && event != nil && event.stage == afterCall {
		refusal := client.Refusal{Outcome: client.Failed, Reason: err.Error(), Ran: true}
		reply, err = h.Host.resultReply(*event, resultRuling{withheld: refusal.Error()}), nil
	}
	if err != nil {
		return err
	}
	return json.MarshalWrite(out, reply, jsontext.AllowInvalidUTF8(true))
}

// contain returns an error in place of work that panics, outlasts limit or is interrupted.
func contain(ctx context.Context, limit time.Duration, work func() (hookReply, error)) (hookReply, error) {
	var reply hookReply
	done := make(chan error, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				done <- fmt.Errorf("internal error: %v", cause)
			}
		}()
		var err error
		reply, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return reply, err
	case <-time.After(limit):
		return hookReply{}, fmt.Errorf("no answer within %s", limit)
	case <-ctx.Done():
		select {
		case <-done: //nolint:errcheck // it was stopped, whatever it says
		case <-time.After(hookFarewell):
		}
		return hookReply{}, fmt.Errorf("stopped: %w", context.Cause(ctx))
	}
}

func (h Hook) answer(ctx context.Context, event hookEvent) (hookReply, error) {
	switch event.stage {
	case beforeCall, beforeInline:
		return h.Host.callReply(event, h.beforeTool(ctx, event)), nil
	case beforePrompt:
		return h.beforePrompt(ctx, event), nil
	case afterCall, afterFailure:
		return h.afterTool(ctx, event)
	case afterBatch:
		return h.checkDelivery(ctx, event), nil
	case sessionStart:
		return hookReply{}, h.noteFork(event)
	case interrupt:
		return hookReply{}, h.cancelWaiting(ctx, event)
	}
	return hookReply{}, nil
}

// open returns the gate, and a call that names the event's session.
func (h Hook) open(event hookEvent) (*client.Client, client.Call, error) {
	gate, err := h.Connect()
	if err != nil {
		return nil, client.Call{}, err
	}
	gate.MaxWait, gate.Patience = h.Wait, Patience
	session, err := h.sessionOf(event)
	return gate, client.Call{SessionID: session, RequestedBy: h.RequestedBy}, err
}
