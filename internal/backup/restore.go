package backup

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/durable"
	"github.com/countersign-desk/countersign/internal/keyring"
)

// Restore brings a backup into a place that no server is using. It leaves the data
// folder's checkpoint alone: that is how an older backup is noticed.
func Restore(ctx context.Context, place Place, file string, replace bool) (made Manifest, err error) {
	archive, err := zip.OpenReader(file)
	if err != nil {
		return made, fmt.Errorf("open the backup %s: %w", file, err)
	}
	defer archive.Close()
	if made, err = readWhole(&archive.Reader); err != nil {
		return made, fmt.Errorf("%s is not a sound backup: %w", file, err)
	}
	keys, err := missingKeys(archive, keyring.In(place.DataDir))
	if err != nil {
		return made, err
	}
	db, err := place.reach(ctx)
	if err != nil {
		return made, err
	}
	defer func() { err = errors.Join(err, db.close(ctx)) }()
	inUse, err := db.checkFree(ctx, replace)
	if err != nil {
		return made, err
	}
	for path, key := range keys {
		if err := durable.Create(path, key); err != nil {
			return made, fmt.Errorf("restore the keys: %w", err)
		}
	}
	dump, err := archive.Open(dumpName)
	if err != nil {
		return made, err
	}
	defer dump.Close()
	load := func() error {
		if err := db.run(ctx, "pg_restore", dump, nil, "--single-transaction", "--no-owner", "--no-privileges"); err != nil {
			return err
		}
		_, _ = db.conn.Exec(ctx, "ANALYZE") // only speed depends on it
		return nil
	}
	if inUse {
		return made, db.replacing(ctx, load)
	}
	return made, load()
}

// readWhole reads every byte against its checksum, before anything is changed.
func readWhole(archive *zip.Reader) (made Manifest, err error) {
	for _, file := range archive.File {
		content, err := file.Open()
		if err == nil {
			_, err = io.Copy(io.Discard, content) //nolint:gosec // nothing is kept
		}
		if err != nil {
			return made, fmt.Errorf("%s: %w", file.Name, err)
		}
	}
	manifest, err := fs.ReadFile(archive, manifestName)
	if err == nil {
		err = json.Unmarshal(manifest, &made)
	}
	if err == nil && made.FormatVersion != formatVersion {
		err = fmt.Errorf("its format is version %d, and this release reads %d", made.FormatVersion, formatVersion)
	}
	return made, err
}

// missingKeys returns the backup's keys that the folder lacks, by path. It never replaces one.
func missingKeys(archive fs.FS, folder keyring.Folder) (map[string][]byte, error) {
	names, err := fs.Glob(archive, keysPrefix+"*.key")
	missing := map[string][]byte{}
	for _, name := range names {
		key, err := fs.ReadFile(archive, name)
		if err != nil {
			return nil, err
		}
		target := filepath.Join(string(folder), path.Base(name))
		switch have, err := os.ReadFile(target); {
		case errors.Is(err, fs.ErrNotExist):
			missing[target] = key
		case err != nil:
			return nil, err
		case !bytes.Equal(bytes.TrimSpace(have), bytes.TrimSpace(key)):
			return nil, fmt.Errorf("%s is another ledger's key; restore into a new data folder", target)
		}
	}
	return missing, err
}

// checkFree refuses a database that a server is using, or that holds something unless it may be replaced.
func (db *database) checkFree(ctx context.Context, replace bool) (holdsTables bool, err error) {
	var others int
	err = db.conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'public'),
		(SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND usesysid IS NOT NULL AND pid <> pg_backend_pid())`).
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
func (db *database) replacing(ctx context.Context, load func() error) error {
	if _, err := db.conn.Exec(ctx, "ALTER SCHEMA public RENAME TO before_restore; CREATE SCHEMA public"); err != nil {
		return fmt.Errorf("set the present tables aside: %w", err)
	}
	finish := "DROP SCHEMA before_restore CASCADE"
	loadErr := load()
	if loadErr != nil {
		finish = "DROP SCHEMA public CASCADE; ALTER SCHEMA before_restore RENAME TO public"
	}
	if _, err := db.conn.Exec(context.WithoutCancel(ctx), finish); err != nil {
		return errors.Join(loadErr, fmt.Errorf("the earlier tables are left in the schema before_restore: %w", err))
	}
	return loadErr
}
