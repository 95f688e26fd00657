// Package jsontree reads JSON for people: it keeps the order of members and the digits of numbers.
package jsontree

import (
	"iter"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/rewrite"
)

// Value is parsed JSON.
type Value struct {
	Name    string // in its object, or its position in its array, from 1
	Kind    jsontext.Kind
	Text    string // a string's content, or a literal as it was written
	Members []Value
}

// Past these limits JSON is taken as one text: a tree would cost far more
// than its input, and nobody could read it.
const (
	MaxValues = 20_000
	MaxDepth  = 24
)

// Lenient reads a response as it came, even where we would have refused it as input.
var Lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// Parse returns raw as a tree, or as one string if it is not JSON or is past the limits.
func Parse(raw []byte) Value { return new(reader).parse(raw, 0) }

// ParseContent is Parse for what a tool returned: JSON inside a string is read too.
func ParseContent(text string) Value { return (&reader{unpack: true}).parse([]byte(text), 0) }

type reader struct {
	unpack bool
	values int
}

func (r *reader) parse(raw []byte, depth int) Value {
	if jsontext.Value(raw).IsValid(Lenient) {
		dec := rewrite.NewDecoder(raw)
		defer rewrite.Decoders.Put(dec)
		if v, ok := r.read(dec, depth); ok {
			return v
		}
	}
	return Value{Kind: '"', Text: string(raw)}
}

func (r *reader) read(dec *jsontext.Decoder, depth int) (v Value, ok bool) {
	token, err := dec.ReadToken()
	if r.values++; err != nil || r.values > MaxValues || depth > MaxDepth {
		return v, false
	}
	if v.Kind = token.Kind(); v.IsScalar() {
		v.Text = token.String()
		if r.unpack && v.Kind == '"' && Opens(v.Text) {
			return r.parse([]byte(v.Text), depth), true
		}
		return v, true
	}
	for dec.PeekKind() != '}' && dec.PeekKind() != ']' {
		var name string
		if v.Kind == '[' {
			name = strconv.Itoa(len(v.Members) + 1)
		} else if token, err = dec.ReadToken(); err == nil {
			name = token.String()
		}
		member, ok := r.read(dec, depth+1)
		if !ok {
			return v, false
		}
		member.Name = name
		if v.Members == nil {
			v.Members = make([]Value, 0, 4)
		}
		v.Members = append(v.Members, member)
	}
	_, err = dec.ReadToken()
	return v, err == nil
}

// Opens reports whether text begins as an object or an array does.
func Opens(text string) bool {
	text = strings.TrimSpace(text)
	return strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")
}

// IsScalar reports whether v is neither an object nor an array.
func (v Value) IsScalar() bool { return v.Kind != '{' && v.Kind != '[' }

// Member returns the first member with one of names.
func (v Value) Member(names ...string) (Value, bool) {
	for _, name := range names {
		for _, member := range v.Members {
			if member.Name == name {
				return member, true
			}
		}
	}
	return Value{}, false
}

// PathTo returns the JSON pointer of the member at position i, given v's own.
func (v Value) PathTo(i int, own string) string {
	token := v.Members[i].Name
	if v.Kind == '[' {
		token = strconv.Itoa(i)
	}
	return string(jsontext.Pointer(own).AppendToken(token))
}

// All yields v and everything in it, outermost first.
func (v Value) All() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for queue := []Value{v}; len(queue) > 0 && yield(queue[0]); {
			queue = append(queue[1:], queue[0].Members...)
		}
	}
}

// JSON writes v again, without white space.
func (v Value) JSON() []byte { return v.appendTo(nil) }

func (v Value) appendTo(out []byte) []byte {
	if v.Kind == '"' {
		out, _ = jsontext.AppendQuote(out, v.Text) // invalid UTF-8 becomes U+FFFD
		return out
	}
	if v.IsScalar() {
		return append(out, v.Text...)
	}
	out = append(out, byte(v.Kind))
	for i, member := range v.Members {
		if i > 0 {
			out = append(out, ',')
		}
		if v.Kind == '{' {
			out, _ = jsontext.AppendQuote(out, member.Name)
			out = append(out, ':')
		}
		out = member.appendTo(out)
	}
	if v.Kind == '{' {
		return append(out, '}')
	}
	return append(out, ']')
}
