package agent

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// routingHeaders repeats parts of a message in headers, which servers demand
// from protocol 2026-07-28 on. A tool's schema says which arguments to repeat.
type routingHeaders struct {
	schemas sync.Map // tool name → argumentSchema
}

type argumentSchema struct {
	Header     string                    `json:"x-mcp-header"`
	Properties map[string]argumentSchema `json:"properties"`
}

func (h *routingHeaders) learn(toolList jsontext.Value) {
	for _, tool := range toolsIn(toolList) {
		var schema argumentSchema
		if json.Unmarshal(field(tool, "inputSchema"), &schema, lenient) == nil {
			h.schemas.Store(textField(tool, "name"), schema)
		}
	}
}

func (h *routingHeaders) of(m message) http.Header {
	protocol := protocolOf(m)
	if protocol == "" {
		return nil
	}
	header := http.Header{protocolHeader: {protocol}, "Mcp-Method": {m.Method}}
	name := cmp.Or(textField(m.Params, "name"), textField(m.Params, "uri"), textField(m.Params, "taskId"))
	if name != "" {
		header.Set("Mcp-Name", headerValue(name))
	}
	if schema, ok := h.schemas.Load(name); ok && m.callsTool() {
		schema.(argumentSchema).repeat(field(m.Params, "arguments"), header)
	}
	return header
}

func (s argumentSchema) repeat(value jsontext.Value, header http.Header) {
	switch kind := value.Kind(); {
	case kind == '{':
		for name, property := range s.Properties {
			if property.Header != "" || property.Properties != nil {
				property.repeat(field(value, name), header)
			}
		}
	case s.Header == "":
	case kind == '"':
		header.Set("Mcp-Param-"+s.Header, headerValue(textField(value)))
	case kind == '0' || kind == 't' || kind == 'f':
		header.Set("Mcp-Param-"+s.Header, string(value))
	}
}

// headerValue wraps text that a header cannot carry as it is.
func headerValue(text string) string {
	unprintable := func(r rune) bool { return r < ' ' || r > '~' }
	if strings.ContainsFunc(text, unprintable) || text != strings.TrimSpace(text) || strings.HasPrefix(text, "=?base64?") {
		return "=?base64?" + base64.StdEncoding.EncodeToString([]byte(text)) + "?="
	}
	return text
}
