package sessions

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

// A request searches the latest steps of its session, so opening one takes no longer in a session of any length.
const (
	searchedSteps = 500
	searchedBytes = 2 << 20
	// SearchedRequests is how many of the requests among those steps it reads.
	SearchedRequests = 40
	// The smallest call can make us read all of that, so only a few do at once.
	longHistoryBytes = 256 << 10
	longHistories    = 2
)

// History is the latest steps of a session.
type History struct {
	Steps []Step // oldest first
	Older bool   // it has had steps before these

	// Of one that was read from the database:
	Requests  [][]byte // the states of its latest
	Now       time.Time
	readIn    writer.Era // 0 for a long one, which is not remembered
	lastIndex int64
}

// ReadHistory reads one from the database.
func (s *Store) ReadHistory(ctx context.Context, session keyring.Tag) (h History, err error) {
	h.readIn = s.writer.Era()
	wanted := db.LatestStepsParams{SessionKey: session, MaxSteps: searchedSteps, MaxBytes: longHistoryBytes, MaxRequests: SearchedRequests}
	row, err := s.db.Q.LatestSteps(ctx, wanted)
	if err == nil && len(row.Calls) < min(int(row.Found), searchedSteps) {
		if err := s.historyTurns.Acquire(ctx, 1); err != nil {
			return h, err
		}
		defer s.historyTurns.Release(1)
		h.readIn, wanted.MaxBytes = 0, searchedBytes
		row, err = s.db.Q.LatestSteps(ctx, wanted)
	}
	if err != nil {
		return h, fmt.Errorf("read the session so far: %w", err)
	}
	h.Older, h.Requests, h.Now, h.lastIndex = len(row.Calls) < int(row.Found) || row.Expired, row.Requests, row.Now, row.LastIdx
	for i, call := range row.Calls {
		step := Step{
			Index: row.Idxs[i], ResponseIndex: row.ResponseIdxs[i], ActionID: row.ActionIds[i], Call: call, Response: row.Responses[i],
			callLeaf: ledger.LeafHash(row.CallLeaves[i]), responseLeaf: ledger.LeafHash(row.ResponseLeaves[i]),
		}
		if err = s.CheckCall(session, step.Index, call, &row.CallSeals[i]); err == nil && len(step.Response) > 0 {
			err = s.writer.CheckSeal(sealedResponses, &row.ResponseSeals[i], session, step.Index, step.Response)
		}
		if err != nil {
			return h, err
		}
		h.Steps = append(h.Steps, step)
	}
	return h, nil
}

// Entries names the entries of the steps, or is nil if there are none.
func (h History) Entries() *approval.Entries {
	type entry struct {
		index int64
		leaf  *ledger.Hash
	}
	entries := make([]entry, 0, 2*len(h.Steps))
	for i := range h.Steps {
		step := &h.Steps[i]
		if entries = append(entries, entry{step.Index, &step.callLeaf}); step.ResponseIndex > 0 {
			entries = append(entries, entry{step.ResponseIndex, &step.responseLeaf})
		}
	}
	if len(entries) == 0 {
		return nil
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.index, b.index) })
	sum := sha256.New()
	for _, e := range entries {
		sum.Write(e.leaf[:])
	}
	digest := canon.FormatDigest([sha256.Size]byte(sum.Sum(nil)))
	return &approval.Entries{First: entries[0].index, Last: entries[len(entries)-1].index, Count: len(entries), Digest: digest}
}
