package policy

import (
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxTitleBytes = 300
	maxValueBytes = 200
	maxValues     = 12 // of one check
)

// Explain returns what a reviewer is told of a call that Evaluate has held. It runs the expressions
// again on the masked and redacted call, so nothing that it returns can quote a hidden value.
func (p *Policy) Explain(c Call, s Session, v Verdict) (situation Situation) {
	if len(v.asking)+len(v.outcomes)+len(v.Charges) == 0 {
		return situation
	}
	sc := p.newScope(p.storable(c, v), s)
	sc.advising = true
	situation.Title, situation.Standing = titleOf(v.asking, sc), v.offer(sc)
	for _, charge := range v.Charges {
		situation.Limits = append(situation.Limits, charge.shown(sc))
	}
	for _, o := range v.outcomes {
		situation.Checks = append(situation.Checks, o.shown(sc))
	}
	return situation
}

func titleOf(rules []*rule, sc *scope) string {
	for _, ru := range rules {
		if ru.title == nil {
			continue
		}
		if title, err := ru.title.text(sc); err == nil && !sc.facts.restricted && strings.TrimSpace(title) != "" {
			return shorten(strings.Join(strings.Fields(title), " "), maxTitleBytes)
		}
	}
	return ""
}

func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return cut(text, limit) + "…"
}

func (o outcome) shown(sc *scope) Check {
	shown := Check{Rule: o.rule, Label: o.label, Result: o.result}
	_, cause := o.when.holds(sc)
	if cause == nil {
		sc.reading = &reading{scope: sc}
		_, cause = o.holds.holds(sc)
		shown.Values, sc.reading = sc.reading.values, nil
	}
	if o.result == Unknown {
		if cause == nil {
			cause = errHidden
		}
		shown.Detail = shorten(cause.Error(), maxValueBytes)
	}
	return shown
}

// reading gathers the values that an expression reads, as it reads them.
type reading struct {
	scope  *scope
	values []Value
}

// note keeps the last values, since a loop stops at the one that decides.
func (r *reading) note(at Value, value ref.Val) {
	encoded, err := encode(value)
	if err != nil || slices.ContainsFunc(r.values, func(v Value) bool { return v.Name == at.Name }) {
		return
	}
	if r.scope.facts.restricted && strings.Contains(at.Name, "[") {
		return // the key or index may itself come from the restricted fact
	}
	at.Name, at.Value = shorten(at.Name, maxValueBytes), shortValue(encoded)
	r.values = append(r.values[max(0, len(r.values)+1-maxValues):], at)
}

func shortValue(encoded jsontext.Value) jsontext.Value {
	if len(encoded) <= maxValueBytes {
		return encoded
	}
	quoted, _ := jsontext.AppendQuote(nil, shorten(strings.TrimPrefix(string(encoded), `"`), maxValueBytes))
	return quoted
}

// watch notes a plain value, and wraps one with parts so that those that are read are noted.
func (r *reading) watch(at Value, value ref.Val) ref.Val {
	switch v := value.(type) {
	case traits.Mapper:
		return watchedMap{v, r, at}
	case traits.Lister:
		if _, ofObjects := v.Get(types.IntZero).(traits.Mapper); ofObjects {
			return watchedList{v, r, at}
		}
	}
	r.note(at, value)
	return value
}

type watchedMap struct {
	traits.Mapper
	reading *reading
	at      Value
}

func (m watchedMap) Find(key ref.Val) (ref.Val, bool) {
	value, found := m.Mapper.Find(key)
	if !found {
		return value, false
	}
	return m.reading.watch(Value{Name: fmt.Sprint(m.at.Name, ".", key.Value()), From: m.at.From}, value), true
}

func (m watchedMap) Get(key ref.Val) ref.Val {
	if value, found := m.Find(key); found {
		return value
	}
	return m.Mapper.Get(key)
}

// Contains shows the names among which the key was sought.
func (m watchedMap) Contains(key ref.Val) ref.Val {
	var names []string
	for each := m.Iterator(); each.HasNext() == types.True; {
		names = append(names, fmt.Sprint(each.Next().Value()))
	}
	slices.Sort(names)
	m.reading.note(m.at, types.NewStringList(types.DefaultTypeAdapter, names))
	return m.Mapper.Contains(key)
}

type watchedList struct {
	traits.Lister
	reading *reading
	at      Value
}

func (l watchedList) Get(index ref.Val) ref.Val {
	return l.reading.watch(Value{Name: fmt.Sprint(l.at.Name, "[", index.Value(), "]"), From: l.at.From}, l.Lister.Get(index))
}

func (l watchedList) Size() ref.Val {
	l.reading.note(Value{Name: "size(" + l.at.Name + ")", From: l.at.From}, l.Lister.Size())
	return l.Lister.Size()
}

func (l watchedList) Iterator() traits.Iterator {
	size, _ := l.Lister.Size().(types.Int)
	items := make([]ref.Val, size)
	for i := range items {
		items[i] = l.Get(types.Int(i))
	}
	return types.NewRefValList(types.DefaultTypeAdapter, items).Iterator()
}
