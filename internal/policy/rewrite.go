package policy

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

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// newDecoder returns a decoder to put back into decoders. It reads raw in place.
func newDecoder(raw []byte) *jsontext.Decoder {
	d := decoders.Get().(*jsontext.Decoder)
	d.Reset(bytes.NewBuffer(raw), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return d
}

func holdsJSON(text string) bool {
	trimmed := strings.TrimSpace(text)
	return trimmed != "" && (trimmed[0] == '{' || trimmed[0] == '[') &&
		jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// rewriter replaces values in JSON, also in JSON inside strings, and leaves every other byte as it is.
type rewriter struct {
	// whole reports whether the value at path is replaced as one, by what cover returns.
	whole func(path []string) bool
	cover func(path []string, value jsontext.Value) (string, bool)
	// text rewrites any other string or number, and name a member's name.
	text func(path []string, text string) string
	name func(path []string, name string) string

	path    []string
	layers  int
	renamed bool
}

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
func (w *rewriter) document(raw []byte) []byte {
	d, s := newDecoder(raw), &splice{raw: raw}
	defer decoders.Put(d)
	switch err := w.value(d, s); {
	case err != nil:
		return []byte("null")
	case s.out == nil:
		return raw
	}
	return append(s.out, raw[s.copied:]...)
}

// inText rewrites a string, as JSON when it holds some.
func (w *rewriter) inText(text string) string {
	if w.layers == maxEmbedding || !holdsJSON(text) {
		return w.text(w.path, text)
	}
	w.layers++
	defer func() { w.layers-- }()
	return string(w.document([]byte(text)))
}

func (w *rewriter) value(d *jsontext.Decoder, s *splice) error {
	kind, whole := d.PeekKind(), len(w.path) > 0 && w.whole(w.path)
	if !whole && (kind == '{' || kind == '[') {
		return w.container(d, s, kind)
	}
	value, err := d.ReadValue()
	switch {
	case err != nil:
		return err
	case whole:
		if text, ok := w.cover(w.path, value); ok {
			s.replace(d, len(value), text)
		}
	case kind == '"' || kind == '0':
		before := textOf(value)
		if after := w.inText(before); after != before {
			s.replace(d, len(value), after)
		}
	}
	return nil
}

func (w *rewriter) container(d *jsontext.Decoder, s *splice, kind jsontext.Kind) error {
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
func (w *rewriter) member(d *jsontext.Decoder, s *splice, i int) error {
	quoted, err := d.ReadValue()
	if err != nil {
		return err
	}
	name, last := textOf(quoted), len(w.path)-1
	if after := w.name(w.path[:last], name); after != name {
		name, w.renamed = after+" #"+strconv.Itoa(i+1), true // two names may now be alike
		s.replace(d, len(quoted), name)
	}
	w.path[last] = name
	return nil
}

// canonical rewrites canonical JSON and keeps it canonical.
func (w *rewriter) canonical(raw []byte) []byte {
	out := jsontext.Value(w.document(raw))
	if w.renamed && out.Format(jsontext.ReorderRawObjects(true)) != nil {
		return []byte("null")
	}
	return out
}

// textOf returns a string's text, or any other value's JSON.
func textOf(value jsontext.Value) string {
	if value.Kind() != '"' {
		return string(value)
	}
	return canon.Text(value)
}
