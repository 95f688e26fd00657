// Package jobs is the work that a server does in the background. Every replica runs all of it.
package jobs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"github.com/countersign-desk/countersign/internal/sleep"
	"github.com/countersign-desk/countersign/store"
)

// Config is what the jobs need beside the store.
type Config struct {
	PublicURL string
	Log       *slog.Logger
}

type runner struct {
	Config
	store   *store.Store
	loops   []func(context.Context)
	workers *river.Workers
}

const (
	queueWorkers   = 4
	pauseAfterFail = 2 * time.Second
	stopTimeout    = 5 * time.Second
)

// Run does the background work until ctx ends.
func Run(ctx context.Context, s *store.Store, config Config) error {
	r := &runner{Config: config, store: s, workers: river.NewWorkers()}
	r.addJobs()
	queue, err := river.NewClient(riverpgxv5.New(s.Pool()), &river.Config{
		Logger:  slog.New(warningsOnly{config.Log.Handler()}),
		Workers: r.workers,
		Queues:  map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: queueWorkers}},
		// An unprivileged role may not reindex, and the queue is small.
		ReindexerSchedule: river.NeverSchedule(),
		// LISTEN does not survive PgBouncer, and these jobs are rare.
		PollOnly:          true,
		FetchPollInterval: 300 * time.Millisecond,
	})
	if err == nil {
		err = queue.Start(context.WithoutCancel(ctx))
	}
	if err != nil {
		return fmt.Errorf("start the job queue: %w", err)
	}
	var loops sync.WaitGroup
	for _, loop := range r.loops {
		loops.Go(func() { loop(ctx) })
	}
	<-ctx.Done()
	stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	err = queue.StopAndCancel(stopping)
	loops.Wait()
	return err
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
			end, _ := r.store.AwaitSize(ctx, 0)
			next, moved, err := step(ctx)
			r.report(ctx, name, err)
			if err == nil && (!moved || next >= end) {
				_, _ = r.store.AwaitSize(ctx, next+1) // it fails only when ctx ends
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
	if !errors.Is(err, store.ErrHalted) { // the store has said so
		r.Log.Error("a background job failed", "job", name, "error", err)
	}
	sleep.For(ctx, pauseAfterFail)
}

// warningsOnly drops the job queue's reports of its routine.
type warningsOnly struct{ slog.Handler }

func (h warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}
