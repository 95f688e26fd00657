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
)

// scope is what the expressions of one call see, and what they have spent.
type scope struct {
	call    Call
	session Session
	values  []ref.Val // each is worked out when an expression first needs it
	spent   uint64
	running *expression
}

func newScope(c Call, s Session) *scope {
	c.Server = cmp.Or(c.Server, s.Server)
	return &scope{call: c, session: s}
}

func (s *scope) Parent() cel.Activation { return nil }

func (s *scope) ResolveName(name string) (any, bool) {
	if name == "input" && s.running.needsServer && s.call.fields["server"] == nil {
		fields := maps.Clone(s.call.fields)
		fields["server"] = s.call.Server
		return fields, true
	}
	i := slices.IndexFunc(variables, func(v variable) bool { return v.name == name })
	if i < 0 {
		return nil, false
	}
	if s.values == nil {
		s.values = make([]ref.Val, len(variables))
	}
	if s.values[i] == nil {
		s.values[i] = types.DefaultTypeAdapter.NativeToValue(variables[i].value(s))
	}
	return s.values[i], true
}

// arguments are the tool's; for a response, those of the call that it answers.
func (s *scope) arguments() any {
	value := s.call.fields["arguments"]
	switch {
	case s.call.Hook != audit.PostToolResponse:
	case s.call.replayed:
		return notRecorded()
	case len(s.session.Arguments) > 0:
		value, _ = decode(s.session.Arguments)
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
