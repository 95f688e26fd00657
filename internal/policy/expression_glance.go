package policy

import (
	"slices"
	"strings"

	celast "cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
)

// truth is ordered so that CEL's && is min and its || is max: false wins even over an error on the other side.
type truth int

const (
	no truth = iota
	unsure
	yes
)

func truthOf(holds bool) truth {
	if holds {
		return yes
	}
	return no
}

// glance decides a condition by its comparisons of text with literals, if they are enough. Most rules are
// about other calls, and this dismisses them in a twentieth of the time that CEL takes to start.
type glance func(*outline) truth

// outline is what a glance sees of a call.
type outline struct {
	tool string
	// The rest is known only if whole is set.
	whole bool
	agent string
	args  map[string]any
}

func (s *scope) outline() *outline {
	// A replay has hidden some values, and an explanation must see each one being read.
	if !s.call.Hook.CallsTool() || s.call.replayed || s.reading != nil {
		s.glanced = outline{tool: s.call.Tool}
	} else if !s.glanced.whole {
		args, _ := s.call.fields["arguments"].(map[string]any)
		s.glanced = outline{s.call.Tool, true, s.call.Agent, args}
	}
	return &s.glanced
}

func cannotTell(*outline) truth { return unsure }

func glanceAt(e celast.Expr) glance {
	if member := e.AsSelect(); member.IsTestOnly() && member.Operand().AsIdent() == "args" {
		return hasArgument(member.FieldName())
	}
	call := e.AsCall()
	operands := call.Args()
	if call.IsMemberFunction() {
		operands = slices.Concat([]celast.Expr{call.Target()}, operands)
	}
	if len(operands) != 2 {
		return cannotTell
	}
	switch call.FunctionName() {
	case operators.LogicalAnd:
		left, right := glanceAt(operands[0]), glanceAt(operands[1])
		return func(o *outline) truth { return min(left(o), right(o)) }
	case operators.LogicalOr:
		left, right := glanceAt(operands[0]), glanceAt(operands[1])
		return func(o *outline) truth { return max(left(o), right(o)) }
	}
	read, compare := textRead(operands[0]), comparison(call.FunctionName(), operands[1])
	if read == nil || compare == nil {
		return cannotTell
	}
	return func(o *outline) truth {
		if text, known := read(o); known {
			return truthOf(compare(text))
		}
		return unsure
	}
}

func hasArgument(name string) glance {
	return func(o *outline) truth {
		if _, has := o.args[name]; o.whole {
			return truthOf(has)
		}
		return unsure
	}
}

// textRead returns nil unless e is one of the values in an outline.
func textRead(e celast.Expr) func(*outline) (text string, known bool) {
	switch member := e.AsSelect(); {
	case e.AsIdent() == "tool":
		return func(o *outline) (string, bool) { return o.tool, true }
	case e.AsIdent() == "agent":
		return func(o *outline) (string, bool) { return o.agent, o.whole }
	case e.Kind() == celast.SelectKind && !member.IsTestOnly() && member.Operand().AsIdent() == "args":
		name := member.FieldName()
		return func(o *outline) (string, bool) {
			text, isText := o.args[name].(string)
			return text, isText
		}
	}
	return nil
}

func comparison(function string, with celast.Expr) func(string) bool {
	if function == operators.In && with.Kind() == celast.ListKind {
		names := map[string]bool{}
		for _, element := range with.AsList().Elements() {
			name, isText := element.AsLiteral().(types.String)
			if !isText {
				return nil
			}
			names[string(name)] = true
		}
		return func(text string) bool { return names[text] }
	}
	literal, isText := with.AsLiteral().(types.String)
	switch wanted := string(literal); {
	case !isText:
	case function == operators.Equals:
		return func(text string) bool { return text == wanted }
	case function == overloads.StartsWith:
		return func(text string) bool { return strings.HasPrefix(text, wanted) }
	case function == overloads.EndsWith:
		return func(text string) bool { return strings.HasSuffix(text, wanted) }
	}
	return nil
}
