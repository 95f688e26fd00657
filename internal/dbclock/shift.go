// Package dbclock moves the database's clock, the SQL function db_clock(), which the rules' db_now() follows.
// Tests use it to pass time and the demo to write its history; a real server never does.
package dbclock

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

// The offset is kept as the function's comment, so that shifts add up exactly.
const (
	currentOffset = `coalesce(substring(obj_description('db_clock'::regproc) FROM '^-?\d+$')::bigint, 0)`
	setOffset     = `DO $do$
DECLARE micros bigint;
BEGIN
	PERFORM pg_advisory_xact_lock(hashtext('db_clock'));
	micros := %s;
	EXECUTE format('CREATE OR REPLACE FUNCTION db_clock() RETURNS timestamptz LANGUAGE sql AS %%L',
		format('SELECT clock_timestamp() + %%s * interval ''1 microsecond''', micros));
	EXECUTE format('COMMENT ON FUNCTION db_clock() IS %%L', micros);
END $do$`
)

// Shift moves the database's clock by d, on top of earlier shifts. The clock keeps running.
func Shift(ctx context.Context, conn *pgx.Conn, d time.Duration) error {
	return set(ctx, conn, fmt.Sprintf("%s + %d", currentOffset, d.Microseconds()))
}

// Set puts the database's clock d ahead of the real one.
func Set(ctx context.Context, conn *pgx.Conn, d time.Duration) error {
	return set(ctx, conn, fmt.Sprint(d.Microseconds()))
}

func set(ctx context.Context, conn *pgx.Conn, micros string) error {
	if _, err := conn.Exec(ctx, fmt.Sprintf(setOffset, micros)); err != nil {
		return fmt.Errorf("move the clock: %w", err)
	}
	return nil
}
