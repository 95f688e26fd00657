package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

const wireChunk = 64 << 10

// glibc hands a process's free memory back to the kernel past 128 kB, or past twice the largest block that it has freed.
// So without one large value, the database's process gives up its memory after each COPY, and takes it again for the next.
const keepHeap = `SELECT octet_length(repeat(' ', 4 << 20))`

// wire speaks PostgreSQL's protocol for the writer. A pgx batch cannot hold a COPY, and its CopyFrom
// hands over between three goroutines, each of which would wait its turn under the ledger lock.
type wire struct {
	// names has the statements to prepare, by their SQL. It is empty behind a pooler.
	names  map[string]string
	conn   *pgconn.PgConn
	unsent []byte
	err    error
	rows   [2 * wireChunk]byte
}

// roundTrip runs the statements that queue sends, as one transaction if none is open.
func (w *wire) roundTrip(ctx context.Context, conn *pgx.Conn, queue func(*wire) error) error {
	if err := w.prepare(ctx, conn); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.PgConn().Conn().Close() })()
	w.unsent, w.err = w.unsent[:0], nil
	err := queue(w)
	if err == nil {
		w.add(&pgproto3.Sync{})
		w.flush()
	}
	if err = errors.Join(err, w.err); err != nil {
		return errors.Join(err, conn.Close(ctx)) // which undoes what has been sent
	}
	for {
		message, failure := w.conn.ReceiveMessage(context.Background())
		switch message := message.(type) {
		case nil:
			return errors.Join(failure, conn.Close(ctx))
		case *pgproto3.ErrorResponse:
			err = pgconn.ErrorResponseToPgError(message)
		case *pgproto3.ReadyForQuery:
			return err
		}
	}
}

func (w *wire) prepare(ctx context.Context, conn *pgx.Conn) error {
	if w.conn == conn.PgConn() {
		return nil
	}
	for sql := range w.names {
		prepared, err := conn.Prepare(ctx, sql, sql)
		if err != nil {
			return err
		}
		w.names[sql] = prepared.Name
	}
	if _, err := conn.Exec(ctx, keepHeap); err != nil {
		return err
	}
	w.conn = conn.PgConn()
	return nil
}

var allBinary = []int16{pgx.BinaryFormatCode}

// exec takes arguments in PostgreSQL's binary form.
func (w *wire) exec(sql string, args ...[]byte) {
	name, prepared := w.names[sql]
	if !prepared {
		w.add(&pgproto3.Parse{Query: sql})
	}
	w.add(&pgproto3.Bind{PreparedStatement: name, ParameterFormatCodes: allBinary, Parameters: args})
	w.add(&pgproto3.Execute{})
}

// An argument is a field without its length.
func bigintArg(n int64) []byte   { return appendBigint(nil, n)[4:] }
func timeArg(t time.Time) []byte { return appendTime(nil, t)[4:] }

func (w *wire) copyData(data []byte) {
	for chunk := range slices.Chunk(data, 2*wireChunk) { // one body may be megabytes
		w.add(&pgproto3.CopyData{Data: chunk})
	}
}

func (w *wire) add(message pgproto3.FrontendMessage) {
	if w.err == nil {
		w.unsent, w.err = message.Encode(w.unsent)
	}
	if len(w.unsent) >= wireChunk {
		w.flush()
	}
}

func (w *wire) flush() {
	if w.err == nil {
		_, w.err = w.conn.Conn().Write(w.unsent)
	}
	w.unsent = w.unsent[:0]
}
