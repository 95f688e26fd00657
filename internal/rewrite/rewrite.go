// Package rewrite replaces values in JSON, and leaves every other byte as it is.
package rewrite

import (
	"bytes"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/canon"
)

// maxEmbedding is how many layers of JSON inside strings are read as JSON; deeper ones are text.
const maxEmbedding = 4

// Decoders holds the decoders that are not in use.
var Decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// NewDecoder returns a decoder to put back into Decoders. It reads raw in place.
func NewDecoder(raw []byte) *jsontext.Decoder {
	d := Decoders.Get().(*jsontext.Decoder)
	d.Reset(bytes.NewBuffer(raw), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return d
}

// HoldsJSON reports whether text is a JSON object or array.
func HoldsJSON(text string) bool {
	trimmed := strings.TrimSpace(text)
	return trimmed != "" && (trimmed[0] == '{' || trimmed[0] == '[') &&
		jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// Rewriter replaces values in JSON, also in JSON inside strings, and leaves every other byte as it is.
type Rewriter struct {
	// Whole reports whether the value at path is replaced as one, by what Cover returns.
	Whole func(path []string) bool
	Cover func(path []string, value jsontext.Value) (string, bool)
	// Text rewrites any other string or number, and Name a member's name.
	Text func(path []string, text string) string
	Name func(path []string, name string) string

	path      []string
	layers    int
	renamed   bool
	number    bool
	following []byte
}

// InString reports whether the value being read is part of JSON inside a string.
func (w *Rewriter) InString() bool { return w.layers > 0 }

// InNumber reports whether the text being rewritten is that of a number.
func (w *Rewriter) InNumber() bool { return w.number }

// Following is the JSON after the string or number being rewritten.
func (w *Rewriter) Following() []byte { return w.following }

// splice is a document with some of its spans replaced.
type splice struct {
	raw, out []byte
	copied   int
}

// replace puts text, quoted, in the place of the size bytes that d has just read.
func (s *splice) replace(d *jsontext.Decoder, size int, text string) {
	end := int(d.InputOffset())
	s.out = append(s.out, s.raw[s.copied:end-size]...)
	s.out, _ = jsontext.AppendQuote(s.out, text) // invalid UTF-8 becomes U+FFFD
	s.copied = end
}

// document rewrites JSON. What does not parse is dropped, since it could not be checked.
func (w *Rewriter) document(raw []byte) []byte {
	d, s := NewDecoder(raw), &splice{raw: raw}
	defer Decoders.Put(d)
	switch err := w.value(d, s); {
	case err != nil:
		return []byte("null")
	case s.out == nil:
		return raw
	}
	return append(s.out, raw[s.copied:]...)
}

// InText rewrites a string, as JSON when it holds some.
func (w *Rewriter) InText(text string) string {
	if w.layers == maxEmbedding || !HoldsJSON(text) {
		return w.Text(w.path, text)
	}
	w.layers++
	defer func() { w.layers-- }()
	return string(w.document([]byte(text)))
}

func (w *Rewriter) value(d *jsontext.Decoder, s *splice) error {
	kind, whole := d.PeekKind(), len(w.path) > 0 && w.Whole(w.path)
	if !whole && (kind == '{' || kind == '[') {
		return w.container(d, s, kind)
	}
	value, err := d.ReadValue()
	switch {
	case err != nil:
		return err
	case whole:
		if text, ok := w.Cover(w.path, value); ok {
			s.replace(d, len(value), text)
		}
	case kind == '"' || kind == '0':
		before := TextOf(value)
		w.number, w.following = kind == '0', s.raw[d.InputOffset():]
		if after := w.InText(before); after != before {
			s.replace(d, len(value), after)
		}
	}
	return nil
}

func (w *Rewriter) container(d *jsontext.Decoder, s *splice, kind jsontext.Kind) error {
	if _, err := d.ReadToken(); err != nil {
		return err
	}
	last := len(w.path)
	w.path = append(w.path, "")
	defer func() { w.path = w.path[:last] }()
	for i := 0; d.PeekKind() != '}' && d.PeekKind() != ']'; i++ {
		if kind == '[' {
			w.path[last] = strconv.Itoa(i)
		} else if err := w.member(d, s, i); err != nil {
			return err
		}
		if err := w.value(d, s); err != nil {
			return err
		}
	}
	_, err := d.ReadToken()
	return err
}

// member reads the name of an object's i-th member into the path.
func (w *Rewriter) member(d *jsontext.Decoder, s *splice, i int) error {
	quoted, err := d.ReadValue()
	if err != nil {
		return err
	}
	name, last := TextOf(quoted), len(w.path)-1
	if after := w.Name(w.path[:last], name); after != name {
		name, w.renamed = after+" #"+strconv.Itoa(i+1), true // two names may now be alike
		s.replace(d, len(quoted), name)
	}
	w.path[last] = name
	return nil
}

// Canonical rewrites canonical JSON and keeps it canonical.
func (w *Rewriter) Canonical(raw []byte) []byte {
	out := jsontext.Value(w.document(raw))
	if w.renamed && out.Format(jsontext.ReorderRawObjects(true)) != nil {
		return []byte("null")
	}
	return out
}

// TextOf returns a string's text, or any other value's JSON.
func TextOf(value jsontext.Value) string {
	if value.Kind() != '"' {
		return string(value)
	}
	return canon.Text(value)
}
