package approvals

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/people"
	"github.com/countersign-desk/countersign/store/sessions"
	"github.com/countersign-desk/countersign/store/writer"
)

var errNotAdmin = fault.Forbidden("role_required", "Only an admin can make this change.")

// Control is a kind of admin change that loosens a control. P is its payload, which must survive JSON.
type Control[P any] struct {
	Name string
	// State returns what the change starts from. A request for it is void as soon as this changes.
	State func(ctx context.Context, tx *writer.SQLTx, target string) (any, error)
	// Apply makes and records the change. by is the proposer. It refuses, if at all, before it changes anything.
	Apply func(ctx context.Context, tx *writer.SQLTx, by identity.Actor, target string, payload P) error
	// Alone, if set, reports whether this use loosens nothing, so that by needs no second admin.
	Alone func(tx *writer.SQLTx, by identity.Person, target string, payload P) bool
	// Removes, if set, returns the admins who would lose the role. The change is then under approval.RemovalRule.
	Removes func(ctx context.Context, tx *writer.SQLTx, target string) ([]identity.Person, error)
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

// Propose opens a request for a second admin, and returns its id. Until the
// two-admin rule holds it makes the change at once instead, and returns "".
func Propose[P any](ctx context.Context, s *Store, by identity.Person, c Control[P], p Proposal[P]) (requestID string, err error) {
	err = s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		if !tx.Settings.WithRoles(by).Has(identity.Admin) {
			return errNotAdmin
		}
		asked, err := c.ask(ctx, tx, p)
		if err != nil {
			return err
		}
		if !tx.Settings.Switches.TwoAdmins || c.Alone != nil && c.Alone(tx, by, p.Target, p.Payload) {
			requestID = ""
			return c.Apply(ctx, tx, by.Actor(), p.Target, p.Payload)
		}
		r, err := s.openControl(ctx, tx, personProposing(by), p.Shown, asked)
		requestID = r.ID
		return err
	})
	return requestID, err
}

// askedChange is a Proposal as its request keeps it.
type askedChange struct {
	approval.Control
	rule policy.Requirement
}

func (c Control[P]) ask(ctx context.Context, tx *writer.SQLTx, p Proposal[P]) (asked askedChange, err error) {
	asked = askedChange{approval.Control{Name: c.Name, Target: p.Target, Title: p.Shown.Title, Grant: p.Grant}, approval.ControlRule}
	if asked.Payload, err = canon.Marshal(p.Payload); err != nil {
		return asked, err
	}
	if asked.Basis, err = basisOf(ctx, tx, c.Name, p.Target); err != nil || c.Removes == nil {
		return asked, err
	}
	asked.rule = approval.RemovalRule
	removed, err := c.Removes(ctx, tx, p.Target)
	for _, admin := range removed {
		asked.Removes = append(asked.Removes, admin.ID)
	}
	return asked, err
}

// proposer is who opens a control's request.
type proposer struct {
	source identity.Actor
	who    *approval.Who // nil for a key
	makers []sessions.Maker
}

func personProposing(p identity.Person) proposer {
	maker := sessions.Maker{Maker: approval.Maker{Part: approval.PartProposer, Name: p.Label()}, Handle: p.ID}
	return proposer{p.Actor(), approval.WhoIs(p), []sessions.Maker{maker}}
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

func (s *Store) openControl(ctx context.Context, tx *writer.SQLTx, by proposer, shown approval.ShownChange, asked askedChange) (approval.Request, error) {
	rules := []policy.Requirement{asked.rule}
	r := approval.Request{
		ID: database.NewID("req"), Control: &asked.Control, Makers: []string{},
		Correlation: client.Correlation{CorrelationID: database.NewID("corr"), ExecutionID: database.NewID("exec")},
	}
	document := approval.Evidence{RequestID: r.ID, Change: &shown, Rules: rules, PolicyVersion: tx.Settings.PolicyVersion}
	for _, m := range by.makers {
		document.Makers, r.Makers = append(document.Makers, m.Maker), append(r.Makers, m.Handle)
	}
	if asked.Grant != nil {
		document.Makers = append(document.Makers, approval.Maker{Part: approval.PartGrantee, Name: asked.Grant.Grantee()})
	}
	evidence, err := canon.Marshal(document)
	if err != nil {
		return approval.Request{}, err
	}
	r = approval.Open(r, rules, tx.Now)
	r.History[0].By = by.who
	if r = s.Open(tx.Tx, r, SealEvidence(by.source, evidence), by.source); r.IsRemoval() {
		err = announceRemoval(ctx, tx, by.source, r)
	}
	return r, err
}

// carryOut makes the change that approved asks for, or voids pending if it no longer fits.
func (s *Store) carryOut(ctx context.Context, tx *writer.SQLTx, pending, approved approval.Request) (approval.Request, error) {
	if tx == nil {
		return pending, errNeedsSQL
	}
	why, err := s.voidIfOvertaken(ctx, tx, pending)
	switch {
	case err != nil:
		return pending, err
	case why != nil:
		return pending, why
	}
	if err := applyControl(ctx, tx, pending); err != nil {
		return pending, err
	}
	return approved, nil
}

func applyControl(ctx context.Context, tx *writer.SQLTx, r approval.Request) error {
	by := tx.Settings.APIKeys[r.Control.KeyID].Actor(identity.ActorAgent)
	if r.Control.KeyID == "" {
		by = identity.Actor{Type: identity.ActorPerson, ID: r.History[0].By.ID}
	}
	return controls[r.Control.Name].Apply(ctx, tx, by, r.Control.Target, r.Control.Payload)
}

// FourEyes reports whether loosening a control now needs a second admin.
func (s *Store) FourEyes(ctx context.Context) (bool, error) {
	set, err := s.writer.FreshSettings(ctx)
	if err != nil {
		return false, err
	}
	return set.Switches.TwoAdmins, nil
}

// Proposals returns the changes that wait for a second admin, oldest first.
func (s *Store) Proposals(ctx context.Context) ([]approval.Request, error) {
	return s.readTrusted(ctx, s.db.Quick, `status = 'pending' AND kind = 'control' AND expires_at > (SELECT db_now()) ORDER BY idx LIMIT 200`)
}

// voidOvertaken ends the pending proposals that a change has overtaken, so that undoing it does not bring them back.
func (s *Store) voidOvertaken(ctx context.Context, tx *writer.SQLTx) error {
	proposals, err := s.pendingProposals(ctx, tx)
	for _, r := range proposals {
		if _, err := s.voidIfOvertaken(ctx, tx, r); err != nil {
			return err
		}
	}
	return err
}

// pendingProposals returns them as tx has left them, ready for Put.
func (s *Store) pendingProposals(ctx context.Context, tx *writer.SQLTx) ([]approval.Request, error) {
	proposals, err := s.load(ctx, tx, `status = 'pending' AND kind = 'control' AND expires_at > $1 ORDER BY idx`, tx.Now)
	return slices.DeleteFunc(proposals, func(r approval.Request) bool { return r.Status != approval.Pending }), err
}

func (s *Store) voidIfOvertaken(ctx context.Context, tx *writer.SQLTx, r approval.Request) (why *fault.Error, err error) {
	if why, err = whyOvertaken(ctx, tx, r); why != nil {
		s.Put(tx.Tx, approval.Void(r, why, tx.Now), identity.System())
	}
	return why, err
}

// whyOvertaken returns why a proposal can no longer be carried out, or nil.
func whyOvertaken(ctx context.Context, tx *writer.SQLTx, r approval.Request) (*fault.Error, error) {
	entitled, err := proposerIsEntitled(ctx, tx, r)
	if err != nil {
		return nil, err
	}
	basis, err := basisOf(ctx, tx, r.Control.Name, r.Control.Target)
	switch {
	case err != nil && fault.From(err) == nil:
		return nil, err
	case !entitled:
		return approval.ErrProposerGone, nil
	case basis != r.Control.Basis:
		return approval.ErrVoid, nil
	}
	return nil, nil
}

func proposerIsEntitled(ctx context.Context, tx *writer.SQLTx, r approval.Request) (bool, error) {
	if r.Control.KeyID != "" {
		return tx.CheckKey(identity.Key{ID: r.Control.KeyID}) == nil, nil
	}
	p, err := people.Trusted(ctx, tx, r.History[0].By.ID)
	if fault.From(err) != nil {
		return false, nil
	}
	return tx.Settings.WithRoles(p).Has(identity.Admin), err
}
