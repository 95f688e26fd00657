package mask

import (
	"cmp"
	"encoding/binary"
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

// anchor says which rules may apply where three given bytes stand.
type anchor uint8

const (
	startsShape anchor = 1 << iota
	startsCard
	startsProgram
	startsWebhook
	startsPrivateKey
	endsName
	marksLogin

	startsWord = startsShape | startsCard | startsProgram | startsWebhook | startsPrivateKey
)

const anchorBits = 15

// anchors is a hash table of three bytes, in either case. It lets the scan pass most text with one look-up a byte, and no branch that is hard to predict.
type anchors [1 << anchorBits]anchor

func slotOf(window uint32) uint32 {
	return (window<<8 | 0x20202000) * 0x9e3779b1 >> (32 - anchorBits)
}

func (a *anchors) add(kind anchor, text string) {
	a[slotOf(binary.LittleEndian.Uint32([]byte(text[:3]+" ")))] |= kind
}

// addName marks the ways in which a folded name can end.
func (a *anchors) addName(name string) {
	if len(name) < 3 {
		for i := range a {
			a[i] |= endsName
		}
		return
	}
	end := tail(name, 3)
	a.add(endsName, end)
	for _, separator := range []string{"_", "-"} {
		a.add(endsName, separator+end[1:])
		a.add(endsName, end[1:2]+separator+end[2:])
	}
}

var builtinAnchors = func() *anchors {
	a := new(anchors)
	for _, rules := range nameRules {
		for _, rule := range rules {
			a.addName(string(rule.text))
		}
	}
	for _, name := range []string{"salt", " -u", "user", "identified", "login"} {
		a.add(endsName, tail(name, 3))
	}
	for _, shapes := range shapesByInitial {
		for _, shape := range shapes {
			a.add(startsShape, shape.prefix)
		}
	}
	for _, prefix := range cardOpenings() {
		a.add(startsCard, prefix)
	}
	for name := range programs {
		a.add(startsProgram, name+" ")
	}
	for _, webhook := range webhooks {
		a.add(startsWebhook, webhook)
	}
	a.add(startsPrivateKey, "PRIVATE")
	for _, mark := range []string{"://", ":AA", "@tc", "@un", ":th"} {
		a.add(marksLogin, mark)
	}
	return a
}()

// next returns the first place from i on that has an anchor, or one with no three bytes left.
func (a *anchors) next(text string, i int) (int, anchor) {
	for ; i+8 <= len(text); i += 4 {
		b := text[i : i+8]
		w := uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 | uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
		if a[slotOf(uint32(w))]|a[slotOf(uint32(w>>8))]|a[slotOf(uint32(w>>16))]|a[slotOf(uint32(w>>24))] != 0 {
			break
		}
	}
	for ; i+3 <= len(text); i++ {
		if kind := a[slotOf(uint32(text[i])|uint32(text[i+1])<<8|uint32(text[i+2])<<16)]; kind != 0 {
			return i, kind
		}
	}
	return len(text), 0
}

// scan returns the places of the credentials, in order and apart.
func (s *scanner) scan(a *anchors) []span {
	text := s.text
	for i, kind := a.next(text, 0); kind != 0; i, kind = a.next(text, max(i+1, s.hidden)) {
		if kind&startsWord != 0 && s.startsWord(i) {
			s.atWord(i, kind)
		}
		if kind&endsName != 0 && i+3 > max(s.named, s.hidden) && !alphanumeric[first(text[i+3:])] {
			s.named = i + 3 + wordChars.span(head(text[i+3:], maxWord))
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
	if kind&startsWebhook != 0 && i >= s.addressed {
		s.inWebhook(i)
	}
	if kind&startsPrivateKey != 0 {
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
	return s.scan(cmp.Or(p.anchors, builtinAnchors))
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
