package policy

import (
	"cmp"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	celast "cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/countersign-desk/countersign/internal/shell"
)

// does is the variable of that name: all that a coding agent's call does beyond ordinary work.
func (s *scope) does() any {
	steps, err := s.readWork()
	if err != nil {
		return err
	}
	return shell.Does(steps).Names()
}

// steps is the variable of that name: each program of a command, or the one step of another tool.
func (s *scope) steps() any {
	steps, err := s.readWork()
	if err != nil {
		return err
	}
	all := make([]any, len(steps))
	for i, step := range steps {
		all[i] = map[string]any{"program": step.Program, "args": step.Args, "reads": step.Reads, "writes": step.Writes, "does": step.Does.Names()}
	}
	return all
}

// bodies are the arguments of file tools that hold a file's content. Reading a call does not need them.
var bodies = []string{"content", "old_string", "new_string", "new_source", "description", "prompt"}

func (s *scope) readWork() ([]shell.Step, ref.Val) {
	if s.work != nil || s.call.Tool == "" {
		return s.work, nil
	}
	arguments, ok := s.arguments().(map[string]any)
	if !ok {
		return nil, notRecorded()
	}
	if s.call.replayed {
		for name, value := range arguments {
			if _, masked := value.(*types.Err); masked && !slices.Contains(bodies, name) {
				return nil, notRecorded()
			}
		}
	}
	s.work = shell.Read(shell.Call{Server: s.call.Server, Tool: s.call.Tool, Arguments: arguments, Context: workContext(s.call.fields["context"])})
	return s.work, nil
}

// workContext reads input.context. What has another shape is left out, and so is not known.
func workContext(value any) shell.Context {
	members, _ := value.(map[string]any)
	c := shell.Context{
		Project: textIn(members, "project"), Folder: textIn(members, "folder"), Home: textIn(members, "home"), Temp: textIn(members, "temp"),
		Branch: textIn(members, "branch"), MainBranch: textIn(members, "main_branch"),
	}
	for _, item := range listIn(members, "paths") {
		p := shell.Path{Path: textIn(item, "path")}
		for _, target := range listIn(item, "is") {
			name, _ := target.(string)
			p.Is = append(p.Is, cmp.Or(name, shell.Unknown))
		}
		c.Paths = append(c.Paths, p)
	}
	for _, item := range listIn(members, "folders") {
		c.Folders = append(c.Folders, shell.Folder{Path: textIn(item, "path"), Branch: textIn(item, "branch")})
	}
	return c
}

func textIn(object any, name string) string {
	members, _ := object.(map[string]any)
	text, _ := members[name].(string)
	return text
}

func listIn(object any, name string) []any {
	members, _ := object.(map[string]any)
	items, _ := members[name].([]any)
	return items
}

// hasAny declares list.hasAny(list). Unlike exists, it is no loop, so it needs no metering.
func hasAny() cel.EnvOption {
	texts := cel.ListType(cel.StringType)
	return cel.Function("hasAny", cel.MemberOverload("list_has_any", []*cel.Type{texts, texts}, cel.BoolType,
		cel.BinaryBinding(func(have, wanted ref.Val) ref.Val {
			found, err := flatten(nil, have)
			if err != nil || len(found) == 0 {
				return boolOrError(false, err)
			}
			sought, err := flatten(nil, wanted)
			slices.Sort(found)
			return boolOrError(slices.ContainsFunc(sought, func(text string) bool {
				_, ok := slices.BinarySearch(found, text)
				return ok
			}), err)
		})))
}

func boolOrError(value bool, err error) ref.Val {
	if err != nil {
		return types.WrapErr(err)
	}
	return types.Bool(value)
}

// effectCheck refuses a misspelt effect, which would compile and then never match.
type effectCheck struct{}

func (effectCheck) Name() string { return "countersign.effects" }

func (effectCheck) Validate(_ *cel.Env, _ cel.ValidatorConfig, tree *celast.AST, issues *cel.Issues) {
	isDoes := func(e celast.Expr) bool {
		return e.AsIdent() == "does" || e.Kind() == celast.SelectKind && e.AsSelect().FieldName() == "does" && e.AsSelect().Operand().AsIdent() != "args"
	}
	for _, e := range celast.MatchDescendants(celast.NavigateAST(tree), celast.KindMatcher(celast.CallKind)) {
		call := e.AsCall()
		switch name := call.FunctionName(); {
		case name == "hasAny" && isDoes(call.Target()):
		case (name == operators.In || name == operators.Equals || name == operators.NotEquals) && slices.ContainsFunc(call.Args(), isDoes):
		default:
			continue
		}
		for _, literal := range literals(call.Args()) {
			if name, _ := literal.AsLiteral().Value().(string); shell.ParseEffect(name) == 0 {
				issues.ReportErrorAtID(literal.ID(), "%q is not something that a call does; use one of %s", name, strings.Join(shell.AllEffects.Names(), ", "))
			}
		}
	}
}
