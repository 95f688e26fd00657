package main

import (
	"context"
	"fmt"
	"os"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/store"
	"github.com/countersign-desk/countersign/store/integrity"
)

type ledgerCommand struct {
	Check               ledgerCheckCommand `cmd:"" help:"Rebuild the tree from the database, and name every damaged range."`
	RotateKeys          rotateKeysCommand  `cmd:"" help:"Put new signing keys to use. What the old ones signed still verifies."`
	AcknowledgeRollback acknowledgeCommand `cmd:"" help:"Let a halted ledger go on from what it now holds."`
}

type ledgerCheckCommand struct {
	storageFlags
	JSON bool `env:"-" help:"Print the result as JSON."`
}

func (c *ledgerCheckCommand) Run(ctx context.Context) error {
	return c.withStore(ctx, func(s *store.Store) error { return c.check(ctx, s) })
}

func (c *ledgerCheckCommand) check(ctx context.Context, s *store.Store) error {
	bar := newProgress("Checking")
	check, err := s.Integrity.CheckLedger(ctx, bar.set)
	bar.finish()
	if err != nil {
		return err
	}
	if err := c.print(check); err != nil {
		return err
	}
	if err := s.Integrity.RecordCheck(ctx, identity.Command(), check); err != nil {
		return fmt.Errorf("the check was not recorded: %w", err)
	}
	if !check.OK {
		return exitError{status: exitFailed}
	}
	return nil
}

func (c *ledgerCheckCommand) print(check integrity.Check) error {
	if c.JSON {
		defer fmt.Println()
		return json.MarshalWrite(os.Stdout, check)
	}
	if check.OK {
		fmt.Printf("The ledger is sound: %d entries, of which %d are purged.\n", check.Size, check.Purged)
		return nil
	}
	if check.Damage[0].Table != "" { // the tables are only compared with sound entries
		fmt.Println("The entries are sound, but the working tables have been tampered with.")
	} else {
		fmt.Println("The ledger is damaged.")
	}
	for _, damage := range check.Damage {
		fmt.Println(" ", damage)
	}
	return nil
}

type rotateKeysCommand struct {
	storageFlags
	Prepare bool `env:"-" help:"Only make the new key files, so that you can copy them to every replica first."`
}

func (c *rotateKeysCommand) Run(ctx context.Context) error {
	return c.withStore(ctx, func(s *store.Store) error {
		paths, err := s.Writer.PrepareKeys(ctx)
		if err == nil && !c.Prepare {
			err = s.Writer.RotateKeys(ctx)
		}
		if err != nil {
			return err
		}
		for _, path := range paths {
			fmt.Println(path)
		}
		if c.Prepare {
			fmt.Fprintln(os.Stderr, "Copy these files to every replica, then run this again without --prepare.")
		} else {
			fmt.Fprintln(os.Stderr, "These keys are now in use. A replica that lacks their files cannot write until it has them.")
		}
		return nil
	})
}

const redoWhatWasLost = "First redo the changes that were lost: legal holds, retention, policy, stops, revoked keys, " +
	"removed grants, deactivated people, passkeys and rotated keys."

type acknowledgeCommand struct {
	storageFlags
	Reason       string `env:"-" help:"What happened, for the ledger."`
	Unnoticed    bool   `env:"-" help:"History was lost although the ledger is not halted, as after a restore on a new machine."`
	AcceptDamage bool   `env:"-" help:"Go on even though no checkpoint vouches for the entries or the settings."`
}

func (c *acknowledgeCommand) Run(ctx context.Context) error {
	return c.withStore(ctx, func(s *store.Store) error {
		if c.Unnoticed {
			if err := s.Integrity.Halt(ctx); err != nil {
				return err
			}
		}
		done, err := s.Integrity.AcknowledgeRollback(ctx, c.Reason, c.AcceptDamage)
		if err != nil {
			return err
		}
		fmt.Printf("The ledger goes on from its first %d entries, under the origin %s.\n"+
			"Cancelled %d pending requests, revoked %d unclaimed approvals, and signed everyone out.\n"+
			"Agents and purges stay stopped until an admin resumes them. %s\n",
			done.Kept, done.Origin, done.Cancelled, done.Revoked, redoWhatWasLost)
		for _, altered := range done.Altered {
			fmt.Printf("The table %s had been tampered with, and is now in force as it is. Check every row of it before you resume.\n", altered.Table)
		}
		return nil
	})
}
