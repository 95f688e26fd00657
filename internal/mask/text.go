package mask

import (
	"slices"
	"strings"
)

const (
	lowers = "abcdefghijklmnopqrstuvwxyz"
	uppers = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits = "0123456789"
)

// charset is a set of bytes.
type charset [256]bool

func charsOf(chars string) *charset {
	var set charset
	for _, c := range []byte(chars) {
		set[c] = true
	}
	return &set
}

func alphanumericAnd(more string) *charset { return charsOf(lowers + uppers + digits + more) }

// span is the length of the run of the set's characters at the start of text.
func (set *charset) span(text string) (n int) {
	for n < len(text) && set[text[n]] {
		n++
	}
	return n
}

// prefix is that run.
func (set *charset) prefix(text string) string { return text[:set.span(text)] }

// suffix is the run with which text ends, cut to maxWord bytes.
func (set *charset) suffix(text string) string {
	start := len(text)
	for start > 0 && len(text)-start < maxWord && set[text[start-1]] {
		start--
	}
	return text[start:]
}

// trimEnd drops all of that run.
func (set *charset) trimEnd(text string) string {
	for text != "" && set[text[len(text)-1]] {
		text = text[:len(text)-1]
	}
	return text
}

func (set *charset) all(text string) bool { return set.span(text) == len(text) }

// maxWord is how much of a name or value is read to judge it. With no limit, a row of near misses would take quadratic time.
const maxWord = 64

var (
	lowerChars    = charsOf(lowers)
	upperChars    = charsOf(uppers)
	digitChars    = charsOf(digits)
	letterChars   = charsOf(lowers + uppers)
	variableChars = charsOf(uppers + digits + "_")
	blankChars    = charsOf(" \t")
	spaceChars    = charsOf(" \t\r\n")
	quotingChars  = charsOf(`"'\`)
)

// None of these has a space, a quote or a character that starts another
// shell command, so a mask in free text cannot cover one.
var (
	alphanumeric   = alphanumericAnd("")
	wordChars      = alphanumericAnd("_-")
	dottedChars    = alphanumericAnd("_-.")
	base64Chars    = alphanumericAnd("+/=")
	bearerChars    = alphanumericAnd("_-.~+/=")
	authorityChars = alphanumericAnd("_-.~+=%!*$@:#^?,")
	loginChars     = alphanumericAnd("_-.+@")
	assignedChars  = alphanumericAnd("_-.~+/=%!*$@#^?:" + beyondASCII())
)

// beyondASCII is the bytes of letters in other scripts. It lacks 0xE2, which starts typographic marks and masks.
func beyondASCII() string {
	var chars []byte
	for c := 0x80; c <= 0xff; c++ {
		if c != 0xe2 {
			chars = append(chars, byte(c))
		}
	}
	return string(chars)
}

func head(text string, n int) string { return text[:min(len(text), n)] }

func tail(text string, n int) string { return text[max(len(text)-n, 0):] }

// first and last give 0 for empty text.
func first(text string) byte {
	if text == "" {
		return 0
	}
	return text[0]
}

func last(text string) byte { return first(tail(text, 1)) }

func oneOf(c byte, chars string) bool { return strings.IndexByte(chars, c) >= 0 }

func hasPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

func hasSuffix(text string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(text, suffix) })
}

func contains(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}
