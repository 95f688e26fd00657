package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/countersign-desk/countersign/internal/backup"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/localpg"
	"github.com/countersign-desk/countersign/migrations"
	"github.com/countersign-desk/countersign/store"
)

// Storage says where the service keeps its data.
type Storage struct {
	DataDir     string
	DatabaseURL string // empty for a private PostgreSQL in DataDir
	ReplicaURL  string
	ListenURL   string
	Restoring   bool // for the restore itself, which alone may open a database that it has not finished
}

// Database is an open store, and the private PostgreSQL under it if there is one.
type Database struct {
	Store *store.Store
	URL   string
	local *localpg.Server
}

// DefaultDataDir is where the folder called name lies unless a flag says otherwise.
func DefaultDataDir(name string) (string, error) {
	if os.Geteuid() == 0 {
		return filepath.Join("/var/lib", name), nil
	}
	if dir := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, name), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("pass --data-dir: %w", err)
	}
	return filepath.Join(home, ".local", "share", name), nil
}

// Used reports whether a server has been started with this data folder.
func (s Storage) Used() bool {
	_, err := os.Stat(string(keyring.In(s.DataDir)))
	return !errors.Is(err, fs.ErrNotExist)
}

// Open connects to the database and migrates it.
func (s Storage) Open(ctx context.Context) (_ *Database, err error) {
	if err := os.MkdirAll(s.DataDir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data folder: %w", err)
	}
	d := &Database{URL: s.DatabaseURL}
	if d.URL == "" {
		if s.Used() && !localpg.Exists(s.DataDir) {
			return nil, fmt.Errorf("%s has a server's keys but no database: pass that server's --database-url", s.DataDir)
		}
		if d.local, err = localpg.Start(ctx, s.DataDir); err != nil {
			return nil, err
		}
		d.URL = d.local.URL
	}
	if !s.Restoring {
		err = backup.CheckFinished(ctx, d.URL)
	}
	if err == nil {
		err = migrations.Apply(ctx, d.URL)
	}
	if err == nil {
		d.Store, err = store.Open(ctx, store.Config{DatabaseURL: d.URL, ReplicaURL: s.ReplicaURL, ListenURL: s.ListenURL, DataDir: s.DataDir})
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Close finishes the waiting writes, and stops a private PostgreSQL that nobody else uses.
func (d *Database) Close() error {
	if d.Store != nil {
		d.Store.Close()
	}
	if d.local != nil {
		return d.local.Stop()
	}
	return nil
}
