package approvals

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
)

// Fates says what became of the calls that the gate's audit records and claims at indexes stand for.
// Any other entry is left out, and so is a call whose request has been purged.
func (s *Store) Fates(ctx context.Context, indexes []int64) (map[int64]approval.Fate, error) {
	calls, err := s.db.Q.CallsAt(ctx, indexes)
	if err != nil {
		return nil, fmt.Errorf("read what became of calls: %w", err)
	}
	refused := slices.DeleteFunc(slices.Clone(calls), func(c db.CallsAtRow) bool { return audit.Decision(c.Decision).Permits() })
	requests, requestsErr := s.requestsOf(ctx, refused)
	ran, ranErr := s.ranAnyway(ctx, refused)
	if err := errors.Join(requestsErr, ranErr); err != nil {
		return nil, fmt.Errorf("read what became of calls: %w", err)
	}
	fates := make(map[int64]approval.Fate, len(calls))
	for _, row := range calls {
		call := approval.Call{Decision: audit.Decision(row.Decision)}
		call.Failed, call.Reported = ran[row.Idx]
		// The first release named, in a held response's record, the request of the call that it answers.
		if r := requests[row.RequestID]; r != nil && (row.Hook == "" || row.Hook == string(r.Action.Hook)) {
			call.Request = r
		}
		if call.Request != nil || call.Reported || call.Decision != audit.RequireApproval {
			fate := approval.FateOf(call, row.Now)
			fate.RanEarly = call.Reported && fate.Claimed
			fates[row.Idx] = fate
		}
	}
	return fates, nil
}

// FatesOf is Fates for entries that have been read.
func (s *Store) FatesOf(ctx context.Context, entries ...ledger.Entry) (map[int64]approval.Fate, error) {
	var indexes []int64
	for _, e := range entries {
		if bytes.HasSuffix(e.Body, []byte(`"type":"`+identity.ActorGate+`"}}`)) { // the source comes last
			indexes = append(indexes, e.Index)
		}
	}
	if indexes == nil {
		return nil, nil
	}
	return s.Fates(ctx, indexes)
}

// requestsOf returns the requests of calls by id, with the appeal in place of one that was appealed.
func (s *Store) requestsOf(ctx context.Context, calls []db.CallsAtRow) (map[string]*approval.Request, error) {
	byID := map[string]*approval.Request{}
	var ids []string
	for _, call := range calls {
		if call.RequestID != "" {
			ids = append(ids, call.RequestID)
		}
	}
	for len(ids) > 0 {
		requests, err := s.Requests(ctx, ids)
		if err != nil {
			return nil, err
		}
		ids = nil
		for _, r := range requests {
			if byID[r.ID] == nil && r.AppealID != "" {
				ids = append(ids, r.AppealID)
			}
			byID[r.ID] = &r
		}
	}
	for id, r := range byID {
		byID[id] = cmp.Or(byID[r.AppealID], r)
	}
	return byID, nil
}

// ranAnyway returns the indexes of those of calls, which ascend, whose result was reported without permission, and whether that was an error.
func (s *Store) ranAnyway(ctx context.Context, calls []db.CallsAtRow) (map[int64]bool, error) {
	if len(calls) == 0 {
		return nil, nil
	}
	sessions := database.ColumnOf(calls, func(c *db.CallsAtRow) string { return c.SessionID })
	bodies, err := s.db.Q.UnpermittedAfter(ctx, calls[0].Idx, slices.Compact(sessions))
	ran := map[int64]bool{}
	for _, body := range bodies {
		record := ledger.RecordOf(body)
		if index, ok := ledger.EntryNamedBy(ledger.KindUnpermitted, record); ok {
			ran[index] = canon.Member(record, "failed") != nil
		}
	}
	return ran, err
}
