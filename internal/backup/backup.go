// Package backup saves the database and the keys in one encrypted zip file, and brings them back.
package backup

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"filippo.io/age"
	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/durable"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/localpg"
)

const (
	formatVersion = 1
	manifestName  = "backup.json"
	dumpName      = "database.dump" // pg_dump's custom format
	keysPrefix    = "keys/"
)

// Manifest describes a backup.
type Manifest struct {
	FormatVersion int        `json:"format_version"`
	At            canon.Time `json:"created_at"`
	Entries       int64      `json:"entries"`             // when the dump began
	DemoMark      string     `json:"demo_mark,omitempty"` // of a demo's data folder
}

// Write backs a place up to a new file. Servers may be running.
func Write(ctx context.Context, place Place, path, demoMark string, to []age.Recipient) (made Manifest, err error) {
	if _, err := os.Lstat(path); err == nil {
		return made, fmt.Errorf("%s exists, and a backup never replaces a file", path)
	}
	if place.DatabaseURL == "" && !localpg.Exists(place.DataDir) {
		return made, fmt.Errorf("there is no database in %s; pass the server's --data-dir or --database-url", place.DataDir)
	}
	db, err := place.reach(ctx)
	if err != nil {
		return made, err
	}
	defer func() { err = errors.Join(err, db.close(ctx)) }()

	made = Manifest{FormatVersion: formatVersion, At: canon.At(time.Now()), DemoMark: demoMark}
	if err := db.conn.QueryRow(ctx, "SELECT size FROM ledger_head").Scan(&made.Entries); err != nil {
		return made, fmt.Errorf("read the ledger: %w", err)
	}
	content, writer := io.Pipe()
	var writing sync.WaitGroup
	writing.Go(func() {
		writer.CloseWithError(db.writeArchive(ctx, writer, to, made, keyring.In(place.DataDir)))
	})
	defer writing.Wait()
	defer content.Close()
	return made, durable.CreateFrom(path, content)
}

func (db *database) writeArchive(ctx context.Context, file io.Writer, to []age.Recipient, made Manifest, keys keyring.Folder) error {
	encrypted, err := age.Encrypt(file, to...)
	if err != nil {
		return fmt.Errorf("encrypt the backup: %w", err)
	}
	archive := zip.NewWriter(encrypted)
	if err := db.dumpInto(ctx, archive); err != nil {
		return err
	}
	// After the dump, so that a key rotated meanwhile is in the file too.
	if err := db.addKeys(ctx, archive, keys); err != nil {
		return err
	}
	manifest, err := archive.Create(manifestName)
	if err != nil {
		return err
	}
	return errors.Join(json.MarshalWrite(manifest, made), archive.Close(), encrypted.Close())
}

func (db *database) dumpInto(ctx context.Context, archive *zip.Writer) error {
	dump, err := archive.CreateHeader(&zip.FileHeader{Name: dumpName, Method: zip.Store})
	if err != nil {
		return err
	}
	var schema string
	err = db.conn.QueryRow(ctx, "SELECT nspname FROM pg_namespace WHERE oid = (SELECT relnamespace FROM pg_class WHERE oid = 'ledger_head'::regclass)").
		Scan(&schema)
	if err != nil {
		return fmt.Errorf("find the ledger's schema: %w", err)
	}
	return db.transfer(ctx, "pg_dump", nil, dump,
		"--format=custom", "--compress=1", "--schema="+quoted(schema), "--exclude-table="+unfinishedTable)
}

// addKeys adds every key file, once it is sure that those in use are the database's.
func (db *database) addKeys(ctx context.Context, archive *zip.Writer, folder keyring.Folder) error {
	for _, purpose := range keyring.Purposes {
		var generation int
		var id string
		err := db.conn.QueryRow(ctx, "SELECT generation, id FROM server_keys WHERE purpose = $1 ORDER BY generation DESC LIMIT 1", purpose).
			Scan(&generation, &id)
		if err != nil {
			return fmt.Errorf("read the database's %s key: %w", purpose, err)
		}
		if _, err := folder.ReadMatching(purpose, generation, id); err != nil {
			return err
		}
	}
	names, err := fs.Glob(os.DirFS(string(folder)), "*.key")
	for _, name := range names {
		key, err := os.ReadFile(filepath.Join(string(folder), name))
		if err != nil {
			return err
		}
		header := &zip.FileHeader{Name: keysPrefix + name}
		header.SetMode(0o600)
		entry, err := archive.CreateHeader(header)
		if err == nil {
			_, err = entry.Write(key)
		}
		if err != nil {
			return err
		}
	}
	return err
}
