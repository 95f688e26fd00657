package mask

import (
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/rewrite"
)

// plainlyClean is a quick look at valid JSON, which spares most records the full walk.
// It reports false when in doubt, as it is about JSON in a string of JSON that is itself embedded.
func (p Masker) plainlyClean(document []byte, embedded bool) bool {
	all, text := string(document), ""
	if In(all) {
		return false
	}
	for start, end := range canon.Strings(document) {
		after := all[end+spaceChars.span(all[end:]):]
		previous := text
		isName := labelsValue(previous) || first(after) == ':'
		if text = all[start+1 : end-1]; len(p.names) == 0 && isRecordField(text) {
			continue
		}
		if strings.IndexByte(text, '\\') >= 0 {
			if text = unescape(text); rewrite.HoldsJSON(text) { // it has names of its own
				if embedded || isName || !p.plainlyClean([]byte(text), true) {
					return false
				}
				continue
			}
			if embedded && In(text) {
				return false
			}
		}
		if isName && (p.names.secrecy(text) > inQuery || mayNameCard(text, after) || p.holdsBareKey(previous, text)) || p.find(text, false) != nil {
			return false
		}
		if first(after) != ':' && oneOf(last(spaceChars.trimEnd(all[:start])), "[,") && p.startsArguments(text) {
			return false
		}
	}
	return true
}

// mayNameCard reports whether a member holds numbers, which the quick look does not read, that may be those of cards.
func mayNameCard(name, after string) bool {
	value := strings.TrimPrefix(after, ":")
	value = value[spaceChars.span(value):]
	return (first(value) == '[' || digitChars.span(strings.TrimPrefix(value, "-")) >= shortestCard) && (namesCard(name) || digitChars.all(name))
}

func namesCard(field string) bool { return contains(field, "card", "Card") }

// unescape reads the inside of a valid string. It copies once, and checks nothing that is known to hold.
func unescape(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	for rest := text; ; {
		at := strings.IndexByte(rest, '\\')
		if at < 0 {
			out.WriteString(rest)
			return out.String()
		}
		c := unescaped[first(rest[at+1:])]
		if c == 0 {
			return canon.Text([]byte(`"` + text + `"`))
		}
		out.WriteString(rest[:at])
		out.WriteByte(c)
		rest = rest[at+2:]
	}
}

var unescaped = [256]byte{'n': '\n', 't': '\t', 'r': '\r', '"': '"', '\\': '\\'}

// isRecordField knows the names that make up half of an audit record's strings, and that only policy can make secret.
func isRecordField(name string) bool {
	switch name {
	case "id", "timestamp", "hook_type", "session_id", "agent_id", "user_id", "decision", "reason", "input", "metadata", "correlation",
		"correlation_id", "execution_id", "rules_evaluated", "taint_before", "taint_after", "tool_name", "arguments", "target_channel":
		return true
	}
	return false
}

// labelsValue reports whether a member gives the name of the value beside it, as in lists of headers and variables.
func labelsValue(member string) bool {
	return member == "name" || member == "Name" || member == "key" || member == "Key" || member == "ParameterKey"
}

func isValue(member string) bool {
	return strings.EqualFold(member, "value") || member == "ParameterValue"
}

// startsArguments reports whether an item of a list says what a later one is, as in ["mysql", "-pSECRET"] and ["X-Api-Key", "SECRET"].
func (p Masker) startsArguments(item string) bool {
	return len(item) <= maxWord && (namesProgram(item) || item == "-u" || item == "--user" ||
		wordChars.all(item) && p.names.secrecy(item) > inQuery)
}

// walk masks one document.
type walk struct {
	Masker
	rewrite.Rewriter
	outer int // the length of the path outside any string

	label        []string // the path of the last label that named a credential
	labelSecrecy secrecy
	list         []string // the path of the list that program and previous are items of
	program      string
	previous     string

	pointers     []string
	pointerBytes int
}

func (p Masker) newWalk() *walk {
	w := &walk{Masker: p}
	w.Whole, w.Cover, w.Text, w.Name = w.isSecret, w.coverSecret, w.maskValue, w.maskName
	return w
}

func (w *walk) isSecret(path []string) bool {
	if !w.InString() {
		w.outer = len(path)
	}
	return w.secrecyAt(path) >= asField
}

// secrecyAt is that of the last name in a path, or of the label beside it.
func (w *walk) secrecyAt(path []string) secrecy {
	end := len(path) - 1
	if len(w.label) == len(path) && isValue(path[end]) && slices.Equal(w.label[:end], path[:end]) {
		return w.labelSecrecy
	}
	return w.names.secrecy(path[end])
}

var nextLabel = regexp.MustCompile(`^\s*,\s*"(\w+)"\s*:\s*"([^"\\]*)"`)

// secrecyOfNextLabel is that of a label which comes straight after the value being read.
func (w *walk) secrecyOfNextLabel() secrecy {
	following := w.Following()
	member := nextLabel.FindSubmatch(following[:min(len(following), 4*maxWord)])
	if member == nil || !labelsValue(string(member[1])) {
		return ordinary
	}
	if level := w.names.secrecy(string(member[2])); level > inQuery {
		return level
	}
	return ordinary
}

// holdsBareKey spares Key, by which clouds name objects and tags.
func (p Masker) holdsBareKey(name, value string) bool {
	return name == "key" && isBareKey(value) && p.names.secrecy(name) > ordinary
}

// nearNames is how many names above a value say something about it.
const nearNames = 3

// isSecretText judges a string or number under a name that is not always a credential's, such as token.
func (w *walk) isSecretText(path []string, text string) bool {
	if len(path) > 0 && (w.holdsBareKey(path[len(path)-1], text) || isValue(path[len(path)-1]) && w.secrecyOfNextLabel().covers(text) && text != "") {
		return true
	}
	isOwn := true
	for end := len(path); end > max(len(path)-nearNames, 0) && text != ""; end-- {
		if level := w.secrecyAt(path[:end]); level > inQuery {
			if isOwn {
				return level.covers(text)
			}
			return level > ifLong && ifLong.covers(text) && looksRandom(text) && !namesID(fieldOf(path))
		}
		isOwn = isOwn && (isValue(path[end-1]) || digitChars.all(path[end-1]))
	}
	return false
}

// fieldOf is the name of a value, or of the list that it is in.
func fieldOf(path []string) string {
	if n := len(path); n > 1 && digitChars.all(path[n-1]) {
		return path[n-2]
	} else if n > 0 {
		return path[n-1]
	}
	return ""
}

func (w *walk) maskValue(path []string, text string) string {
	if len(path) > 0 && labelsValue(path[len(path)-1]) {
		if level := w.names.secrecy(text); level > inQuery {
			w.label, w.labelSecrecy = slices.Clone(path), level
		}
	}
	if w.isSecretText(path, text) {
		w.note(path)
		return w.maskOf(text)
	}
	text = strings.ReplaceAll(text, maskOpening, forgedOpening)
	field := fieldOf(path)
	found := w.find(text, namesID(field) || w.InNumber() && !namesCard(field))
	return w.hide(path, text, merged(append(found, w.findAsArgument(path, text)...)))
}

// findAsArgument reads an item of a list as a word of a command, after the program and the item before it.
func (w *walk) findAsArgument(path []string, item string) (found []span) {
	if len(path) == 0 || !digitChars.all(path[len(path)-1]) {
		return nil
	}
	list := path[:len(path)-1]
	if (w.program != "" || w.previous != "") && !slices.Equal(w.list, list) {
		w.program, w.previous = "", ""
	}
	if lead := w.program + w.previous; lead != "" {
		for _, secret := range w.find(lead+item, true) {
			if secret.from >= len(lead) {
				found = append(found, span{secret.from - len(lead), secret.to - len(lead)})
			}
		}
	}
	w.previous = ""
	switch starts := w.startsArguments(item); {
	case starts && namesProgram(item):
		w.list, w.program = slices.Clone(list), item+" "
	case starts || w.program != "" && first(item) == '-' && len(item) <= maxWord:
		w.list, w.previous = slices.Clone(list), item+" "
	}
	return found
}

func namesProgram(item string) bool {
	return programs[item[strings.LastIndexByte(item, '/')+1:]] != nil
}

func (w *walk) maskName(path []string, name string) string {
	name = strings.ReplaceAll(name, maskOpening, forgedOpening)
	return w.hide(path, name, w.find(name, true))
}

func (w *walk) hide(path []string, text string, found []span) string {
	if len(found) > 0 {
		w.note(path)
	}
	return w.replace(text, found)
}

func (w *walk) coverSecret(path []string, value jsontext.Value) (string, bool) {
	switch string(value) {
	case "null", "true", "false", `""`, "[]", "{}":
		return "", false
	}
	text := rewrite.TextOf(value)
	if w.names.isHarmless(path[len(path)-1], text) {
		return "", false
	}
	w.note(path)
	return w.maskOf(text), true
}

// note keeps the pointer of a masked value, or of the string whose JSON holds it.
func (w *walk) note(path []string) {
	if w.pointerBytes > maxPointerBytes {
		return
	}
	if w.InString() {
		path = path[:w.outer]
	}
	var pointer jsontext.Pointer
	for _, name := range path {
		pointer = pointer.AppendToken(name)
	}
	w.pointerBytes += len(pointer) + 1
	if n := len(w.pointers); n == 0 || w.pointers[n-1] != string(pointer) {
		w.pointers = append(w.pointers, string(pointer))
	}
}
