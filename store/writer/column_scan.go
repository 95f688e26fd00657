package writer

import (
	"bytes"
	"context"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer/internal/wire"
)

// Row is some columns of an entry in PostgreSQL's binary form, with nil for NULL.
// Every entry passes through here at the pace of ingest, so nothing is decoded until it is needed.
type Row [][]byte

// Every row starts with these, and goes on with the columns that its scan names.
const (
	indexColumn = iota
	recordedColumn
	occurredColumn
	namedColumns
)

// Named returns the columns that were asked for. An array's elements come from AppendElements.
func (r Row) Named() [][]byte { return r[namedColumns:] }

// AppendElements appends those of a column that is an array.
func AppendElements(elements [][]byte, column []byte) [][]byte {
	return wire.AppendElements(elements, column)
}

// Index is the entry's.
func (r Row) Index() int64 { return wire.Bigint(r[indexColumn]) }

// RecordedAt is when the entry was recorded.
func (r Row) RecordedAt() time.Time { return wire.Time(r[recordedColumn]) }

// At is an audit record's own time, and for another entry when it was recorded.
func (r Row) At() time.Time {
	if r[occurredColumn] == nil {
		return r.RecordedAt()
	}
	return wire.Time(r[occurredColumn])
}

// RowSource shows visit some entries that have not been purged, in order, with the search columns
// that are named. A row is good only during that call.
type RowSource func(ctx context.Context, named []string, visit func(Row)) error

// IsArrayColumn reports whether a search column holds a list.
func IsArrayColumn(name string) bool {
	return name == "rules" || name == "record_ids" || name == "marks"
}

// RowsBetween reads the entries from up to to from the database.
func RowsBetween(conn db.DBTX, from, to int64) RowSource {
	return rowsWhere(conn, "idx >= $1 AND idx < $2", from, to)
}

// RowsAt reads the entries at indexes from the database.
func RowsAt(conn db.DBTX, indexes []int64) RowSource {
	return rowsWhere(conn, "idx = ANY($1)", indexes)
}

func rowsWhere(conn db.DBTX, condition string, args ...any) RowSource {
	return func(ctx context.Context, named []string, visit func(Row)) error {
		columns := append([]string{"idx", "recorded_at", "occurred_at"}, named...)
		formats := make(pgx.QueryResultFormats, len(columns)) // text, which is the same bytes and less work for the database
		for i, name := range columns {
			if i < namedColumns || IsArrayColumn(name) {
				formats[i] = pgx.BinaryFormatCode
			}
		}
		sql := "SELECT " + strings.Join(columns, ", ") + " FROM entries WHERE " + condition + " AND body IS NOT NULL ORDER BY idx"
		rows, _ := conn.Query(ctx, sql, append([]any{formats}, args...)...)
		defer rows.Close()
		for rows.Next() {
			visit(rows.RawValues())
		}
		return rows.Err()
	}
}

const storedEntries = `SELECT idx, recorded_at, kind, leaf, body, purged_by, ` + searchColumns + `
	FROM entries WHERE idx >= $1 AND idx < $2 ORDER BY idx`

// StoredEntry is a row of entries as it is, whatever has been done to it.
type StoredEntry struct {
	ledger.Entry
	Kind       ledger.Kind
	RecordedAt time.Time
	PurgedBy   *int64

	columns      [][]byte
	want, stored []byte
}

// HasColumns reports whether its search columns are exactly what the writer would have sent for c.
func (e *StoredEntry) HasColumns(c *ledger.Columns) bool {
	e.want, e.stored = appendColumns(e.want[:0], c), e.stored[:0]
	for _, column := range e.columns {
		if column == nil {
			e.stored = wire.AppendNull(e.stored)
		} else {
			e.stored = wire.AppendValue(e.stored, column)
		}
	}
	return bytes.Equal(e.want, e.stored)
}

// EachStored visits the rows from up to to. A row is good only during its visit.
func (w *Writer) EachStored(ctx context.Context, from, to int64, visit func(*StoredEntry)) error {
	rows, _ := w.db.Quick.Query(ctx, storedEntries, pgx.QueryResultFormats{pgx.BinaryFormatCode}, from, to)
	defer rows.Close()
	var e StoredEntry
	for rows.Next() {
		row := rows.RawValues()
		e.Entry = ledger.Entry{Index: wire.Bigint(row[0]), Leaf: row[3], Body: row[4]}
		e.RecordedAt, e.Kind, e.PurgedBy, e.columns = wire.Time(row[1]), ledger.Kind(row[2]), nil, row[6:]
		if row[5] != nil {
			e.PurgedBy = new(wire.Bigint(row[5]))
		}
		visit(&e)
	}
	return rows.Err()
}
