package search

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Needle finds text in canonical JSON, in any letter case. It holds each way in which the text could stand there.
type Needle [][]byte

// NewNeedle looks for text inside a string, and also as a piece of indented JSON, such as people copy from a record's page.
func NewNeedle(text string) Needle {
	text = strings.ToLower(cmp.Or(strings.TrimSpace(text), text))
	quoted, _ := jsontext.AppendQuote(nil, text) // invalid UTF-8 is replaced, as it is nowhere to be found
	n := Needle{quoted[1 : len(quoted)-1]}
	if strings.ContainsAny(text, `"\`) {
		n = append(n, compact(text, false), compact(text, true))
	}
	return n
}

// compact drops the space between the tokens of a piece of JSON, which may start within a string.
func compact(text string, inString bool) (out []byte) {
	escaped := false
	for _, c := range []byte(text) {
		switch {
		case escaped:
			escaped = false
		case c == '\\':
			escaped = true
		case c == '"':
			inString = !inString
		case !inString && strings.IndexByte(" \t\r\n", c) >= 0:
			continue
		}
		out = append(out, c)
	}
	return out
}

// In reports whether record holds the text.
func (n Needle) In(record []byte) bool {
	record = bytes.ToLower(record)
	return slices.ContainsFunc(n, func(spelling []byte) bool { return bytes.Contains(record, spelling) })
}
