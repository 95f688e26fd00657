package policy

import "cel.dev/cel-go/cel"

// variable is a name that expressions can read. Its value is worked out at most once for a call, and only if one does.
type variable struct {
	name  string
	kind  *cel.Type // nil for one that only some sections of the file declare
	value func(*scope) any
}

var objectType = cel.MapType(cel.StringType, cel.DynType)

var variables = []variable{
	{"tool", cel.StringType, func(s *scope) any { return s.call.Tool }},
	{"args", objectType, (*scope).arguments},
	{"input", objectType, func(s *scope) any { return s.call.fields }},
	{"server", cel.StringType, func(s *scope) any { return s.call.Server }},
	{"hook", cel.StringType, func(s *scope) any { return string(s.call.Hook) }},
	{"agent", cel.StringType, func(s *scope) any { return s.call.Agent }},
	{"requested_by", cel.StringType, func(s *scope) any { return s.call.RequestedBy }},
	{"groups", cel.ListType(cel.StringType), (*scope).groups},
	{"taint", cel.StringType, func(s *scope) any { return s.session.Taint.String() }},
	{"now", cel.TimestampType, (*scope).now},
	{"does", cel.ListType(cel.StringType), (*scope).does},
	{"steps", cel.ListType(objectType), (*scope).steps},
	{"response", nil, (*scope).response},
	{"item", nil, func(*scope) any { return nil }},
	{"facts", nil, (*scope).factTables},
}

func declarations() (all []cel.EnvOption) {
	for _, v := range variables {
		if v.kind != nil {
			all = append(all, cel.Variable(v.name, v.kind))
		}
	}
	return all
}
