package audit

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/fault"
)

// Imported is another system's audit record, checked and in the form that is stored.
type Imported struct {
	JSON jsontext.Value // canonical
	ID   string         // the sender's own, if it gave one
}

var requiredFields = [...]string{"timestamp", "hook_type", "session_id", "decision", "reason"}

// ParseImported checks a record, and gives all spellings of it the same bytes:
// canonical JSON, enums in upper case and the time in UTC. Unknown fields are
// kept, and null counts as absent.
func ParseImported(raw []byte) (Imported, error) {
	canonical, err := canon.Canonicalize(raw)
	if err != nil {
		return Imported{}, err
	}
	if canonical.Kind() != '{' {
		return Imported{}, fault.Invalid("invalid_record", "A record must be a JSON object.")
	}

	record := Imported{JSON: canonical}
	var present [len(requiredFields)]bool
	for name, value := range canon.Members(canonical) {
		if value.Kind() == 'n' {
			continue
		}
		respelled, err := checkField(name, value)
		if err != nil {
			return Imported{}, err
		}
		if respelled != "" {
			record.JSON = canon.With(record.JSON, string(name), []byte(`"`+respelled+`"`))
		}
		if string(name) == "id" {
			record.ID = idText(value)
		}
		for i, required := range requiredFields {
			present[i] = present[i] || string(name) == required
		}
	}
	if i := slices.Index(present[:], false); i >= 0 {
		return Imported{}, missing(requiredFields[i])
	}
	if err := CheckCanonicalSize("record", record.JSON); err != nil {
		return Imported{}, err
	}
	return record, nil
}

// checkField returns the field's text where it must be spelled otherwise, and else "".
func checkField(name []byte, value jsontext.Value) (respelled string, err error) {
	switch string(name) {
	case "timestamp":
		return respellTime(value)
	case "hook_type":
		return respellEnum("hook_type", value, Hooks)
	case "decision":
		return respellEnum("decision", value, Decisions)
	case "taint_before":
		return respellEnum("taint_before", value, LevelNames)
	case "taint_after":
		return respellEnum("taint_after", value, LevelNames)
	case "reason":
		return "", expect("reason", value, '"')
	case "session_id":
		if string(value) == `""` {
			return "", missing("session_id")
		}
		return "", checkID("session_id", value)
	case "user_id", "agent_id":
		return "", checkID(string(name), value)
	case "id":
		if value.Kind() == '0' {
			return "", CheckID("/id", string(value))
		}
		return "", checkID("id", value)
	case "input", "metadata":
		return "", expect(string(name), value, '{')
	case "correlation":
		return "", checkCorrelation(value)
	case "rules_evaluated":
		return "", checkRules(value)
	}
	return "", nil
}

func respellEnum[T ~string](field string, value jsontext.Value, names []T) (string, error) {
	if err := expect(field, value, '"'); err != nil {
		return "", err
	}
	for _, name := range names {
		if string(name) == string(value[1:len(value)-1]) {
			return "", nil
		}
	}
	i, err := find(names, canon.Text(value), "known value")
	if err != nil {
		return "", invalidField(field, "%s: %v.", field, err)
	}
	return string(names[i]), nil
}

func respellTime(value jsontext.Value) (string, error) {
	if err := expect("timestamp", value, '"'); err != nil {
		return "", err
	}
	text := canon.Text(value)
	t, err := ParseTime(text)
	if err != nil {
		return "", invalidField("timestamp", "timestamp: %v.", err)
	}
	var buffer [40]byte
	if utc := appendUTC(buffer[:0], t, text); string(utc) != text {
		return string(utc), nil
	}
	return "", nil
}

// SpellUTC writes t, which ParseTime read from text. The fraction keeps its
// digits, so a record that is already in UTC keeps its digest.
func SpellUTC(t time.Time, text string) string { return string(appendUTC(nil, t, text)) }

func appendUTC(out []byte, t time.Time, text string) []byte {
	out = bytes.TrimSuffix(t.AppendFormat(out, time.RFC3339), []byte("Z"))
	if i := max(strings.IndexByte(text, '.'), strings.IndexByte(text, ',')); i >= 0 {
		out = append(out, '.')
		for i++; i < len(text) && '0' <= text[i] && text[i] <= '9'; i++ {
			out = append(out, text[i])
		}
	}
	return append(out, 'Z')
}

func checkCorrelation(correlation jsontext.Value) error {
	for _, name := range []string{"correlation_id", "execution_id"} {
		if id := canon.Member(correlation, name); id != nil && id.Kind() != 'n' {
			if err := checkID("correlation/"+name, id); err != nil {
				return err
			}
		}
	}
	return expect("correlation", correlation, '{')
}

func checkRules(rules jsontext.Value) error {
	i := 0
	for rule := range canon.Elements(rules) {
		if rule.Kind() != '"' {
			return expect(fmt.Sprintf("rules_evaluated/%d", i), rule, '"')
		}
		i++
	}
	return expect("rules_evaluated", rules, '[')
}

func checkID(field string, value jsontext.Value) error {
	if err := expect(field, value, '"'); err != nil {
		return err
	}
	if len(value) <= MaxIDBytes && !slices.ContainsFunc(value, func(c byte) bool { return c == '\\' || c > '~' }) {
		return nil // printable ASCII, which needs no decoding
	}
	return CheckID("/"+field, canon.Text(value))
}

// idText is the text of a string, or the digits of a number.
func idText(value jsontext.Value) string {
	if value.Kind() == '0' {
		return string(value)
	}
	return canon.Text(value)
}

var kindNames = map[jsontext.Kind]string{'"': "a string", '{': "an object", '[': "an array"}

func expect(field string, value jsontext.Value, kind jsontext.Kind) error {
	if value.Kind() != kind {
		return invalidField(field, "%s must be %s.", field, kindNames[kind])
	}
	return nil
}

func missing(field string) error {
	return fault.Invalid("missing_field", "%s is required.", field).At("/" + field)
}

func invalidField(field, format string, args ...any) error {
	return fault.Invalid("invalid_field", format, args...).At("/" + field)
}
