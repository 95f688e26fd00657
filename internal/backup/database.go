package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/dbpool"
	"github.com/countersign-desk/countersign/internal/localpg"
)

// Place is where a server keeps its keys and its data.
type Place struct {
	DataDir     string
	DatabaseURL string // empty for the private PostgreSQL in DataDir
}

type database struct {
	url   string
	conn  *pgx.Conn
	local *localpg.Server
}

func (p Place) reach(ctx context.Context) (_ *database, err error) {
	db := &database{url: p.DatabaseURL}
	if db.url == "" {
		if db.local, err = localpg.Start(ctx, p.DataDir); err != nil {
			return nil, err
		}
		db.url = db.local.URL
	}
	reached, err := dbpool.Probe(ctx, db.url)
	if err == nil {
		db.conn, err = reached.Connect(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, db.close(ctx))
	}
	return db, nil
}

func (db *database) close(ctx context.Context) error {
	if db.conn != nil {
		_ = db.conn.Close(ctx) // nothing is pending on it
	}
	if db.local != nil {
		return db.local.Stop()
	}
	return nil
}

// transfer runs pg_dump or pg_restore on the database, as the role that our own connection has.
func (db *database) transfer(ctx context.Context, name string, in io.Reader, out io.Writer, args ...string) error {
	var role string
	if err := db.conn.QueryRow(ctx, "SELECT current_user").Scan(&role); err != nil {
		return fmt.Errorf("ask for the database's role: %w", err)
	}
	args = append(args, "--no-owner", "--no-privileges", "--no-password", "--role="+role, "--dbname="+forLibpq(db.url))
	return db.run(ctx, name, in, out, args...)
}

// run runs one of PostgreSQL's own programs, of the server's version.
func (db *database) run(ctx context.Context, name string, in io.Reader, out io.Writer, args ...string) error {
	var major int
	if err := db.conn.QueryRow(ctx, "SELECT current_setting('server_version_num')::int / 10000").Scan(&major); err != nil {
		return fmt.Errorf("ask for PostgreSQL's version: %w", err)
	}
	program, err := localpg.Program(ctx, name, major)
	if err != nil {
		return err
	}

	cmd := exec.CommandContext(ctx, program, args...)
	if password := db.conn.Config().Password; password != "" {
		cmd.Env = append(os.Environ(), "PGPASSWORD="+password)
	}
	var complaints bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = in, out, &complaints
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w: %.2000s", name, err, bytes.TrimSpace(complaints.Bytes()))
	}
	return nil
}

var (
	keywordSetting = regexp.MustCompile(`\w+\s*=\s*('(\\.|[^'\\])*'|(\\.|[^\s\\])*)`)
	urlPassword    = regexp.MustCompile(`^(\w+://[^:/]*):[^/]*@`)
	// pgx takes any other name for a setting of its own or of the server's, and libpq refuses it.
	libpqSetting = regexp.MustCompile(`^(host|hostaddr|port|dbname|user|passfile|service|options|application_name|connect_timeout|` +
		`target_session_attrs|channel_binding|require_auth|krbsrvname|gssencmode|ssl(mode|cert|key|password|rootcert|sni|negotiation))\s*=`)
)

// forLibpq takes out of a connection string the password, which other users
// could read on a command line, and the settings that only our own driver knows.
func forLibpq(address string) string {
	unknown := func(setting string) bool { return !libpqSetting.MatchString(setting) }
	if !strings.HasPrefix(address, "postgres://") && !strings.HasPrefix(address, "postgresql://") {
		return strings.Join(slices.DeleteFunc(keywordSetting.FindAllString(address, -1), unknown), " ")
	}
	address, query, _ := strings.Cut(address, "?")
	query = strings.Join(slices.DeleteFunc(strings.Split(query, "&"), unknown), "&")
	query = strings.ReplaceAll(query, "+", "%20") // libpq does not read + as a space
	return strings.TrimSuffix(urlPassword.ReplaceAllString(address, "$1@")+"?"+query, "?")
}
