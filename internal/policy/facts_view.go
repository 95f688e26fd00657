package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/countersign-desk/countersign/internal/fact"
	"github.com/countersign-desk/countersign/internal/mask"
)

var (
	errHidden     = errors.New("a value that it needs was masked or redacted")
	errRestricted = errors.New("the cause is left out, since it may quote RESTRICTED data")
)

// factUse is what one expression has had to do with facts.
type factUse struct {
	missing    error // the last that it looked for in vain
	partial    bool  // it went through all of a kind, and some were missing
	personal   bool
	restricted bool
}

// explain puts what is known of the facts in the place of CEL's own account of a failure.
func (u factUse) explain(err error) error {
	switch {
	case err == nil && !u.partial, errors.Is(err, errNotRecorded):
		return err
	case errors.Is(u.missing, errNotRecorded):
		return u.missing
	case u.restricted:
		return errRestricted
	case u.missing != nil:
		return u.missing
	}
	return err
}

func (s *scope) factTables() any {
	tables := map[string]any{}
	for _, source := range s.policy.facts {
		tables[source.name] = &factTable{Mapper: noFacts, source: source, scope: s}
	}
	return tables
}

var noFacts = types.NewStringInterfaceMap(types.DefaultTypeAdapter, nil)

// factTable is facts.NAME. It decodes a fact only when an expression asks for it.
type factTable struct {
	traits.Mapper
	source  *factSource
	scope   *scope
	decoded map[string]ref.Val
}

func (t *factTable) find(key string) (fact.Fact, bool) {
	s := t.scope
	f, unknown := s.session.Facts.Find(t.source.id, key, time.Duration(t.source.maxAge), s.session.Now)
	if f.Personal && !s.advising {
		unknown = "was reported with a personal credential, which only checks and titles accept"
	}
	if unknown != "" && s.session.blind {
		s.facts.missing, s.facts.partial = errNotRecorded, true
		return f, false
	}
	if unknown != "" {
		if t.source.server == "" && s.call.Server != "" {
			unknown += " (the fact names no server, so MCP calls do not count)"
		}
		s.facts.missing = fmt.Errorf("%s %s %s", t.source.name, cut(key, 64), unknown)
		return f, false
	}
	s.facts.personal = s.facts.personal || f.Personal
	s.facts.restricted = s.facts.restricted || f.Restricted
	return f, true
}

func (t *factTable) Find(index ref.Val) (ref.Val, bool) {
	key, err := textOf(index)
	if err != nil {
		return types.WrapErr(err), true
	}
	f, known := t.find(key)
	if !known {
		return nil, false
	}
	if t.decoded == nil {
		t.decoded = map[string]ref.Val{}
	}
	if t.decoded[key] == nil {
		t.decoded[key] = t.scope.policy.valueOf(f)
	}
	if t.scope.reading == nil || f.Restricted {
		return t.decoded[key], true
	}
	return t.scope.reading.watch(Value{Name: t.source.name + "[" + key + "]", From: f.Tool}, t.decoded[key]), true
}

func (t *factTable) Get(index ref.Val) ref.Val {
	if value, known := t.Find(index); known {
		return value
	}
	return types.WrapErr(t.scope.facts.missing)
}

func (t *factTable) Contains(index ref.Val) ref.Val {
	value, known := t.Find(index)
	if types.IsError(value) {
		return value
	}
	return types.Bool(known)
}

// keys serves an expression about all of a kind, which one that is missing could overturn.
func (t *factTable) keys() traits.Lister {
	use, kept := &t.scope.facts, t.scope.session.Facts.Keys(t.source.id)
	if len(kept) == 0 {
		use.partial, use.missing = true, fmt.Errorf("no %s was looked up", t.source.name)
	}
	for _, key := range kept {
		if _, known := t.find(key); !known {
			use.partial = true
		}
	}
	switch session := t.scope.session; {
	case session.blind:
		use.partial, use.missing = true, errNotRecorded
	case session.Facts.Lost(t.source.id):
		use.partial, use.missing = true, fmt.Errorf("not every %s that was looked up is still kept", t.source.name)
	}
	return types.NewStringList(types.DefaultTypeAdapter, kept)
}

func (t *factTable) Iterator() traits.Iterator { return t.keys().Iterator() }
func (t *factTable) Size() ref.Val             { return t.keys().Size() }

func (t *factTable) Equal(ref.Val) ref.Val {
	return types.NewErr("facts.%s cannot be compared as a whole", t.source.name)
}

// valueOf decodes a fact. What stands in for a hidden value must not pass for one, as in status != "shipped".
func (p *Policy) valueOf(f fact.Fact) ref.Val {
	value, err := decode(f.Value)
	if err != nil {
		return types.WrapErr(err)
	}
	if f.Redacted || mask.In(string(f.Value)) {
		value = hide(value, errHidden, func(text string) bool {
			return mask.In(text) || f.Redacted && slices.ContainsFunc(p.replacements(), func(r string) bool { return strings.Contains(text, r) })
		})
	}
	return types.DefaultTypeAdapter.NativeToValue(value)
}

func (p *Policy) replacements() []string {
	all := []string{defaultReplacement}
	for _, ru := range p.rules {
		if !slices.Contains(all, ru.replacement) {
			all = append(all, ru.replacement)
		}
	}
	return all
}

// hide puts an error in the place of each hidden text, and of a list that has one, since "in" would pass over it.
func hide(value any, cause error, hidden func(string) bool) any {
	switch v := value.(type) {
	case string:
		if hidden(v) {
			return types.WrapErr(cause)
		}
	case []any:
		for i, item := range v {
			v[i] = hide(item, cause, hidden)
			if failed, is := v[i].(*types.Err); is {
				return failed
			}
		}
	case map[string]any:
		for name, member := range v {
			v[name] = hide(member, cause, hidden)
		}
	}
	return value
}
