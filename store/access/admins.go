package access

import (
	"context"
	"fmt"
	"slices"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/people"
	"github.com/countersign-desk/countersign/store/writer"
)

var errLastAdmin = fault.Conflict("last_admin", "This is the last admin who has signed in. Have another admin sign in first.")

// readAdmins returns the admins who have signed in, and every grant of their role.
func readAdmins(ctx context.Context, q *db.Queries) (admins []identity.Person, grants []identity.Grant, _ error) {
	all, err := listGrants(ctx, q)
	if err != nil {
		return nil, nil, err
	}
	for _, g := range all {
		if g.Role == identity.Admin {
			grants = append(grants, g.Grant)
		}
	}
	rows, err := q.PeopleWhoMayHold(ctx, []string{identity.Admin})
	if err != nil {
		return nil, nil, fmt.Errorf("read the admins: %w", err)
	}
	for _, row := range rows {
		if p := people.Of(row).Under(grants); p.Has(identity.Admin) {
			admins = append(admins, p)
		}
	}
	return admins, grants, nil
}

// Admins returns the admins who have signed in.
func (s *Store) Admins(ctx context.Context) ([]identity.Person, error) {
	admins, _, err := readAdmins(ctx, s.db.Q)
	return admins, err
}

// noticeTwoAdmins follows whatever can make someone an admin. From the second on, the two-admin rule holds.
func noticeTwoAdmins(ctx context.Context, tx *writer.SQLTx) error {
	if tx.Settings.Switches.TwoAdmins {
		return nil
	}
	admins, _, err := readAdmins(ctx, tx.Q)
	issuers := map[string]bool{} // while servers change provider, one person can have an account with each
	for _, admin := range admins {
		if issuers[admin.Issuer] {
			recordAccess(tx, identity.System(), accessChange{Change: "two_admin_rule_began"})
			return tx.Q.SetTwoAdmins(ctx, true)
		}
		issuers[admin.Issuer] = true
	}
	return err
}

// SetIssuer takes their roles from those who signed in through any other identity provider.
func (s *Store) SetIssuer(ctx context.Context, issuer string) error {
	return s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		if err := tx.Q.SupersedeOtherIssuers(ctx, issuer); err != nil {
			return err
		}
		if err := revokeUnfit(ctx, tx, identity.Command()); err != nil {
			return err
		}
		return noticeTwoAdmins(ctx, tx)
	})
}

// LiftTwoAdminRule lets the one admin who is left act alone, until there is a second again.
func (s *Store) LiftTwoAdminRule(ctx context.Context) error {
	return s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		admins, _, err := readAdmins(ctx, tx.Q)
		switch {
		case err != nil || !tx.Settings.Switches.TwoAdmins:
			return err
		case len(admins) > 1:
			return fault.Conflict("two_admins", "There are still %d admins. Remove those who have gone first.", len(admins))
		}
		recordAccess(tx, identity.Command(), accessChange{Change: "two_admin_rule_lifted"})
		return tx.Q.SetTwoAdmins(ctx, false)
	})
}

// RemoveAdminByCommand deactivates at once the admin who has that id, subject, address or username.
func (s *Store) RemoveAdminByCommand(ctx context.Context, name string) (removed identity.Person, err error) {
	err = s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		admins, _, err := readAdmins(ctx, tx.Q)
		named := slices.DeleteFunc(slices.Clone(admins), func(p identity.Person) bool { return !p.Among([]string{identity.Handle(name)}) })
		switch {
		case err != nil:
			return err
		case len(named) == 0:
			return fault.NotFound("admin")
		case len(named) > 1:
			return fault.Conflict("ambiguous", "%d admins go by that name. Give the id.", len(named))
		case len(admins) == 1:
			return errLastAdmin
		}
		removed = named[0]
		recordAccess(tx, identity.Command(), accessChange{Change: "admin_removed", UserID: removed.ID})
		return deactivate(ctx, tx, identity.Command(), removed.ID)
	})
	return removed, err
}
