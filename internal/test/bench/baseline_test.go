//go:build bench

package bench

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/test/testkit"
)

const baselineTable = `DROP TABLE IF EXISTS baseline;
	CREATE TABLE baseline (id bigint PRIMARY KEY, at timestamptz, session text, decision text, record text, hash bytea);
	CREATE INDEX ON baseline (at);
	CREATE INDEX ON baseline (session);
	CREATE INDEX ON baseline (decision, at)`

var (
	baselineColumns = []string{"id", "at", "session", "decision", "record", "hash"}
	baselineRecord  = strings.Repeat(`{"hook_type": "PRE_OUTPUT", "decision": "BLOCK"}`, 10)[:435] // too short to be compressed
)

func (r *rig) inserts() side { return side{name: "INSERT", rate: r.insertRate} }

func (r *rig) copies() side { return side{name: "COPY", rate: r.copyRate} }

// insertRate is INSERT: PostgreSQL's rate for single rows from 32 connections.
func (r *rig) insertRate() float64 {
	return r.baselineRate(32, func(conn *pgx.Conn, row func() []any) (int, error) {
		_, err := conn.Exec(r.b.Context(), "INSERT INTO baseline VALUES ($1, $2, $3, $4, $5, $6)", row()...)
		return 1, err
	})
}

// copyRate is COPY: its rate for batches of 500 rows from 4 connections.
func (r *rig) copyRate() float64 {
	return r.baselineRate(4, func(conn *pgx.Conn, row func() []any) (int, error) {
		rows := pgx.CopyFromSlice(500, func(int) ([]any, error) { return row(), nil })
		n, err := conn.CopyFrom(r.b.Context(), pgx.Identifier{"baseline"}, baselineColumns, rows)
		return int(n), err
	})
}

func (r *rig) baselineRate(connections int, write func(*pgx.Conn, func() []any) (int, error)) float64 {
	var id atomic.Int64
	loads := make([]load, connections)
	for i := range loads {
		conn, g := r.SQL(), newGenerator(uint64(i))
		defer conn.Close(r.b.Context())
		if i == 0 {
			_, err := conn.Exec(r.b.Context(), baselineTable)
			testkit.Check(r.b, err)
			defer conn.Exec(r.b.Context(), "DROP TABLE baseline") //nolint:errcheck // the next run drops it too
		}
		row := func() []any {
			n := id.Add(1)
			hash := sha256.Sum256(fmt.Append(nil, n))
			return []any{n, time.Now(), g.session(), g.decision(), baselineRecord, hash[:]}
		}
		loads[i] = func() (int, error) { return write(conn, row) }
	}
	return r.rate(loads)
}
