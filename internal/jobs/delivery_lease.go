package jobs

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/countersign-desk/countersign/internal/sleep"
	"github.com/countersign-desk/countersign/store/db"
)

// couriers keeps one goroutine for each destination, which sends to it whenever no other server does.
type couriers struct {
	*runner
	running sync.WaitGroup
	byID    map[string]*turn
}

// turn is a try at sending to a destination, as it was set up at one revision.
type turn struct {
	revision int32
	stop     context.CancelFunc
	over     context.Context
}

func (r *runner) sendToDestinations(ctx context.Context) {
	c := &couriers{runner: r, byID: map[string]*turn{}}
	for ; ctx.Err() == nil; sleep.For(ctx, time.Second) {
		r.report(ctx, "destinations", c.match(ctx))
	}
	c.running.Wait()
}

// match ends the turns whose destinations have gone or changed, and starts those that are missing.
func (c *couriers) match(ctx context.Context) error {
	active, err := c.store.Delivery.Active(ctx)
	if err != nil {
		return err
	}
	for id, t := range c.byID {
		if !slices.ContainsFunc(active, func(d db.Destination) bool { return d.ID == id && d.Revision == t.revision }) {
			t.stop()
			<-t.over.Done()
		}
		if t.over.Err() != nil {
			delete(c.byID, id)
		}
	}
	for _, d := range active {
		if c.byID[d.ID] == nil {
			c.byID[d.ID] = c.start(ctx, d)
		}
	}
	return nil
}

func (c *couriers) start(ctx context.Context, d db.Destination) *turn {
	ctx, stop := context.WithCancel(ctx)
	over, end := context.WithCancel(context.Background())
	c.running.Go(func() {
		defer end()
		defer stop()
		c.report(ctx, d.CursorName, c.store.Delivery.Lease(ctx, d, c.deliver))
	})
	return &turn{d.Revision, stop, over}
}
