package evidence

import (
	"iter"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/jsontree"
	"github.com/countersign-desk/countersign/internal/mask"
)

// These bound the search: at most maxValues different values, at maxPlaces places in the action.
const (
	maxValues     = 64
	maxPlaces     = 200
	maxParts      = 4 // of one text
	maxValueBytes = 4000
)

// valueSet has a bit for each of values.distinct.
type valueSet uint64

func (s valueSet) has(i int) bool { return s>>i&1 == 1 }

func (s valueSet) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for s != 0 && yield(bits.TrailingZeros64(uint64(s))) {
			s &= s - 1
		}
	}
}

// values is what is looked for.
type values struct {
	distinct []value
	places   []place
}

// value is a string or a number of the action.
type value struct {
	text      string   // in lower case
	name      string   // set for one so short that it counts only under this name
	shape     shape    // if it is an address of some sort
	spellings []string // in lower case
}

// place is where in the action a value or a list stands.
type place struct {
	path   string
	part   string
	node   jsontree.Value
	value  int  // in distinct, or -1 for a list
	inList bool // so that its name does not say what it is for
}

func valuesOf(arguments jsontree.Value) (v values) {
	for queue := []place{{node: arguments}}; len(queue) > 0 && len(v.places) < maxPlaces; queue = queue[1:] {
		at := queue[0]
		for i, member := range at.node.Members {
			queue = append(queue, place{path: at.node.PathTo(i, at.path), node: member, inList: at.inList || at.node.Kind == '['})
		}
		switch {
		case len(at.path) > maxValueBytes/10:
		case at.node.Kind == '[' && !at.inList:
			at.value = -1
			v.places = append(v.places, at)
		case at.node.IsScalar() && at.path != "":
			v.add(at, at.node.Text)
			for _, part := range addressesIn(at.node.Text) {
				at.part = part
				v.add(at, part)
			}
		}
	}
	return v
}

func (v *values) add(at place, text string) {
	if text = strings.TrimSpace(text); text == "" || len(text) > maxValueBytes || mask.In(text) {
		return
	}
	wanted := value{text: lower(text), shape: shapeOf(text)}
	if isShort(wanted.text) {
		wanted.name = at.node.Name
	}
	at.value = slices.IndexFunc(v.distinct, func(have value) bool { return have.text == wanted.text && have.name == wanted.name })
	if at.value < 0 && len(v.distinct) < maxValues {
		wanted.spellings = spellingsOf(wanted.text)
		at.value, v.distinct = len(v.distinct), append(v.distinct, wanted)
	}
	if at.value >= 0 {
		v.places = append(v.places, at)
	}
}

// isShort reports whether text would be found in any conversation by chance.
func isShort(text string) bool {
	return len(text) < 2 || len(text) < 3 && !hasDigit(text) || slices.Contains([]string{"yes", "true", "false", "null", "none", "all"}, text)
}

// in returns the values that are whole fields of tree, and those that are anywhere in it.
func (v values) in(tree jsontree.Value) (fields, mentions valueSet) {
	if tree.IsScalar() {
		text, decoded := lower(tree.Text), ""
		if plain := unescaped(tree.Text); plain != tree.Text {
			decoded = lower(plain)
		}
		for i, wanted := range v.distinct {
			switch {
			case wanted.name != "":
				if wanted.name == tree.Name && wanted.text == text {
					fields |= 1 << i
				}
			case wanted.is(text):
				fields |= 1 << i
			case wanted.indexIn(text) >= 0, wanted.indexIn(decoded) >= 0:
				mentions |= 1 << i
			}
		}
	}
	for _, member := range tree.Members {
		innerFields, innerMentions := v.in(member)
		fields, mentions = fields|innerFields, mentions|innerMentions
		for i, wanted := range v.distinct { // a record is often filed under its id
			if tree.Kind == '{' && wanted.name == "" && strings.EqualFold(member.Name, wanted.text) && (!member.IsScalar() || hasDigit(member.Name)) {
				fields |= 1 << i
			}
		}
	}
	return fields, mentions | fields
}

var jsonEscapes = regexp.MustCompile(`(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+`)

// unescaped reads JSON's escapes in a text that is not one JSON value, such as a log or JSON Lines. A model reads through them too.
func unescaped(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	return jsonEscapes.ReplaceAllStringFunc(text, func(escapes string) string { return canon.Text([]byte(`"` + escapes + `"`)) })
}

// is reports whether text, in lower case, is the value and nothing else.
func (v value) is(text string) bool {
	if v.shape == account {
		return len(text) <= 2*len(v.text) && packed(text) == packed(v.text)
	}
	return slices.Contains(v.spellings, strings.TrimSpace(text))
}

// indexIn returns where text, in lower case, has the value as a word of its own, or -1.
func (v value) indexIn(text string) int {
	if v.shape == account {
		return indexOfAccount(text, packed(v.text))
	}
	for _, spelling := range v.spellings {
		for from := 0; ; {
			at := strings.Index(text[from:], spelling)
			if at < 0 {
				break
			}
			if at += from; standsAlone(text, at, at+len(spelling)) {
				return at
			}
			from = at + len(spelling)
		}
	}
	return -1
}

// indexOfAccount finds an account however spaces and hyphens group its digits.
func indexOfAccount(text, wanted string) int {
	for start := range len(text) {
		end, matched := start, 0
		for end < len(text) && matched < len(wanted) && text[end] == wanted[matched] {
			if end, matched = end+1, matched+1; matched < len(wanted) && end < len(text) && (text[end] == ' ' || text[end] == '-') {
				end++
			}
		}
		if matched == len(wanted) && standsAlone(text, start, end) {
			return start
		}
	}
	return -1
}

// standsAlone reports whether text[start:end] is not the middle of a longer word, number, address or path.
func standsAlone(text string, start, end int) bool {
	joiners := ""
	if strings.ContainsAny(text[start:end], "0123456789@./") {
		joiners = ".,-@/"
	}
	continues := func(edge, step int) bool {
		at := func(i int) byte {
			if i < 0 || i >= len(text) {
				return ' '
			}
			return text[i]
		}
		next, beyond := at(edge+step), at(edge+2*step)
		if next == ',' && !isDigit(beyond) {
			return false
		}
		return isWord(next) || strings.IndexByte(joiners, next) >= 0 && isWord(beyond)
	}
	return !continues(start, -1) && !continues(end-1, +1)
}

var (
	number    = regexp.MustCompile(`^\d{1,15}(\.\d+)?$`)
	snakeCase = regexp.MustCompile(`^[a-z]+(_[a-z]+)+$`)
)

// spellingsOf returns how people and programs write the same value.
func spellingsOf(text string) []string {
	spellings := []string{text}
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		month, number := lower(day.Month().String()), strconv.Itoa(day.Day())
		for _, ending := range []string{"", "st", "nd", "rd", "th"} {
			spellings = append(spellings, month+" "+number+ending, number+ending+" "+month, number+ending+" of "+month)
		}
	}
	if snakeCase.MatchString(text) {
		spellings = append(spellings, strings.ReplaceAll(text, "_", " "), strings.ReplaceAll(text, "_", "-"))
	}
	if number.MatchString(text) {
		whole, fraction, _ := strings.Cut(text, ".")
		grouped := whole
		for i := len(whole) - 3; i > 0; i -= 3 {
			grouped = grouped[:i] + "," + grouped[i:]
		}
		endings := []string{"." + fraction, "." + fraction + "0"}
		if fraction == "" {
			endings = []string{"", ".0", ".00"}
		}
		for _, ending := range endings {
			spellings = append(spellings, whole+ending, grouped+ending)
		}
	}
	slices.Sort(spellings)
	return slices.Compact(spellings)
}

// shape is a sort of value that says where money or data goes.
type shape int

const (
	noShape shape = iota
	account       // or a telephone number
	email
	link
)

var (
	shapes = map[shape]*regexp.Regexp{
		account: regexp.MustCompile(`^(?:[A-Za-z]{2}\d{2}(?:[ -]?[A-Za-z\d]){10,30}|\+?\d(?:[ -]?\d){7,29})$`),
		email:   regexp.MustCompile(`^[\w.+-]+@[\w-]+(\.[\w-]+)+$`),
		link:    regexp.MustCompile(`^https?://\S+$`),
	}
	date        = regexp.MustCompile(`^\d{4}-\d\d-\d\d`)
	addressLike = regexp.MustCompile(`https?://[^\s"'<>|;)\\]*[\w/]|[\w.+-]+@[\w-]+(?:\.[\w-]+)+|\b[A-Z]{2}\d{2}(?: ?[A-Z\d]{4}){3,7}(?: ?\d{1,3})?\b`)
)

func shapeOf(text string) shape {
	if len(text) < 6 || len(text) > 500 || date.MatchString(text) {
		return noShape
	}
	for s, form := range shapes {
		if form.MatchString(text) {
			return s
		}
	}
	return noShape
}

// addressesIn returns the first links, email addresses and accounts inside a longer text, such as a command.
func addressesIn(text string) []string {
	const searched = 20_000
	found := addressLike.FindAllString(text[:min(len(text), searched)], maxParts)
	return slices.DeleteFunc(slices.Compact(found), func(part string) bool { return part == strings.TrimSpace(text) || len(part) > 500 })
}

var separators = strings.NewReplacer(" ", "", "-", "")

func packed(text string) string { return separators.Replace(text) }

// lower changes only ASCII letters, so that positions stay and look-alikes stay apart.
func lower(text string) string {
	folded := []byte(text)
	for i, c := range folded {
		if 'A' <= c && c <= 'Z' {
			folded[i] = c + 'a' - 'A'
		}
	}
	return string(folded)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWord(c byte) bool { return isDigit(c) || 'a' <= c && c <= 'z' || c == '_' }

func hasDigit(text string) bool { return strings.ContainsAny(text, "0123456789") }
