package agent

import (
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/client"
)

// A call to an MCP server that is behind the proxy passes the hook too. The
// hook leaves it to the proxy, which always asks. It leaves only a note, so
// that a proxy on this machine asks in the same session, with the conversation.

// handoverLifetime allows for the host's own prompt, which comes between the two.
const handoverLifetime = 10 * time.Minute

type handover struct {
	Call client.Call
	At   time.Time
}

// handoverNote ignores the punctuation of a tool's name, which hosts rewrite.
func (s HookState) handoverNote(tool string, arguments []byte) note {
	return s.callNote("handover", strings.NewReplacer("_", "", "-", "", ".", "", "/", "").Replace(tool), canonical(arguments))
}

// proxiedNote is the note for the event's call, if its server is one of those behind a proxy.
func (h Hook) proxiedNote(event hookEvent) (_ note, proxied bool) {
	for _, server := range h.Proxied {
		if tool, ok := h.Host.toolOf(event, server); ok {
			return h.State.handoverNote(tool, event.ToolInput), true
		}
	}
	return "", false
}

func (h Hook) handOver(event hookEvent, to note) {
	if session, err := h.sessionOf(event); err == nil {
		_ = to.write(handover{h.describe(event, client.Call{SessionID: session, RequestedBy: h.RequestedBy}), time.Now()}) // the proxy asks regardless
	}
}

// takeOver returns the call as a hook described it, or else own.
func (s HookState) takeOver(tool client.ToolCall, own client.Call) client.Call {
	var left handover
	if s == "" || !s.handoverNote(tool.ToolName, tool.Arguments).take(&left) || time.Since(left.At) > handoverLifetime {
		return own
	}
	if own.RequestedBy != "" {
		left.Call.RequestedBy = own.RequestedBy
	}
	return left.Call
}

// doubleUnderscored is how Claude Code and Codex name a server's tool.
// A repository or a plugin can bring a server of the same name, which is behind no proxy.
func doubleUnderscored(event hookEvent, server string) (string, bool) {
	tool, ok := strings.CutPrefix(event.ToolName, "mcp__"+server+"__")
	return tool, ok && !strings.Contains(tool, "__") && event.MCPServer.Source != "project" && event.MCPServer.Source != "plugin"
}

// canonical is the same for every spelling of a JSON value. It keeps the digits of numbers.
func canonical(value []byte) string {
	text := jsontext.Value(value).Clone()
	_ = text.Format(jsontext.ReorderRawObjects(true)) // then as it came
	return string(text)
}
