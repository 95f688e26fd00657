package policy

import (
	"errors"
	"regexp"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/countersign-desk/countersign/internal/audit"
)

const (
	maxBrackets = 8
	maxIndent   = 40
)

// parse returns the file's one document, or nil when it is empty or broken.
func (r *reader) parse(source []byte) (root ast.Node) {
	r.lines = strings.Split(string(source), "\n")
	tokens := lexer.Tokenize(string(source))
	if !r.shallow(tokens) {
		return nil
	}
	file, err := parser.Parse(tokens, 0)
	if err != nil {
		problem := Problem{Line: 1, Column: 1, Message: err.Error()}
		if located, ok := errors.AsType[yaml.Error](err); ok && located.GetToken() != nil {
			at := located.GetToken().Position
			problem = Problem{Line: at.Line, Column: at.Column, Message: "not valid YAML: " + located.GetMessage()}
			if at.Line <= len(r.lines) {
				problem.Message += quotingHint(r.lines[max(at.Line-1, 0)])
			}
		}
		r.problems = append(r.problems, problem)
		return nil
	}
	for _, doc := range file.Docs {
		switch {
		case doc.Body == nil || doc.Body.Type() == ast.DirectiveType:
		case root != nil:
			r.fail(doc.Body, "a policy is one YAML document; remove the --- before this")
		default:
			root = doc.Body
			r.anchors = map[string]ast.Node{}
			for _, node := range ast.Filter(ast.AnchorType, root) {
				r.remember(node.(*ast.AnchorNode))
			}
		}
	}
	return root
}

// startsAsYAML finds a value that YAML takes for a tag, or for quoted text with more after it.
var startsAsYAML = regexp.MustCompile(`^[\s-]*\w+:\s+(!|("[^"]*"|'[^']*')\s*[^\s#'])`)

func quotingHint(line string) string {
	if !startsAsYAML.MatchString(line) {
		return ""
	}
	return "; a condition that starts with ! or a quote needs other quotes around the whole of it"
}

// shallow refuses deep nesting and long keys, on which the parser spends quadratic memory.
func (r *reader) shallow(tokens token.Tokens) bool {
	brackets := 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(brackets-1, 0)
		}
		isKey := t.NextType() == token.MappingValueType
		opens := isKey || t.Type == token.SequenceEntryType || t.Type == token.MappingKeyType
		switch {
		case brackets > maxBrackets, opens && t.Position.Column > maxIndent && (brackets == 0 || !isKey):
			r.failAt(t.Position.Line, t.Position.Column, "this is nested deeper than anything in a policy; text with a colon needs quotes")
		case isKey && len(t.Value) > audit.MaxIDBytes:
			r.failAt(t.Position.Line, t.Position.Column, "the limit for a key is %d bytes; text with a colon needs quotes", audit.MaxIDBytes)
		default:
			continue
		}
		return false
	}
	return true
}

func (r *reader) remember(anchor *ast.AnchorNode) {
	name := anchor.Name.GetToken().Value
	if r.anchors[name] != nil {
		r.fail(anchor, "the anchor &%s is defined twice", name)
	}
	r.anchors[name] = anchor.Value
}
