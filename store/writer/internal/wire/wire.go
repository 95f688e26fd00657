// Package wire speaks PostgreSQL's protocol for the second half of a commit. A pgx batch cannot hold
// a COPY, so with pgx alone that half takes two round trips or more under the lock.
package wire

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
)

// Chunk is how much is worth a write to the socket.
const Chunk = 64 << 10

// ErrArgument says that a value does not fit its parameter.
var ErrArgument = errors.New("encode an argument")

// Conn sends statements without waiting for their answers.
type Conn struct {
	conn      *pgx.Conn
	described map[string]*pgconn.StatementDescription // by their SQL; they have no names behind a pooler
	unsent    []byte
	err       error
	scratch   [8 * Chunk]byte // for the rows of a COPY, or the arguments of a statement
}

// Use has the round trips from now on go over conn.
func (w *Conn) Use(conn *pgx.Conn) {
	if w.conn != conn {
		w.conn, w.described = conn, map[string]*pgconn.StatementDescription{}
		registerQuickArrays(conn.TypeMap())
	}
}

// RoundTrip runs what send sends, which uses only statements.
func (w *Conn) RoundTrip(ctx context.Context, statements []string, send func(*Conn) error) error {
	conn := w.conn
	if err := w.describe(ctx, statements); err != nil {
		return err
	}
	w.unsent, w.err = w.unsent[:0], nil
	err := send(w)
	if err == nil {
		w.add(&pgproto3.Sync{})
		w.flush()
	}
	if err = errors.Join(err, w.err); err != nil {
		return errors.Join(err, conn.Close(ctx)) // which undoes what has been sent
	}
	for {
		message, failure := conn.PgConn().ReceiveMessage(ctx)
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

// describe costs a round trip for each statement that the connection has not met.
func (w *Conn) describe(ctx context.Context, statements []string) (err error) {
	for _, sql := range statements {
		if w.described[sql] != nil {
			continue
		}
		name := ""
		if w.conn.Config().DefaultQueryExecMode == pgx.QueryExecModeCacheStatement {
			name = sql // pgx names it by its digest
		}
		if w.described[sql], err = w.conn.Prepare(ctx, name, sql); err != nil {
			return err
		}
	}
	return nil
}

// Exec sends a statement. Its answer is a few bytes.
// All of a commit's must fit the socket, since we read none until all is sent.
func (w *Conn) Exec(sql string, args ...any) {
	statement, types := w.described[sql], w.conn.TypeMap()
	if statement.Name == "" {
		w.add(&pgproto3.Parse{Query: sql, ParameterOIDs: statement.ParamOIDs})
	}
	bind := pgproto3.Bind{PreparedStatement: statement.Name, ParameterFormatCodes: allBinary, Parameters: make([][]byte, len(args))}
	free := w.scratch[:0]
	for i, arg := range args {
		value, err := types.Encode(statement.ParamOIDs[i], pgtype.BinaryFormatCode, arg, free)
		if err != nil && w.err == nil {
			w.err = fmt.Errorf("%w: %w", ErrArgument, err)
		}
		if bind.Parameters[i] = value; value != nil {
			free = value[len(value):]
		}
	}
	w.add(&bind)
	w.add(&pgproto3.Execute{})
}

var allBinary = []int16{pgtype.BinaryFormatCode}

// Scratch is room for the rows of a COPY, until the next Exec.
func (w *Conn) Scratch() []byte { return w.scratch[:0] }

// EndCopy follows the last CopyData.
func (w *Conn) EndCopy() { w.add(&pgproto3.CopyDone{}) }

// CopyData sends rows to the COPY that Exec has begun.
func (w *Conn) CopyData(data []byte) {
	for chunk := range slices.Chunk(data, 2*Chunk) { // one body may be megabytes
		w.add(&pgproto3.CopyData{Data: chunk})
	}
}

func (w *Conn) add(message pgproto3.FrontendMessage) {
	if w.err == nil {
		w.unsent, w.err = message.Encode(w.unsent)
	}
	if len(w.unsent) >= Chunk {
		w.flush()
	}
}

func (w *Conn) flush() {
	if w.err == nil && len(w.unsent) > 0 {
		_, w.err = w.conn.PgConn().Conn().Write(w.unsent)
	}
	w.unsent = w.unsent[:0]
}
