package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/goccy/go-yaml/ast"

	"github.com/countersign-desk/countersign/internal/audit"
)

const maxProblems = 50

// reader walks the YAML tree and gathers every problem with its place.
type reader struct {
	lines    []string
	anchors  map[string]ast.Node
	rule     string
	problems Problems
	unfit    Problems        // to be published, though it compiles
	ids      map[string]bool // of rules and limits
	factUses []namedAt

	testSteps, testBytes int
}

// namedAt is a name, and where the file uses it.
type namedAt struct {
	name  string
	place Problem
}

// place returns a problem at node that lacks its message.
func (r *reader) place(node ast.Node) Problem {
	if mapping, ok := node.(*ast.MappingNode); ok && len(mapping.Values) > 0 {
		node = mapping.Values[0].Key
	}
	at := node.GetToken().Position
	return Problem{Line: at.Line, Column: at.Column, Rule: r.rule}
}

func (r *reader) fail(node ast.Node, format string, args ...any) {
	r.failIn(r.place(node), format, args...)
}

func (r *reader) failAt(line, column int, format string, args ...any) {
	r.failIn(Problem{Line: line, Column: column, Rule: r.rule}, format, args...)
}

func (r *reader) failIn(place Problem, format string, args ...any) {
	if place.Message = fmt.Sprintf(format, args...); len(r.problems) < maxProblems {
		r.problems = append(r.problems, place)
	}
}

// resolve looks through anchors and aliases.
func (r *reader) resolve(node ast.Node) ast.Node {
	switch n := node.(type) {
	case *ast.AnchorNode:
		return n.Value
	case *ast.AliasNode:
		if target := r.anchors[n.Value.GetToken().Value]; target != nil {
			return target
		}
	}
	return node
}

// pairs calls each for every entry of a mapping. An empty value is an empty mapping.
func (r *reader) pairs(node ast.Node, each func(name string, key, value ast.Node)) {
	switch n := r.resolve(node).(type) {
	case nil, *ast.NullNode:
	case ast.MapNode:
		for entries := n.MapRange(); entries.Next(); {
			name := r.text(entries.Key())
			if err := checkVisible(name); err != nil {
				r.fail(entries.Key(), "%v", err)
			} else if name != "" {
				each(name, entries.Key(), entries.Value())
			}
		}
	default:
		r.fail(node, "expected keys with values here")
	}
}

// fields says how to read each key that a mapping may have.
type fields map[string]func(value ast.Node)

// object reads a mapping with known keys, and returns the keys that it had.
func (r *reader) object(node ast.Node, known fields, required ...string) map[string]ast.Node {
	seen, before := map[string]ast.Node{}, len(r.problems)
	r.pairs(node, func(name string, key, value ast.Node) {
		if read, ok := known[name]; ok {
			seen[name] = key
			read(value)
			return
		}
		r.fail(key, "unknown key %.64q; use one of %s", name, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
	})
	for _, name := range required {
		if seen[name] == nil && len(r.problems) == before {
			r.fail(node, "%s is missing", name)
		}
	}
	return seen
}

// items returns the entries of a list. A single value is a list of one.
func (r *reader) items(node ast.Node) []ast.Node {
	switch n := r.resolve(node).(type) {
	case *ast.NullNode:
		return nil
	case *ast.SequenceNode:
		return n.Values
	}
	return []ast.Node{node}
}

// text returns a scalar as it was written, or "" after reporting what is there instead.
func (r *reader) text(node ast.Node) string {
	var text string
	switch n := r.resolve(node).(type) {
	case *ast.NullNode:
	case *ast.LiteralNode:
		text = n.Value.Value
	case *ast.TagNode, *ast.AliasNode:
		r.fail(node, "text that starts with ! or * needs quotes around it")
		return ""
	case ast.ScalarNode:
		text = n.GetToken().Value
	default:
		r.fail(node, "expected text here; put quotes around text that has a colon or starts with a bracket")
		return ""
	}
	if strings.TrimSpace(text) == "" {
		r.fail(node, "a value is missing here")
		return ""
	}
	if strings.Contains(text, "\b") {
		r.findUnfit(node, `between double quotes, YAML reads \b as a backspace; use single quotes`)
	}
	return text
}

// scalar reads a value with parse, and reports parse's error at the value.
func scalar[T any](r *reader, node ast.Node, parse func(string) (T, error)) (value T) {
	text := r.text(node)
	if text == "" {
		return value
	}
	value, err := parse(text)
	if err != nil {
		r.fail(node, "%v", err)
	}
	return value
}

// list reads a list of scalars.
func list[T any](r *reader, node ast.Node, parse func(string) (T, error)) (values []T) {
	for _, item := range r.items(node) {
		values = append(values, scalar(r, item, parse))
	}
	return values
}

// parseName accepts what can serve as an id.
func parseName(text string) (string, error) {
	return text, cmp.Or(checkVisible(text), audit.CheckID("/a name", text))
}

// checkVisible refuses a name that would look right and never match, as text pasted from a web page can.
func checkVisible(name string) error {
	for _, c := range name {
		if !unicode.IsPrint(c) {
			return fmt.Errorf("%.64q has the invisible character %U; type it again with plain spaces", name, c)
		}
	}
	return nil
}
