package canon

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/fault"
)

var (
	errSyntax    = errors.New("malformed JSON")
	keepIntegers = jsontext.CanonicalizeRawInts(false)
)

// formatter sorts members and drops space in one pass, where jsontext takes two and three times as long.
// It copies what can be spelled in one way only, and has jsontext spell every other string and number.
type formatter struct {
	raw      []byte
	at       int
	maxDepth int
	out      []byte
	members  []member // of the objects that are open
	order    []*member
	scratch  jsontext.Value
}

type member struct {
	key      []byte // sorts as the name does
	from, to int    // in out
}

var formatters = sync.Pool{New: func() any { return new(formatter) }}

// appendFormatted returns errSyntax for anything that jsontext refuses too, and a fault for the rest.
func appendFormatted(out, raw []byte, maxDepth int) (jsontext.Value, error) {
	const worthKeeping = 64 << 10
	f, _ := formatters.Get().(*formatter)
	f.raw, f.at, f.maxDepth, f.out, f.members = raw, 0, maxDepth, out, f.members[:0]
	err := f.value(0)
	if f.peek(); err == nil && f.at < len(raw) {
		err = errSyntax
	}
	out = f.out
	if f.raw, f.out = nil, nil; len(raw) <= worthKeeping {
		formatters.Put(f)
	}
	return out, err
}

// peek passes over space, and returns the next byte, or 0 at the end.
func (f *formatter) peek() byte {
	for ; f.at < len(f.raw); f.at++ {
		if c := f.raw[f.at]; c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

// take copies c, if it comes next.
func (f *formatter) take(c byte) bool {
	if f.peek() != c {
		return false
	}
	f.out, f.at = append(f.out, c), f.at+1
	return true
}

func (f *formatter) value(depth int) error {
	switch c := f.peek(); {
	case c == '"':
		_, err := f.text()
		return err
	case c != '{' && c != '[':
		return f.scalar()
	case depth == f.maxDepth:
		return fault.Invalid("limit_exceeded", "The JSON nests deeper than the limit of %d levels.", f.maxDepth)
	case f.take('['):
		return f.list(']', func() error { return f.value(depth + 1) })
	}
	f.take('{')
	outer := len(f.members)
	err := f.list('}', func() error { return f.member(depth + 1) })
	if err == nil {
		err = f.sort(f.members[outer:])
	}
	f.members = f.members[:outer]
	return err
}

func (f *formatter) list(closing byte, item func() error) error {
	for first := true; !f.take(closing); first = false {
		if !first && !f.take(',') {
			return errSyntax
		}
		if err := item(); err != nil {
			return err
		}
	}
	return nil
}

func (f *formatter) member(depth int) error {
	if f.peek() != '"' {
		return errSyntax
	}
	from := len(f.out)
	key, err := f.text()
	if err != nil {
		return err
	}
	if key == nil {
		key = utf16Order([]byte(Text(f.out[from:])))
	}
	if !f.take(':') {
		return errSyntax
	}
	err = f.value(depth)
	f.members = append(f.members, member{key, from, len(f.out)})
	return err
}

// utf16Order makes UTF-8 sort as UTF-16 does, where U+E000 to U+FFFF come last.
func utf16Order(text []byte) []byte {
	for i, c := range text {
		if c == 0xEE || c == 0xEF {
			text[i] += 0x10
		}
	}
	return text
}

// sort puts the members of the object that has just ended in order, and refuses a name that comes twice.
func (f *formatter) sort(members []member) error {
	if len(members) < 2 {
		return nil
	}
	start := members[0].from
	f.order = f.order[:0]
	for i := range members {
		f.order = append(f.order, &members[i])
	}
	slices.SortFunc(f.order, func(a, b *member) int {
		if len(a.key) > 0 && len(b.key) > 0 && a.key[0] != b.key[0] { // spares most comparisons a call
			return int(a.key[0]) - int(b.key[0])
		}
		return bytes.Compare(a.key, b.key)
	})
	f.scratch, f.out = append(f.scratch[:0], f.out[start:]...), f.out[:start]
	for i, m := range f.order {
		if i > 0 && bytes.Equal(m.key, f.order[i-1].key) {
			return errSyntax
		}
		f.out = append(append(f.out, f.scratch[m.from-start:m.to-start]...), ',')
	}
	f.out[len(f.out)-1] = '}'
	return nil
}

var plainInString = func() (set [256]bool) {
	for c := ' '; c <= '~'; c++ {
		set[c] = c != '"' && c != '\\'
	}
	return set
}()

// text copies a string. It returns its content if that is plain ASCII, and else nil.
func (f *formatter) text() ([]byte, error) {
	rest, n := f.raw[f.at:], 1
	for n < len(rest) && plainInString[rest[n]] {
		n++
	}
	if n == len(rest) || rest[n] != '"' {
		return nil, f.escapedText(rest, n)
	}
	f.out, f.at = append(f.out, rest[:n+1]...), f.at+n+1
	return rest[1:n], nil
}

// escapedText copies a string that is plain up to n. Source code and prose nearly always come spelled canonically.
func (f *formatter) escapedText(rest []byte, n int) error {
	for n = nextSpecial(rest, n); n+1 < len(rest) && rest[n] == '\\' && shortEscapes[rest[n+1]] != 0; {
		n = nextSpecial(rest, n+2)
	}
	if n == len(rest) || rest[n] != '"' || !utf8.Valid(rest[:n]) {
		return f.respell(rest[:stringEnd(rest, 0)])
	}
	f.out, f.at = append(f.out, rest[:n+1]...), f.at+n+1
	return nil
}

// shortEscapes is what each stands for, by the character after the backslash.
var shortEscapes = [256]byte{'"': '"', '\\': '\\', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// nextSpecial returns where the first quote, backslash or control character is, from i on.
func nextSpecial(b []byte, i int) int {
	for ; len(b)-i >= 8; i += 8 {
		word := binary.LittleEndian.Uint64(b[i:])
		if found := firstOf(word, '"') | firstOf(word, '\\') | firstBelow(word, ' '); found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(b) && b[i] >= ' ' && b[i] != '"' && b[i] != '\\' {
		i++
	}
	return i
}

func (f *formatter) scalar() error {
	const digitsOfLargestDouble = 309
	token := f.raw[f.at:scalarEnd(f.raw, f.at)]
	if len(token) < digitsOfLargestDouble && isPlainScalar(token) {
		f.out, f.at = append(f.out, token...), f.at+len(token)
		return nil
	}
	at := f.at
	if err := f.respell(token); err != nil {
		return err
	}
	if number, _ := strconv.ParseFloat(string(token), 64); math.IsInf(number, 0) { // jsontext has clamped it
		return fault.Invalid("invalid_json", "The number %.40s at byte %d is too large for JSON.", token, at+1)
	}
	return nil
}

func isPlainScalar(token []byte) bool {
	switch string(token) {
	case "true", "false", "null", "0":
		return true
	}
	const digitsThatAnyDoubleKeeps = 15
	whole, fraction, pointed := bytes.Cut(token, []byte("."))
	return isDigits(whole) && whole[0] != '0' &&
		(!pointed || isDigits(fraction) && token[len(token)-1] != '0' && len(whole)+len(fraction) <= digitsThatAnyDoubleKeeps)
}

func isDigits(text []byte) bool {
	return len(text) > 0 && !slices.ContainsFunc(text, func(c byte) bool { return c < '0' || c > '9' })
}

func (f *formatter) respell(token []byte) error {
	f.scratch = append(f.scratch[:0], token...)
	if f.scratch.Canonicalize(keepIntegers) != nil {
		return errSyntax
	}
	f.out, f.at = append(f.out, f.scratch...), f.at+len(token)
	return nil
}
