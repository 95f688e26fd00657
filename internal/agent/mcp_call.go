package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/client"
)

// toolCall is a tools/call from its arrival until its answer.
type toolCall struct {
	request  message
	params   toolParams
	stopWait context.CancelFunc
	state    atomic.Int32
	response chan message
}

// A call leaves callHeld once, so it is never both withdrawn and run.
const (
	callHeld = iota
	callWithdrawn
	callRunning
)

type toolParams struct {
	Name      string         `json:"name"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
	Rest      jsontext.Value `json:",embed"`
}

// withdraw reports whether the server has not seen the call, and now never will.
func (c *toolCall) withdraw() bool {
	c.stopWait()
	return c.state.CompareAndSwap(callHeld, callWithdrawn)
}

func (c *toolCall) answer(response message) {
	if c.state.Load() != callRunning {
		return
	}
	select {
	case c.response <- response:
	default: // a second answer
	}
}

func (r *relay) withdraw(key string) bool {
	call := r.call(key)
	return call != nil && call.withdraw()
}

func (r *relay) hold(ctx context.Context, request message) {
	if !request.isRequest() {
		r.toClient(failure(nil, codeInvalidRequest, "a tool call needs an id"))
		return
	}
	call := &toolCall{request: request, response: make(chan message, 1)}
	// Some servers ignore the case of names. Reading it their way finds "Name" beside "name".
	if err := json.Unmarshal(request.Params, &call.params, json.MatchCaseInsensitiveNames(true)); err != nil {
		r.toClient(failure(request.ID, codeInvalidParams, "the tool call cannot be read: "+err.Error()))
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closing {
		return
	}
	ctx, call.stopWait = context.WithCancel(ctx)
	r.calls[idKey(request.ID)] = call
	tool := client.ToolCall{Server: r.serverName(), ToolName: call.params.Name, Arguments: []byte(call.params.Arguments)}
	r.working.Go(func() {
		defer call.stopWait()
		reply := r.gate(ctx, call, tool)
		r.mu.Lock()
		delete(r.calls, idKey(request.ID))
		r.mu.Unlock()
		if call.state.Load() != callWithdrawn {
			r.toClient(reply)
		}
	})
}

// gate takes a call through ask, wait, claim, run and report, and returns the client's answer.
func (r *relay) gate(ctx context.Context, call *toolCall, tool client.ToolCall) message {
	if kind := call.params.Arguments.Kind(); kind == 0 || kind == 'n' {
		tool.Arguments = []byte("{}")
	}
	session := client.Call{SessionID: r.SessionID, RequestedBy: r.RequestedBy, AcceptsEdits: true}
	permit, arguments, err := r.Gate.AuthorizeTool(ctx, session, tool)
	if err != nil {
		return refusal(call.request, err)
	}
	if permit.Changed {
		call.params.Arguments = jsontext.Value(arguments)
	}
	response, err := r.run(ctx, call)
	if err != nil {
		response = failure(call.request.ID, codeInternal, err.Error())
	}

	released, redacted, err := r.Gate.Report(ctx, session, resultOf(response, tool.ToolName, permit.ActionID))
	switch {
	case err != nil:
		return refusal(call.request, err)
	case redacted && response.Error != nil:
		return failure(call.request.ID, codeInternal, released.Error)
	case redacted:
		response.Result = jsontext.Value(released.Response)
	}
	if notice := permit.Notice(); notice != "" && response.Error == nil {
		response.Result = withText(response.Result, notice)
	}
	return response
}

func (r *relay) run(ctx context.Context, call *toolCall) (message, error) {
	if ctx.Err() != nil || !call.state.CompareAndSwap(callHeld, callRunning) {
		return message{}, errors.New("the caller had left, so the tool was not run")
	}
	request := call.request
	request.Params = encode(call.params)
	// From here on the result must be recorded, whether or not the caller stays for it.
	if err := r.upstream.send(context.WithoutCancel(ctx), request); err != nil {
		return message{}, err
	}
	select {
	case response := <-call.response:
		return response, nil
	case <-r.ended:
		if len(call.response) > 0 {
			return <-call.response, nil
		}
		return message{}, fmt.Errorf("the MCP server did not answer, so the tool may or may not have run: %w", r.cause)
	}
}

func resultOf(response message, tool, actionID string) client.ToolResult {
	result := client.ToolResult{ToolName: tool, ActionID: actionID}
	if response.Error != nil {
		result.Error = cmp.Or(textField(response.Error, "message"), "The MCP server answered with an error.")
		return result
	}
	result.Response = wellFormed(response.Result)
	if field(response.Result, "isError").Kind() == 't' {
		result.Error = "The tool reported an error."
	}
	return result
}

// refusal is a tool result rather than a protocol error, so that the model reads it.
func refusal(request message, why error) message {
	result := jsontext.Value(`{"isError":true}`)
	if protocolOf(request) != "" {
		result = jsontext.Value(`{"isError":true,"resultType":"complete"}`)
	}
	return message{Version: "2.0", ID: request.ID, Result: withText(result, why.Error())}
}

// protocolOf returns the version that a message names, as each does from 2026-07-28 on.
func protocolOf(m message) string {
	return textField(m.Params, "_meta", "io.modelcontextprotocol/protocolVersion")
}

func withText(result jsontext.Value, text string) jsontext.Value {
	var parts struct {
		Content []jsontext.Value `json:"content"`
		Rest    jsontext.Value   `json:",embed"`
	}
	if json.Unmarshal(result, &parts, lenient) != nil {
		return result
	}
	parts.Content = append(parts.Content, encode(map[string]string{"type": "text", "text": text}))
	return encode(parts)
}
