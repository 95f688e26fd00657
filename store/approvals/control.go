package approvals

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
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/people"
	"github.com/countersign-desk/countersign/store/writer"
)

var errNotAdmin = fault.Forbidden("role_required", "Only an admin can make this change.")

// Control is a kind of admin change that loosens a control. P is its payload, which must survive JSON.
type Control[P any] struct {
	Name string
	// State returns what the change starts from. A request for it is void as soon as this changes.
	// It reads through tx.Q, since tx.Settings does not see the transaction's own changes.
	State func(ctx context.Context, tx *writer.SQLTx, target string) (any, error)
	// Apply makes and records the change. by is the proposer. It refuses, if at all, before it changes anything.
	Apply func(ctx context.Context, tx *writer.SQLTx, by identity.Actor, target string, payload P) error
}

// controls holds every control by name, to carry out a stored request.
var controls = map[string]Control[[]byte]{}

// Declare makes a control known: var releaseHold = approvals.Declare(approvals.Control[release]{…}).
func Declare[P any](c Control[P]) Control[P] {
	controls[c.Name] = Control[[]byte]{
		Name: c.Name, State: c.State,
		Apply: func(ctx context.Context, tx *writer.SQLTx, by identity.Actor, target string, encoded []byte) error {
			var payload P
			if err := json.Unmarshal(encoded, &payload); err != nil {
				return fmt.Errorf("read the change %s: %w", c.Name, err)
			}
			return c.Apply(ctx, tx, by, target, payload)
		},
	}
	return c
}

// Proposal is one use of a control.
type Proposal[P any] struct {
	Target  string
	Payload P
	Shown   approval.ShownChange // what the second admin reads
	Grant   *identity.Grant      // whoever it covers may not approve
}

// Propose makes the change at once while there is one admin, and returns "".
// Once two have signed in it opens a request instead, and returns its id.
func Propose[P any](ctx context.Context, s *Store, by identity.Person, c Control[P], p Proposal[P]) (requestID string, err error) {
	payload, err := canon.Marshal(p.Payload)
	if err != nil {
		return "", err
	}
	err = s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		if !by.Under(tx.Settings.Grants).Has(identity.Admin) {
			return errNotAdmin
		}
		basis, err := basisOf(ctx, tx, c.Name, p.Target)
		if err != nil {
			return err
		}
		fourEyes, err := hasTwoAdmins(ctx, tx.Q, tx.Settings.Grants)
		if err != nil {
			return err
		}
		if !fourEyes {
			return c.Apply(ctx, tx, by.Actor(), p.Target, p.Payload)
		}
		requestID = database.NewID("req")
		return s.openControl(tx.Tx, requestID, by, p.Shown, approval.Control{
			Name: c.Name, Target: p.Target, Title: p.Shown.Title, Basis: basis, Payload: payload, Grant: p.Grant,
		})
	})
	return requestID, err
}

// basisOf returns the digest of what a change starts from.
func basisOf(ctx context.Context, tx *writer.SQLTx, name, target string) (string, error) {
	c, known := controls[name]
	if !known {
		return "", fault.NotFound("kind of change")
	}
	state, err := c.State(ctx, tx, target)
	if err != nil {
		return "", err
	}
	canonical, err := canon.Marshal(state)
	return canon.Digest(canonical), err
}

func (s *Store) openControl(tx *writer.Tx, id string, by identity.Person, shown approval.ShownChange, c approval.Control) error {
	rules := []policy.Requirement{approval.ControlRule}
	makers := []approval.Maker{{Part: approval.PartProposer, Name: by.Label()}}
	if c.Grant != nil {
		makers = append(makers, approval.Maker{Part: approval.PartGrantee, Name: c.Grant.Grantee()})
	}
	evidence, err := canon.Marshal(approval.Evidence{
		RequestID: id, Change: &shown, Makers: makers, Rules: rules, PolicyVersion: tx.Settings.PolicyVersion,
	})
	if err != nil {
		return err
	}
	r := approval.Open(approval.Request{
		ID: id, Control: &c, Makers: []string{by.ID},
		Correlation: client.Correlation{CorrelationID: database.NewID("corr"), ExecutionID: database.NewID("exec")},
	}, rules, tx.Now)
	r.History[0].By = approval.WhoIs(by)
	s.Open(tx, r, SealEvidence(by.Actor(), evidence), by.Actor())
	return nil
}

// carryOut makes the change that approved asks for, or voids pending if it no longer fits.
func (s *Store) carryOut(ctx context.Context, tx *writer.SQLTx, pending, approved approval.Request) (approval.Request, error) {
	if tx == nil {
		return pending, errNeedsSQL
	}
	if void, err := s.voidIfOvertaken(ctx, tx, pending); err != nil || void {
		return pending, cmp.Or[error](err, approval.ErrVoid)
	}
	asked, proposer := pending.Control, identity.Actor{Type: identity.ActorPerson, ID: pending.History[0].By.ID}
	if err := controls[asked.Name].Apply(ctx, tx, proposer, asked.Target, asked.Payload); err != nil {
		return pending, err
	}
	return approved, nil
}

// FourEyes reports whether loosening a control now needs a second admin.
func (s *Store) FourEyes(ctx context.Context) (bool, error) {
	set, err := s.writer.FreshSettings(ctx)
	if err != nil {
		return false, err
	}
	return hasTwoAdmins(ctx, s.db.Q, set.Grants)
}

func hasTwoAdmins(ctx context.Context, q *db.Queries, grants []identity.Grant) (bool, error) {
	everyone, err := people.All(ctx, q, grants)
	admins := 0
	for _, p := range everyone {
		if p.Has(identity.Admin) {
			admins++
		}
	}
	return admins >= 2, err
}

// voidOvertaken ends the pending proposals that a change has overtaken, so that undoing it does not bring them back.
func (s *Store) voidOvertaken(ctx context.Context, tx *writer.SQLTx) error {
	states, err := tx.Q.PendingControls(ctx, tx.Now)
	if err != nil {
		return fmt.Errorf("read the pending proposals: %w", err)
	}
	proposals, err := DecodeAll(states)
	inTx := ByID.In(tx.Tx)
	for _, stored := range proposals {
		if _, read := inTx[stored.ID]; !read {
			inTx[stored.ID] = stored
		}
		if r := inTx[stored.ID]; r.Status == approval.Pending {
			if _, err := s.voidIfOvertaken(ctx, tx, r); err != nil {
				return err
			}
		}
	}
	return err
}

func (s *Store) voidIfOvertaken(ctx context.Context, tx *writer.SQLTx, r approval.Request) (void bool, err error) {
	basis, err := basisOf(ctx, tx, r.Control.Name, r.Control.Target)
	if err != nil && fault.From(err) == nil {
		return false, err
	}
	if void = basis != r.Control.Basis; void {
		s.Put(tx.Tx, approval.Void(r, tx.Now), identity.System())
	}
	return void, nil
}
