// Package jobs is the work that a server does in the background. Every replica runs all of it.
package jobs

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/countersign-desk/countersign/internal/sleep"
	"github.com/countersign-desk/countersign/internal/witness"
	"github.com/countersign-desk/countersign/store"
	"github.com/countersign-desk/countersign/store/writer"
)

// Config is what the jobs need beside the store.
type Config struct {
	PublicURL string
	Witnesses []witness.Witness
	Log       *slog.Logger
}

type runner struct {
	Config
	store *store.Store
	loops []func(context.Context)
}

const (
	pauseAfterFail = 2 * time.Second
	stopTimeout    = 5 * time.Second
)

// Run does the background work until ctx ends.
func Run(ctx context.Context, s *store.Store, config Config) {
	r := &runner{Config: config, store: s}
	r.addJobs()
	var loops sync.WaitGroup
	for _, loop := range r.loops {
		loops.Go(func() { loop(ctx) })
	}
	loops.Wait()
}

// every calls do now, and again each interval after it returns.
func (r *runner) every(name string, interval time.Duration, do func(context.Context) error) {
	r.loops = append(r.loops, func(ctx context.Context) {
		for ctx.Err() == nil {
			r.report(ctx, name, do(ctx))
			sleep.For(ctx, interval)
		}
	})
}

// follow takes steps along the ledger until one reaches the end as it was before that step. It then waits
// for the ledger to grow, and for linger more, so that a busy ledger is followed in steps of a useful size.
func (r *runner) follow(name string, linger time.Duration, step func(context.Context) (next int64, moved bool, err error)) {
	r.loops = append(r.loops, func(ctx context.Context) {
		for ctx.Err() == nil {
			end, _ := r.store.Writer.AwaitSize(ctx, 0)
			next, moved, err := step(ctx)
			r.report(ctx, name, err)
			if err == nil && (!moved || next >= end) {
				_, _ = r.store.Writer.AwaitSize(ctx, next+1) // it fails only when ctx ends
				sleep.For(ctx, linger)
			}
		}
	})
}

// report logs a failure, and waits so that one that lasts does not flood the log.
func (r *runner) report(ctx context.Context, name string, err error) {
	if err == nil || ctx.Err() != nil {
		return
	}
	if !errors.Is(err, writer.ErrHalted) { // the store has said so
		r.Log.Error("a background job failed", "job", name, "error", err)
	}
	sleep.For(ctx, pauseAfterFail)
}
