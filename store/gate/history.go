package gate

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/evidence"
	"github.com/countersign-desk/countersign/internal/list"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/sessions"
	"github.com/countersign-desk/countersign/store/writer"
)

// history is the part of its session on which a request is opened.
type history struct {
	sessions.History
	recalledIn writer.Era // 0 if it was read
}

// findHistory goes by this server's memory, unless that has already proved wrong for this call.
func (s *Store) findHistory(ctx context.Context, p *gatePlan) (h history, err error) {
	if era := s.writer.Era(); !p.lessons.forgetful {
		if recalled, whole := s.sessions.Recall(p.sessionKey, era); whole {
			recalled.Now = p.snapshot.now
			return history{recalled, era}, nil
		}
	}
	h.History, err = s.sessions.ReadHistory(ctx, p.sessionKey)
	return h, err
}

// holdsIn reports whether a history that came from memory was right.
func (h history) holdsIn(tx *writer.Tx) bool {
	return h.recalledIn == 0 || h.recalledIn == tx.Era && near(h.Now, tx.Now)
}

func near(a, b time.Time) bool { return a.Sub(b).Abs() <= clockSlack }

// gather adds to a document what its session says of the action.
func (s *Store) gather(ctx context.Context, h history, document approval.Evidence) (_ approval.Evidence, err error) {
	searched := evidence.History{Older: h.Older, Entries: h.Entries(), Steps: make([]evidence.Step, len(h.Steps))}
	var ids []string
	for i, stored := range h.Steps {
		step := &searched.Steps[i]
		step.ResponseIndex = stored.ResponseIndex
		if err = json.Unmarshal(stored.Call, step); err == nil && len(stored.Response) > 0 {
			err = json.Unmarshal(stored.Response, &step.Response)
		}
		if err != nil {
			return document, fmt.Errorf("read a step: %w", err)
		}
		if step.RequestID != "" {
			ids = list.Union(ids, step.RequestID)
		}
	}
	searched.RequestsLeftOut = max(0, len(ids)-sessions.SearchedRequests)
	if searched.Requests, err = s.requestsOf(ctx, h, ids[searched.RequestsLeftOut:]); err != nil {
		return document, err
	}
	return evidence.Gather(document, searched), nil
}

// requestsOf returns the requests with those ids, and their appeals, oldest first.
func (s *Store) requestsOf(ctx context.Context, h history, ids []string) (all []approval.Summary, _ error) {
	summarise := func(r *approval.Request) approval.Summary { return r.Summary(h.Now) }
	latest, err := approvals.DecodeAll(h.Requests)
	if err != nil {
		return nil, err
	}
	for len(ids) > 0 {
		var found []approval.Summary
		if h.recalledIn != 0 {
			found = approvals.Recall(h.recalledIn, ids, h.Now)
		}
		for i := range latest {
			if slices.Contains(ids, latest[i].ID) {
				found = append(found, summarise(&latest[i]))
			}
		}
		if len(found) < len(ids) { // a step has joined an older one
			read, err := s.approvals.Requests(ctx, ids)
			if err != nil {
				return nil, err
			}
			found = database.ColumnOf(read, summarise)
		}
		all, ids = append(all, found...), nil
		for _, r := range found {
			if r.AppealID != "" && !slices.ContainsFunc(all, func(have approval.Summary) bool { return have.ID == r.AppealID }) {
				ids = append(ids, r.AppealID)
			}
		}
	}
	slices.SortFunc(all, func(a, b approval.Summary) int { return int(a.Index - b.Index) })
	return all, nil
}
