package store

import (
	"fmt"
	"slices"
	"strings"

	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/search"
)

// entryTime is the time that a filter's period applies to.
const entryTime = "coalesce(occurred_at, recorded_at)"

// searchColumn names the column of entries that holds a field, and says whether it is an array.
func searchColumn(field search.Field) (name string, many bool) {
	switch field {
	case search.Rule:
		name = "rules"
	case search.RecordID:
		name = "record_ids"
	case search.Taint:
		name = "taint_after"
	case search.Source:
		name = "source_type"
	default:
		name = string(field)
	}
	return name, isArrayColumn(name)
}

func isArrayColumn(name string) bool { return name == "rules" || name == "record_ids" }

// condition builds a WHERE clause whose parts depend on a filter.
type condition struct {
	parts []string
	args  []any
}

// and returns the condition with one more part, in which each %s stands for one of args.
func (c condition) and(part string, args ...any) condition {
	placeholders := make([]any, len(args))
	for i := range args {
		placeholders[i] = fmt.Sprintf("$%d", len(c.args)+i+1)
	}
	return condition{
		parts: append(slices.Clip(c.parts), fmt.Sprintf(part, placeholders...)),
		args:  append(slices.Clip(c.args), args...),
	}
}

func (c condition) during(column string, period search.Period) condition {
	if !period.From.IsZero() {
		c = c.and(column+" >= %s", period.From)
	}
	if !period.To.IsZero() {
		c = c.and(column+" < %s", period.To)
	}
	return c
}

func (c condition) String() string {
	if len(c.parts) == 0 {
		return "true"
	}
	return strings.Join(c.parts, " AND ")
}

// entryCondition is a filter, but for its text, as a condition on entries. It
// has the last word: the index only says where to look.
func entryCondition(f search.Filter) condition {
	c := condition{}.and("body IS NOT NULL").during(entryTime, f.Period)
	for _, field := range search.Fields {
		switch column, many := searchColumn(field); {
		case len(f.Values[field]) == 0:
		case many:
			c = c.and(column+" && %s", columnValues(f, field))
		case field.NamesPerson():
			c = c.and("handle("+column+") IN (SELECT handle(name) FROM unnest(%s::text[]) name)", columnValues(f, field))
		default:
			c = c.and(column+" = ANY(%s)", columnValues(f, field))
		}
	}
	return c
}

func columnValues(f search.Filter, field search.Field) []string {
	values := make([]string, len(f.Values[field]))
	for i, value := range f.Values[field] {
		values[i] = ledger.Column(value)
	}
	return values
}
