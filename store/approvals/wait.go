package approvals

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/sleep"
	"github.com/countersign-desk/countersign/store/writer"
)

const endedChannel = "countersign_request_ended"

// waiters is the agents that wait on this server. They hold no connection.
type waiters struct {
	mu    sync.Mutex
	byID  map[string][]chan *approval.Request
	first chan struct{} // closed when there has been one
}

func (w *waiters) add(id string) (woken chan *approval.Request, remove func()) {
	woken = make(chan *approval.Request, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byID == nil {
		w.byID = map[string][]chan *approval.Request{}
		close(w.first)
	}
	w.byID[id] = append(w.byID[id], woken)
	return woken, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.byID[id] = slices.DeleteFunc(w.byID[id], func(c chan *approval.Request) bool { return c == woken })
		if len(w.byID[id]) == 0 {
			delete(w.byID, id)
		}
	}
}

// wake hands the ended request to those who wait for it, or nil for them to read it.
func (w *waiters) wake(id string, ended *approval.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, woken := range w.byID[id] {
		select {
		case woken <- ended:
		default:
		}
	}
}

// Waiting returns for how many requests an agent is waiting on this server.
func (s *Store) Waiting() int {
	s.waiters.mu.Lock()
	defer s.waiters.mu.Unlock()
	return len(s.waiters.byID)
}

// AwaitRequest returns a request as soon as it has ended, or as it stands when wait or ctx runs out.
// It is held by pointer, since a few copies would double the stack of each of thousands of waiters.
func (s *Store) AwaitRequest(ctx context.Context, key identity.Key, id string, wait time.Duration) (*approval.Request, error) {
	if wait <= 0 {
		r, _, err := s.requestForKey(ctx, key, id)
		return r, err
	}
	woken, remove := s.waiters.add(id) // before the first read, so that no end falls between
	defer remove()
	deadline := time.After(wait)
	for {
		r, now, err := s.requestForKey(context.WithoutCancel(ctx), key, id) // a shutdown ends the wait, not the answer
		if err != nil || r.Status != approval.Pending {
			return r, err
		}
		select {
		case ended := <-woken:
			if ended != nil {
				return ended, nil
			}
		case <-time.After(r.ExpiresAt.Sub(now)):
		case <-deadline:
			return r, nil
		case <-ctx.Done():
			return r, nil
		}
	}
}

var endedIDs = writer.Buffer[[]string]{Save: func(_ context.Context, tx *writer.Tx, ids []string) {
	tx.Queue("SELECT count(pg_notify('"+endedChannel+"', id)) FROM unnest($1::text[]) id", ids)
}}

// announceEnd wakes this server's waiters after the commit, and hints to the other replicas.
func (s *Store) announceEnd(tx *writer.Tx, r approval.Request) {
	ids := endedIDs.In(tx)
	*ids = append(*ids, r.ID)
	tx.AfterCommit(func() { s.waiters.wake(r.ID, &r) })
}

// WakeWaiters tells this server's waiters of the requests that other servers end, until ctx does.
func (s *Store) WakeWaiters(ctx context.Context) {
	var hints sync.WaitGroup
	hints.Go(func() { s.wakeOnHints(ctx) })
	s.wakeOnEvents(ctx)
	hints.Wait()
}

// wakeOnHints listens for other replicas' hints. They only save time: wakeOnEvents misses nothing.
func (s *Store) wakeOnHints(ctx context.Context) {
	select {
	case <-s.waiters.first:
	case <-ctx.Done():
	}
	for ctx.Err() == nil && !s.db.Hints.Pooled {
		s.db.Log.Debug("not listening for hints", "error", s.listen(ctx))
		sleep.For(ctx, time.Second)
	}
}

func (s *Store) listen(ctx context.Context) error {
	conn, err := s.db.Hints.Connect(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(context.WithoutCancel(ctx)) }()
	if _, err := conn.Exec(ctx, "LISTEN "+endedChannel); err != nil {
		return err
	}
	for {
		hint, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		s.waiters.wake(hint.Payload, nil)
	}
}

// wakeOnEvents follows the ledger, and wakes whoever waits for a request that has an event there.
func (s *Store) wakeOnEvents(ctx context.Context) {
	next := s.writer.Seen().Size
	sleep.Every(ctx, writer.HeadInterval, func() {
		size := s.writer.Seen().Size
		if size > next && s.Waiting() > 0 {
			ids, err := s.db.Q.EndedBetween(ctx, next, size)
			if err != nil {
				return
			}
			for _, id := range ids {
				s.waiters.wake(id, nil)
			}
		}
		next = size
	})
}
