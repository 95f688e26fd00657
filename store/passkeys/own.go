package passkeys

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/authority"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/passkey"
	"github.com/countersign-desk/countersign/store/writer"
)

const (
	// FreshWithin is how soon after a fresh sign-in a passkey must be enrolled to count as one.
	FreshWithin = 10 * time.Minute

	maxKeys      = 10  // in force or waiting
	maxEver      = 100 // since removed ones are kept
	maxNameBytes = 100

	requested = "passkey_requested"
)

var (
	errUnsigned = fault.Forbidden("passkey_required", "One of your passkeys must sign this change. If you have lost them all, ask the admins.")
	errNoSite   = fault.Conflict("passkeys_unavailable", "Browsers offer passkeys only at a host name, over HTTPS or on localhost.")
)

// Enrolment is a person's form.
type Enrolment struct {
	Name      string
	Created   *passkey.Created
	Signed    *passkey.Assertion // by a passkey that they have already
	AskAdmins bool
}

// EnrolmentPrompt asks for a new key or, once there is one, for an earlier key to endorse it.
func (s *Store) EnrolmentPrompt(ctx context.Context, by identity.Person, e Enrolment, origin string) (passkey.Prompt, error) {
	set, err := s.writer.FreshSettings(ctx)
	if err == nil {
		err = e.fits(keysOf(set, by.ID), origin)
	}
	if err != nil {
		return passkey.Prompt{}, err
	}
	if e.Created == nil {
		return s.prompt(ctx, by, passkey.Creation(by.ID), origin)
	}
	key, err := e.Created.Key(by.ID, origin)
	if err != nil {
		return passkey.Prompt{}, err
	}
	return s.prompt(ctx, by, passkey.Endorsement(key), origin)
}

// RemovalPrompt asks one of a person's keys to sign the removal of one.
func (s *Store) RemovalPrompt(ctx context.Context, by identity.Person, id, origin string) (passkey.Prompt, error) {
	return s.prompt(ctx, by, passkey.Removal(by.ID, id), origin)
}

func (s *Store) prompt(ctx context.Context, by identity.Person, statement passkey.Statement, origin string) (passkey.Prompt, error) {
	clock, err := s.db.Q.SettingsVersion(ctx)
	if err != nil {
		return passkey.Prompt{}, writer.Unavailable(err)
	}
	return statement.Prompt(origin, s.approvals.Nonces(by.ID).New(clock.Now), by.Passkeys), nil
}

// fits refuses what can be refused before an authenticator is troubled.
func (e Enrolment) fits(have []passkey.Key, origin string) error {
	ever := len(have)
	switch {
	case passkey.Site(origin) == "":
		return errNoSite
	case e.Name == "" || len(e.Name) > maxNameBytes || audit.CheckID("", e.Name) != nil:
		return fault.Incomplete("invalid_field", "Give the passkey a name of one line and at most %d bytes.", maxNameBytes).At("/name")
	case ever >= maxEver || len(slices.DeleteFunc(have, passkey.Key.Removed)) >= maxKeys:
		return fault.Conflict("limit_exceeded", "A person can have %d passkeys at a time, and %d ever.", maxKeys, maxEver)
	}
	return nil
}

// Enrol adds a person's new key, or leaves it to wait for the admins.
func (s *Store) Enrol(ctx context.Context, by identity.Person, e Enrolment, origin string) error {
	return s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		by := tx.Settings.WithRoles(by)
		if err := e.fits(keysOf(tx.Settings, by.ID), origin); err != nil {
			return err
		}
		if e.Created == nil {
			return passkey.ErrInvalid.Saying("No passkey was made. That needs JavaScript.")
		}
		key, err := e.Created.Key(by.ID, origin)
		if err = cmp.Or(err, s.approvals.Nonces(by.ID).Check(e.Created.Nonce, tx.Now)); err != nil {
			return err
		}
		if slices.ContainsFunc(tx.Settings.Passkeys, func(k passkey.Key) bool { return k.ID == key.ID }) {
			return fault.Conflict("passkey_exists", "This passkey has been added before.")
		}
		if key.Name = e.Name; e.AskAdmins {
			return save(ctx, tx, by.Actor(), requested, key, nil)
		}
		if len(by.Passkeys) == 0 {
			e.Signed = nil
		} else if err := s.checkSigned(tx, by, passkey.Endorsement(key), e.Signed); err != nil {
			return err
		}
		key.Fresh = !by.AuthTime.IsZero() && tx.Now.Sub(by.AuthTime) <= FreshWithin
		return save(ctx, tx, by.Actor(), authority.Enrolled, key, e.Signed)
	})
}

// Remove takes away one of a person's own keys. One that is still waiting needs no signature.
func (s *Store) Remove(ctx context.Context, by identity.Person, id string, signed *passkey.Assertion) error {
	return s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		key, err := find(tx.Settings, id)
		if err != nil || key.PersonID != by.ID {
			return fault.NotFound("passkey")
		}
		if key.Waiting() {
			return save(ctx, tx, by.Actor(), authority.Removed, key, nil)
		}
		if err := s.checkSigned(tx, tx.Settings.WithRoles(by), passkey.Removal(by.ID, id), signed); err != nil {
			return err
		}
		return save(ctx, tx, by.Actor(), authority.Removed, key, signed)
	})
}

func (s *Store) checkSigned(tx *writer.SQLTx, by identity.Person, statement passkey.Statement, signed *passkey.Assertion) error {
	if signed == nil {
		return errUnsigned
	}
	_, err := signed.Check(statement, by.Passkeys)
	return cmp.Or(err, s.approvals.Nonces(by.ID).Check(signed.Nonce, tx.Now))
}
