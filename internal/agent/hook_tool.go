package agent

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/client"
)

// openCall links a result to its call. Losing it must not stop the agent: the result is then reported without the link.
type openCall struct {
	ActionID string
	Notice   string `json:",omitempty"` // what the model has not been told yet
}

// openCallNote goes by the arguments where the host gives its calls no id.
func (h Hook) openCallNote(event hookEvent) note {
	id := event.ToolUseID
	if id == "" {
		id = canonical(event.ToolInput)
	}
	return h.State.callNote("open", event.SessionID, event.ToolName, id)
}

func (h Hook) beforeTool(ctx context.Context, event hookEvent) callRuling {
	if to, proxied := h.proxiedNote(event); proxied {
		h.handOver(event, to)
		return callRuling{}
	}
	ruling, actionID, err := h.authorize(ctx, event)
	if err != nil {
		refusal, ok := errors.AsType[*client.Refusal](err)
		if !ok {
			refusal = &client.Refusal{Outcome: client.Failed, Reason: err.Error()}
		}
		// Should the host run the tool regardless, its report will name the call that was refused.
		ruling, actionID = callRuling{refusal: refusal.Error()}, refusal.ActionID
	}
	open := openCall{ActionID: actionID}
	if h.Host.noticeComesLate {
		open.Notice = ruling.notice
	}
	if ruling.input != nil {
		event.ToolInput = ruling.input
	}
	_ = h.openCallNote(event).write(open)
	h.State.sweep()
	return ruling
}

func (h Hook) authorize(ctx context.Context, event hookEvent) (ruling callRuling, actionID string, _ error) {
	gate, call, err := h.open(event)
	if err != nil {
		return ruling, "", err
	}
	call = h.describe(event, call)
	call.AcceptsEdits = event.stage == beforeCall
	if event.stage == beforeCall && h.Host.prompts(event) {
		gate.Confirm = func(_ context.Context, _ client.Call, reason string) bool {
			ruling.question = "Countersign: " + cmp.Or(reason, "policy asks you to confirm this call.")
			return true // the host asks, once we have replied
		}
	}
	gate.OnWait = func(request client.Request) func() { return h.watch(ctx, gate, event, request) }

	permit, arguments, err := gate.AuthorizeTool(ctx, call, h.toolCall(event))
	if err != nil {
		return ruling, "", err
	}
	if permit.Changed && event.stage != beforeCall {
		const reason = "policy redacts part of it, and it cannot be changed here"
		return ruling, "", &client.Refusal{Outcome: client.Blocked, Reason: reason, ActionID: permit.ActionID}
	}
	if permit.Changed {
		ruling.input = jsontext.Value(arguments)
	}
	if permit.Request != nil {
		ruling.approval = "Countersign: approved by a reviewer. " + permit.Request.URL
	}
	ruling.notice = permit.Notice()
	return ruling, permit.ActionID, nil
}

// describe adds what tells a reviewer why the agent acts.
func (h Hook) describe(event hookEvent, call client.Call) client.Call {
	call.Evidence = client.Conversation(h.Host.readTranscript(event.Transcript))
	if event.Folder != "" {
		call.Summary = h.Host.Title + ", working in " + event.Folder
	}
	return call
}

// toolCall is the call as policy sees it.
func (h Hook) toolCall(event hookEvent) client.ToolCall {
	return client.ToolCall{ToolName: event.ToolName, Arguments: []byte(event.ToolInput), Context: h.workContext(event)}
}

func (h Hook) afterTool(ctx context.Context, event hookEvent) (hookReply, error) {
	if left, proxied := h.proxiedNote(event); proxied && h.State != "" && !left.take(new(handover)) {
		return hookReply{}, nil // the proxy has taken the note, and reported the result in this session
	}
	var open openCall
	if kept := h.openCallNote(event); kept.read(&open) && !slices.Contains(reportsLater, event.ToolName) {
		kept.remove()
	}
	response, failure := h.Host.result(event)
	result := client.ToolResult{ToolName: event.ToolName, ActionID: open.ActionID, Error: failure, AlreadySeen: event.stage == afterFailure}
	if response != nil {
		result.Response = wellFormed(response)
	}
	gate, call, err := h.open(event)
	if err != nil {
		return hookReply{}, err
	}
	ruling := resultRuling{notice: open.Notice}
	switch released, changed, err := gate.Report(ctx, call, result); {
	case err != nil:
		ruling.withheld = err.Error()
	case changed:
		ruling.redacted = &released
	}
	reply := h.Host.resultReply(event, ruling)
	h.expectDelivery(event, result, reply)
	return reply, nil
}
