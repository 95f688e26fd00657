package policy

import (
	"slices"
	"strings"

	celast "cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
)

// toolTest is the part of a condition that the tool's name alone decides. Most rules are
// for other tools, and this dismisses them in a fiftieth of the time that CEL takes to start.
type toolTest struct {
	passes func(tool string) bool // false where the condition is false; nil when the name tells nothing
	whole  bool                   // and true where it is true
}

func toolTestOf(e celast.Expr) toolTest {
	call := e.AsCall()
	operands := call.Args()
	if call.IsMemberFunction() {
		operands = slices.Concat([]celast.Expr{call.Target()}, operands)
	}
	if len(operands) != 2 {
		return toolTest{}
	}
	left, right := operands[0], operands[1]
	switch function := call.FunctionName(); {
	case function == operators.LogicalAnd:
		return toolTestOf(left).and(toolTestOf(right))
	case function == operators.LogicalOr:
		return toolTestOf(left).or(toolTestOf(right))
	case left.AsIdent() == "tool":
		passes := compareTool(function, right)
		return toolTest{passes, passes != nil}
	}
	return toolTest{}
}

func compareTool(function string, with celast.Expr) func(string) bool {
	if function == operators.In && with.Kind() == celast.ListKind {
		names := map[string]bool{}
		for _, element := range with.AsList().Elements() {
			name, isText := element.AsLiteral().(types.String)
			if !isText {
				return nil
			}
			names[string(name)] = true
		}
		return func(tool string) bool { return names[tool] }
	}
	literal, isText := with.AsLiteral().(types.String)
	switch text := string(literal); {
	case !isText:
	case function == operators.Equals:
		return func(tool string) bool { return tool == text }
	case function == overloads.StartsWith:
		return func(tool string) bool { return strings.HasPrefix(tool, text) }
	case function == overloads.EndsWith:
		return func(tool string) bool { return strings.HasSuffix(tool, text) }
	}
	return nil
}

// and relies on CEL's rule that false on either side wins, even over an error on the other.
func (a toolTest) and(b toolTest) toolTest {
	switch {
	case a.passes == nil:
		return toolTest{passes: b.passes}
	case b.passes == nil:
		return toolTest{passes: a.passes}
	}
	return toolTest{func(tool string) bool { return a.passes(tool) && b.passes(tool) }, a.whole && b.whole}
}

func (a toolTest) or(b toolTest) toolTest {
	if a.passes == nil || b.passes == nil {
		return toolTest{}
	}
	return toolTest{func(tool string) bool { return a.passes(tool) || b.passes(tool) }, a.whole && b.whole}
}
