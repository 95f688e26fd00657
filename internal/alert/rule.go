// Package alert decides which ledger entries raise an alert. It has no database or clock.
package alert

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/fault"
)

// The limits on a rule.
const (
	MaxThreshold      = 1000
	MaxWindow         = 7 * 24 * time.Hour
	maxConditionBytes = 4000
	maxCost           = 10_000
)

// Rule raises an alert when Threshold entries that meet Condition, and agree in
// the fields of GroupBy, happen within Window.
type Rule struct {
	Name      string
	Condition string
	Threshold int
	Window    time.Duration
	GroupBy   []string
	// Mandatory rules cannot be changed, and no storm folds their alerts together.
	Mandatory bool
}

// ErrRule is the code of every refusal of a Rule. The pointer names the field.
var ErrRule = fault.Incomplete("invalid_alert_rule", "The alert rule is not valid.")

func (r Rule) check() error {
	unknown := slices.IndexFunc(r.GroupBy, func(name string) bool { return textFields[name] == nil })
	switch {
	case r.Name == "":
		return ErrRule.Saying("Enter a name for the rule.").At("/name")
	case strings.TrimSpace(r.Condition) == "":
		return ErrRule.Saying("Enter a condition.").At("/condition")
	case len(r.Condition) > maxConditionBytes:
		return ErrRule.Saying("The condition is longer than the limit of %d bytes.", maxConditionBytes).At("/condition")
	case !utf8.ValidString(r.Condition) || strings.ContainsRune(r.Condition, 0):
		return ErrRule.Saying("The condition must be UTF-8 text without NUL characters.").At("/condition")
	case r.Threshold < 1 || r.Threshold > MaxThreshold:
		return ErrRule.Saying("The threshold must be a whole number from 1 to %d.", MaxThreshold).At("/threshold")
	case r.Window < time.Second || r.Window > MaxWindow:
		return ErrRule.Saying("The window must be from 1 second to 7 days, written like 30s, 5m, 2h or 1d.").At("/window")
	case unknown >= 0:
		return ErrRule.Saying("Entries cannot be grouped by %.64q.", r.GroupBy[unknown]).At("/group_by")
	}
	return audit.CheckID("/name", r.Name)
}

// Matcher is a compiled rule.
type Matcher struct {
	Rule
	program     cel.Program
	requires    []equality // what the condition demands, whatever else it says
	ReadsRecord bool
}

type equality struct {
	name  string
	field func(*Entry) string
	value string
}

var environment = sync.OnceValues(func() (*cel.Env, error) {
	options := []cel.EnvOption{
		cel.CrossTypeNumericComparisons(true),
		cel.ASTValidators(cel.ValidateRegexLiterals()),
		cel.Variable("rules", cel.ListType(cel.StringType)),
		cel.Variable("record", cel.MapType(cel.StringType, cel.DynType)),
	}
	for name := range textFields {
		options = append(options, cel.Variable(name, cel.StringType))
	}
	return cel.NewEnv(options...)
})

// Compile checks a rule. An error in the condition gives its line and column.
func Compile(r Rule) (*Matcher, error) { return compile(r, true) }

// CompileSaved lets a rule go on working that names a value which does not exist, as an earlier release may have allowed.
func CompileSaved(r Rule) (*Matcher, error) { return compile(r, false) }

func compile(r Rule, strict bool) (*Matcher, error) {
	if err := r.check(); err != nil {
		return nil, err
	}
	env, err := environment()
	if err != nil {
		return nil, fmt.Errorf("set up conditions: %w", err)
	}
	checked, issues := env.Compile(r.Condition)
	if issues.Err() == nil && strict {
		issues = cel.NewIssuesWithSourceInfo(common.NewErrors(checked.Source()), checked.NativeRep().SourceInfo())
		checkVocabulary(checked.NativeRep(), issues)
	}
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, ErrRule.Saying("Line %d, column %d: %s", first.Location.Line(), first.Location.Column()+1, first.Message).At("/condition")
	}
	if out := checked.OutputType(); !out.IsExactType(cel.BoolType) && !out.IsExactType(cel.DynType) {
		return nil, ErrRule.Saying("The condition must be true or false, but it gives a %s.", out).At("/condition")
	}
	m := &Matcher{Rule: r, requires: equalities(checked.NativeRep().Expr())}
	for _, reference := range checked.NativeRep().ReferenceMap() {
		m.ReadsRecord = m.ReadsRecord || reference.Name == "record"
	}
	if m.program, err = env.Program(checked, cel.CostLimit(maxCost), cel.EvalOptions(cel.OptOptimize)); err != nil {
		return nil, ErrRule.Saying("The condition cannot be run: %v", err).At("/condition")
	}
	return m, nil
}

// equalities finds each `field == "text"` that is joined to the rest by && alone.
func equalities(e ast.Expr) []equality {
	if e.Kind() != ast.CallKind {
		return nil
	}
	switch args := e.AsCall().Args(); e.AsCall().FunctionName() {
	case operators.LogicalAnd:
		return append(equalities(args[0]), equalities(args[1])...)
	case operators.Equals:
		if args[0].Kind() != ast.IdentKind || args[1].Kind() != ast.LiteralKind {
			return nil
		}
		name := args[0].AsIdent()
		if value, ok := args[1].AsLiteral().Value().(string); ok && textFields[name] != nil {
			return []equality{{name, textFields[name], value}}
		}
	}
	return nil
}

// Match reports whether the entry meets the condition.
func (m *Matcher) Match(e *Entry) (bool, error) {
	for _, eq := range m.requires {
		if eq.field(e) != eq.value {
			return false, nil
		}
	}
	out, _, err := m.program.Eval(e)
	if err != nil {
		return false, err
	}
	matched, ok := out.Value().(bool)
	if !ok {
		return false, fmt.Errorf("the condition gave a %s", out.Type().TypeName())
	}
	return matched, nil
}
