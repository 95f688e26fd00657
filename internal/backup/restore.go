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

	"filippo.io/age"
	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/durable"
	"github.com/countersign-desk/countersign/internal/keyring"
)

// unfinishedTable exists from before a backup is loaded until its approvals have been revoked.
const unfinishedTable = "unfinished_restore"

// Restoration is a backup to bring into a place that no server is using.
type Restoration struct {
	File       string
	Identities []age.Identity
	Replace    bool // what the database holds
	// Settle ends what may have been decided or spent since the backup was made.
	// Until it has succeeded, CheckFinished refuses the database.
	Settle func(Manifest) error
}

// Restore leaves the data folder's checkpoint alone: that is how an older backup is noticed.
func Restore(ctx context.Context, place Place, r Restoration) (err error) {
	file, err := os.Open(r.File)
	if err != nil {
		return fmt.Errorf("open the backup: %w", err)
	}
	defer file.Close()
	archive, err := openArchive(file, r.Identities)
	if err != nil {
		return err
	}
	made, err := readWhole(archive)
	if err != nil {
		return unsound(file, err)
	}
	keys, err := missingKeys(archive, keyring.In(place.DataDir))
	if err != nil {
		return err
	}
	db, err := place.reach(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.close(ctx)) }()
	if err := db.restore(ctx, archive, keys, r.Replace); err != nil {
		return err
	}
	if err := r.Settle(made); err != nil {
		return fmt.Errorf("the restore is unfinished, so run it again with --replace: %w", err)
	}
	return db.markFinished(ctx)
}

func (db *database) restore(ctx context.Context, archive fs.FS, keys map[string][]byte, replace bool) error {
	schema, err := db.schemaOf(ctx, archive)
	if err != nil {
		return err
	}
	inUse, err := db.checkFree(ctx, schema, replace)
	if err != nil {
		return err
	}
	if err := db.useSchema(ctx, schema); err != nil {
		return err
	}
	for path, key := range keys {
		if err := durable.Create(path, key); err != nil {
			return fmt.Errorf("restore the keys: %w", err)
		}
	}
	if inUse {
		return db.replacing(ctx, schema, func() error { return db.load(ctx, archive, schema) })
	}
	return db.load(ctx, archive, schema)
}

// load brings in one schema's objects, all or none. That leaves out an administrator's extensions, which an owner may not create.
func (db *database) load(ctx context.Context, archive fs.FS, schema string) error {
	dump, err := archive.Open(dumpName)
	if err != nil {
		return err
	}
	defer dump.Close()
	if _, err := db.conn.Exec(ctx, "CREATE TABLE "+unfinishedTable+" ()"); err != nil {
		return fmt.Errorf("begin the restore, which takes the database's owner: %w", err)
	}
	if err := db.transfer(ctx, "pg_restore", dump, nil, "--single-transaction", "--schema="+schema); err != nil {
		ctx = context.WithoutCancel(ctx)
		var loaded bool // if pg_restore was interrupted after its commit
		if db.conn.QueryRow(ctx, "SELECT to_regclass('ledger_head') IS NOT NULL").Scan(&loaded) != nil || loaded {
			return err
		}
		return errors.Join(err, db.markFinished(ctx))
	}
	_, _ = db.conn.Exec(ctx, "ANALYZE") // only speed depends on it
	return nil
}

func (db *database) markFinished(ctx context.Context) error {
	_, err := db.conn.Exec(ctx, "DROP TABLE "+unfinishedTable)
	return err
}

// CheckFinished refuses a database that a restore is working on, or has left halfway.
func CheckFinished(ctx context.Context, databaseURL string) (err error) {
	db, err := Place{DatabaseURL: databaseURL}.reach(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.close(ctx)) }()
	var unfinished bool
	if err := db.conn.QueryRow(ctx, "SELECT to_regclass($1) IS NOT NULL", unfinishedTable).Scan(&unfinished); err != nil {
		return fmt.Errorf("look at the database: %w", err)
	}
	if unfinished {
		return errors.New("a restore into this database has not finished: wait for it, or run it again with --replace")
	}
	return nil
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
