package mask

import (
	"cmp"
	"slices"
	"strings"
)

// span is a credential's place in a text.
type span struct{ from, to int }

// scanner finds the credentials in one text. Its rules each read a bounded stretch, or one that none of their kind reads again.
type scanner struct {
	names      secretNames
	text       string
	spareCards bool
	found      []span

	hidden    int // rules that start before here would find what is hidden already
	named     int // the end of the last name that was judged
	commanded int // the end of the last command that was read
	fetched   int // the end of the last curl command
	inserted  int // the end of the last row of an INSERT
	addressed int // the end of the last webhook's address
}

// hide notes n bytes from a place that lies ahead of the scan, so that what is between is still looked at.
func (s *scanner) hide(from, n int) {
	if n > 0 {
		s.found = append(s.found, span{from, from + n})
	}
}

// hideNext is hide for bytes that come next, which the scan then skips.
func (s *scanner) hideNext(from, n int) {
	if s.hide(from, n); n > 0 {
		s.hidden = max(s.hidden, from+n)
	}
}

// scan returns the places of the credentials, in order and apart.
func (s *scanner) scan(a *anchors) []span {
	text, c := s.text, cursor{previous: otherClass}
	for i, kind := a.next(text, &c); kind != 0; i, kind = a.next(text, &c) {
		if i < s.hidden { // or before the text, as is the anchor of a short name at its start
			kind &= endsName
		}
		if kind&startsWord != 0 && s.startsWord(i) {
			s.atWord(i, kind)
		}
		if end := i + nameLead; kind&endsName != 0 && end > max(s.named, s.hidden) && end < len(text) && !alphanumeric[text[end]] {
			s.named = end + wordChars.span(head(text[end:], maxWord))
			s.afterName(s.named)
		}
		if kind&marksLogin != 0 {
			s.atLogin(i)
		}
	}
	return merged(s.found)
}

// startsWord also knows a word after a line end that is written as \n.
func (s *scanner) startsWord(i int) bool {
	return !alphanumeric[last(s.text[:i])] || i > 1 && s.text[i-2] == '\\' && oneOf(s.text[i-1], "nrt")
}

func (s *scanner) atWord(i int, kind anchor) {
	if kind&startsShape != 0 && !strings.HasSuffix(s.text[:i], ";base64,") { // a data URL's JSON starts as a JWT does
		s.hideNext(i, shapedToken(s.text[i:]))
	}
	if kind&startsCard != 0 && !s.spareCards {
		s.hideNext(i, cardNumber(s.text[:i], s.text[i:]))
	}
	if kind&startsProgram != 0 && i >= s.commanded {
		s.inCommand(i)
	}
	if kind&startsPhrase != 0 && i >= s.addressed {
		s.inWebhook(i)
	}
	if kind&startsPhrase != 0 && i >= s.inserted {
		s.inInsert(i)
	}
	if kind&startsPhrase != 0 {
		skip, n := privateKey(s.text[i:])
		s.hideNext(i+skip, n)
	}
}

func merged(found []span) []span {
	if len(found) < 2 {
		return found
	}
	slices.SortFunc(found, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	apart := found[:1]
	for _, next := range found[1:] {
		if before := &apart[len(apart)-1]; next.from < before.to {
			before.to = max(before.to, next.to)
		} else {
			apart = append(apart, next)
		}
	}
	return apart
}

// find returns the places of the credentials in free text.
func (p Masker) find(text string, spareCards bool) []span {
	s := scanner{names: p.names, text: text, spareCards: spareCards}
	return s.scan(cmp.Or(p.anchors, builtinAnchors()))
}

// replace puts a mask in each place.
func (p Masker) replace(text string, found []span) string {
	if len(found) == 0 {
		return text
	}
	var out strings.Builder
	out.Grow(len(text) + 32*len(found))
	copied := 0
	for _, secret := range found {
		out.WriteString(text[copied:secret.from])
		out.WriteString(p.maskOf(text[secret.from:secret.to]))
		copied = secret.to
	}
	out.WriteString(text[copied:])
	return out.String()
}
