package approvals

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/recent"
	"github.com/countersign-desk/countersign/store/writer"
)

// What this process has committed last of each request, by id. Nothing here is taken for current without a check.
var (
	// Those whose fate is still open. They are shared, which the rules allow for: each copies what it changes.
	live = recent.Map[string, *liveRequest]{Budget: 2 << 20}
	// The others are only summed up, since the garbage collector reads all that is kept.
	finished = recent.Map[string, *finishedRequest]{Budget: 4 << 20}
)

type liveRequest struct {
	approval.Request
	state []byte
	era   writer.Era
}

type finishedRequest struct {
	approval.Summary
	era writer.Era
}

func remember(tx *writer.Tx, saved row) {
	const summaryBytes = 800
	tx.AfterCommit(func() {
		r := saved.Request
		if r.Status == approval.Pending || r.Decision == approval.Approved && r.ClaimedAt.IsZero() {
			live.Put(r.ID, &liveRequest{*r, saved.state, tx.Era}, len(saved.state))
			finished.Forget(r.ID)
			return
		}
		size := summaryBytes
		for _, edit := range r.Edits {
			size += len(edit.Before) + len(edit.After)
		}
		finished.Put(r.ID, &finishedRequest{r.Summary(tx.Now), tx.Era}, size)
		live.Forget(r.ID)
	})
}

// Decode reads the state column of requests.
func Decode(state []byte) (approval.Request, error) {
	if saved, known := live.Get(canon.Text(canon.Member(state, "id"))); known && bytes.Equal(saved.state, state) {
		return saved.Request, nil
	}
	var r approval.Request
	if err := json.Unmarshal(state, &r); err != nil {
		return r, fmt.Errorf("read a request: %w", err)
	}
	return r, nil
}

// DecodeAll is Decode for several.
func DecodeAll(states [][]byte) (requests []approval.Request, err error) {
	requests = make([]approval.Request, len(states))
	for i, state := range states {
		if requests[i], err = Decode(state); err != nil {
			return nil, err
		}
	}
	return requests, nil
}

// Recall returns those of the requests that were saved in era, and so are current while it lasts.
func Recall(era writer.Era, ids []string, now time.Time) []approval.Summary {
	requests := make([]approval.Summary, 0, len(ids))
	for _, id := range ids {
		if saved, known := finished.Get(id); known && saved.era == era {
			requests = append(requests, saved.Summary)
		} else if saved, known := live.Get(id); known && saved.era == era {
			requests = append(requests, saved.Summary(now))
		}
	}
	return requests
}

// Guess is Request for an op that will check it under the lock. An approval that this server gave costs no read.
func (s *Store) Guess(ctx context.Context, id string) (approval.Request, error) {
	if saved, known := live.Get(id); known && saved.Decision == approval.Approved {
		return saved.Request, nil
	}
	return s.Request(ctx, id)
}
