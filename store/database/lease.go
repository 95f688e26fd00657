package database

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/countersign-desk/countersign/internal/sleep"
)

const (
	// LeaseTerm is how long after its server's death leased work passes to another.
	LeaseTerm    = 10 * time.Second
	leaseRenewal = 2 * time.Second
	// A server that cannot renew stops this long before another may start.
	leaseMargin = 2 * time.Second
)

var errLeaseLost = errors.New("the lease has passed to another server")

// Lease runs work unless the lease called name is taken, and reports whether it did. The lease lasts until work
// returns, and work's context ends if it cannot be kept. A frozen server may wake up without knowing
// that, so what must not be done twice checks that holder is still in the table leases.
func (d *DB) Lease(ctx context.Context, name string, work func(ctx context.Context, holder string) error) (ran bool, err error) {
	holder, asked := rand.Text(), time.Now()
	taken, err := d.Q.TakeLease(ctx, name, holder, LeaseTerm.Seconds())
	if err != nil {
		return false, fmt.Errorf("take the lease on %s: %w", name, err)
	}
	if taken == 0 {
		return false, nil
	}
	held, stop := context.WithCancelCause(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() { d.renew(held, name, holder, asked, func() { stop(errLeaseLost) }) })
	err = work(held, holder)
	stop(nil)
	renewing.Wait()

	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = d.Q.ReleaseLease(leaving, name, holder) // failing that, it lapses
	if errors.Is(context.Cause(held), errLeaseLost) {
		return true, nil // whatever broke off is the next holder's to finish
	}
	return true, err
}

func (d *DB) renew(ctx context.Context, name, holder string, asked time.Time, lose func()) {
	lapse := time.AfterFunc(LeaseTerm-leaseMargin-time.Since(asked), lose)
	defer lapse.Stop()
	sleep.Every(ctx, leaseRenewal, func() {
		asked := time.Now()
		switch renewed, err := d.Q.RenewLease(ctx, LeaseTerm.Seconds(), name, holder); {
		case err != nil: // the next try may be in time
		case renewed == 0:
			lose()
		default:
			lapse.Reset(LeaseTerm - leaseMargin - time.Since(asked))
		}
	})
}

// LeaseFirst runs work for the first of ids whose lease is free, and reports whether there was one.
func (d *DB) LeaseFirst(ctx context.Context, kind string, ids []string, work func(ctx context.Context, id string) error) (bool, error) {
	for _, id := range ids {
		ran, err := d.Lease(ctx, kind+" "+id, func(ctx context.Context, _ string) error { return work(ctx, id) })
		if ran || err != nil {
			return ran, err
		}
	}
	return false, nil
}
