package passkeys

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/authority"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/passkey"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/people"
	"github.com/countersign-desk/countersign/store/writer"
)

// Held is a passkey and its person.
type Held struct {
	passkey.Key
	Person identity.Person
}

// All returns everyone's passkeys, those that wait first.
func (s *Store) All(ctx context.Context) (all []Held, err error) {
	set, err := s.writer.FreshSettings(ctx)
	if err != nil {
		return nil, err
	}
	everyone, err := people.All(ctx, s.db.Q, nil)
	for _, stage := range []func(passkey.Key) bool{passkey.Key.Waiting, passkey.Key.InForce} {
		for _, p := range everyone {
			for _, key := range set.Passkeys {
				if key.PersonID == p.ID && stage(key) {
					all = append(all, Held{key, p})
				}
			}
		}
	}
	return all, err
}

var approve = approvals.Declare(approvals.Control[struct{}]{
	Name: "approve_passkey",
	State: func(_ context.Context, tx *writer.SQLTx, id string) (any, error) {
		key, err := find(tx.Settings, id)
		if err == nil && !key.Waiting() {
			return nil, fault.Conflict("passkey_exists", "This passkey is enrolled already.")
		}
		return key, err
	},
	Apply: func(ctx context.Context, tx *writer.SQLTx, by identity.Actor, id string, _ struct{}) error {
		key, err := find(tx.Settings, id)
		if err = cmp.Or(err, checkNotAlone(tx.Settings, by, key)); err != nil {
			return err
		}
		key.Fresh = true
		return save(ctx, tx, by, authority.Enrolled, key, nil)
	},
})

var remove = approvals.Declare(approvals.Control[struct{}]{
	Name:  "remove_passkey",
	State: func(_ context.Context, tx *writer.SQLTx, id string) (any, error) { return find(tx.Settings, id) },
	Alone: func(tx *writer.SQLTx, _ identity.Person, id string, _ struct{}) bool {
		key, err := find(tx.Settings, id)
		return err == nil && key.Waiting()
	},
	Apply: func(ctx context.Context, tx *writer.SQLTx, by identity.Actor, id string, _ struct{}) error {
		key, err := find(tx.Settings, id)
		if err == nil && !key.Waiting() {
			err = checkNotAlone(tx.Settings, by, key)
		}
		if err != nil {
			return err
		}
		return save(ctx, tx, by, authority.Removed, key, nil)
	},
})

var errOwnPasskey = fault.Forbidden("passkey_required", "No second admin would see this, so your own passkeys change only with a signature, "+
	"under Your passkeys. If you have lost them, run `countersign admins remove-passkeys` on the server.")

// Approve enrols a passkey that is waiting. It returns the id of a request when a second admin must agree first.
func (s *Store) Approve(ctx context.Context, by identity.Person, id string) (requestID string, err error) {
	whose, what, err := s.Describe(ctx, id)
	if err != nil {
		return "", err
	}
	shown := approval.ShownChange{Title: "Enrol a passkey of " + whose, After: what}
	return approvals.Propose(ctx, s.approvals, by, approve, approvals.Proposal[struct{}]{Target: id, Shown: shown})
}

// RemoveAsAdmin removes someone's passkey without its signature, likewise.
func (s *Store) RemoveAsAdmin(ctx context.Context, by identity.Person, id string) (requestID string, err error) {
	whose, what, err := s.Describe(ctx, id)
	if err != nil {
		return "", err
	}
	shown := approval.ShownChange{Title: "Remove a passkey of " + whose, Before: what}
	return approvals.Propose(ctx, s.approvals, by, remove, approvals.Proposal[struct{}]{Target: id, Shown: shown})
}

// checkNotAlone keeps the stolen session of a sole admin from changing the passkeys that sign for them.
func checkNotAlone(set *writer.Settings, by identity.Actor, key passkey.Key) error {
	own := by.Type == identity.ActorPerson && by.ID == key.PersonID
	if own && !set.Switches.TwoAdmins && slices.ContainsFunc(keysOf(set, by.ID), passkey.Key.InForce) {
		return errOwnPasskey
	}
	return nil
}

// Describe puts a passkey into words for an admin.
func (s *Store) Describe(ctx context.Context, id string) (whose, what string, err error) {
	set, err := s.writer.FreshSettings(ctx)
	if err != nil {
		return "", "", err
	}
	key, err := find(set, id)
	if err != nil {
		return "", "", err
	}
	p, err := people.Get(ctx, s.db.Q, key.PersonID)
	what = fmt.Sprintf("The passkey %q, with the fingerprint %s, signs for %s (subject %s).", key.Name, key.Fingerprint(), cmp.Or(p.Email, p.Label()), p.Subject)
	return p.Label(), what, err
}

// RemoveByCommand removes all of one person's passkeys, for when no two admins can sign any more. It returns how many.
func (s *Store) RemoveByCommand(ctx context.Context, who string) (removed int, err error) {
	all, err := s.All(ctx)
	if err != nil {
		return 0, err
	}
	theirs := slices.DeleteFunc(all, func(h Held) bool { return !h.Person.Among([]string{who, identity.Handle(who)}) })
	switch {
	case len(theirs) == 0:
		return 0, fault.NotFound("person with a passkey")
	case slices.ContainsFunc(theirs, func(h Held) bool { return h.PersonID != theirs[0].PersonID }):
		return 0, fault.Conflict("ambiguous", "Several people go by that name. Give the person's id.")
	}
	return len(theirs), s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		for _, h := range theirs {
			if err := remove.Apply(ctx, tx, identity.Command(), h.ID, struct{}{}); err != nil {
				return err
			}
		}
		return nil
	})
}
