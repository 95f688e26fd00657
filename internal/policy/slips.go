package policy

import (
	"fmt"
	"slices"
	"strings"

	celast "cel.dev/cel-go/common/ast"
	"github.com/goccy/go-yaml/ast"
	"golang.org/x/text/unicode/norm"
)

// slipIn says why an expression that compiles would not match what its author meant, or returns "".
func slipIn(source string, tree *celast.AST) string {
	if !norm.NFC.IsNormalString(source) {
		return `this has an accent as a separate character, so it would not match the usual spelling; type it again, or write it as \u0301 and the like`
	}
	for _, variable := range []string{"tool", "server"} {
		for _, name := range slices.Concat(textsTested(tree, variable), partsTested(tree, variable)) {
			if strings.Contains(name, "*") {
				return fmt.Sprintf(`in a condition, the * of %.64q stands only for itself; use %s.startsWith without it, or %[2]s.matches`, name, variable)
			}
		}
	}
	for _, pattern := range textsPassed(tree, func(call celast.CallExpr) bool { return call.FunctionName() == "matches" }) {
		if strings.Contains(pattern, "\b") {
			return `in a CEL string, \b is a backspace; for the edge of a word, put r before the pattern's opening quote`
		}
	}
	return ""
}

// partsTested returns the literals in each variable.startsWith(…), endsWith and contains.
func partsTested(tree *celast.AST, variable string) []string {
	return textsPassed(tree, func(call celast.CallExpr) bool {
		return slices.Contains([]string{"startsWith", "endsWith", "contains"}, call.FunctionName()) && call.Target().AsIdent() == variable
	})
}

// findUnfit notes what keeps a file from being published. One that already has been stays in force.
func (r *reader) findUnfit(node ast.Node, why string) {
	problem := r.place(node)
	if problem.Message = why; len(r.unfit) < maxProblems {
		r.unfit = append(r.unfit, problem)
	}
}
