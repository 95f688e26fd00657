package sessions

import (
	"cmp"
	"slices"
	"sync"

	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/recent"
	"github.com/countersign-desk/countersign/store/writer"
)

const (
	tailsBytes = 12 << 20
	// stepBytes is about what a step takes beside its JSON.
	stepBytes = 200
)

// tails is the latest steps that this server has written to each session. They save reading
// back the call that a response answers, and the history that a request is opened on.
type tails struct {
	mu        sync.Mutex
	bySession recent.Map[keyring.Tag, *tail]
}

type tail struct {
	steps []Step // oldest first
	bytes int
	older bool
	whole writer.Era // in which these are all that History would read
}

// extend adds what tx has committed.
func (all *tails) extend(tx *writer.Tx, added newSteps) {
	all.mu.Lock()
	defer all.mu.Unlock()
	calls, responses := &added.calls, &added.responses
	for i, session := range calls.SessionKeys {
		t, known := all.bySession.Get(session)
		if !known {
			t = &tail{}
		}
		// Another session of this commit may have pushed out the first calls of a new one.
		if ByKey.In(tx)[session].lastIndex == 0 && slices.Index(calls.SessionKeys, session) == i {
			*t = tail{whole: tx.Era}
		}
		t.steps = append(t.steps, Step{Index: calls.Idxs[i], ActionID: calls.ActionIds[i], Call: calls.Calls[i], callLeaf: tx.LeafHash(calls.Idxs[i])})
		t.bytes += len(calls.Calls[i])
		all.keep(session, t)
	}
	for i, session := range responses.SessionKeys {
		t, known := all.bySession.Get(session)
		if !known {
			continue
		}
		at, found := slices.BinarySearchFunc(t.steps, responses.CallIdxs[i], func(s Step, index int64) int { return cmp.Compare(s.Index, index) })
		if found {
			step := &t.steps[at]
			step.ResponseIndex, step.Response, step.responseLeaf = responses.Idxs[i], responses.Responses[i], tx.LeafHash(responses.Idxs[i])
			t.bytes += len(step.Response)
			all.keep(session, t)
		}
	}
}

// keep cuts a tail to size.
func (all *tails) keep(session keyring.Tag, t *tail) {
	for len(t.steps) > searchedSteps || t.bytes > longHistoryBytes {
		if t.older = true; t.bytes > longHistoryBytes {
			t.whole = 0
		}
		t.bytes -= t.steps[0].size()
		t.steps[0], t.steps = Step{}, t.steps[1:]
	}
	all.bySession.Put(session, t, t.bytes+stepBytes*len(t.steps))
}

// RecentCall returns the JSON of a call that this server has lately added to the session, or nil.
func (s *Store) RecentCall(session keyring.Tag, actionID string) []byte {
	s.tails.mu.Lock()
	defer s.tails.mu.Unlock()
	if t, known := s.tails.bySession.Get(session); known {
		for _, step := range slices.Backward(t.steps) {
			if step.ActionID == actionID {
				return step.Call
			}
		}
	}
	return nil
}

// Recall returns a session's history if this server remembers all of it in era.
// An op that goes by it must find the same era under the lock.
func (s *Store) Recall(session keyring.Tag, era writer.Era) (History, bool) {
	s.tails.mu.Lock()
	defer s.tails.mu.Unlock()
	t, known := s.tails.bySession.Get(session)
	if !known || t.whole != era {
		return History{}, false
	}
	return History{Steps: slices.Clone(t.steps), Older: t.older}, true
}

// Remember has Recall carry on from a history that was read, if nothing has happened to the session since.
func (s *Store) Remember(tx *writer.Tx, session keyring.Tag, h History) {
	if h.readIn != tx.Era || h.lastIndex != ByKey.In(tx)[session].lastIndex {
		return
	}
	t := &tail{steps: slices.Clone(h.Steps), older: h.Older, whole: tx.Era}
	for _, step := range t.steps {
		t.bytes += step.size()
	}
	tx.AfterCommit(func() { // which comes before extend, since that is added as the commit is saved
		s.tails.mu.Lock()
		defer s.tails.mu.Unlock()
		s.tails.keep(session, t)
	})
}
