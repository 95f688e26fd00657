// Package testdb gives each test a migrated PostgreSQL database of its own.
//
// It uses the server at $COUNTERSIGN_TEST_DATABASE_URL (a superuser's URL), and
// without that a throw-away local server shared by all tests that run at the time.
package testdb

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	_ "github.com/jackc/pgx/v5/stdlib" // pgtestdb speaks database/sql
	"github.com/peterldowns/pgtestdb"

	"github.com/countersign-desk/countersign/internal/dbclock"
	"github.com/countersign-desk/countersign/internal/localpg"
	"github.com/countersign-desk/countersign/migrations"
)

// New returns the URL of a freshly migrated database, which is dropped when the test passes.
// Its role is a superuser, so that tests can tamper as one.
func New(t testing.TB) string {
	t.Helper()
	return pgtestdb.Custom(t, server(t), migrator{}).URL()
}

// Empty returns the URL of a database with no tables.
func Empty(t testing.TB) string {
	t.Helper()
	return pgtestdb.Custom(t, server(t), pgtestdb.NoopMigrator{}).URL()
}

// Advance moves the database's clock on by d, on top of earlier calls.
func Advance(t testing.TB, databaseURL string, d time.Duration) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), databaseURL)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	if err := dbclock.Shift(t.Context(), conn, d); err != nil {
		t.Fatal(err)
	}
}

// Shut cuts every connection to a database and refuses new ones, until reopen is called.
func Shut(t testing.TB, databaseURL string) (reopen func()) {
	t.Helper()
	config, err := pgx.ParseConfig(databaseURL)
	if err != nil {
		t.Fatal(err)
	}
	name := config.Database
	config.Database = "postgres"
	run := func(statement string, args ...any) {
		conn, err := pgx.ConnectConfig(t.Context(), config)
		if err == nil {
			defer conn.Close(t.Context())
			_, err = conn.Exec(t.Context(), statement, args...)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	allow := "ALTER DATABASE " + pgx.Identifier{name}.Sanitize() + " ALLOW_CONNECTIONS "
	run(allow + "false")
	run("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = $1", name)
	return func() { run(allow + "true") }
}

func server(t testing.TB) pgtestdb.Config {
	t.Helper()
	address := os.Getenv("COUNTERSIGN_TEST_DATABASE_URL")
	if address == "" {
		address = startLocal(t)
	}
	u, err := url.Parse(address)
	if err != nil {
		t.Fatalf("COUNTERSIGN_TEST_DATABASE_URL: %v", err)
	}
	password, _ := u.User.Password()
	port := u.Port()
	if port == "" {
		port = "5432"
	}
	return pgtestdb.Config{
		DriverName: "pgx", Host: u.Hostname(), Port: port, Options: u.RawQuery,
		User: u.User.Username(), Password: url.QueryEscape(password), Database: filepath.Base(u.Path),
		TestRole:                  &pgtestdb.Role{Username: "countersign_test", Password: "countersign_test", Capabilities: "SUPERUSER"},
		ForceTerminateConnections: true,
	}
}

func startLocal(t testing.TB) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	local, err := localpg.Start(t.Context(), filepath.Join(cache, "countersign", "test-database"),
		"fsync=off", "full_page_writes=off", "shared_buffers=128MB", "max_connections=500")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := local.Stop(); err != nil {
			t.Error(err)
		}
	})
	return local.URL
}

// migrator builds the template that test databases are copied from.
type migrator struct{}

func (migrator) Hash() (string, error) {
	hash := sha256.New()
	err := fs.WalkDir(migrations.FS, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(migrations.FS, path)
		fmt.Fprintf(hash, "%s\x00%s\x00", path, content)
		return err
	})
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}

func (migrator) Migrate(ctx context.Context, _ *sql.DB, template pgtestdb.Config) error {
	return migrations.Apply(ctx, template.URL())
}
