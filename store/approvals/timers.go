package approvals

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/countersign-desk/countersign/store/writer"
)

// setAsideFor is how long a request whose timer has failed is left alone.
const setAsideFor = time.Minute

// timers is the state of RunTimers.
type timers struct {
	running  sync.Mutex
	setAside map[string]time.Time
}

// RunTimers expires and escalates the requests that are due. One that fails holds up no other, and is not tried again at once.
func (s *Store) RunTimers(ctx context.Context) error {
	t := &s.timers
	t.running.Lock()
	defer t.running.Unlock()
	maps.DeleteFunc(t.setAside, func(_ string, since time.Time) bool { return time.Since(since) > setAsideFor })
	for changed := true; changed; {
		ids, err := s.db.Q.DueRequests(ctx, slices.AppendSeq([]string{}, maps.Keys(t.setAside)))
		if err != nil || len(ids) == 0 {
			return err
		}
		if changed, err = s.tickAll(ctx, ids); err != nil {
			return s.findFailing(ctx, ids, err)
		}
	}
	return nil // another replica is at it
}

func (s *Store) findFailing(ctx context.Context, ids []string, cause error) error {
	for _, id := range ids {
		if s.writer.Ready(ctx) != nil {
			break // it is not the request's fault
		}
		if _, err := s.tickAll(ctx, []string{id}); err != nil {
			s.timers.setAside[id] = time.Now()
			return fmt.Errorf("the timer of request %s is set aside for %s: %w", id, setAsideFor, err)
		}
	}
	return fmt.Errorf("run the requests' timers: %w", cause)
}

func (s *Store) tickAll(ctx context.Context, ids []string) (changed bool, err error) {
	err = s.writer.Submit(ctx, writer.Op{Reads: []writer.Read{ByID.Read(ids...)}, Apply: func(tx *writer.Tx) error {
		before := tx.Next()
		for _, id := range ids {
			s.Tick(tx, ByID.In(tx)[id])
		}
		changed = tx.Next() > before
		return nil
	}})
	return changed, err
}
