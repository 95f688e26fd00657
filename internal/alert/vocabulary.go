package alert

import (
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/search"
)

// vocabularies lists the values of the fields that have only a few.
var vocabularies = map[string][]string{
	"decision": search.Decision.Choices(), "hook": search.Hook.Choices(), "taint_before": audit.LevelNames, "taint_after": audit.LevelNames,
	"source": search.Source.Choices(),
	"kind": slices.DeleteFunc(search.Kind.Choices(), func(kind string) bool { // rules see neither of the last two
		return kind == search.AnyKind || kind == string(ledger.KindAlert) || kind == string(ledger.KindEvidence)
	}),
}

// checkVocabulary refuses comparisons that compile but cannot mean what they say.
// A test against history does not show them up, since a rule for a rare event matches nothing either.
func checkVocabulary(checked *ast.AST, issues *cel.Issues) {
	for _, e := range ast.MatchDescendants(ast.NavigateAST(checked), ast.KindMatcher(ast.CallKind)) {
		args := e.AsCall().Args()
		i := slices.IndexFunc(args, func(arg ast.Expr) bool { return vocabularies[arg.AsIdent()] != nil })
		if i < 0 {
			continue
		}
		name := args[i].AsIdent()
		switch e.AsCall().FunctionName() {
		case operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
			issues.ReportErrorAtID(e.ID(), "%s is text, so this would compare by the alphabet; list the values, as in %[1]s in [%q]", name, vocabularies[name][len(vocabularies[name])-1])
		case operators.Equals, operators.NotEquals, operators.In:
			for _, other := range slices.Concat(args, args[1].AsList().Elements()) {
				if other.Kind() != ast.LiteralKind {
					continue
				}
				if value, _ := other.AsLiteral().Value().(string); value != "" && !slices.Contains(vocabularies[name], value) {
					issues.ReportErrorAtID(other.ID(), "%s is never %.64q; it is one of %v", name, value, vocabularies[name])
				}
			}
		}
	}
}
