package agent

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/client"
)

// Hosts are the coding agents that the hook serves, by their name on the command line.
var Hosts = map[string]*Host{"claude-code": &claudeCode, "codex": &codex, "gemini": &gemini}

// Host is a coding agent that runs hooks.
type Host struct {
	Name, Title string
	// AfterInstall is what its user must still do before the hook runs.
	AfterInstall string

	stages map[string]stage // by the name of the event
	// settingsFile is where the user's own hooks are kept.
	settingsFile func(home string) string
	// takesComments says that the host reads that file even with comments in it.
	takesComments bool
	// handler is the entry in that file that runs command.
	handler func(command string, timeout time.Duration) map[string]any

	// project returns the folder that the session was started in.
	project func(hookEvent) string
	// prompts reports whether a reply can put a question to the user.
	prompts func(hookEvent) bool
	// turn reads one line of the transcript. Its text is empty for anything but a message.
	turn func(line []byte) client.Turn
	// forkedFrom returns the sessions that a fork may have been copied from, the likeliest first.
	forkedFrom func(hookEvent) []string
	// toolOf returns the tool's own name, if the event is about a tool of that MCP server.
	toolOf func(event hookEvent, server string) (string, bool)
	// result returns what the model would be shown of a tool's result.
	result func(hookEvent) (response jsontext.Value, failure string)

	// noticeComesLate says that only the reply to a result can add words for the model.
	noticeComesLate bool

	callReply   func(hookEvent, callRuling) hookReply
	resultReply func(hookEvent, resultRuling) hookReply
}

// stage is what an event is about.
type stage int

const (
	beforeCall   stage = iota + 1
	beforeInline       // a command in a skill's text: it cannot be changed, and has no result event
	beforePrompt
	afterCall
	afterFailure // the model is shown the error, whatever the reply
	afterBatch   // the results of a turn, as the model is about to see them
	sessionStart
	interrupt
)

// callRuling is what became of a call. Its zero value is no objection.
type callRuling struct {
	refusal  string         // for the model
	approval string         // for the user: a reviewer has said yes
	question string         // for the user, who must say yes
	input    jsontext.Value // what to run instead
	notice   string         // for the model, beside the result
}

// resultRuling is what the model may see of a result. Its zero value is all of it.
type resultRuling struct {
	withheld string             // what to say in its place
	redacted *client.ToolResult // what to show in its place
	notice   string             // for a host that could not pass it on before the call
}

// hookReply's zero value means no objection, which leaves the user's own permission prompts in force.
type hookReply struct {
	Decision   string     `json:"decision,omitempty"`
	Reason     string     `json:"reason,omitempty"`
	Continue   *bool      `json:"continue,omitzero"`
	StopReason string     `json:"stopReason,omitempty"`
	ToUser     string     `json:"systemMessage,omitempty"`
	Output     hookOutput `json:"hookSpecificOutput,omitzero"`
}

type hookOutput struct {
	Event         string         `json:"hookEventName"`
	Permission    string         `json:"permissionDecision,omitempty"`
	Reason        string         `json:"permissionDecisionReason,omitempty"`
	UpdatedInput  jsontext.Value `json:"updatedInput,omitzero"`
	ToolInput     jsontext.Value `json:"tool_input,omitzero"` // Gemini's name for it
	UpdatedOutput jsontext.Value `json:"updatedToolOutput,omitzero"`
	Context       string         `json:"additionalContext,omitempty"`
}

// replyWith names the event in an output that says anything.
func replyWith(event hookEvent, output hookOutput) hookReply {
	if output.Permission+output.Context == "" && output.UpdatedInput == nil && output.ToolInput == nil && output.UpdatedOutput == nil {
		return hookReply{}
	}
	output.Event = event.Name
	return hookReply{Output: output}
}

// replyInWords serves a host that replaces a result only by refusing it, with a reason that the model reads.
func replyInWords(event hookEvent, ruling resultRuling, refuse string) hookReply {
	switch {
	case ruling.withheld != "":
		return hookReply{Decision: refuse, Reason: paragraphs(ruling.withheld, ruling.notice)}
	case ruling.redacted != nil:
		const preface = "Countersign: the action ran, so do not repeat it. This is its result, with parts redacted by policy."
		return hookReply{Decision: refuse, Reason: paragraphs(preface, resultText(ruling.redacted.Response), ruling.redacted.Error, ruling.notice)}
	}
	return replyWith(event, hookOutput{Context: ruling.notice})
}

func never(hookEvent) bool { return false }

func toolResponse(event hookEvent) (jsontext.Value, string) { return event.ToolResponse, event.Error }
