package agent

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/plain"
)

// hookEvent is what a host sends. The hosts agree on the names of the members that they share.
type hookEvent struct {
	Name       string `json:"hook_event_name"`
	SessionID  string `json:"session_id"`
	Folder     string `json:"cwd"`
	Transcript string `json:"transcript_path"`
	Mode       string `json:"permission_mode"`
	Subagent   string `json:"agent_id"`
	PromptID   string `json:"prompt_id"`
	TurnID     string `json:"turn_id"`
	Prompt     string `json:"prompt"`
	Source     string `json:"source"` // how a session began, or who interrupted it

	ToolName     string         `json:"tool_name"`
	ToolUseID    string         `json:"tool_use_id"`
	ToolInput    jsontext.Value `json:"tool_input"`
	ToolResponse jsontext.Value `json:"tool_response"`
	Error        string         `json:"error"`
	Batch        []hookEvent    `json:"tool_calls"`
	MCPServer    struct {
		Source string `json:"source"` // where it is configured
	} `json:"mcp_server"`
	MCPContext struct {
		Server string `json:"server_name"`
		Tool   string `json:"tool_name"`
	} `json:"mcp_context"`

	stage stage
}

func (e hookEvent) turn() string { return cmp.Or(e.PromptID, e.TurnID) }

func (host *Host) readEvent(in io.Reader) (hookEvent, error) {
	var event hookEvent
	text := &io.LimitedReader{R: plain.Reader(in), N: audit.MaxBatchBytes + 1}
	err := json.UnmarshalRead(text, &event, jsontext.AllowInvalidUTF8(true))
	event.stage = host.stages[event.Name]
	asks := event.stage == beforeCall || event.stage == beforeInline
	switch {
	case text.N == 0:
		return event, fmt.Errorf("the event is larger than the limit of %d MiB", audit.MaxBatchBytes>>20)
	case err != nil:
		return event, fmt.Errorf("standard input is not a %s hook event: %w", host.Title, err)
	case asks && (event.SessionID == "" || event.ToolName == "" || event.ToolInput.Kind() != '{'):
		return event, fmt.Errorf("a %s event needs session_id, tool_name and the object tool_input", event.Name)
	case event.stage == 0 && (event.Name == "" || event.ToolName != ""):
		known := strings.Join(slices.Sorted(maps.Keys(host.stages)), ", ")
		return event, fmt.Errorf("hook_event_name is %q; the hook for %s answers %s", event.Name, host.Title, known)
	}
	return event, nil
}
