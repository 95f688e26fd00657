package migrations

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/dbpool"
)

// A role that owns nothing can neither drop the ledger's triggers nor switch them off.
const runtimeGrants = `
	GRANT USAGE ON SCHEMA :schema TO :role;
	GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA :schema TO :role;
	GRANT USAGE, SELECT ON ALL SEQUENCES IN SCHEMA :schema TO :role;
	REVOKE DELETE ON entries, ledger_head, server_keys FROM :role;
	REVOKE UPDATE ON tiles, server_keys FROM :role;
	REVOKE INSERT, UPDATE, DELETE ON goose_db_version FROM :role`

// Grant gives role what a server needs of a migrated database, and no more.
func Grant(ctx context.Context, ownerURL, role string) error {
	database, err := dbpool.Probe(ctx, ownerURL)
	if err != nil {
		return err
	}
	if role == database.Role() {
		return fmt.Errorf("%s owns the tables; the servers' role must be another", role)
	}
	conn, err := database.Connect(ctx)
	if err != nil {
		return fmt.Errorf("connect to the database: %w", err)
	}
	defer conn.Close(ctx)
	var schema string
	if err = conn.QueryRow(ctx, "SELECT current_schema()").Scan(&schema); err == nil {
		names := strings.NewReplacer(":schema", pgx.Identifier{schema}.Sanitize(), ":role", pgx.Identifier{role}.Sanitize())
		_, err = conn.Exec(ctx, names.Replace(runtimeGrants))
	}
	if err != nil {
		return fmt.Errorf("grant rights to %s: %w", role, err)
	}
	return nil
}
