package mask

import (
	"math"
	"math/bits"
	"strings"
	"sync"
)

// anchor says which rules may apply at a place in a text.
type anchor uint8

const (
	startsShape anchor = 1 << iota
	startsCard
	startsProgram
	startsPhrase // a webhook's address, a private key's header, or SQL's INTO
	marksLogin
	// A name ends nameLead bytes on. Anchors of one kind are only as choosy as the shortest, so names go by length.
	endsShortName
	endsMediumName
	endsLongName

	startsWord = startsShape | startsCard | startsProgram | startsPhrase
	endsName   = endsShortName | endsMediumName | endsLongName
)

const (
	reach    = 4 // an anchor depends on so many bytes before its place, and after it
	nameLead = 3
)

// Anchors tell 32 classes of bytes apart: each letter, in either case, and these.
const (
	otherClass = iota + 26
	digitClass
	separatorClass
	colonClass
	slashClass
	atClass
	classCount
)

var classOf = func() (table [256]uint8) {
	for c := range table {
		table[c] = otherClass
	}
	for class, members := range map[uint8]string{digitClass: digits, separatorClass: "_-", colonClass: ":", slashClass: "/", atClass: "@"} {
		for _, c := range []byte(members) {
			table[c] = class
		}
	}
	for class := range uint8(len(lowers)) {
		table[lowers[class]], table[uppers[class]] = class, class
	}
	return table
}()

// classes is a set of them.
type classes uint32

const (
	anyByte   classes = math.MaxUint32
	digit     classes = 1 << digitClass
	separator classes = 1 << separatorClass
	noLetter          = anyByte &^ (1<<len(lowers) - 1)
	boundary          = noLetter &^ digit
	escaped   classes = 1<<('n'-'a') | 1<<('r'-'a') | 1<<('t'-'a') // a line end may be written as \n
)

func spelled(text string) (pattern []classes) {
	for _, c := range []byte(text) {
		pattern = append(pattern, 1<<classOf[c])
	}
	return pattern
}

// anchors lets the scan pass most text with two look-ups a byte, and no branch that is hard to predict.
//
// The nine bytes around a place make eight pairs of neighbours. For each pair of classes, byte n of its entry
// has the kinds of anchor that are ruled out if that is the nth pair. What no pair rules out is worth a closer look.
type anchors [classCount * classCount]uint64

// allow lets a kind of anchor have such bytes as its nth pair.
func (a *anchors) allow(kind anchor, n int, left, right classes) {
	for ; left != 0; left &= left - 1 {
		for rest := right; rest != 0; rest &= rest - 1 {
			a[bits.TrailingZeros32(uint32(left))*classCount+bits.TrailingZeros32(uint32(rest))] &^= uint64(kind) << (8 * n)
		}
	}
}

// add marks where a pattern starts, after the two bytes before.
func (a *anchors) add(kind anchor, before [2]classes, pattern []classes) {
	window := [2*reach + 1]classes{anyByte, anyByte, before[0], before[1], anyByte, anyByte, anyByte, anyByte, anyByte}
	copy(window[reach:], pattern)
	for n := range 2 * reach {
		a.allow(kind, n, window[n], window[n+1])
	}
}

// addWord marks where a pattern starts a word, as scanner.startsWord has it.
func (a *anchors) addWord(kind anchor, pattern ...classes) {
	a.add(kind, [2]classes{anyByte, boundary}, pattern)
	a.add(kind, [2]classes{1 << otherClass, escaped}, pattern)
}

// addName marks where a folded name ends, after one of before, with any separators between its letters.
func (a *anchors) addName(before classes, name string) {
	kind := endsLongName
	if len(name) <= 3 {
		kind = endsShortName
	} else if len(name) <= 6 {
		kind = endsMediumName
	}
	pattern := append([]classes{before}, spelled(name)...)
	const end = reach + nameLead - 1 // the pair that the last letter starts
	a.allow(kind, end+1, anyByte, anyByte)
	a.allow(kind, end, pattern[len(name)], boundary)
	for n := range end {
		if n < end-len(name) {
			a.allow(kind, n, anyByte, anyByte)
		}
		// Separators push a letter away from the end, so this pair may end in any letter from here on.
		for at := max(len(name)-(end-1-n), 1); at <= len(name); at++ {
			a.allow(kind, n, pattern[at-1]|separator, pattern[at])
			if n < end-1 {
				a.allow(kind, n, pattern[at-1]|separator, separator)
			}
		}
	}
}

var builtinAnchors = sync.OnceValue(func() *anchors {
	a := new(anchors)
	for i := range a {
		a[i] = math.MaxUint64
	}
	for _, rules := range nameRules {
		for _, rule := range rules {
			if rule.isEnding {
				a.addName(anyByte, rule.text)
			} else {
				a.addName(boundary|escaped, rule.text)
			}
		}
	}
	for name := range strings.FieldsSeq("-u salt identified signin authenticate") {
		a.addName(boundary, name)
	}
	a.addName(anyByte, "-user")
	a.addName(anyByte, "login")
	for _, shapes := range shapesByInitial {
		for _, shape := range shapes {
			a.addWord(startsShape, spelled(shape.prefix)...)
		}
	}
	a.addWord(startsCard, digit, digit, digit, digit, noLetter)
	for name := range programs {
		a.addWord(startsProgram, spelled(name+" ")...)
	}
	for _, webhook := range webhooks {
		a.addWord(startsPhrase, spelled(webhook)...)
	}
	a.addWord(startsPhrase, spelled("PRIVATE")...)
	a.addWord(startsPhrase, spelled("INTO ")...)
	for _, mark := range []string{"://", "@tcp(", "@unix(", ":thin:", ":0000", ":*:"} {
		a.add(marksLogin, [2]classes{anyByte, anyByte}, spelled(mark))
	}
	a.add(marksLogin, [2]classes{digit, digit}, spelled(":AA"))
	return a
})

// cursor is how far a text has been searched for anchors.
type cursor struct {
	read     int    // bytes, with those imagined after the end
	previous uint   // the class of the last
	ruledOut uint64 // for the next eight places, the first in the top byte
}

// next returns the next place that has an anchor, and no kind at the end of the text.
func (a *anchors) next(text string, c *cursor) (place int, kind anchor) {
	const none = 0xff << 56
	read, previous, ruledOut := c.read, c.previous, c.ruledOut
	for ; uint(read) < uint(len(text)); read++ {
		class := uint(classOf[text[read]])
		ruledOut, previous = ruledOut<<8|a[(previous*classCount+class)%uint(len(a))], class
		if ruledOut < none {
			*c = cursor{read + 1, previous, ruledOut}
			return read - reach, ^anchor(ruledOut >> 56)
		}
	}
	for ; read < len(text)+reach; read++ {
		ruledOut, previous = ruledOut<<8|a[previous*classCount+otherClass], otherClass
		if ruledOut < none {
			*c = cursor{read + 1, previous, ruledOut}
			return read - reach, ^anchor(ruledOut >> 56)
		}
	}
	return len(text), 0
}
