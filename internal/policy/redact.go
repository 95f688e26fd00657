package policy

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/rewrite"
)

// redactBy applies a redact rule to the call's data, and reports whether it found anything.
func (v *Verdict) redactBy(ru *rule, c Call) bool {
	before := v.Input(c)
	after := ru.redactor(c).Canonical(before)
	if bytes.Equal(before, after) {
		return false
	}
	v.Redacted = after
	return true
}

// redactor touches only a call's data, never the members that say what is called or where it goes.
func (ru *rule) redactor(c Call) *rewrite.Rewriter {
	payload := payloadField(c.Hook)
	inData := func(path []string) bool { return len(path) > 0 && (path[0] == payload || path[0] == "error") }
	byPattern := func(path []string, text string) string {
		if inData(path) {
			for _, pattern := range ru.patterns {
				text = pattern.ReplaceAllLiteralString(text, ru.replacement)
			}
		}
		return text
	}
	return &rewrite.Rewriter{
		Whole: func(path []string) bool {
			if path[0] != payload || len(path) == 1 && c.Hook.CallsTool() { // arguments stay an object
				return false
			}
			// A pointer starts at the data, or at the input and names the data first.
			return slices.ContainsFunc(ru.paths, func(wanted []string) bool {
				if len(wanted) > 0 && wanted[0] == payload && reaches(c, wanted[1:], path[1:]) {
					return true
				}
				return reaches(c, wanted, path[1:])
			})
		},
		Cover: func([]string, jsontext.Value) (string, bool) { return ru.replacement, true },
		Text:  byPattern,
		Name:  byPattern,
	}
}

// reaches reports whether a pointer into the call's data names the place at path, or a copy of that place in an MCP result.
func reaches(c Call, pointer, path []string) bool {
	if pointsAt(pointer, path) {
		return true
	}
	inner := withinWrapper(path)
	return c.Reads() && len(inner) > 0 && (pointsAt(pointer, inner) || pointsAt(withinItem(pointer), withinItem(inner)))
}

// withinItem drops the steps by which one copy can differ from another: a server may structure a
// list as {"result": […]}, and give each of its items a text.
func withinItem(path []string) []string {
	if len(path) > 1 && path[0] == "result" {
		path = path[1:]
	}
	if len(path) > 1 && strings.Trim(path[0], "*0123456789") == "" {
		path = path[1:]
	}
	return path
}

func pointsAt(pointer, path []string) bool {
	return slices.EqualFunc(pointer, path, func(want, got string) bool { return want == "*" || want == got })
}
