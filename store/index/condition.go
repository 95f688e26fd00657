package index

import (
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/writer"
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
	case search.Mark:
		name = "marks"
	case search.Taint:
		name = "taint_after"
	case search.Source:
		name = "source_type"
	default:
		name = string(field)
	}
	return name, writer.IsArrayColumn(name)
}

// entryCondition is a filter, but for its text, as a condition on entries. It
// has the last word: the index only says where to look.
func entryCondition(f search.Filter) database.Condition {
	c := database.Condition{}.And("body IS NOT NULL").During(entryTime, f.Period)
	for _, field := range search.Fields {
		switch column, many := searchColumn(field); {
		case len(f.Values[field]) == 0:
		case many:
			c = c.And(column+" && %s", columnValues(f, field))
		case field.NamesPerson():
			c = c.And("handle("+column+") IN (SELECT handle(name) FROM unnest(%s::text[]) name)", columnValues(f, field))
		default:
			c = c.And(column+" = ANY(%s)", columnValues(f, field))
		}
	}
	return c
}

func columnValues(f search.Filter, field search.Field) []string {
	return database.ColumnOf(f.Spellings(field), func(value *string) string { return ledger.Column(*value) })
}
