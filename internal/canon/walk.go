package canon

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math/bits"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// The functions here read canonical JSON in place, several times faster than
// decoding it. Given anything else they yield nonsense, but they end and do not panic.

// Members yields the names and values of an object, and nothing for any other value.
// A name comes as it is spelled between its quotes.
func Members(object []byte) iter.Seq2[[]byte, jsontext.Value] {
	return func(yield func([]byte, jsontext.Value) bool) {
		if len(object) == 0 || object[0] != '{' {
			return
		}
		for i := 1; i < len(object) && object[i] == '"'; {
			colon := stringEnd(object, i)
			if colon+1 >= len(object) {
				return
			}
			end := valueEnd(object, colon+1)
			if !yield(object[i+1:colon-1], object[colon+1:end]) {
				return
			}
			i = end + 1
		}
	}
}

// Name returns the text of a name from Members.
func Name(spelled []byte) string {
	return Text(append(append(append(make([]byte, 0, 64), '"'), spelled...), '"'))
}

// Elements yields the values of an array, and nothing for any other value.
func Elements(array []byte) iter.Seq[jsontext.Value] {
	return func(yield func(jsontext.Value) bool) {
		if len(array) == 0 || array[0] != '[' {
			return
		}
		for i := 1; i < len(array) && array[i] != ']'; {
			end := valueEnd(array, i)
			if !yield(array[i:end]) {
				return
			}
			i = end + 1
		}
	}
}

// Strings yields where each string starts and ends, quotes included, be it a name or a value.
func Strings(document []byte) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for start := 0; start < len(document); start++ {
			if document[start] != '"' {
				continue
			}
			end := stringEnd(document, start)
			if end-start < 2 || !yield(start, end) {
				return
			}
			start = end - 1
		}
	}
}

// Member returns the value that the names lead to, or nil.
func Member(value []byte, names ...string) jsontext.Value {
	for _, want := range names {
		object := value
		value = nil
		for name, member := range Members(object) {
			if string(name) == want {
				value = member
				break
			}
		}
	}
	return value
}

// Text returns the text of a string, and "" for any other value.
func Text(value []byte) string {
	if len(value) < 2 || value[0] != '"' {
		return ""
	}
	rest := value[1 : len(value)-1]
	at := bytes.IndexByte(rest, '\\')
	if at < 0 {
		return string(rest)
	}
	var text strings.Builder
	for text.Grow(len(rest)); at >= 0; at = bytes.IndexByte(rest, '\\') {
		if at+1 == len(rest) || shortEscapes[rest[at+1]] == 0 {
			whole, _ := jsontext.AppendUnquote(nil, value)
			return string(whole)
		}
		text.Write(rest[:at])
		text.WriteByte(shortEscapes[rest[at+1]])
		rest = rest[at+2:]
	}
	text.Write(rest)
	return text.String()
}

// With returns a copy of object in which name, which must be plain ASCII, has a canonical value.
func With(object []byte, name string, value []byte) jsontext.Value {
	member := append(append(append(make([]byte, 0, 32), '"'), name...), '"', ':')
	at := 1
	for other, old := range Members(object) {
		size := len(other) + len(`"":`) + len(old)
		if string(other) == name {
			return slices.Concat(object[:at], member, value, object[at+size:])
		}
		if Text(object[at:at+len(other)+2]) > name {
			return slices.Concat(object[:at], member, value, []byte(","), object[at:])
		}
		at += size + 1
	}
	if at > 1 {
		member = append([]byte(","), member...)
	}
	return slices.Concat(object[:len(object)-1], member, value, []byte("}"))
}

func valueEnd(b []byte, start int) int {
	switch b[start] {
	case '"':
		return stringEnd(b, start)
	case '{', '[':
		return containerEnd(b, start)
	}
	return scalarEnd(b, start)
}

func containerEnd(b []byte, start int) int {
	depth := 0
	for i := start; i < len(b); i++ {
		switch b[i] {
		case '"':
			i = stringEnd(b, i) - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return len(b)
}

func stringEnd(b []byte, start int) int {
	i := start + 1
	for ; i < start+32 && len(b)-i >= 8; i += 8 { // most strings are so short that calling IndexByte would be most of the work
		word := binary.LittleEndian.Uint64(b[i:])
		if found := firstOf(word, '"'); found != 0 {
			if i += bits.TrailingZeros64(found) / 8; b[i-1] != '\\' {
				return i + 1
			}
			break
		}
	}
	for ; i < len(b); i++ {
		ahead := bytes.IndexByte(b[i:], '"')
		if ahead < 0 {
			break
		}
		i += ahead
		backslashes := 0
		for i-1-backslashes > start && b[i-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return i + 1
		}
	}
	return len(b)
}

const ones = 0x0101010101010101

// firstBelow sets a bit in the lowest byte of word that is below the ASCII character c, and in none before it.
func firstBelow(word uint64, c byte) uint64 { return (word - ones*uint64(c)) &^ word & (ones << 7) }

// firstOf does so for the lowest that is c.
func firstOf(word uint64, c byte) uint64 { return firstBelow(word^ones*uint64(c), 1) }

func scalarEnd(b []byte, start int) int {
	for i := start; i < len(b); i++ {
		if c := b[i]; c == ',' || c == '}' || c == ']' || c <= ' ' {
			return i
		}
	}
	return len(b)
}
