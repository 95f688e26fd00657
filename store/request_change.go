package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
)

// errNeedsSQL asks change to run the function again, in a transaction of its own.
var errNeedsSQL = errors.New("this change cannot share a transaction")

// change applies the timers that are due to a request, then apply. What was recorded commits
// even when apply refuses, so that an expiry and a refusal are kept. It returns the request as it then stands.
func (s *Store) change(
	ctx context.Context, id string, apply func(*Tx, approval.Request) (approval.Request, error),
) (result approval.Request, refusal error) {
	if audit.CheckID("", id) != nil {
		return result, errNoRequest
	}
	o := &op{needs: needs{requests: []string{id}}}
	o.apply = func(tx *Tx) error {
		r, found := tx.requests[id]
		if !found {
			return errNoRequest
		}
		result, refusal = apply(tx, tx.tick(r))
		if refusal != nil && fault.From(refusal) == nil && !errors.Is(refusal, errNeedsSQL) {
			return refusal
		}
		return nil
	}
	err := s.submit(ctx, o)
	if err == nil && errors.Is(refusal, errNeedsSQL) {
		o.alone = true
		err = s.submit(ctx, o)
	}
	if err != nil {
		return approval.Request{}, err
	}
	return result, refusal
}

func (tx *Tx) tick(r approval.Request) approval.Request {
	return tx.put(approval.Tick(r, tx.Now), identity.System())
}

// attempt is a try at changing a request, by a person or by its agent.
type attempt struct {
	What   string        `json:"attempt"`
	By     *approval.Who `json:"by,omitzero"`
	source identity.Actor
}

// RefusalRecord is the record of a refusal entry.
type RefusalRecord struct {
	requestIDs
	attempt
	Code string `json:"code"`
}

// settle keeps next, or records why the attempt on r was refused.
func (tx *Tx) settle(a attempt, r, next approval.Request, refusal error) (approval.Request, error) {
	if refusal == nil {
		return tx.put(next, a.source), nil
	}
	return tx.requests[r.ID], tx.refuse(a, r, refusal)
}

// refuse records a refusal, and returns it.
func (tx *Tx) refuse(a attempt, r approval.Request, refusal error) error {
	if coded := fault.From(refusal); coded != nil {
		tx.Record(ledger.KindRefusal, a.source, RefusalRecord{idsOf(r), a, coded.Code})
	}
	return refusal
}

// changeAs lets a person apply a rule, with the roles that they hold under the lock.
// A refusal comes with the request only if they may see it.
func (s *Store) changeAs(
	ctx context.Context, by identity.Person, id, what string,
	rule func(tx *Tx, r approval.Request, by identity.Person) (approval.Request, error),
) (approval.Request, error) {
	return s.change(ctx, id, func(tx *Tx, r approval.Request) (approval.Request, error) {
		by := by.Under(tx.settings.grants)
		r = tx.settings.withPresentOwner(r)
		next, err := rule(tx, r, by)
		if r, err = tx.settle(attempt{what, approval.WhoIs(by), by.Actor()}, r, next, err); err != nil && !r.VisibleTo(by) {
			return approval.Request{}, err
		}
		return r, err
	})
}

// changeAsAgent lets the request's own agent apply a rule.
func (s *Store) changeAsAgent(
	ctx context.Context, key identity.Key, id, what string, rule func(*Tx, approval.Request) (approval.Request, error),
) (approval.Request, error) {
	return s.change(ctx, id, func(tx *Tx, r approval.Request) (approval.Request, error) {
		if err := tx.checkKey(key); err != nil {
			return approval.Request{}, err
		}
		if r.Action.AgentID != key.Agent {
			return approval.Request{}, errNoRequest
		}
		next, err := rule(tx, r)
		return tx.settle(attempt{What: what, source: key.Actor(identity.ActorAgent)}, r, next, err)
	})
}

// maskComment hides any credential that someone has pasted. One that is too long is left for the rules to refuse.
func (tx *Tx) maskComment(comment string) string {
	if len(comment) > approval.MaxCommentBytes {
		return comment
	}
	return tx.settings.policy.MaskText(comment)
}

// Assign asks the person with the id toID to decide a request.
func (s *Store) Assign(ctx context.Context, by identity.Person, id, toID, comment string) (approval.Request, error) {
	people, err := readPeople(ctx, s.q, nil)
	if err != nil {
		return approval.Request{}, err
	}
	var to identity.Person // nobody, whom the rules refuse
	if i := slices.IndexFunc(people, func(p identity.Person) bool { return p.ID == toID }); i >= 0 {
		to = people[i]
	}
	return s.changeAs(ctx, by, id, "assign", func(tx *Tx, r approval.Request, by identity.Person) (approval.Request, error) {
		return approval.Assign(r, by, to.Under(tx.settings.grants), tx.maskComment(comment), tx.Now)
	})
}

// Revoke takes back an approval that has not been claimed.
func (s *Store) Revoke(ctx context.Context, by identity.Person, id, comment string) (approval.Request, error) {
	return s.changeAs(ctx, by, id, "revoke", func(tx *Tx, r approval.Request, by identity.Person) (approval.Request, error) {
		return approval.Revoke(r, &by, tx.maskComment(comment), tx.Now)
	})
}

// Withdraw lets a maker cancel a pending request.
func (s *Store) Withdraw(ctx context.Context, by identity.Person, id, comment string) (approval.Request, error) {
	return s.changeAs(ctx, by, id, "cancel", func(tx *Tx, r approval.Request, by identity.Person) (approval.Request, error) {
		return approval.Cancel(r, &by, tx.maskComment(comment), tx.Now)
	})
}

// Cancel lets an agent end its pending request. Cancelling again gives the same answer.
func (s *Store) Cancel(ctx context.Context, key identity.Key, id, comment string) (approval.Request, error) {
	return s.changeAsAgent(ctx, key, id, "cancel", func(tx *Tx, r approval.Request) (approval.Request, error) {
		if r.Status == approval.Cancelled {
			return r, nil
		}
		return approval.Cancel(r, nil, tx.maskComment(comment), tx.Now)
	})
}

// RunTimers expires and escalates the requests that are due.
func (s *Store) RunTimers(ctx context.Context) error {
	for {
		ids, err := s.q.DueRequests(ctx)
		if err != nil || len(ids) == 0 {
			return err
		}
		changed := false
		err = s.submit(ctx, &op{needs: needs{requests: ids}, apply: func(tx *Tx) error {
			for _, id := range ids {
				tx.tick(tx.requests[id])
				changed = changed || tx.changedRequests[id]
			}
			return nil
		}})
		if err != nil {
			return fmt.Errorf("run the requests' timers: %w", err)
		}
		if !changed {
			return nil // another replica is at it
		}
	}
}
