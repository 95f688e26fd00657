package store

import (
	"context"
	"encoding/binary"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/search"
)

// readSearchColumns selects an entry's index, its time, and then search.Fields in their order.
var readSearchColumns = func() string {
	columns := []string{"idx", entryTime}
	for _, field := range search.Fields {
		column, _ := searchColumn(field)
		columns = append(columns, column)
	}
	return "SELECT " + strings.Join(columns, ", ") + " FROM entries WHERE idx >= $1 AND idx < $2 AND body IS NOT NULL ORDER BY idx"
}()

// searchFormats asks for text as text, which is the same bytes and less work for the database.
var searchFormats = func() pgx.QueryResultFormats {
	formats := pgx.QueryResultFormats{pgx.BinaryFormatCode, pgx.BinaryFormatCode}
	for _, field := range search.Fields {
		format := int16(pgx.TextFormatCode)
		if _, many := searchColumn(field); many {
			format = pgx.BinaryFormatCode
		}
		formats = append(formats, format)
	}
	return formats
}()

// buildRun indexes entries by their search columns. Every entry passes through
// here at the pace of ingest, so values are hashed where they arrive, undecoded.
func buildRun(ctx context.Context, tx pgx.Tx, start int64, span int) (search.Run, error) {
	builder := search.NewBuilder(start, span)
	rows, _ := tx.Query(ctx, readSearchColumns, searchFormats, start, start+int64(span))
	defer rows.Close()
	var values [][]byte
	for rows.Next() {
		row := rows.RawValues()
		index := int64(binary.BigEndian.Uint64(row[0]))
		builder.Add(index, search.Present)
		builder.Add(index, search.TermAt(binaryTime(row[1])))
		for i, field := range search.Fields {
			column := row[2+i]
			if column == nil {
				continue
			}
			values = append(values[:0], column)
			if _, many := searchColumn(field); many {
				values = appendElements(values[:0], column)
			}
			builder.AddValues(index, field, values)
		}
	}
	return builder.Run(), rows.Err()
}

// binaryTime reads a timestamptz in PostgreSQL's binary format: microseconds since 2000.
func binaryTime(value []byte) time.Time {
	return time.UnixMicro(int64(binary.BigEndian.Uint64(value)) + year2000)
}

// appendElements reads an array in PostgreSQL's binary format: three words of
// which the first counts the dimensions, two for each dimension, and then each
// element after its length, which is -1 for NULL.
func appendElements(elements [][]byte, array []byte) [][]byte {
	for rest := array[12+8*binary.BigEndian.Uint32(array):]; len(rest) > 0; {
		size := max(0, int32(binary.BigEndian.Uint32(rest)))
		elements, rest = append(elements, rest[4:4+size]), rest[4+size:]
	}
	return elements
}
