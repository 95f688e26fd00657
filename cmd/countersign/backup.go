package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/countersign-desk/countersign/internal/backup"
	"github.com/countersign-desk/countersign/internal/demo"
	"github.com/countersign-desk/countersign/store"
	"github.com/countersign-desk/countersign/store/writer"
)

type backupCommand struct {
	storageFlags
	Out       string   `required:"" env:"-" placeholder:"FILE" help:"The file to write."`
	Recipient []string `env:"COUNTERSIGN_BACKUP_RECIPIENT" placeholder:"KEY" help:"An age public key to encrypt for; repeatable. Without one, set COUNTERSIGN_BACKUP_PASSPHRASE."`
}

func (c *backupCommand) Run(ctx context.Context) error {
	recipients, err := backup.Recipients(c.Recipient, os.Getenv(backup.PassphraseVariable))
	if err != nil {
		return wrongUse("%w", err)
	}
	storage, err := c.storage()
	if err != nil {
		return err
	}
	mark, err := demo.MarkOf(storage.DataDir)
	if err != nil {
		return err
	}
	made, err := backup.Write(ctx, backup.Place{DataDir: storage.DataDir, DatabaseURL: storage.DatabaseURL}, c.Out, mark, recipients)
	if err != nil {
		return err
	}
	opener := "The passphrase"
	if len(c.Recipient) > 0 {
		opener = "Only a recipient's identity"
	}
	fmt.Printf("Wrote %s: the keys, and the database with at least %d entries. %s opens it.\n", c.Out, made.Entries, opener)
	return nil
}

type restoreCommand struct {
	storageFlags
	File     string `arg:"" help:"A file from countersign backup."`
	Identity string `env:"COUNTERSIGN_BACKUP_IDENTITY" placeholder:"FILE" help:"A recipient's age identity. For a passphrase, set COUNTERSIGN_BACKUP_PASSPHRASE."`
	Replace  bool   `env:"-" help:"Replace a database that is not empty. What it holds is lost."`
}

func (c *restoreCommand) Run(ctx context.Context) error {
	identities, err := backup.Identities(c.Identity, os.Getenv(backup.PassphraseVariable))
	if err != nil {
		return wrongUse("%w", err)
	}
	storage, err := c.storage()
	if err != nil {
		return err
	}
	place := backup.Place{DataDir: storage.DataDir, DatabaseURL: storage.DatabaseURL}
	storage.Restoring = true
	settle := func(made backup.Manifest) error {
		if err := errors.Join(demo.SetMark(storage.DataDir, made.DemoMark), writer.AllowTakeOver(storage.DataDir)); err != nil {
			return err
		}
		return workOn(ctx, storage, func(s *store.Store) error { return settleRestored(ctx, s, made) })
	}
	if err := backup.Restore(ctx, place, backup.Restoration{File: c.File, Identities: identities, Replace: c.Replace, Settle: settle}); err != nil {
		return err
	}
	return c.withStore(ctx, func(s *store.Store) error {
		if err := s.Writer.Ready(ctx); errors.Is(err, writer.ErrHalted) {
			return err // the backup is older than what this server has seen
		}
		return new(ledgerCheckCommand).check(ctx, s)
	})
}

func settleRestored(ctx context.Context, s *store.Store, made backup.Manifest) error {
	ended, err := s.Integrity.SettleRestore(ctx, made.At)
	switch {
	case errors.Is(err, writer.ErrHalted): // nothing can be claimed until the rollback is acknowledged, which does the same
		fmt.Printf("Restored the backup of %s.\n", made.At)
	case err != nil:
		return err
	default:
		fmt.Printf("Restored the backup of %s.\nCancelled %d pending requests, revoked %d unclaimed approvals, and signed everyone out.\n"+
			"Purges stay stopped until an admin resumes them under Retention. %s\n"+
			"If the old server went on after this backup, run `countersign ledger acknowledge-rollback --unnoticed` before you serve.\n"+
			"Otherwise this ledger will contradict what archives, streams and witnesses have of that one.\n", made.At, ended.Cancelled, ended.Revoked, redoWhatWasLost)
	}
	return nil
}
