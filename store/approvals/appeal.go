package approvals

import (
	"cmp"
	"context"
	"slices"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/list"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/sessions"
	"github.com/countersign-desk/countersign/store/writer"
)

// Appeal lets a maker appeal a rejection, and returns the request that this opens.
func (s *Store) Appeal(ctx context.Context, by identity.Person, id, grounds string) (approval.Request, error) {
	a, err := s.prepareAppeal(ctx, id, grounds, nil)
	if err != nil {
		return approval.Request{}, err
	}
	_, err = s.changeAs(ctx, by, id, "appeal", func(tx requestTx, r approval.Request, by identity.Person) (approval.Request, error) {
		return s.openAppeal(ctx, tx.alone, a, r, &by, by.Actor())
	})
	return a.opened, err
}

// AppealAsAgent is Appeal for the request's own agent. Whoever made the key is a maker of the appeal.
func (s *Store) AppealAsAgent(ctx context.Context, key identity.Key, id, grounds string) (approval.Request, error) {
	a, err := s.prepareAppeal(ctx, id, grounds, sessions.KeyCreator(key))
	if err != nil {
		return approval.Request{}, err
	}
	_, err = s.changeAsAgent(ctx, key, id, "appeal", func(tx requestTx, r approval.Request) (approval.Request, error) {
		return s.openAppeal(ctx, tx.alone, a, r, nil, key.Actor(identity.ActorAgent))
	})
	return a.opened, err
}

type appeal struct {
	id, grounds string
	makers      []string             // beside those of the rejected request
	evidence    []byte               // nil when the request was not appealable
	over        []string             // the limits that its evidence shows exceeded
	limits      []policy.Requirement // that it has come to exceed
	opened      approval.Request
}

// prepareAppeal makes the new evidence outside the lock. A rejected request's own never changes.
func (s *Store) prepareAppeal(ctx context.Context, id, grounds string, makers []sessions.Maker) (*appeal, error) {
	r, now, err := s.requestNow(ctx, id)
	if err != nil {
		return nil, err
	}
	set, err := s.writer.CachedSettings(ctx)
	if err != nil {
		return nil, err
	}
	a := &appeal{id: database.NewID("req"), grounds: set.Policy.MaskText(grounds)}
	if !r.Appealable() {
		return a, nil
	}
	first, err := s.Evidence(ctx, r)
	if err != nil {
		return nil, err
	}
	document, rejection := first.Evidence, r.Ending()
	document.RequestID, document.Standing = a.id, nil
	for _, m := range makers {
		document.Makers, a.makers = list.Union(document.Makers, m.Maker), append(a.makers, m.Handle)
	}
	document.Appeal = &approval.ShownAppeal{
		RequestID: r.ID, ReasonCode: rejection.ReasonCode, Rejection: rejection.Comment, Grounds: a.grounds,
	}
	if r.Action.Hook.CallsTool() && document.Action != nil { // totals move, and the claim will be held to them
		today, err := s.rejudge(ctx, set.Policy, r.Action, document.Action.Input, now)
		if err != nil {
			return nil, err
		}
		a.limits = slices.DeleteFunc(today.Requirements, func(rule policy.Requirement) bool { return !rule.Limit })
		document.Limits, document.Rules = today.situation.Limits, withRules(document.Rules, a.limits)
	}
	a.over = document.Brief().Over
	_, a.evidence, err = document.Seal()
	return a, err
}

func (s *Store) openAppeal(
	ctx context.Context, tx *writer.SQLTx, a *appeal, r approval.Request, by *identity.Person, source identity.Actor,
) (approval.Request, error) {
	if tx == nil {
		return r, errNeedsSQL
	}
	first, second, err := approval.Appeal(r, by, a.grounds, a.id, tx.Now)
	if err == nil && a.evidence == nil {
		err = approval.ErrNoAppeal
	}
	if err != nil {
		return r, err
	}
	if again, err := tx.Q.AskedAgain(ctx, r.ID, s.SubjectKey(r.Action)); again || err != nil {
		return r, cmp.Or[error](err, approval.ErrSuperseded)
	}
	second = second.AlsoUnder(a.limits, tx.Now)
	second.Brief.Over = a.over
	first, second.Makers = s.Put(tx.Tx, first, source), list.Union(second.Makers, a.makers...)
	a.opened = s.Open(tx.Tx, second, SealEvidence(source, a.evidence), source)
	return first, nil
}
