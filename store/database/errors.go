package database

import (
	"errors"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/countersign-desk/countersign/internal/fault"
)

// Unreachable reports whether err means that the database is down, full or overloaded, so that a retry may succeed.
func Unreachable(err error) bool {
	if _, connecting := errors.AsType[*pgconn.ConnectError](err); connecting {
		return true
	}
	// The classes of connection faults, lack of resources and shutdowns.
	if Refused(err, "08", "53", "57", ReadOnly) {
		return true
	}
	_, network := errors.AsType[*net.OpError](err)
	return network || errors.Is(err, io.ErrUnexpectedEOF) || pgconn.SafeToRetry(err)
}

// OrNotFound turns the absence of a row into a refusal that names what is absent.
func OrNotFound(err error, what string) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return fault.NotFound(what)
	}
	return err
}

// ReadOnly is PostgreSQL's code for a write to a standby.
const ReadOnly = "25006"

// Refused reports whether err is from PostgreSQL, with one of these codes or classes of code.
func Refused(err error, codes ...string) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.ContainsFunc(codes, func(code string) bool { return strings.HasPrefix(refusal.Code, code) })
}
