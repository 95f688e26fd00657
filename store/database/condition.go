package database

import (
	"fmt"
	"slices"
	"strings"

	"github.com/countersign-desk/countersign/internal/search"
)

// Condition builds a WHERE clause whose parts depend on a filter.
type Condition struct {
	parts []string
	Args  []any
}

// And returns the condition with one more part, in which each %s stands for one of args.
func (c Condition) And(part string, args ...any) Condition {
	placeholders := make([]any, len(args))
	for i := range args {
		placeholders[i] = fmt.Sprintf("$%d", len(c.Args)+i+1)
	}
	return Condition{
		parts: append(slices.Clip(c.parts), fmt.Sprintf(part, placeholders...)),
		Args:  append(slices.Clip(c.Args), args...),
	}
}

// During limits a column to a period.
func (c Condition) During(column string, period search.Period) Condition {
	if !period.From.IsZero() {
		c = c.And(column+" >= %s", period.From)
	}
	if !period.To.IsZero() {
		c = c.And(column+" < %s", period.To)
	}
	return c
}

func (c Condition) String() string {
	if len(c.parts) == 0 {
		return "true"
	}
	return strings.Join(c.parts, " AND ")
}
