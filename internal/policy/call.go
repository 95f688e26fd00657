package policy

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/fault"
)

// MaxNamed is the limit on the records, and on the lineage ids, that one call names.
const MaxNamed = 10_000

// Call is a gate call whose input has been checked.
type Call struct {
	Hook        audit.Hook
	Agent       string
	RequestedBy string
	Input       []byte   // canonical and unmasked
	Groups      []string // of the requester, if they are verified
	Personal    bool     // it came with a person's credential, which their agent can read
	Masked      bool     // Input has been stored, and must not be masked again
	CanConfirm  bool     // the caller can ask the person at the keyboard

	Tool            string   // of a tool call or a response
	Server          string   // of an MCP tool call
	ActionID        string   // of a response: the call that it answers
	Failed          bool     // a response that reports an error
	AlreadySeen     bool     // a response that its model gets as it is, whatever the decision
	Source          string   // of a context injection
	Secret          string   // of a secret access
	Callee          string   // of an invocation, or of a response that names the agent it came from
	CalleeSessionID string   // "" for the caller's own session id
	LineageIDs      []string // of an output: the inputs that it names

	fields       map[string]any
	declared     audit.Level // the level that the caller gave the data
	records      []Record
	channel      string
	recipients   []string
	replayed     bool   // rebuilt from its audit record
	keptResponse string // of a replayed response: its masked text, as its session kept it
}

// ParseCall checks that input, which must be canonical JSON, is what the hook takes.
func ParseCall(hook audit.Hook, input []byte, agent, requestedBy string) (Call, error) {
	if hook == audit.SessionReset && (len(input) == 0 || string(input) == "null") {
		input = []byte("{}")
	}
	members, err := decodeInput(input)
	if fault.From(err) != nil {
		return Call{}, err
	}
	if err != nil || jsontext.Value(input).Kind() != '{' {
		return Call{}, fault.Invalid("invalid_input", "input must be a JSON object.").At("/input")
	}
	c := Call{Hook: hook, Agent: agent, RequestedBy: requestedBy, Input: input, fields: members}
	in := &form{hook: hook, at: "/input", members: members}
	switch hook {
	case audit.PreContextInjection:
		c.Source, c.declared, c.records = in.id("source"), in.declared(), in.records()
	case audit.PreToolCall:
		c.Tool = in.id("tool_name")
		in.object("arguments")
	case audit.MCPToolCall:
		c.Tool, c.Server = in.id("tool_name"), in.id("server")
		in.object("arguments")
	case audit.PostToolResponse:
		c.Tool, c.ActionID = in.id("tool_name"), in.optionalID("action_id")
		c.declared, c.records = in.declared(), in.records()
		c.Callee, c.CalleeSessionID = in.optionalID("callee_agent_id"), in.optionalID("callee_session_id")
		failure := members["error"]
		c.AlreadySeen = members["already_seen"] == true
		c.Failed = failure != nil && failure != false && failure != ""
	case audit.PreOutput:
		c.channel, c.recipients, c.LineageIDs = in.id("target_channel"), in.recipients(), in.ids("lineage_ids")
		c.records = in.records()
	case audit.SecretAccess:
		c.Secret = in.id("secret_name")
	case audit.AgentInvocation:
		c.Callee, c.CalleeSessionID = in.id("callee_agent_id"), in.optionalID("callee_session_id")
	case audit.SessionReset:
	default:
		return Call{}, fault.Invalid("invalid_input", "%.64q is not a hook type.", hook).At("/hook_type")
	}
	in.refuseMisnamedData()
	return c, in.err
}

// Reads reports whether the call brings data into the session.
func (c Call) Reads() bool {
	return c.Hook == audit.PreContextInjection || c.Hook == audit.PostToolResponse
}

// payloadField names the member of a hook's input that holds its data.
func payloadField(hook audit.Hook) string {
	switch hook {
	case audit.PreToolCall, audit.MCPToolCall:
		return "arguments"
	case audit.PostToolResponse:
		return "response"
	case audit.AgentInvocation:
		return "task"
	}
	return "content"
}
