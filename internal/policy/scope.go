package policy

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/mask"
	"github.com/countersign-desk/countersign/internal/shell"
)

// scope is what the expressions of one call see, and what they have spent.
type scope struct {
	policy  *Policy
	call    Call
	session Session
	values  []ref.Val    // of the variables, each worked out when an expression first needs it
	work    []shell.Step // of a coding agent's call, once an expression has needed them
	glanced outline
	spent   uint64

	running  *expression
	facts    factUse  // by the running expression
	advising bool     // the running expression is part of a check or a title
	reading  *reading // set to note the values that it reads

	readFacts, readTime bool
	wrapped             bool // an expression has read a response that came in an MCP result
}

func (p *Policy) newScope(c Call, s Session) *scope {
	c.Server = cmp.Or(c.Server, s.Server)
	return &scope{policy: p, call: c, session: s}
}

func (s *scope) Parent() cel.Activation { return nil }

func (s *scope) ResolveName(name string) (any, bool) {
	if name == "input" && s.running.needsServer && s.call.fields["server"] == nil {
		fields := maps.Clone(s.call.fields)
		fields["server"] = s.call.Server
		return fields, true
	}
	value := s.value(name)
	if value != nil && s.reading != nil && name != "facts" {
		value = s.reading.watch(Value{Name: name}, value)
	}
	return value, value != nil
}

// value returns a variable's value, or nil if there is none of that name.
func (s *scope) value(name string) ref.Val {
	i := variableIndex(name)
	if i < 0 {
		return nil
	}
	if s.values == nil || s.values[i] == nil {
		s.set(name, types.DefaultTypeAdapter.NativeToValue(variables[i].value(s)))
	}
	return s.values[i]
}

func (s *scope) set(name string, value ref.Val) {
	if s.values == nil {
		s.values = make([]ref.Val, len(variables))
	}
	s.values[variableIndex(name)] = value
}

func variableIndex(name string) int {
	return slices.IndexFunc(variables, func(v variable) bool { return v.name == name })
}

func (s *scope) groups() any {
	if s.call.replayed && s.call.Personal {
		return notRecorded()
	}
	return s.call.Groups
}

func (s *scope) now() any {
	if s.readTime = true; s.session.Now.IsZero() {
		return types.NewErr("the time is not known")
	}
	return s.session.Now.UTC()
}

// arguments are the tool's; for a response, those of the call that it answers.
func (s *scope) arguments() any {
	value := s.call.fields["arguments"]
	switch {
	case s.call.Hook != audit.PostToolResponse:
	case s.call.replayed && len(s.session.Arguments) == 0:
		return notRecorded()
	case len(s.session.Arguments) > 0:
		if value, _ = decode(s.session.Arguments); s.call.replayed {
			hide(value, errNotRecorded, mask.In)
		}
	}
	members, _ := value.(map[string]any)
	return members
}

// flatten returns the text, the numbers and the lists of them in value, as text.
func flatten(into []string, value ref.Val) ([]string, error) {
	switch v := value.(type) {
	case types.Null:
		return into, nil
	case *types.Err:
		return into, v
	case types.String, types.Int, types.Uint:
		return append(into, string(v.ConvertToType(types.StringType).(types.String))), nil
	case *types.Optional:
		if !v.HasValue() {
			return into, nil
		}
		return flatten(into, v.GetValue())
	case traits.Lister:
		var err error
		for items := v.Iterator(); err == nil && items.HasNext() == types.True; {
			into, err = flatten(into, items.Next())
		}
		return into, err
	}
	return into, errors.New("it gave neither text nor a list of text")
}
