package store

import (
	"cmp"
	"context"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/store/db"
)

var errNotAdmin = fault.Forbidden("role_required", "Only an admin can make this change.")

// control is a kind of admin change that loosens a control. P is its payload, which must survive JSON.
type control[P any] struct {
	name string
	// state returns what the change starts from. A request for it is void as soon as this changes.
	// It reads through tx.Q, since tx.settings does not see the transaction's own changes.
	state func(ctx context.Context, tx *Tx, target string) (any, error)
	// apply makes and records the change. by is the proposer. It refuses, if at all, before it changes anything.
	apply func(ctx context.Context, tx *Tx, by identity.Actor, target string, payload P) error
}

// controls holds every control by name, to carry out a stored request.
var controls = map[string]control[[]byte]{}

// declare makes a control known: var releaseHold = declare(control[release]{…}).
func declare[P any](c control[P]) control[P] {
	controls[c.name] = control[[]byte]{
		name: c.name, state: c.state,
		apply: func(ctx context.Context, tx *Tx, by identity.Actor, target string, encoded []byte) error {
			var payload P
			if err := json.Unmarshal(encoded, &payload); err != nil {
				return fmt.Errorf("read the change %s: %w", c.name, err)
			}
			return c.apply(ctx, tx, by, target, payload)
		},
	}
	return c
}

// proposal is one use of a control.
type proposal[P any] struct {
	target  string
	payload P
	shown   approval.ShownChange // what the second admin reads
	grant   *identity.Grant      // whoever it covers may not approve
}

// propose makes the change at once while there is one admin, and returns "".
// Once two have signed in it opens a request instead, and returns its id.
func propose[P any](ctx context.Context, s *Store, by identity.Person, c control[P], p proposal[P]) (requestID string, err error) {
	payload, err := canon.Marshal(p.payload)
	if err != nil {
		return "", err
	}
	err = s.changeControls(ctx, func(tx *Tx) error {
		if !by.Under(tx.settings.grants).Has(identity.Admin) {
			return errNotAdmin
		}
		basis, err := controls[c.name].basis(ctx, tx, p.target)
		if err != nil {
			return err
		}
		fourEyes, err := hasTwoAdmins(ctx, tx.Q, tx.settings.grants)
		if err != nil {
			return err
		}
		if !fourEyes {
			return c.apply(ctx, tx, by.Actor(), p.target, p.payload)
		}
		requestID = newID("req")
		return tx.openControl(requestID, by, p.shown, approval.Control{
			Name: c.name, Target: p.target, Title: p.shown.Title, Basis: basis, Payload: payload, Grant: p.grant,
		})
	})
	return requestID, err
}

func (c control[P]) basis(ctx context.Context, tx *Tx, target string) (string, error) {
	state, err := c.state(ctx, tx, target)
	if err != nil {
		return "", err
	}
	canonical, err := canon.Marshal(state)
	return canon.Digest(canonical), err
}

func (tx *Tx) openControl(id string, by identity.Person, shown approval.ShownChange, c approval.Control) error {
	rules := []policy.Requirement{approval.ControlRule}
	makers := []approval.Maker{{Part: approval.PartProposer, Name: by.Label()}}
	if c.Grant != nil {
		makers = append(makers, approval.Maker{Part: approval.PartGrantee, Name: c.Grant.Grantee()})
	}
	evidence, err := canon.Marshal(approval.Evidence{
		RequestID: id, Change: &shown, Makers: makers, Rules: rules, PolicyVersion: tx.settings.policyVersion,
	})
	if err != nil {
		return err
	}
	r := approval.Open(approval.Request{
		ID: id, Control: &c, Makers: []string{by.ID},
		Correlation: client.Correlation{CorrelationID: newID("corr"), ExecutionID: newID("exec")},
	}, rules, tx.Now)
	r.History[0].By = approval.WhoIs(by)
	tx.open(r, sealEvidence(by.Actor(), evidence), by.Actor())
	return nil
}

// carryOut makes the change that approved asks for, or voids pending if it no longer fits.
func (tx *Tx) carryOut(ctx context.Context, pending, approved approval.Request) (approval.Request, error) {
	if !tx.alone {
		return pending, errNeedsSQL
	}
	if void, err := tx.voidIfOvertaken(ctx, pending); err != nil || void {
		return pending, cmp.Or[error](err, approval.ErrVoid)
	}
	asked, proposer := pending.Control, identity.Actor{Type: identity.ActorPerson, ID: pending.History[0].By.ID}
	if err := controls[asked.Name].apply(ctx, tx, proposer, asked.Target, asked.Payload); err != nil {
		return pending, err
	}
	return approved, tx.voidOvertaken(ctx, pending.ID)
}

// FourEyes reports whether loosening a control now needs a second admin.
func (s *Store) FourEyes(ctx context.Context) (bool, error) {
	set, err := s.freshSettings(ctx)
	if err != nil {
		return false, err
	}
	return hasTwoAdmins(ctx, s.q, set.grants)
}

func hasTwoAdmins(ctx context.Context, q *db.Queries, grants []identity.Grant) (bool, error) {
	people, err := readPeople(ctx, q, grants)
	admins := 0
	for _, p := range people {
		if p.Has(identity.Admin) {
			admins++
		}
	}
	return admins >= 2, err
}
