package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
)

// Case is a request with all that its page shows.
type Case struct {
	approval.Request
	Evidence Evidence  // zero once purged
	Refusals []Refusal // the latest few
	Stopped  bool      // its agent is under the stop switch
	Now      time.Time

	// While it is pending:
	approval.Standing
	EscalateTo []string
	Stamp      string // see Store.PageStamp
}

// Case returns a request that by may read.
func (s *Store) Case(ctx context.Context, by identity.Person, id string) (c Case, err error) {
	if c.Request, c.Now, err = s.RequestForPerson(ctx, by, id); err != nil {
		return c, err
	}
	if c.Evidence, err = s.Evidence(ctx, c.Request); err != nil && !errors.Is(err, errPurged) {
		return c, err
	}
	if c.Refusals, err = s.refusalsOf(ctx, id); err != nil {
		return c, err
	}
	set, err := s.cachedSettings(ctx)
	if err != nil {
		return c, err
	}
	if c.Stopped = c.Control == nil && set.stopped(c.Action.AgentID); c.Status != approval.Pending {
		return c, nil
	}
	people, err := s.holdersOf(ctx, set.grants, c.Permission())
	c.Standing, c.EscalateTo = c.StandingAmong(people, c.Now), escalationRoles(c.Request, set.grants)
	c.Stamp = s.PageStamp(by, id, c.Now)
	return c, err
}

// Refusal is an attempt on a request that the rules refused.
type Refusal struct {
	RefusalRecord
	Index int64
	At    time.Time
}

func (s *Store) refusalsOf(ctx context.Context, requestID string) ([]Refusal, error) {
	const most = 20
	rows, err := s.q.DeskRefusals(ctx, requestID, most)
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

// Receipt is what proves how a request ended. It is zero while the request is pending.
type Receipt struct {
	Signed EventRecord // zero once purged
	Proof  ProvenEntry // of the event's entry
}

// Receipt returns r's signed event, and checks its place in the ledger.
func (s *Store) Receipt(ctx context.Context, r approval.Request) (receipt Receipt, err error) {
	if r.Status == approval.Pending {
		return receipt, nil
	}
	if receipt.Signed, err = s.Event(ctx, r); err != nil && !errors.Is(err, errPurged) {
		return receipt, err
	}
	receipt.Proof, err = s.ProveEntry(ctx, r.EventIndex)
	return receipt, err
}
