package index

import (
	"context"

	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/writer"
)

// searchScan reads search.Fields, in their order. holdsMany tells the arrays among them.
var searchScan, holdsMany = func() ([]string, []bool) {
	columns, many := make([]string, len(search.Fields)), make([]bool, len(search.Fields))
	for i, field := range search.Fields {
		columns[i], many[i] = searchColumn(field)
	}
	return columns, many
}()

// buildRun indexes the rows of the entries from start, by their search columns.
func buildRun(ctx context.Context, rows writer.RowSource, start int64, span int) (search.Run, error) {
	builder := search.NewBuilder(start, span)
	var values [][]byte
	err := rows(ctx, searchScan, func(row writer.Row) {
		index := row.Index()
		builder.Add(index, search.Present)
		builder.Add(index, search.TermAt(row.At()))
		for i, column := range row.Named() {
			if column == nil {
				continue
			}
			if values = append(values[:0], column); holdsMany[i] {
				values = writer.AppendElements(values[:0], column)
			}
			builder.AddValues(index, search.Fields[i], values)
		}
	})
	return builder.Run(), err
}
