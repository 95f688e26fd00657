package approvals

import (
	"context"
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/people"
	"github.com/countersign-desk/countersign/store/writer"
)

// errNeedsSQL asks change to run the function again, in a transaction of its own.
var errNeedsSQL = errors.New("this change cannot share a transaction")

// requestTx is the transaction of a change to one request.
type requestTx struct {
	*writer.Tx
	alone *writer.SQLTx // nil until the change has answered errNeedsSQL
}

// change applies the timers that are due to a request, then apply. What was recorded commits
// even when apply refuses, so that an expiry and a refusal are kept. It returns the request as it then stands.
func (s *Store) change(
	ctx context.Context, id string, apply func(requestTx, approval.Request) (approval.Request, error),
) (result approval.Request, refusal error) {
	if audit.CheckID("", id) != nil {
		return result, ErrNoRequest
	}
	run := func(tx requestTx) error {
		r, found := ByID.In(tx.Tx)[id]
		if !found {
			return ErrNoRequest
		}
		result, refusal = apply(tx, s.Tick(tx.Tx, r))
		if refusal != nil && fault.From(refusal) == nil && !errors.Is(refusal, errNeedsSQL) {
			return refusal
		}
		return nil
	}
	read := ByID.Read(id)
	err := s.writer.Submit(ctx, writer.Op{Reads: []writer.Read{read}, Apply: func(tx *writer.Tx) error { return run(requestTx{Tx: tx}) }})
	if err == nil && errors.Is(refusal, errNeedsSQL) {
		err = s.writer.Change(ctx, func(tx *writer.SQLTx) error { return run(requestTx{tx.Tx, tx}) }, read)
	}
	if err != nil {
		return approval.Request{}, err
	}
	return result, refusal
}

// Tick applies and records the timers that are due to r.
func (s *Store) Tick(tx *writer.Tx, r approval.Request) approval.Request {
	return s.Put(tx, approval.Tick(r, tx.Now), identity.System())
}

// Attempt is a try at changing a request, by a person or by its agent.
type Attempt struct {
	What   string         `json:"attempt"`
	By     *approval.Who  `json:"by,omitzero"`
	Source identity.Actor `json:"-"`
}

// RefusalRecord is the record of a refusal entry.
type RefusalRecord struct {
	RequestIDs
	Attempt
	Code   string `json:"code"`
	Reason string `json:"reason,omitempty"`
}

// settle keeps next, or records why the attempt on r was refused.
func (s *Store) settle(tx *writer.Tx, a Attempt, r, next approval.Request, refusal error) (approval.Request, error) {
	if refusal == nil {
		return s.Put(tx, next, a.Source), nil
	}
	return ByID.In(tx)[r.ID], Refuse(tx, a, r, refusal)
}

// Refuse records a refusal, and returns it.
func Refuse(tx *writer.Tx, a Attempt, r approval.Request, refusal error) error {
	if coded := fault.From(refusal); coded != nil {
		tx.Record(ledger.KindRefusal, a.Source, RefusalRecord{idsOf(r), a, coded.Code, coded.Message})
	}
	return refusal
}

// changeAs lets a person apply a rule, with the roles that they hold under the lock.
// A refusal comes with the request only if they may see it.
func (s *Store) changeAs(
	ctx context.Context, by identity.Person, id, what string,
	rule func(tx requestTx, r approval.Request, by identity.Person) (approval.Request, error),
) (approval.Request, error) {
	return s.change(ctx, id, func(tx requestTx, r approval.Request) (approval.Request, error) {
		by := tx.Settings.WithRoles(by)
		r = asItStandsFor(by, tx.Settings, r)
		next, err := rule(tx, r, by)
		if r, err = s.settle(tx.Tx, Attempt{what, approval.WhoIs(by), by.Actor()}, r, next, err); err != nil && !r.VisibleTo(by) {
			return approval.Request{}, err
		}
		return r, err
	})
}

// changeAsAgent lets the request's own agent apply a rule.
func (s *Store) changeAsAgent(
	ctx context.Context, key identity.Key, id, what string, rule func(requestTx, approval.Request) (approval.Request, error),
) (approval.Request, error) {
	return s.change(ctx, id, func(tx requestTx, r approval.Request) (approval.Request, error) {
		if err := tx.CheckKey(key); err != nil {
			return approval.Request{}, err
		}
		if !r.AskedWith(key) {
			return approval.Request{}, ErrNoRequest
		}
		next, err := rule(tx, r)
		return s.settle(tx.Tx, Attempt{What: what, Source: key.Actor(identity.ActorAgent)}, r, next, err)
	})
}

// MaskComment hides any credential that someone has pasted. One that is too long is left for the rules to refuse.
func MaskComment(tx *writer.Tx, comment string) string {
	if len(comment) > approval.MaxCommentBytes {
		return comment
	}
	return tx.Settings.Policy.MaskText(comment)
}

// Assign asks the person with the id toID to decide a request.
func (s *Store) Assign(ctx context.Context, by identity.Person, id, toID, comment string) (approval.Request, error) {
	everyone, err := people.All(ctx, s.db.Q, nil)
	if err != nil {
		return approval.Request{}, err
	}
	var to identity.Person // nobody, whom the rules refuse
	if i := slices.IndexFunc(everyone, func(p identity.Person) bool { return p.ID == toID }); i >= 0 {
		to = everyone[i]
	}
	return s.changeAs(ctx, by, id, "assign", func(tx requestTx, r approval.Request, by identity.Person) (approval.Request, error) {
		return approval.Assign(r, by, to.Under(tx.Settings.Grants), MaskComment(tx.Tx, comment), tx.Now)
	})
}

// Revoke takes back an approval that has not been claimed.
func (s *Store) Revoke(ctx context.Context, by identity.Person, id, comment string) (approval.Request, error) {
	return s.changeAs(ctx, by, id, "revoke", func(tx requestTx, r approval.Request, by identity.Person) (approval.Request, error) {
		return approval.Revoke(r, by, MaskComment(tx.Tx, comment), tx.Now)
	})
}

// Withdraw lets a maker cancel a pending request.
func (s *Store) Withdraw(ctx context.Context, by identity.Person, id, comment string) (approval.Request, error) {
	return s.changeAs(ctx, by, id, "cancel", func(tx requestTx, r approval.Request, by identity.Person) (approval.Request, error) {
		return approval.Cancel(r, &by, MaskComment(tx.Tx, comment), tx.Now)
	})
}

// Cancel lets an agent end its pending request. Cancelling again gives the same answer.
func (s *Store) Cancel(ctx context.Context, key identity.Key, id, comment string) (approval.Request, error) {
	return s.changeAsAgent(ctx, key, id, "cancel", func(tx requestTx, r approval.Request) (approval.Request, error) {
		if r.Status == approval.Cancelled {
			return r, nil
		}
		return approval.Cancel(r, nil, MaskComment(tx.Tx, comment), tx.Now)
	})
}

// CheckNote refuses a note that is too long or is not text.
func CheckNote(note string) error {
	if len(note) > approval.MaxCommentBytes || !utf8.ValidString(note) {
		return fault.Incomplete("invalid_comment", "The note must be text of at most %d bytes.", approval.MaxCommentBytes).At("/comment")
	}
	return nil
}
