package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

// ToolCall is the input of PRE_TOOL_CALL and, with Server, of MCP_TOOL_CALL.
type ToolCall struct {
	Server    string          `json:"server,omitempty"`
	ToolName  string          `json:"tool_name"`
	Arguments json.RawMessage `json:"arguments,omitzero"`
	// Context says where a coding agent works: its project, branch and links. The hooks fill it in.
	Context json.RawMessage `json:"context,omitzero"`
}

// ToolResult is the input of POST_TOOL_RESPONSE.
type ToolResult struct {
	ToolName string          `json:"tool_name"`
	ActionID string          `json:"action_id,omitempty"`
	Response json.RawMessage `json:"response"`
	Error    string          `json:"error,omitempty"`
	// AlreadySeen says that the model gets the result as it is, so that no decision on it can be enforced.
	AlreadySeen bool `json:"already_seen,omitzero"`
}

type permitKey struct{}

// PermitOf returns, inside a function that Run calls, the permit that it runs on.
// Pass its Notice on to the model.
func PermitOf(ctx context.Context) Permit {
	permit, _ := ctx.Value(permitKey{}).(Permit)
	return permit
}

// Run calls fn at most once, and only with permission. call names the session and
// may carry evidence; Run fills in its input. fn gets the arguments as they were
// permitted, so after any redaction or edit. The error is fn's own or a *Refusal.
func Run[A, R any](ctx context.Context, c *Client, call Call, tool string, args A, fn func(context.Context, A) (R, error)) (R, error) {
	var none R
	arguments, err := encode(args)
	if err != nil {
		return none, failed(err, nil)
	}
	permit, arguments, err := c.AuthorizeTool(ctx, call, ToolCall{ToolName: tool, Arguments: arguments})
	if err != nil {
		return none, err
	}
	var permitted A
	if err := decode(arguments, &permitted); err != nil {
		return none, failed(fmt.Errorf("the permitted arguments do not fit the tool: %w", err), permit.Request)
	}

	value, toolErr := fn(context.WithValue(ctx, permitKey{}, permit), permitted)

	result := ToolResult{ToolName: tool, ActionID: permit.ActionID}
	if toolErr != nil {
		result.Error = toolErr.Error()
	}
	if result.Response, err = encode(value); err != nil {
		result.Response, _ = encode(fmt.Sprint(value)) // a string always encodes
	}
	released, changed, err := c.Report(ctx, call, result)
	if err != nil {
		return none, err
	}
	if !changed {
		return value, toolErr
	}
	var redacted R
	if err := decode(released.Response, &redacted); err != nil {
		return none, withheld(failed(fmt.Errorf("the redacted result does not fit its type: %w", err), nil))
	}
	if released.Error != result.Error {
		toolErr = errors.New(released.Error)
	}
	return redacted, toolErr
}

// AuthorizeTool is Authorize for a tool call. It also returns the arguments to run with.
func (c *Client) AuthorizeTool(ctx context.Context, call Call, tool ToolCall) (Permit, json.RawMessage, error) {
	var err error
	if call.Input, err = encode(tool); err != nil {
		return Permit{}, nil, failed(err, nil)
	}
	if tool.Server != "" {
		call.HookType = "MCP_TOOL_CALL"
	}
	permit, err := c.Authorize(ctx, call)
	if err != nil || !permit.Changed {
		return permit, tool.Arguments, err
	}
	var permitted ToolCall
	if err := decode(permit.Input, &permitted); err != nil {
		return Permit{}, nil, failed(err, permit.Request)
	}
	return permit, permitted.Arguments, nil
}

// Report records what a tool returned, in the session of call, even after ctx has
// ended. It returns the result that the model may see and whether policy changed
// it, or a *Refusal when the model may not see it.
func (c *Client) Report(ctx context.Context, call Call, result ToolResult) (released ToolResult, changed bool, err error) {
	report := Call{HookType: "POST_TOOL_RESPONSE", SessionID: call.SessionID, RequestedBy: call.RequestedBy, Correlation: call.Correlation}
	ask := func(result ToolResult) (Answer, error) {
		var err error
		if report.Input, err = encode(result); err != nil {
			return Answer{}, err
		}
		return c.Ask(context.WithoutCancel(ctx), report)
	}
	answer, err := ask(result)
	if problem, ok := errors.AsType[*Problem](err); ok && (problem.Status == http.StatusBadRequest || problem.Status == http.StatusRequestEntityTooLarge) {
		// The result is too large or malformed to record. That the tool ran must still be on file.
		_, again := ask(ToolResult{ToolName: result.ToolName, ActionID: result.ActionID, Error: "The result could not be recorded: " + problem.Detail})
		err = errors.Join(err, again)
	}
	if err != nil {
		return ToolResult{}, false, withheld(failed(err, nil))
	}
	permit, err := c.Settle(ctx, report, answer)
	if err != nil {
		return ToolResult{}, false, withheld(err)
	}
	if !permit.Changed {
		return result, false, nil
	}
	if err := decode(permit.Input, &released); err != nil {
		return ToolResult{}, false, withheld(failed(err, nil))
	}
	return released, true, nil
}

func withheld(err error) error {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		refusal.Ran = true
	}
	return err
}
