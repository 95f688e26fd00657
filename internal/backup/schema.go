package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"

	"github.com/jackc/pgx/v5"
)

const asideSchema = "before_restore"

// ownObjects lists the kind and name of what a schema holds, except what belongs to
// an extension (an administrator's, which must stay) or moves with its table.
const ownObjects = `SELECT o.type, o.identity FROM pg_depend d, pg_identify_object(d.classid, d.objid, 0) o
	WHERE d.refclassid = 'pg_namespace'::regclass AND d.refobjid = (SELECT oid FROM pg_namespace WHERE nspname = $1)
	AND o.type NOT IN ('extension', 'default acl', 'publication namespace')
	AND NOT EXISTS (SELECT FROM pg_depend part WHERE (part.classid, part.objid, part.objsubid) = (d.classid, d.objid, 0)
		AND (part.deptype IN ('e', 'i') OR part.deptype = 'a' AND o.type = 'sequence'))`

var listedLedger = regexp.MustCompile(`(?m)^\d+; \d+ \d+ TABLE (.+) ledger_head `)

// schemaOf returns the schema in which a backup has its tables.
func (db *database) schemaOf(ctx context.Context, archive fs.FS) (string, error) {
	dump, err := archive.Open(dumpName)
	if err != nil {
		return "", err
	}
	defer dump.Close()
	var list bytes.Buffer
	if err := db.run(ctx, "pg_restore", dump, &list, "--list"); err != nil {
		return "", err
	}
	match := listedLedger.FindSubmatch(list.Bytes())
	if match == nil {
		return "", errors.New("the backup's dump holds no ledger")
	}
	return string(match[1]), nil
}

// useSchema makes the schema if need be, and refuses one in which a server would not look.
func (db *database) useSchema(ctx context.Context, schema string) error {
	return pgx.BeginFunc(ctx, db.conn, func(tx pgx.Tx) error {
		var exists, current bool
		err := tx.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)", schema).Scan(&exists)
		if err == nil && !exists {
			_, err = tx.Exec(ctx, "CREATE SCHEMA "+quoted(schema))
		}
		if err == nil {
			err = tx.QueryRow(ctx, "SELECT current_schema() IS NOT DISTINCT FROM $1", schema).Scan(&current)
		}
		if err == nil && !current {
			return fmt.Errorf("the backup's tables are in the schema %[1]s: give a --database-url with search_path=%[1]s", schema)
		}
		return err
	})
}

// checkFree refuses a database that a server is using, or that holds something unless it may be replaced.
func (db *database) checkFree(ctx context.Context, schema string, replace bool) (holdsTables bool, err error) {
	var others int
	err = db.conn.QueryRow(ctx, `SELECT EXISTS (`+ownObjects+` AND o.type = 'table'),
		(SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND usesysid IS NOT NULL AND pid <> pg_backend_pid())`, schema).
		Scan(&holdsTables, &others)
	switch {
	case err != nil:
		return false, fmt.Errorf("look at the database: %w", err)
	case holdsTables && !replace:
		return false, errors.New("the database is not empty; to lose what it holds, add --replace")
	case holdsTables && others > 0:
		return false, fmt.Errorf("the database has %d other connections; stop every server first, and any pooler such as PgBouncer", others)
	}
	return holdsTables, nil
}

// replacing sets the present tables aside while load runs, and puts them back if it fails.
func (db *database) replacing(ctx context.Context, schema string, load func() error) error {
	// One that is there already was left by a restore that was cut off, and was given up then.
	const makeAside = "DROP SCHEMA IF EXISTS " + asideSchema + " CASCADE; CREATE SCHEMA " + asideSchema + ";"
	if err := db.moveObjects(ctx, makeAside, schema, asideSchema); err != nil {
		return fmt.Errorf("set the present tables aside: %w", err)
	}
	loadErr := load()
	ctx = context.WithoutCancel(ctx)
	var err error
	if loadErr != nil {
		err = db.moveObjects(ctx, "", asideSchema, schema)
	}
	if err == nil {
		_, err = db.conn.Exec(ctx, "DROP SCHEMA "+asideSchema+" CASCADE")
	}
	if err != nil {
		return errors.Join(loadErr, fmt.Errorf("the earlier tables are left in the schema %s: %w", asideSchema, err))
	}
	return loadErr
}

// moveObjects runs statements and then moves what a schema holds, all in one transaction.
func (db *database) moveObjects(ctx context.Context, statements, from, to string) error {
	var kind, name string
	rows, _ := db.conn.Query(ctx, ownObjects, from)
	_, err := pgx.ForEachRow(rows, []any{&kind, &name}, func() error {
		statements += fmt.Sprintf("ALTER %s %s SET SCHEMA %s;", kind, name, quoted(to))
		return nil
	})
	if err == nil {
		_, err = db.conn.Exec(ctx, statements)
	}
	return err
}

func quoted(name string) string { return pgx.Identifier{name}.Sanitize() }
