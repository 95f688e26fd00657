package exports

import (
	"context"
	"fmt"

	"github.com/countersign-desk/countersign/internal/export"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/index"
)

// checkSelection refuses at once what would otherwise make an export that fails later.
func (s *Store) checkSelection(ctx context.Context, selection export.Selection) (err error) {
	switch {
	case selection.Hold != "":
		err = s.purge.ReachHold(ctx, selection.Hold)
	case selection.Requests != nil && selection.Requests.Hold != "":
		err = s.purge.ReachHold(ctx, selection.Requests.Hold)
	}
	return err
}

// pick gathers the entries of the selections that do not find them in order.
func (s *Store) pick(ctx context.Context, selection export.Selection, picked export.IndexSet) error {
	if err := s.checkSelection(ctx, selection); err != nil {
		return err
	}
	switch {
	case selection.Requests != nil:
		return s.pickRequests(ctx, *selection.Requests, selection.Span, picked)
	case selection.Custody != nil:
		return s.pickCustody(ctx, *selection.Custody, selection.Span, picked)
	}
	return s.pickHeld(ctx, selection.Hold, selection.Span, picked)
}

func (s *Store) pickRequests(ctx context.Context, f search.RequestFilter, span ledger.Range, picked export.IndexSet) error {
	for scan := (index.Scan{To: span.To + 1, Limit: 1000}); ; {
		found, err := s.desk.FindRequests(ctx, f, scan, 0)
		if err != nil || len(found.Requests) == 0 {
			return err
		}
		ids := make([]string, len(found.Requests))
		for i, request := range found.Requests {
			ids[i], scan.From = request.ID, request.Index+1
		}
		indexes, err := s.db.SlowQ.EntryIndexesOfRequests(ctx, ids)
		if err != nil {
			return fmt.Errorf("find the entries of requests: %w", err)
		}
		picked.Add(indexes...)
	}
}

func (s *Store) pickHeld(ctx context.Context, hold string, span ledger.Range, picked export.IndexSet) error {
	const step = 1 << 18
	for from := span.From; from <= span.To; from += step {
		indexes, err := s.purge.HeldIndexes(ctx, hold, from, from+step)
		if err != nil {
			return fmt.Errorf("find what the hold covers: %w", err)
		}
		picked.Add(indexes...)
	}
	return nil
}
