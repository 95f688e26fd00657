package alert

import (
	"crypto/sha256"
	"slices"
	"time"

	"cel.dev/cel-go/cel"
	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
)

// Entry is what a condition sees of a ledger entry.
type Entry struct {
	Index int64
	At    time.Time // when it happened, which for an imported record is not when we recorded it

	Kind, Source, Hook, Decision, DecidedBy, Tool, Channel string
	Agent, Session, User, Request, TaintBefore, TaintAfter string
	Rules                                                  []string

	Body   []byte // needed only of a stall, and by rules that read `record`
	record map[string]any
}

var textFields = map[string]func(*Entry) string{
	"kind":         func(e *Entry) string { return e.Kind },
	"source":       func(e *Entry) string { return e.Source },
	"hook":         func(e *Entry) string { return e.Hook },
	"decision":     func(e *Entry) string { return e.Decision },
	"rule":         func(e *Entry) string { return e.DecidedBy },
	"tool":         func(e *Entry) string { return e.Tool },
	"channel":      func(e *Entry) string { return e.Channel },
	"agent":        func(e *Entry) string { return e.Agent },
	"session":      func(e *Entry) string { return e.Session },
	"user":         func(e *Entry) string { return e.User },
	"request":      func(e *Entry) string { return e.Request },
	"taint_before": func(e *Entry) string { return e.TaintBefore },
	"taint_after":  func(e *Entry) string { return e.TaintAfter },
}

// ResolveName gives CEL a variable. The record is parsed only if a condition gets as far as reading it.
func (e *Entry) ResolveName(name string) (any, bool) {
	switch name {
	case "rules":
		return e.Rules, true
	case "record":
		if e.record == nil && json.Unmarshal(ledger.RecordOf(e.Body), &e.record) != nil {
			return nil, false
		}
		return e.record, true
	}
	if field := textFields[name]; field != nil {
		return field(e), true
	}
	return nil, false
}

// Parent completes cel.Activation.
func (*Entry) Parent() cel.Activation { return nil }

// Key names a group without holding its values.
type Key = [16]byte

// KeyOf returns the group in which the rule counts the entry.
func (r Rule) KeyOf(e *Entry) Key {
	values := make([]byte, 0, 128)
	for _, name := range r.GroupBy {
		value := textFields[name](e)
		switch {
		case name == "user":
			value = identity.Handle(value)
		case name == "channel" && e.Kind == string(ledger.KindStall): // a stream, a channel and a schedule may share a name
			value += " " + canon.Text(canon.Member(e.Body, "record", "purpose"))
		}
		values = append(append(values, value...), 0) // no column holds NUL
	}
	sum := sha256.Sum256(values)
	return Key(sum[:])
}

// Selection is a superset of the entries that some rules can match, in terms
// that the database can apply before it sends any.
type Selection struct {
	All              bool
	Kinds, Decisions []string
}

// Select returns which entries the rules need, and of which they need the body.
func Select(matchers []*Matcher) (entries, bodies Selection) {
	for _, m := range matchers {
		entries.add(m)
		if m.ReadsRecord {
			bodies.add(m)
		}
	}
	return entries, bodies
}

func (s *Selection) add(m *Matcher) {
	find := func(name string) int {
		return slices.IndexFunc(m.requires, func(eq equality) bool { return eq.name == name && eq.value != "" })
	}
	if i := find("decision"); i >= 0 {
		s.Decisions = append(s.Decisions, m.requires[i].value)
	} else if i := find("kind"); i >= 0 {
		s.Kinds = append(s.Kinds, m.requires[i].value)
	} else {
		s.All = true
	}
}
