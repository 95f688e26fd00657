package jobs

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/countersign-desk/countersign/internal/sleep"
	"github.com/countersign-desk/countersign/store"
)

const (
	leaseRenewal = time.Second
	// A server that cannot renew stops sending this long before another may start.
	leaseMargin = 2 * time.Second
)

// turn is a running delivery to one destination.
type turn struct {
	revision int32
	stop     context.CancelFunc
	lapse    *time.Timer // calls stop
	done     chan struct{}
}

func (t turn) over() bool {
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}

// holdDestinations keeps one goroutine sending to each destination that this server has leased.
func (r *runner) holdDestinations(ctx context.Context) {
	holder, turns := rand.Text(), map[string]turn{}
	var running sync.WaitGroup
	for ; ctx.Err() == nil; sleep.For(ctx, leaseRenewal) {
		goodUntil := time.Now().Add(store.LeaseTerm - leaseMargin)
		leases, err := r.store.LeaseDestinations(ctx, holder)
		if r.report(ctx, "destinations", err); err != nil {
			continue
		}
		held := map[string]turn{}
		for _, lease := range leases {
			t, known := turns[lease.ID]
			delete(turns, lease.ID)
			if known && t.revision != lease.Revision {
				t.stop()
				<-t.done
			}
			switch {
			case known && !t.over():
				t.lapse.Reset(time.Until(goodUntil))
			case lease.State == store.DeliveryDisabled || time.Now().After(goodUntil):
				continue
			default:
				t = r.startTurn(ctx, &running, lease, goodUntil)
			}
			held[lease.ID] = t
		}
		for _, lost := range turns {
			lost.stop()
		}
		turns = held
	}
	running.Wait()
	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = r.store.ReleaseDestinations(leaving, holder) // failing that, the leases lapse
}

func (r *runner) startTurn(ctx context.Context, running *sync.WaitGroup, lease store.Lease, goodUntil time.Time) turn {
	ctx, stop := context.WithCancel(ctx)
	t := turn{lease.Revision, stop, time.AfterFunc(time.Until(goodUntil), stop), make(chan struct{})}
	running.Go(func() {
		defer close(t.done)
		defer stop()
		r.report(ctx, lease.CursorName, r.deliver(ctx, lease))
	})
	return t
}
