package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/countersign-desk/countersign/internal/backup"
	"github.com/countersign-desk/countersign/store"
	"github.com/countersign-desk/countersign/store/writer"
)

type backupCommand struct {
	storageFlags
	Out string `required:"" env:"-" placeholder:"FILE" help:"The file to write. It holds the secret keys: guard it as you do them."`
}

func (c *backupCommand) Run(ctx context.Context) error {
	storage, err := c.storage()
	if err != nil {
		return err
	}
	made, err := backup.Write(ctx, backup.Place{DataDir: storage.DataDir, DatabaseURL: storage.DatabaseURL}, c.Out)
	if err == nil {
		fmt.Printf("Wrote %s: the keys, and the database with at least %d entries.\n", c.Out, made.Entries)
	}
	return err
}

type restoreCommand struct {
	storageFlags
	File    string `arg:"" help:"A file from countersign backup."`
	Replace bool   `env:"-" help:"Replace a database that is not empty. What it holds is lost."`
}

func (c *restoreCommand) Run(ctx context.Context) error {
	storage, err := c.storage()
	if err != nil {
		return err
	}
	made, err := backup.Restore(ctx, backup.Place{DataDir: storage.DataDir, DatabaseURL: storage.DatabaseURL}, c.File, c.Replace)
	if err != nil {
		return err
	}
	fmt.Printf("Restored the backup of %s.\n", made.At)
	return c.withStore(ctx, func(s *store.Store) error {
		if err := s.Writer.Ready(ctx); errors.Is(err, writer.ErrHalted) {
			return err // the backup is older than what this server has seen
		}
		return new(ledgerCheckCommand).check(ctx, s)
	})
}
