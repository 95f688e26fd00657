package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/client"
)

type toolParams struct {
	Name      string         `json:"name"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
	// Of a later round: the answers that the server asked for, and the state that it handed out.
	InputResponses map[string]jsontext.Value `json:"inputResponses,omitzero"`
	RequestState   string                    `json:"requestState,omitzero"`
	Rest           jsontext.Value            `json:",embed"`
}

// readParams ignores the case of names, as some servers do, and so finds "Name" beside "name".
func readParams(request message, params any) (refused *message) {
	if err := json.Unmarshal(request.Params, params, json.MatchCaseInsensitiveNames(true)); err != nil {
		return new(failure(request.ID, codeInvalidParams, request.Method+" cannot be read: "+err.Error()))
	}
	return nil
}

// callTool takes a call through ask, wait, claim, run and report, and returns the client's answer.
func (r *relay) callTool(ctx context.Context, x *exchange) message {
	var params toolParams
	if refused := readParams(x.request, &params); refused != nil {
		return *refused
	}
	if refused := r.learnName(ctx, x); refused != nil {
		return *refused
	}
	tool := client.ToolCall{Server: r.serverName(), ToolName: params.Name, Arguments: []byte(params.Arguments)}
	if kind := params.Arguments.Kind(); kind == 0 || kind == 'n' {
		tool.Arguments = []byte("{}")
	}
	key := roundKey(tool, params.RequestState)
	if call, ran := x.from.results.find(key); ran {
		call.response.ID = x.request.ID
		return r.releaseOrHold(ctx, x, key, call)
	}
	var err error
	call, goesOn := x.from.rounds.take(key)
	if goesOn {
		call.permit, err = x.from.gate.Recheck(ctx, call.permit)
	} else {
		call, err = r.permit(ctx, x.from, tool)
		params.InputResponses, params.RequestState = nil, "" // nobody has reviewed them, so the call begins at its beginning
	}
	if err != nil {
		return refusal(x.request, err)
	}
	if call.permit.Changed {
		params.Arguments = call.arguments
	}
	if r.Team != nil {
		maps.DeleteFunc(params.InputResponses, func(_ string, answer jsontext.Value) bool { return field(answer, "roots") != nil })
	}
	x.request.Params = encode(params)

	response := r.response(ctx, x)
	switch task := taskOf(response.Result); {
	case response.challenge != nil: // the server did nothing, and the client will sign in and call again
		x.from.rounds.keep(roundKey(tool, params.RequestState), call, roundLifetime)
	case textField(response.Result, "resultType") == "input_required" && !hasContent(response.Result):
		x.from.rounds.keep(roundKey(tool, textField(response.Result, "requestState")), call, roundLifetime)
	case task != "" && !hasContent(response.Result):
		x.from.tasks.keep(task, permitted{session: call.session, tool: call.tool, permit: call.permit}, taskLifetime)
		response.Result = r.releaseTask(ctx, x.from, task, response.Result)
	default:
		call.response = response
		return r.releaseOrHold(ctx, x, roundKey(tool, ""), call)
	}
	return response
}

// releaseOrHold keeps a result whose reviewer has yet to decide, for the same call to collect.
func (r *relay) releaseOrHold(ctx context.Context, x *exchange, key string, call permitted) message {
	reply, err := r.release(ctx, x.from, call, call.response)
	switch why, _ := errors.AsType[*client.Refusal](err); {
	case why == nil || why.Outcome == client.AlreadyClaimed:
		x.from.results.take(key)
	case why.Outcome != client.StillWaiting:
		// One that is held stays, or the next attempt to collect it would run the action again.
	case x.from.results.others(key) < maxHeldResults:
		x.from.results.keep(key, call, roundLifetime)
		err = fmt.Errorf("Countersign: the action ran, and its result waits for a reviewer. "+ //nolint:staticcheck // it is for the model
			"Call again with the same arguments to collect it; the action will not run again. Request: %s", why.Request.URL)
	}
	return orRefusal(x.request, call, reply, err)
}

func hasContent(result jsontext.Value) bool {
	return len(field(result, "content")) > len("null") || field(result, "structuredContent") != nil
}

func (r *relay) permit(ctx context.Context, from caller, tool client.ToolCall) (call permitted, err error) {
	call = permitted{session: r.Handovers.takeOver(tool, from.session), tool: tool.ToolName}
	call.session.AcceptsEdits = true
	call.permit, call.arguments, err = from.gate.AuthorizeTool(ctx, call.session, tool)
	return call, err
}

// release reports a tool's response, and returns what the client may see of it.
func (r *relay) release(ctx context.Context, from caller, call permitted, response message) (message, error) {
	released, redacted, err := from.gate.Report(ctx, call.session, resultOf(response, call.tool, call.permit.ActionID))
	switch {
	case err != nil:
		return message{}, err
	case !redacted:
	case response.Error != nil:
		response.Error = withField(errorOf(codeInternal, released.Error), field(response.Error, "code"), "code")
		if data := jsontext.Value(released.Response); data != nil && data.Kind() != 'n' {
			response.Error = withField(response.Error, data, "data")
		}
	default:
		response.Result = jsontext.Value(released.Response)
		// A client throws away a result that breaks its schema, unless it is an error.
		if structured := field(response.Result, "structuredContent"); !r.fitsOutput(call.tool, structured) {
			response.Result = withText(withField(withField(response.Result, nil, "structuredContent"), encode(true), "isError"),
				"Countersign: the action ran, so do not repeat it. Redacted, its result no longer fits its schema: "+string(structured))
		}
	}
	return response, nil
}

// orRefusal is what release returned, as the answer to request, with the permit's notice.
func orRefusal(request message, call permitted, reply message, withheld error) message {
	if withheld != nil {
		reply = refusal(request, withheld)
	}
	switch notice := call.permit.Notice(); {
	case notice == "":
	case reply.Error != nil:
		reply.Error = withField(reply.Error, encode(textField(reply.Error, "message")+"\n"+notice), "message")
	default:
		reply.Result = withText(reply.Result, notice)
	}
	return reply
}

func resultOf(response message, tool, actionID string) client.ToolResult {
	result := client.ToolResult{ToolName: tool, ActionID: actionID}
	if response.Error != nil {
		result.Error = cmp.Or(textField(response.Error, "message"), "The MCP server answered with an error.")
		if data := field(response.Error, "data"); data != nil {
			result.Response = wellFormed(data)
		}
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
	if field(request.Params, "task") != nil { // such a client takes nothing but a task or an error
		return message{Version: "2.0", ID: request.ID, Error: errorOf(codeInternal, why.Error())}
	}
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
