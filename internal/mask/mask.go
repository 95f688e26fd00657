// Package mask hides credentials in what is stored.
//
// In JSON it goes by the names of fields (fields.go). In text, one scan (scan.go) tries its rules where they may apply (anchors.go):
// a value after a telling name (named.go), a function's arguments (calls.go), a program's options (commands.go),
// SQL (sql.go), addresses (urls.go), and well-known shapes (shapes.go).
package mask

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/rewrite"
)

const (
	maskOpening = "⟦masked "
	// A caller's own text that opens like a mask is marked, so every mask in stored text is ours.
	forgedOpening = "⟦not a mask: masked "
	// Past this many bytes of pointers, Mask names the whole document instead.
	maxPointerBytes = 64 << 10
	tagBytes        = 3
)

// Pattern matches each mask in text that has been through Mask or MaskText.
var Pattern = regexp.MustCompile(maskOpening + `[^⟦⟧]*⟧`)

// In reports whether masked text, or its JSON, hides anything.
func In(text string) bool { return strings.Contains(text, maskOpening) }

// Masker hides credentials. The zero value knows the built-in names only, and gives its masks no tag.
type Masker struct {
	names   secretNames
	anchors *anchors
	key     *keyring.Key
}

// New returns a Masker that also hides the fields named in add, and spares those in exempt.
func New(add, exempt []string) Masker {
	names, anchors := secretNames{}, *builtinAnchors()
	for i, name := range slices.Concat(add, exempt) {
		names[fold(name)] = i < len(add)
		anchors.addName(boundary|escaped, fold(name))
	}
	return Masker{names: names, anchors: &anchors}
}

// TagWith makes each mask end in a short digest under key, which shows whether two hidden values are equal.
func (p *Masker) TagWith(key *keyring.Key) { p.key = key }

// HidesAs reports whether two maskers hide the same names.
func (p Masker) HidesAs(other Masker) bool { return maps.Equal(p.names, other.names) }

// maskOf stands in for a secret. It tells the reviewer when what it hides could be more than a credential.
func (p Masker) maskOf(secret string) string {
	var note, tag string
	if strings.ContainsAny(secret, " \t\r\n`;|<>") || contains(secret, "$(", "&&", "../") || strings.HasPrefix(secret, "/") {
		note = ", with spaces or shell syntax"
	}
	if p.key != nil {
		sum := p.key.Sum("mask", []byte(secret))
		tag = fmt.Sprintf(" #%x", sum[:tagBytes])
	}
	return fmt.Sprintf("%s%d characters%s%s⟧", maskOpening, utf8.RuneCountInString(secret), note, tag)
}

// MaskID hides a credential that stands in a record's id. It adds no tag, so that the id stays what holds and traces know.
func (p Masker) MaskID(id string) string { return Masker{}.replace(id, p.find(id, true)) }

// Mask hides the credentials in canonical JSON. It returns canonical JSON, and
// the pointers of the values that hold a mask. Mask a value only once.
func (p Masker) Mask(canonical []byte) (masked []byte, pointers []string) {
	if p.plainlyClean(canonical, false) {
		return canonical, nil
	}
	w := p.newWalk()
	masked = w.Canonical(canonical)
	if w.pointerBytes > maxPointerBytes {
		return masked, []string{""}
	}
	return masked, w.pointers
}

// MaskText hides the credentials in free text, which may be JSON. It is what Mask does to a string.
func (p Masker) MaskText(text string) string {
	if rewrite.HoldsJSON(text) && p.plainlyClean([]byte(text), true) {
		return text
	}
	return p.newWalk().InText(text)
}
