package views

import (
	"context"
	"fmt"
	"html"
	"io"
	"iter"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/a-h/templ"

	"github.com/countersign-desk/countersign/internal/mask"
)

// Text shows a line that someone else wrote. Characters that would hide or
// reorder something appear as labelled code points, and padding as its count.
func Text(s string) templ.Component { return marked("text", s, oneLine) }

// Mono is Text in a fixed-width font, for ids and the names of tools.
func Mono(s string) templ.Component { return marked("text mono", s, oneLine) }

// TextBlock is Text that keeps line breaks and tabs.
func TextBlock(s string) templ.Component { return marked("text block", s, manyLines) }

// verbatim leaves padding as it is, so that the text can be copied.
func verbatim(s string) templ.Component { return marked("text block", s, padded) }

// Visible is Text for where markup cannot go: a title, an option, an SVG label.
func Visible(s string) string {
	var b strings.Builder
	for text, isLabel := range pieces(s, oneLine) {
		if len(text) == len(s) && !isLabel {
			return s
		}
		if isLabel {
			text = "[" + text + "]"
		}
		b.WriteString(text)
	}
	return b.String()
}

// HasHidden reports whether TextBlock would label anything in s.
func HasHidden(s string) bool {
	for _, isLabel := range pieces(s, manyLines) {
		if isLabel {
			return true
		}
	}
	return false
}

// spacing says which white space is shown as itself.
type spacing int

const (
	oneLine spacing = iota
	manyLines
	padded
)

// More than this is padding, which could push what follows out of sight; or, of
// combining marks, a stack that could cover its neighbours.
const (
	maxBlanks    = 32
	maxBreaks    = 3
	maxCombining = 4
)

// commandFlag finds what a browser would break after its hyphens, so that it would read as two words.
var commandFlag = regexp.MustCompile(` (--[a-z][a-z-]{0,16})`)

const escapedAtOnce = 32 << 10

func marked(class, s string, mode spacing) templ.Component {
	if mode == oneLine && hasLongWord(s) {
		class += " long"
	}
	return templ.ComponentFunc(func(_ context.Context, w io.Writer) (err error) {
		write := func(parts ...string) {
			for _, part := range parts {
				if err == nil {
					_, err = io.WriteString(w, part)
				}
			}
		}
		write(`<bdi class="`, class, `" dir="ltr">`)
		for text, isLabel := range pieces(s, mode) {
			switch {
			case isLabel:
				write("<mark>", text, "</mark>")
			case mask.In(text):
				write(mask.Pattern.ReplaceAllString(html.EscapeString(text), `<span class="mask">$0</span>`))
			case mode == padded && len(text) <= escapedAtOnce:
				write(commandFlag.ReplaceAllString(html.EscapeString(text), ` <span class="nowrap">$1</span>`))
			default:
				for ; text != ""; text = text[min(len(text), escapedAtOnce):] {
					write(html.EscapeString(text[:min(len(text), escapedAtOnce)]))
				}
			}
		}
		write("</bdi>")
		return err
	})
}

// pieces cuts s into plain text and labels that stand for what cannot be seen.
func pieces(s string, mode spacing) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		start, combining := 0, 0
		for at := 0; at < len(s); {
			if s[at] > ' ' && s[at] <= '~' {
				at, combining = at+1, 0
				continue
			}
			r, _ := utf8.DecodeRuneInString(s[at:])
			if combining++; r < 0x300 || !unicode.IsMark(r) {
				combining = 0
			}
			label, size := labelAt(s[at:], mode, combining > maxCombining)
			if label != "" {
				if !yield(s[start:at], false) || !yield(label, true) {
					return
				}
				start = at + size
			}
			at += size
		}
		yield(s[start:], false)
	}
}

// labelAt returns the label for the first size bytes of s, or "" if they are plain.
func labelAt(s string, mode spacing, stacked bool) (label string, size int) {
	r, size := utf8.DecodeRuneInString(s)
	switch {
	case r == ' ' || mode != oneLine && (r == '\n' || r == '\t'):
		return paddingAt(s, mode)
	case r == utf8.RuneError && size == 1:
		return fmt.Sprintf("byte 0x%02X", s[0]), 1
	case !stacked && !isHidden(r):
		return "", size
	}
	label = strings.TrimSpace(fmt.Sprintf("%U %s", r, shortNames[r]))
	repeats := 1
	for strings.HasPrefix(s[repeats*size:], s[:size]) {
		repeats++
	}
	if repeats > 1 {
		label += " ×" + Count(repeats)
	}
	return label, repeats * size
}

func paddingAt(s string, mode spacing) (label string, size int) {
	blanks := " \t\n"
	if mode == oneLine {
		blanks = " "
	}
	run := s[:len(s)-len(strings.TrimLeft(s, blanks))]
	if mode == padded || len(run) <= maxBlanks && strings.Count(run, "\n") <= maxBreaks {
		return "", len(run)
	}
	var counts []string
	for i, name := range []string{"space", "tab", "line break"} {
		if n := strings.Count(run, " \t\n"[i:i+1]); n > 0 {
			counts = append(counts, Plural(n, name))
		}
	}
	return strings.Join(counts, ", "), len(run)
}

func isHidden(r rune) bool {
	const brailleBlank, objectMark = 0x2800, 0xFFFC
	return !unicode.IsPrint(r) || r == brailleBlank || r == objectMark ||
		unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

var shortNames = map[rune]string{
	0x00: "NUL", 0x08: "BS", 0x09: "TAB", 0x0A: "LF", 0x0D: "CR", 0x1B: "ESC", 0x7F: "DEL",
	0xA0: "NBSP", 0xAD: "SHY", 0x061C: "ALM", 0x200B: "ZWSP", 0x200C: "ZWNJ", 0x200D: "ZWJ",
	0x200E: "LRM", 0x200F: "RLM", 0x202A: "LRE", 0x202B: "RLE", 0x202C: "PDF", 0x202D: "LRO",
	0x202E: "RLO", 0x2060: "WJ", 0x2066: "LRI", 0x2067: "RLI", 0x2068: "FSI", 0x2069: "PDI", 0xFEFF: "BOM",
}

// hasLongWord reports whether s would widen a table's column unless it may break anywhere.
func hasLongWord(s string) bool {
	const longest = 40
	if len(s) <= longest {
		return false
	}
	for word := range strings.FieldsSeq(s) {
		if len(word) > longest {
			return true
		}
	}
	return false
}

// stretch is a part of a text, with the class that sets it apart.
type stretch struct{ text, class string }

// stretches is TextBlock for a text whose parts are set apart. Nothing comes between them.
func stretches(parts ...stretch) templ.Component {
	all := []templ.Component{templ.Raw(`<span class="text block">`)}
	for _, part := range parts {
		all = append(all, marked(strings.TrimSpace("text "+part.class), part.text, manyLines))
	}
	return templ.Join(append(all, templ.Raw("</span>"))...)
}
