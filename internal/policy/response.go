package policy

import (
	"strings"

	"github.com/countersign-desk/countersign/internal/rewrite"
)

// response returns what the tool answered or the context holds. Many tools answer with JSON in a string.
func (c Call) response() any {
	if !c.Reads() {
		return nil
	}
	return parsedIfJSON(c.fields[payloadField(c.Hook)])
}

func parsedIfJSON(value any) any {
	if text, ok := value.(string); ok && rewrite.HoldsJSON(text) {
		if inner, err := decode([]byte(text)); err == nil {
			return inner
		}
	}
	return value
}

// unwrapped returns what a tool has put in an MCP result: its structured content, or else its only text.
// Coding agents and frameworks report the result's list of parts alone. Any other value comes back as it is.
func unwrapped(response any) (data any, wrapped bool) {
	parts := response
	if result, ok := response.(map[string]any); ok {
		for name := range result {
			switch name {
			case "content", "structuredContent", "isError", "resultType", "_meta":
			default:
				return response, false
			}
		}
		if data := result["structuredContent"]; data != nil {
			return data, true
		}
		parts = result["content"]
	}
	if list, _ := parts.([]any); len(list) == 1 {
		part, _ := list[0].(map[string]any)
		if text, ok := part["text"].(string); ok && part["type"] == "text" {
			return parsedIfJSON(text), true
		}
	}
	return response, false
}

// wrappers lead to the data in an MCP result: a tool's, a resource's and a prompt's.
var wrappers = [][]string{
	{"structuredContent"}, {"content", "*", "text"}, {"content", "*", "resource", "text"},
	{"contents", "*", "text"},
	{"messages", "*", "content", "text"}, {"messages", "*", "content", "resource", "text"},
}

// withinWrapper returns the rest of a path that leads into what an MCP result wraps, or nil.
func withinWrapper(path []string) []string {
	if len(path) > 0 && strings.Trim(path[0], "0123456789") == "" { // the list of parts alone
		path = append([]string{"content"}, path...)
	}
	for _, wrapper := range wrappers {
		if len(path) > len(wrapper) && pointsAt(wrapper, path[:len(wrapper)]) {
			return path[len(wrapper):]
		}
	}
	return nil
}

func (s *scope) response() any {
	data, wrapped := unwrapped(s.call.response())
	s.wrapped = wrapped
	return data
}
