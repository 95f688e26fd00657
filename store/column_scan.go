package store

import (
	"context"
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/store/db"
)

// rowColumns names what the ledger's followers read of an entry.
const rowColumns = `idx, recorded_at, kind, ` + searchColumns

var rowColumnNames = strings.Fields(strings.ReplaceAll(rowColumns, ",", ""))

// columnRow is some columns of an entry in PostgreSQL's binary form, with nil for NULL.
// Every entry passes through here at the pace of ingest, so nothing is decoded until it is needed.
type columnRow [][]byte

// Every row starts with these, and goes on with the columns that its scan names.
const (
	indexColumn = iota
	recordedColumn
	occurredColumn
	namedColumns
)

func (r columnRow) index() int64 { return int64(binary.BigEndian.Uint64(r[indexColumn])) }

func (r columnRow) recordedAt() time.Time { return binaryTime(r[recordedColumn]) }

// at is entryTime.
func (r columnRow) at() time.Time {
	if r[occurredColumn] == nil {
		return r.recordedAt()
	}
	return binaryTime(r[occurredColumn])
}

// columnScan reads some of rowColumns.
type columnScan struct {
	columns   string
	formats   pgx.QueryResultFormats
	positions []int // in rowColumns
}

func newColumnScan(named ...string) columnScan {
	columns := append([]string{"idx", "recorded_at", "occurred_at"}, named...)
	scan := columnScan{columns: strings.Join(columns, ", ")}
	for i, name := range columns {
		format := int16(pgx.TextFormatCode) // for text that is the same bytes, and less work for the database
		if i < namedColumns || isArrayColumn(name) {
			format = pgx.BinaryFormatCode
		}
		scan.formats, scan.positions = append(scan.formats, format), append(scan.positions, slices.Index(rowColumnNames, name))
	}
	return scan
}

// rowSource shows visit some entries that have not been purged, in order. A row is good only during that call.
type rowSource func(ctx context.Context, scan columnScan, visit func(columnRow)) error

// storedRows reads the entries from up to to from the database.
func storedRows(conn db.DBTX, from, to int64) rowSource {
	return rowsWhere(conn, "idx >= $1 AND idx < $2", from, to)
}

func rowsWhere(conn db.DBTX, condition string, args ...any) rowSource {
	return func(ctx context.Context, scan columnScan, visit func(columnRow)) error {
		sql := "SELECT " + scan.columns + " FROM entries WHERE " + condition + " AND body IS NOT NULL ORDER BY idx"
		rows, _ := conn.Query(ctx, sql, append([]any{scan.formats}, args...)...)
		defer rows.Close()
		for rows.Next() {
			visit(rows.RawValues())
		}
		return rows.Err()
	}
}
