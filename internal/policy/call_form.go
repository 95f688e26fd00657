package policy

import (
	"fmt"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/fault"
)

// form reads the members of an object and keeps the first fault.
type form struct {
	hook    audit.Hook
	at      string
	members map[string]any
	err     error
}

func (f *form) keep(err error) {
	if f.err == nil {
		f.err = err
	}
}

func (f *form) refuse(name, wanted string) {
	f.keep(fault.Invalid("invalid_input", "%s needs %s/%s to be %s.", f.hook, f.at[1:], name, wanted).At(f.at + "/" + name))
}

func (f *form) id(name string) string { return f.asID(name, f.members[name]) }

func (f *form) asID(name string, value any) string {
	text, _ := value.(string)
	if text == "" {
		f.refuse(name, "a non-empty string")
	}
	if audit.CheckID("", text) != nil {
		f.keep(audit.CheckID(f.at+"/"+name, text))
	}
	return text
}

func (f *form) optionalID(name string) string {
	if value := f.members[name]; value == nil || value == "" {
		return ""
	}
	return f.id(name)
}

func (f *form) object(name string) {
	if _, ok := f.members[name].(map[string]any); !ok && f.members[name] != nil {
		f.refuse(name, "an object")
	}
}

func (f *form) level(name string) audit.Level {
	text := f.optionalID(name)
	if text == "" {
		return audit.Public
	}
	level, err := audit.ParseLevel(text)
	if err != nil {
		f.refuse(name, fmt.Sprint("one of ", audit.LevelNames))
	}
	return level
}

// declared is the level that the caller gave the data. Each of the two hooks has a name for it, and neither is ignored.
func (f *form) declared() audit.Level {
	return max(f.level("classification"), f.level("response_classification"))
}

// otherNames is what other interfaces call the members that hold a call's data.
var otherNames = map[string][]string{
	"arguments": {"args", "params", "parameters", "tool_input"},
	"response":  {"result", "output", "tool_response"},
	"content":   {"message", "text", "body"},
}

// refuseMisnamedData refuses data under a name at which no rule would see it, nothing
// would redact it, and the record would hold it in full.
func (f *form) refuseMisnamedData() {
	name := payloadField(f.hook)
	if f.members[name] != nil || f.hook == audit.SecretAccess || f.hook == audit.SessionReset {
		return
	}
	for _, other := range otherNames[name] {
		if f.members[other] != nil {
			f.keep(fault.Invalid("invalid_input", "%s takes its data as input/%s, not input/%s.", f.hook, name, other).At(f.at + "/" + other))
		}
	}
}

func (f *form) list(name string) []any {
	items, ok := f.members[name].([]any)
	if !ok && f.members[name] != nil {
		f.refuse(name, "a list")
	}
	if len(items) > MaxNamed {
		f.keep(fault.TooLarge("%s has %d entries; the limit is %d.", name, len(items), MaxNamed).At(f.at + "/" + name))
		return nil
	}
	return items
}

func (f *form) ids(name string) (ids []string) {
	for i, item := range f.list(name) {
		ids = append(ids, f.asID(fmt.Sprint(name, "/", i), item))
	}
	return ids
}

func (f *form) recipients() (all []string) {
	if text, ok := f.members["recipient"].(string); ok {
		return []string{text}
	}
	if _, ok := f.members["recipient"].([]any); !ok {
		f.refuse("recipient", "a string or a list of strings")
	}
	return f.ids("recipient")
}
