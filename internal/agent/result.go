package agent

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// wellFormed replaces broken characters, which tools leave when they cut text
// short and which the gate would refuse. It is for results, never for arguments.
func wellFormed(result []byte) []byte {
	repaired := jsontext.Value(result).Clone()
	if repaired.Format(jsontext.AllowInvalidUTF8(true)) != nil {
		return result
	}
	return repaired
}

// resultText is a result as a model reads it: a string without its quotes, anything else as JSON.
func resultText(result []byte) string {
	if text, err := jsontext.AppendUnquote(nil, result); err == nil {
		return string(text)
	}
	return string(result)
}

// paragraphs joins those that are not empty.
func paragraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), "\n\n")
}
