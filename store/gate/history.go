package gate

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"cmp"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/evidence"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/list"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/db"
)

// A request searches the latest steps of its session, so opening one takes no longer in a session of any length.
const (
	searchedSteps = 500
	searchedBytes = 2 << 20
	readRequests  = 40
	// The smallest call can make us read all of that, so only a few do at once.
	longHistoryBytes = 256 << 10
	longHistories    = 2
)

// gather adds to a document what its session says of the action.
func (s *Store) gather(ctx context.Context, a *ask, document approval.Evidence) (approval.Evidence, error) {
	wanted := db.LatestStepsParams{SessionKey: a.sessionKey, MaxSteps: searchedSteps, MaxBytes: longHistoryBytes, MaxRequests: readRequests}
	steps, err := s.db.Q.LatestSteps(ctx, wanted)
	if err == nil && len(steps.Calls) < min(int(steps.Found), searchedSteps) {
		if err := s.historyTurns.Acquire(ctx, 1); err != nil {
			return document, err
		}
		defer s.historyTurns.Release(1)
		wanted.MaxBytes = searchedBytes
		steps, err = s.db.Q.LatestSteps(ctx, wanted)
	}
	if err != nil {
		return document, fmt.Errorf("read the session so far: %w", err)
	}
	history, err := s.historyOf(ctx, a.sessionKey, steps)
	return evidence.Gather(document, history), err
}

func (s *Store) historyOf(ctx context.Context, session keyring.Tag, steps db.LatestStepsRow) (h evidence.History, err error) {
	h.Now, h.Older = steps.Now, len(steps.Calls) < int(steps.Found) || steps.Expired
	if n := len(steps.Entries); n > 0 {
		digest := canon.FormatDigest([sha256.Size]byte(steps.Digest))
		h.Entries = &approval.Entries{First: steps.Entries[0], Last: steps.Entries[n-1], Count: n, Digest: digest}
	}
	var ids []string
	for i, call := range steps.Calls {
		var step evidence.Step
		err = json.Unmarshal(call, &step)
		err = cmp.Or(s.sessions.CheckCall(session, step.Index, call, &steps.CallSeals[i]), err)
		if response := steps.Responses[i]; err == nil && len(response) > 0 {
			err = cmp.Or(s.sessions.CheckResponse(session, step.Index, response, &steps.ResponseSeals[i]), json.Unmarshal(response, &step.Response))
		}
		if err != nil {
			return h, fmt.Errorf("read a step: %w", err)
		}
		if h.Steps = append(h.Steps, step); step.RequestID != "" {
			ids = list.Union(ids, step.RequestID)
		}
	}
	h.RequestsLeftOut = max(0, len(ids)-readRequests)
	latest, err := approvals.DecodeAll(steps.Requests)
	if err != nil {
		return h, err
	}
	for ids = ids[h.RequestsLeftOut:]; len(ids) > 0; { // the requests, then their appeals
		found := slices.DeleteFunc(slices.Clone(latest), func(r approval.Request) bool { return !slices.Contains(ids, r.ID) })
		if len(found) < len(ids) { // a step has joined an older one
			if found, err = s.approvals.Requests(ctx, ids); err != nil {
				return h, err
			}
		}
		h.Requests, ids = append(h.Requests, found...), nil
		for _, r := range found {
			if r.AppealID != "" && !slices.ContainsFunc(h.Requests, func(have approval.Request) bool { return have.ID == r.AppealID }) {
				ids = append(ids, r.AppealID)
			}
		}
	}
	slices.SortFunc(h.Requests, func(a, b approval.Request) int { return int(a.Index - b.Index) })
	return h, nil
}
