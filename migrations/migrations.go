// Package migrations holds the database's schema and brings a database up to it.
package migrations

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/countersign-desk/countersign/internal/dbpool"
)

// FS holds the SQL files.
//
//go:embed *.sql
var FS embed.FS

const (
	migrationLock         = 0x636f756e74657273 // "counters"
	insufficientPrivilege = "42501"
	// A role that may not use the schema, as after a restore, sees neither it nor its tables.
	noUsableSchema = "3F000"
	noSuchTable    = "42P01"
)

// Apply runs the migrations that the database lacks. Replicas that start together take turns.
func Apply(ctx context.Context, databaseURL string) error {
	database, err := dbpool.Probe(ctx, databaseURL)
	if err != nil {
		return err
	}
	pool, err := database.Pool(ctx, 4)
	if err != nil {
		return err
	}
	defer pool.Close()

	// A transaction holds the lock, because a session's lock does not survive PgBouncer.
	turn, err := pool.Begin(ctx)
	if err != nil {
		return fmt.Errorf("connect to the database: %w", err)
	}
	defer func() { _ = turn.Rollback(ctx) }()
	if _, err := turn.Exec(ctx, "SELECT pg_advisory_xact_lock($1)", migrationLock); err != nil {
		return fmt.Errorf("wait for other servers' migrations: %w", err)
	}
	err = applyMissing(ctx, pool)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && slices.Contains([]string{insufficientPrivilege, noUsableSchema, noSuchTable}, refusal.Code) {
		return fmt.Errorf("migrate the database: %w; run `countersign migrate --runtime-role %s` as its owner", err, database.Role())
	}
	if err != nil {
		return fmt.Errorf("migrate the database: %w", err)
	}
	return nil
}

func applyMissing(ctx context.Context, pool *pgxpool.Pool) error {
	database := stdlib.OpenDBFromPool(pool)
	defer func() { _ = database.Close() }()
	provider, err := goose.NewProvider(goose.DialectPostgres, database, FS, goose.WithDisableGlobalRegistry(true), goose.WithGoMigrations(inGo()...))
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	if err == nil && stored > known {
		return fmt.Errorf("it is at version %d, from a later release; this one knows %d", stored, known)
	}
	return err
}
