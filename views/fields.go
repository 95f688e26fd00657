package views

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/jsontree"
)

// hidesSomething reports whether any name or string in v holds something that gets a label.
func hidesSomething(v jsontree.Value) bool {
	for _, member := range v.Members {
		if Visible(member.Name) != member.Name || hidesSomething(member) {
			return true
		}
	}
	return HasHidden(v.Text)
}

// needsQuotes reports whether a string could be misread without them: as a
// number or another literal, or as lacking the space around it.
func needsQuotes(text string) bool {
	return text == "" || strings.TrimSpace(text) != text || !jsontree.Opens(text) && jsontext.Value(text).IsValid()
}

// columnsOf returns the names in an array's objects, if it reads well as a table:
// the objects are alike, with few columns and only short plain values.
func columnsOf(v jsontree.Value) (names []string) {
	const maxColumns, maxCell = 7, 80
	if v.Kind != '[' {
		return nil
	}
	for _, row := range v.Members {
		if row.Kind != '{' || len(row.Members) > maxColumns {
			return nil
		}
		for i, cell := range row.Members {
			repeated := slices.ContainsFunc(row.Members[:i], func(other jsontree.Value) bool { return other.Name == cell.Name })
			if repeated || cell.Members != nil || len(cell.Text)+len(cell.Name) > maxCell {
				return nil
			}
			if !slices.Contains(names, cell.Name) {
				names = append(names, cell.Name)
			}
		}
		if len(names) > maxColumns {
			return nil
		}
	}
	return names
}

// indented lays raw out on lines, unless its nesting would multiply its size.
func indented(raw []byte) string {
	value := jsontext.Value(bytes.Clone(raw))
	if jsontree.Parse(raw).Members == nil || value.Indent(jsontree.Lenient, jsontext.WithIndent("  ")) != nil {
		return string(raw)
	}
	return string(value)
}

// isPlainList reports whether v is a list of short values that can stand on one line.
func isPlainList(v jsontree.Value) bool {
	return v.Kind == '[' && !slices.ContainsFunc(v.Members, func(m jsontree.Value) bool { return !m.IsScalar() || len(m.Text) > 80 })
}

// fitsInLine reports whether v can stand among other fields on a line.
func fitsInLine(v jsontree.Value) bool {
	return v.Members == nil && len(v.Text) <= 80 && !strings.Contains(v.Text, "\n") || isPlainList(v)
}
