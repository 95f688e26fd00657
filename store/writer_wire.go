package store

import (
	"context"
	"encoding/binary"
	"errors"
	"iter"
	"net"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// statement is SQL with its arguments in PostgreSQL's binary form, or a COPY with its data.
type statement struct {
	sql  string
	args [][]byte
	data iter.Seq[[]byte]
	name string // once prepared
}

func bigintArg(n int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) } //nolint:gosec // the protocol's int64

func timeArg(t time.Time) []byte { return bigintArg(t.UnixMicro() - year2000) }

var allBinary = []int16{pgx.BinaryFormatCode}

// runTogether runs statements in one round trip, and as one transaction if none is open. A pgx batch cannot hold a
// COPY, and its CopyFrom hands over between three goroutines, each of which would wait its turn under the ledger lock.
func (w *writer) runTogether(ctx context.Context, conn *pgx.Conn, statements []statement) error {
	for i := 0; w.prepares && i < len(statements); i++ {
		prepared, err := conn.Prepare(ctx, statements[i].sql, statements[i].sql) // only the first time
		if err != nil {
			return err
		}
		statements[i].name = prepared.Name
	}
	defer context.AfterFunc(ctx, func() { _ = conn.PgConn().Conn().Close() })()
	if err := w.send(conn.PgConn().Conn(), statements); err != nil {
		return errors.Join(err, conn.Close(ctx))
	}
	var refusal error
	for {
		message, err := conn.PgConn().ReceiveMessage(context.Background())
		switch message := message.(type) {
		case nil:
			return errors.Join(err, conn.Close(ctx))
		case *pgproto3.ErrorResponse:
			refusal = pgconn.ErrorResponseToPgError(message)
		case *pgproto3.ReadyForQuery:
			return refusal
		}
	}
}

// send encodes into a buffer that lasts, and writes whenever the database has a chunk to work on.
func (w *writer) send(conn net.Conn, statements []statement) (err error) {
	w.wire = w.wire[:0]
	add := func(message pgproto3.FrontendMessage) {
		if err == nil {
			w.wire, err = message.Encode(w.wire)
		}
		if _, last := message.(*pgproto3.Sync); err == nil && (last || len(w.wire) >= copyChunkBytes) {
			_, err = conn.Write(w.wire)
			w.wire = w.wire[:0]
		}
	}
	for _, s := range statements {
		if s.name == "" {
			add(&pgproto3.Parse{Query: s.sql})
		}
		add(&pgproto3.Bind{PreparedStatement: s.name, ParameterFormatCodes: allBinary, Parameters: s.args})
		add(&pgproto3.Execute{})
		if s.data == nil {
			continue
		}
		for data := range s.data {
			for chunk := range slices.Chunk(data, 2*copyChunkBytes) { // one body may be megabytes
				add(&pgproto3.CopyData{Data: chunk})
			}
		}
		add(&pgproto3.CopyDone{})
	}
	add(&pgproto3.Sync{})
	return err
}
