package approvals

import (
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/policy"
)

// Decision is a person's form.
type Decision struct {
	approval.Ballot                           // without its Amendment and PageOpen, which the store works out
	PageStamp       string                    // from the page, see Store.PageStamp
	Edits           map[string]jsontext.Value // new values by path, to edit and then approve
}

// Decide casts a ballot. Sending the same form twice is not an error.
// A refusal comes with the request as it stands, if the person may see it.
func (s *Store) Decide(ctx context.Context, by identity.Person, id string, d Decision) (approval.Request, error) {
	var edited *Edited
	var editErr error
	if len(d.Edits) > 0 {
		if edited, editErr = s.PreviewEdits(ctx, by, id, d.Edits); editErr != nil && fault.From(editErr) == nil {
			return approval.Request{}, editErr
		}
	}
	return s.changeAs(ctx, by, id, "decide", func(tx requestTx, r approval.Request, by identity.Person) (approval.Request, error) {
		ballot := d.Ballot
		ballot.PageOpen, ballot.Amendment = s.pageOpen(by, id, d.PageStamp, tx.Now), nil
		ballot.Comment = MaskComment(tx.Tx, ballot.Comment)
		if edited != nil {
			ballot.Amendment = &edited.amendment
		}
		next, err := s.cast(r, by, ballot, tx.Now)
		switch {
		case err != nil && r.Repeats(by, ballot) && !r.Awaits(by, tx.Now):
			return r, nil
		case editErr != nil:
			return r, editErr
		case err != nil:
			return r, err
		case r.Control != nil && next.Decision == approval.Approved:
			return s.carryOut(ctx, tx.alone, r, next)
		case edited != nil:
			next.EvidenceIndex = tx.Append(ledger.Seal(ledger.KindEvidence, ledger.SourceOf(by.Actor()), edited.Canonical))
		}
		return next, nil
	})
}

// Edited is the evidence as it would be after a reviewer's edits. Their ballot carries its Digest.
type Edited struct {
	Evidence
	Changes   []approval.Edit
	amendment approval.Amendment
}

// PreviewEdits works out what new values would make of a request, and puts the result
// through policy. It changes nothing, and returns nil when the values are the present ones.
func (s *Store) PreviewEdits(ctx context.Context, by identity.Person, id string, values map[string]jsontext.Value) (*Edited, error) {
	r, now, err := s.RequestForPerson(ctx, by, id)
	if err == nil {
		err = r.Admits(by, now)
	}
	if err != nil {
		return nil, err
	}
	before, err := s.Evidence(ctx, r)
	if err != nil {
		return nil, err
	}
	if before.Action == nil {
		return nil, approval.ErrNotEditable
	}
	edits, err := r.PlanEdits(before.Action.Input, values)
	if err != nil || len(edits) == 0 {
		return nil, err
	}
	input, fits := approval.ApplyEdits(before.Action.Input, edits)
	if !fits {
		return nil, approval.ErrNotEditable.Saying("Two of the edits overlap. Change only one of them.")
	}
	verdict, err := s.judgeEdited(ctx, r, input, edits, now)
	if err != nil {
		return nil, err
	}

	after, rules := before.Edited(input, edits), verdict.Requirements
	after.RecordIDs = policy.RecordIDs(verdict.Records)
	after.Situation = verdict.shownAfter(before.Situation)
	after.Rules = withRules(after.Rules, rules)
	after, canonical, err := after.Seal()
	digest := canon.Digest(canonical)
	return &Edited{
		Evidence: Evidence{after, canonical, digest}, Changes: edits,
		amendment: approval.Amendment{
			Edits: edits, From: before.Digest, Digest: digest, Rules: rules, Brief: after.Brief(), RecordIDs: after.RecordIDs, Input: s.InputTag(input),
		},
	}, err
}

// judgeEdited returns what policy says of an edited input. Policy sees it masked
// here, since we hold no more; the claim puts it through policy again, unmasked and under the lock.
func (s *Store) judgeEdited(ctx context.Context, r approval.Request, input []byte, edits []approval.Edit, now time.Time) (verdict judged, _ error) {
	set, err := s.writer.FreshSettings(ctx)
	if err != nil {
		return verdict, err
	}
	for _, edit := range edits {
		if _, masked := set.Policy.Mask(edit.After); len(masked) > 0 {
			return verdict, approval.ErrNotEditable.Saying("This looks like a credential, and an edit is stored as it is typed.").At(edit.Path)
		}
	}
	if verdict, err = s.rejudge(ctx, set.Policy, r.Action, input, now); err != nil {
		return verdict, err
	}
	if verdict.Decision == audit.Block {
		return verdict, approval.ErrBlocked.Saying("Policy blocks the edited action: %s", verdict.Reason)
	}
	return verdict, nil
}
