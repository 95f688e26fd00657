package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/countersign-desk/countersign/store"
)

type adminsCommand struct {
	List   adminsListCommand   `cmd:"" help:"List the admins who have signed in, and say whether the two-admin rule holds."`
	Remove adminsRemoveCommand `cmd:"" help:"Deactivate an admin at once."`
	Lift   adminsLiftCommand   `cmd:"" help:"Let the one admin who is left act alone, until there is a second again."`

	RemovePasskeys adminsRemovePasskeysCommand `cmd:"" help:"Remove all of a person's passkeys, for when too few admins can still sign."`
}

type adminsListCommand struct{ storageFlags }

func (c *adminsListCommand) Run(ctx context.Context) error {
	return c.withStore(ctx, func(s *store.Store) error { return printAdmins(ctx, s) })
}

type adminsRemoveCommand struct {
	Admin string `arg:"" help:"Their id, address, username or subject."`
	storageFlags
}

func (c *adminsRemoveCommand) Run(ctx context.Context) error {
	return c.withStore(ctx, func(s *store.Store) error {
		removed, err := s.Access.RemoveAdminByCommand(ctx, c.Admin)
		if err != nil {
			return err
		}
		fmt.Printf("Deactivated %q.\n", removed.Label())
		return printAdmins(ctx, s)
	})
}

type adminsLiftCommand struct{ storageFlags }

func (c *adminsLiftCommand) Run(ctx context.Context) error {
	return c.withStore(ctx, func(s *store.Store) error {
		if err := s.Access.LiftTwoAdminRule(ctx); err != nil {
			return err
		}
		return printAdmins(ctx, s)
	})
}

type adminsRemovePasskeysCommand struct {
	Person string `arg:"" help:"Their id, address, username or subject."`
	storageFlags
}

func (c *adminsRemovePasskeysCommand) Run(ctx context.Context) error {
	return c.withStore(ctx, func(s *store.Store) error {
		removed, err := s.Passkeys.RemoveByCommand(ctx, c.Person)
		if err == nil {
			fmt.Printf("Passkeys removed: %d.\n", removed)
		}
		return err
	})
}

func printAdmins(ctx context.Context, s *store.Store) error {
	admins, adminsErr := s.Access.Admins(ctx)
	holds, ruleErr := s.Approvals.FourEyes(ctx)
	if err := errors.Join(adminsErr, ruleErr); err != nil {
		return err
	}
	rows := [][]string{{"ID", "NAME", "ADDRESS"}}
	for _, p := range admins {
		rows = append(rows, []string{p.ID, p.Label(), p.Email})
	}
	if err := printTable(rows); err != nil {
		return err
	}
	switch {
	case holds && len(admins) == 1:
		fmt.Println("The two-admin rule holds, so the one admin cannot loosen anything. Add another with serve --grant, or run countersign admins lift.")
	case holds:
		fmt.Println("The two-admin rule holds.")
	default:
		fmt.Println("The two-admin rule does not hold until a second admin signs in.")
	}
	return nil
}
