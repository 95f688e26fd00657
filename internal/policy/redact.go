package policy

import (
	"bytes"
	"slices"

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
				return pointsAt(wanted, path[1:]) || len(wanted) > 0 && wanted[0] == payload && pointsAt(wanted, path)
			})
		},
		Cover: func([]string, jsontext.Value) (string, bool) { return ru.replacement, true },
		Text:  byPattern,
		Name:  byPattern,
	}
}

func pointsAt(pointer, path []string) bool {
	return slices.EqualFunc(pointer, path, func(want, got string) bool { return want == "*" || want == got })
}
