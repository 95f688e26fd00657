package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"

	"cel.dev/cel-go/cel"
	celast "cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
	"github.com/goccy/go-yaml/ast"

	"github.com/countersign-desk/countersign/internal/audit"
)

// costLimit is what the loops of one call's conditions may spend together, in CEL's units.
const costLimit = 1_000_000

var errCost = fmt.Errorf("the cost limit of %d was exceeded", costLimit)

var conditionEnv = sync.OnceValue(func() *cel.Env {
	return must(cel.NewEnv(append(declarations(),
		cel.Function("level", cel.Overload("level_string", []*cel.Type{cel.StringType}, cel.IntType, cel.UnaryBinding(rankOfLevel))),
		cel.CrossTypeNumericComparisons(true),
		cel.OptionalTypes(),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals(), levelCheck{}, effectCheck{}),
		hasAny(),
		ext.Strings(),
	)...))
})

var recordEnv = sync.OnceValue(func() *cel.Env {
	return must(conditionEnv().Extend(cel.Variable("response", cel.DynType)))
})

var factEnv = sync.OnceValue(func() *cel.Env {
	return must(recordEnv().Extend(cel.Variable("item", cel.DynType)))
})

// ruleEnv is for a rule's condition, checks and title.
var ruleEnv = sync.OnceValue(func() *cel.Env {
	return must(conditionEnv().Extend(cel.Variable("facts", objectType)))
})

// must is for what only a mistake in this package could make fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func rankOfLevel(name ref.Val) ref.Val {
	level, err := audit.ParseLevel(fmt.Sprint(name.Value()))
	if err != nil {
		return types.WrapErr(err)
	}
	return types.Int(level)
}

type expression struct {
	source  string
	program cel.Program
	glance  glance
	// needsServer marks one that reads input.server unguarded, which a call outside MCP lacks.
	needsServer bool
	hooks       []string // the texts for which it tests hook
	variables   []string // that it reads
	facts       []string // likewise
}

func (e *expression) reads(variable string) bool {
	return e != nil && slices.Contains(e.variables, variable)
}

func (e *expression) String() string {
	if e == nil {
		return ""
	}
	return e.source
}

// expression compiles the CEL at node, or reports why not and returns nil.
func (r *reader) expression(node ast.Node, env *cel.Env, isCondition bool) *expression {
	source := r.text(node)
	if source == "" {
		return nil
	}
	checked, issues := env.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		line, column := r.locate(r.resolve(node), source, first.Location.Line(), first.Location.Column())
		r.failAt(line, column, "%s", strings.TrimSuffix(first.Message, " (in container '')"))
		return nil
	}
	if kind := checked.OutputType().Kind(); isCondition && kind != types.BoolKind && kind != types.DynKind {
		r.fail(node, "the condition gives a %s, not true or false", checked.OutputType())
		return nil
	}
	if slip := slipIn(source, checked.NativeRep()); slip != "" {
		r.findUnfit(node, slip)
	}
	options := []cel.ProgramOption{cel.EvalOptions(cel.OptOptimize)}
	// Metering costs more than a typical condition, so only those that need it get it.
	if len(celast.MatchDescendants(celast.NavigateAST(checked.NativeRep()), canOutgrowInput)) > 0 {
		options = append(options, cel.CostLimit(costLimit))
	}
	program, err := env.Program(checked, options...)
	if err != nil {
		r.fail(node, "%v", err)
		return nil
	}
	tree := checked.NativeRep()
	e := &expression{source: source, program: program, glance: glanceAt(tree.Expr()), needsServer: needsServer(tree), hooks: textsTested(tree, "hook")}
	for _, ident := range celast.MatchDescendants(celast.NavigateAST(tree), celast.KindMatcher(celast.IdentKind)) {
		if e.variables = append(e.variables, ident.AsIdent()); ident.AsIdent() == "facts" && env == ruleEnv() {
			name := memberRead(ident)
			e.facts, r.factUses = append(e.facts, name), append(r.factUses, namedAt{name, r.place(node)})
		}
	}
	return e
}

// memberRead returns the name in e.name, e.?name or e["name"], and otherwise "".
func memberRead(e celast.NavigableExpr) string {
	use, _ := e.Parent()
	if use == nil {
		return ""
	}
	if operands := use.AsCall().Args(); len(operands) == 2 {
		name, _ := operands[1].AsLiteral().(types.String)
		return string(name)
	}
	return use.AsSelect().FieldName()
}

// textsTested returns the literals in each variable == … and variable in […].
func textsTested(tree *celast.AST, variable string) []string {
	isVariable := func(e celast.Expr) bool { return e.AsIdent() == variable }
	return textsPassed(tree, func(call celast.CallExpr) bool {
		op := call.FunctionName()
		return (op == operators.Equals || op == operators.In) && slices.ContainsFunc(call.Args(), isVariable)
	})
}

// textsPassed returns the literals among the arguments of the calls that are wanted.
func textsPassed(tree *celast.AST, wanted func(celast.CallExpr) bool) (names []string) {
	for _, e := range celast.MatchDescendants(celast.NavigateAST(tree), celast.KindMatcher(celast.CallKind)) {
		if call := e.AsCall(); wanted(call) {
			for _, literal := range literals(call.Args()) {
				names = append(names, fmt.Sprint(literal.AsLiteral().Value()))
			}
		}
	}
	return names
}

// needsServer reports whether the expression reads input.server and never asks whether there is one.
func needsServer(tree *celast.AST) (reads bool) {
	for _, input := range celast.MatchDescendants(celast.NavigateAST(tree), func(e celast.NavigableExpr) bool { return e.AsIdent() == "input" }) {
		switch use, _ := input.Parent(); {
		case use == nil:
		case use.AsSelect().FieldName() == "server":
			if reads = true; use.AsSelect().IsTestOnly() {
				return false
			}
		case slices.ContainsFunc(use.AsCall().Args(), func(e celast.Expr) bool { return e.AsLiteral() == types.String("server") }):
			if reads = true; use.AsCall().FunctionName() != operators.Index {
				return false
			}
		}
	}
	return reads
}

// literals returns the literals among operands, and in the lists among them.
func literals(operands []celast.Expr) (found []celast.Expr) {
	for _, e := range operands {
		switch e.Kind() {
		case celast.ListKind:
			found = append(found, literals(e.AsList().Elements())...)
		case celast.LiteralKind:
			found = append(found, e)
		}
	}
	return found
}

// canOutgrowInput reports whether a step can take more than linear time or space.
func canOutgrowInput(e celast.NavigableExpr) bool {
	if e.Kind() != celast.CallKind {
		return e.Kind() == celast.ComprehensionKind
	}
	switch call := e.AsCall(); call.FunctionName() {
	case "replace", "join", "format":
		return true
	case "matches", "indexOf", "lastIndexOf":
		return slices.ContainsFunc(call.Args(), func(arg celast.Expr) bool { return arg.Kind() != celast.LiteralKind })
	}
	return false
}

// locate turns a place in an expression into a place in the file. Folding and quoting change only white space,
// quotes and backslashes, so it follows the other characters along. Where that fails, it gives the expression's start.
func (r *reader) locate(node ast.Node, source string, line, column int) (int, int) {
	start, lines := node.GetToken().Position, strings.Split(source, "\n")
	atLine, atColumn := start.Line, start.Column
	if node.Type() == ast.LiteralType {
		atLine, atColumn = atLine+1, 1
	}
	if line < 1 || line > len(lines) {
		return start.Line, start.Column
	}
	last := []rune(lines[line-1])
	column = min(max(column, 0), len(last))
	before := []rune(strings.Map(withoutLayout, strings.Join(lines[:line-1], "")+string(last[:column])))
	wrong := ' ' // at the end, the place just after the last character is the nearest
	if column < len(last) {
		wrong = last[column]
	}
	for ; atLine <= len(r.lines); atLine, atColumn = atLine+1, 1 {
		for text := []rune(r.lines[atLine-1] + " "); atColumn <= len(text); atColumn++ {
			switch c := text[atColumn-1]; {
			case len(before) == 0 && (c == wrong || withoutLayout(c) >= 0):
				return atLine, atColumn
			case withoutLayout(c) < 0:
			case c == before[0]:
				before = before[1:]
			default:
				return start.Line, start.Column
			}
		}
	}
	return start.Line, start.Column
}

func withoutLayout(c rune) rune {
	if unicode.IsSpace(c) || strings.ContainsRune(`"'\`, c) {
		return -1
	}
	return c
}

func (e *expression) eval(s *scope) (ref.Val, error) {
	if s.spent > costLimit {
		return nil, errCost
	}
	s.running, s.facts = e, factUse{}
	value, details, err := e.program.Eval(s)
	if details != nil && details.ActualCost() != nil {
		s.spent += *details.ActualCost()
	}
	if s.spent > costLimit {
		return nil, errCost
	}
	if len(e.facts) > 0 {
		s.readFacts = true
		if err = s.facts.explain(err); err != nil {
			return nil, err
		}
	}
	return value, err
}

func (e *expression) holds(s *scope) (bool, error) {
	if e == nil {
		return true, nil
	}
	if seen := e.glance(s.outline()); seen != unsure {
		s.facts = factUse{}
		return seen == yes, nil
	}
	value, err := e.eval(s)
	if err != nil {
		return false, err
	}
	result, ok := value.(types.Bool)
	if !ok {
		return false, errors.New("it gave neither true nor false")
	}
	return bool(result), nil
}
