// Package mask hides credentials in what is stored.
package mask

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/rewrite"
)

const (
	maskOpening = "⟦masked "
	// A caller's own text that opens like a mask is marked, so every mask in stored text is ours.
	forgedOpening = "⟦not a mask: masked "
	// Past this many bytes of pointers, Mask names the whole document instead.
	maxPointerBytes = 64 << 10
)

// Pattern matches each mask in text that has been through Mask or MaskText.
var Pattern = regexp.MustCompile(maskOpening + `[^⟦⟧]*⟧`)

// In reports whether masked text, or its JSON, hides anything.
func In(text string) bool { return strings.Contains(text, maskOpening) }

// maskOf stands in for a secret. It tells the reviewer when what it hides could be more than a credential.
func maskOf(secret string) string {
	var note string
	holds := func(syntax string) bool { return strings.Contains(secret, syntax) }
	if strings.ContainsAny(secret, " \t\r\n`;|<>") || holds("$(") || holds("&&") || holds("../") || strings.HasPrefix(secret, "/") {
		note = ", with spaces or shell syntax"
	}
	return fmt.Sprintf("%s%d characters%s⟧", maskOpening, utf8.RuneCountInString(secret), note)
}

// Masker hides credentials. The zero value knows the built-in names only.
type Masker struct{ secrets secretNames }

// New returns a Masker that also hides the fields named in add, and spares those in exempt.
func New(add, exempt []string) Masker {
	names := secretNames{}
	for i, name := range slices.Concat(add, exempt) {
		names[string(appendFolded(nil, name))] = i < len(add)
	}
	return Masker{names}
}

// MaskID hides a credential that stands in a record's id.
func (p Masker) MaskID(id string) string { return p.secrets.maskTokens(id) }

// Mask hides the credentials in canonical JSON. It returns canonical JSON, and
// the pointers of the values that hold a mask. Mask a value only once.
func (p Masker) Mask(canonical []byte) (masked []byte, pointers []string) {
	if p.secrets.plainlyClean(canonical) {
		return canonical, nil
	}
	m := p.newMasker()
	masked = m.Canonical(canonical)
	if m.pointerBytes > maxPointerBytes {
		return masked, []string{""}
	}
	return masked, m.pointers
}

// MaskText hides the credentials in free text, which may be JSON.
func (p Masker) MaskText(text string) string { return p.newMasker().InText(text) }

// plainlyClean is a quick look at canonical JSON, which spares most records
// the full walk. It reports false when in doubt.
func (s secretNames) plainlyClean(canonical []byte) bool {
	if bytes.Contains(canonical, []byte(maskOpening)) {
		return false
	}
	all, text := string(canonical), ""
	for start, end := range canon.Strings(canonical) {
		isName := labelsValue(text) || end < len(all) && all[end] == ':'
		if text = all[start+1 : end-1]; len(s) == 0 && isRecordField(text) {
			continue
		}
		if strings.IndexByte(text, '\\') >= 0 {
			if text = canon.Text(canonical[start:end]); strings.ContainsAny(text, "{[") {
				return false // it may hold JSON, with names of its own
			}
		}
		if isName && s.has(text) || s.maskTokens(text) != text {
			return false
		}
	}
	return true
}

// isRecordField knows the names that make up half of an audit record's strings, and that only policy can make secret.
func isRecordField(name string) bool {
	switch name {
	case "id", "timestamp", "hook_type", "session_id", "agent_id", "user_id", "decision", "reason", "input", "metadata", "correlation",
		"correlation_id", "execution_id", "rules_evaluated", "taint_before", "taint_after", "tool_name", "arguments", "target_channel":
		return true
	}
	return false
}

// labelsValue reports whether a member gives the name of the value beside it, as in lists of headers and variables.
func labelsValue(member string) bool {
	return member == "name" || member == "Name" || member == "key" || member == "Key"
}

type masker struct {
	rewrite.Rewriter
	secrets      secretNames
	outer        int      // the length of the path outside any string
	labelled     []string // the path of the last label that named a credential
	pointers     []string
	pointerBytes int
}

func (p Masker) newMasker() *masker {
	m := &masker{secrets: p.secrets}
	m.Whole, m.Cover, m.Text, m.Name = m.isSecret, m.coverSecret, m.maskValue, m.maskTokens
	return m
}

func (m *masker) isSecret(path []string) bool {
	if !m.InString() {
		m.outer = len(path)
	}
	last := len(path) - 1
	isLabelled := len(m.labelled) == len(path) && strings.EqualFold(path[last], "value") && slices.Equal(m.labelled[:last], path[:last])
	return isLabelled || m.secrets.has(path[last])
}

func (m *masker) maskValue(path []string, text string) string {
	if len(path) > 0 && labelsValue(path[len(path)-1]) && m.secrets.has(text) {
		m.labelled = slices.Clone(path)
	}
	return m.maskTokens(path, text)
}

func (m *masker) coverSecret(path []string, value jsontext.Value) (string, bool) {
	switch string(value) {
	case "null", "true", "false", `""`, "[]", "{}":
		return "", false
	}
	m.note(path)
	return maskOf(rewrite.TextOf(value)), true
}

func (m *masker) maskTokens(path []string, text string) string {
	masked := m.secrets.maskTokens(strings.ReplaceAll(text, maskOpening, forgedOpening))
	if In(masked) {
		m.note(path)
	}
	return masked
}

// note keeps the pointer of a masked value, or of the string whose JSON holds it.
func (m *masker) note(path []string) {
	if m.pointerBytes > maxPointerBytes {
		return
	}
	if m.InString() {
		path = path[:m.outer]
	}
	var pointer jsontext.Pointer
	for _, name := range path {
		pointer = pointer.AppendToken(name)
	}
	m.pointerBytes += len(pointer) + 1
	if n := len(m.pointers); n == 0 || m.pointers[n-1] != string(pointer) {
		m.pointers = append(m.pointers, string(pointer))
	}
}
