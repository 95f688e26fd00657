package desk

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/writer"
)

// Case is a request with all that its page shows.
type Case struct {
	approval.Request
	Evidence approvals.Evidence // zero once purged
	Refusals []Refusal          // the latest few
	Entries  []int64            // of its steps and refusals, for a reader who may open them
	Stopped  bool               // its agent is under the stop switch
	Now      time.Time

	// While it is pending:
	approval.Standing
	EscalateTo []string
	Stamp      string // see Store.PageStamp
}

// Case returns a request that by may read.
func (s *Store) Case(ctx context.Context, by identity.Person, id string) (c Case, err error) {
	if c.Request, c.Now, err = s.approvals.RequestForPerson(ctx, by, id); err != nil {
		return c, err
	}
	if c.Evidence, err = s.approvals.Evidence(ctx, c.Request); err != nil && !errors.Is(err, approvals.ErrPurged) {
		return c, err
	}
	if c.Refusals, err = s.refusalsOf(ctx, id); err != nil {
		return c, err
	}
	if by.Has(identity.Compliance) {
		if c.Entries, err = s.entriesOf(ctx, c); err != nil {
			return c, err
		}
	}
	set, err := s.writer.CachedSettings(ctx)
	if err != nil {
		return c, err
	}
	if c.Stopped = c.Control == nil && set.Stopped(c.Action.AgentID); c.Status != approval.Pending {
		return c, nil
	}
	people, err := s.holdersOf(ctx, set.Grants, c.Permission())
	c.Standing, c.EscalateTo = c.StandingAmong(people, c.Now), escalationRoles(c.Request, set.Grants)
	c.Stamp = s.approvals.PageStamp(by, id, c.Now)
	return c, err
}

// entriesOf leaves out the steps that were cut off the ledger, whose indexes other entries now have.
func (s *Store) entriesOf(ctx context.Context, c Case) ([]int64, error) {
	var indexes []int64
	var kinds []string
	for _, step := range c.History {
		indexes, kinds = append(indexes, step.Index), append(kinds, string(approvals.KindOfStep(step)))
	}
	indexes, err := s.db.Q.DeskStepsOnFile(ctx, indexes, c.ID, kinds)
	if err != nil {
		return nil, fmt.Errorf("find the request's entries: %w", err)
	}
	for _, refusal := range c.Refusals {
		indexes = append(indexes, refusal.Index)
	}
	return indexes, nil
}

// Refusal is an attempt on a request that the rules refused.
type Refusal struct {
	approvals.RefusalRecord
	Index int64
	At    time.Time
}

func (s *Store) refusalsOf(ctx context.Context, requestID string) ([]Refusal, error) {
	const most = 20
	rows, err := s.db.Q.DeskRefusals(ctx, requestID, most)
	if err != nil {
		return nil, fmt.Errorf("read the refusals: %w", err)
	}
	refusals := make([]Refusal, len(rows))
	for i, row := range rows {
		refusals[i] = Refusal{Index: row.Idx, At: row.RecordedAt}
		if err := json.Unmarshal(ledger.RecordOf(row.Body), &refusals[i].RefusalRecord); err != nil {
			return nil, fmt.Errorf("read entry %d: %w", row.Idx, err)
		}
	}
	return refusals, nil
}

// Receipt is what proves how a request ended. It is zero while the request is pending, and once its event is gone.
type Receipt struct {
	Signed approvals.EventRecord
	Proof  writer.ProvenEntry // of the event's entry
}

// Receipt returns r's signed event, and checks its place in the ledger.
func (s *Store) Receipt(ctx context.Context, r approval.Request) (receipt Receipt, err error) {
	if r.Status == approval.Pending {
		return receipt, nil
	}
	receipt.Signed, err = s.approvals.Event(ctx, r)
	if errors.Is(err, approvals.ErrPurged) {
		return Receipt{}, nil
	}
	if err == nil {
		receipt.Proof, err = s.writer.ProveEntry(ctx, r.EventIndex)
	}
	return receipt, err
}
