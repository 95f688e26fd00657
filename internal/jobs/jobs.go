package jobs

import (
	"context"
	"time"

	"github.com/riverqueue/river"

	"github.com/countersign-desk/countersign/internal/sleep"
)

// exportWorkers lets a small export pass a large one, and leaves half the slow pool to searches.
const exportWorkers = 2

// addJobs is the whole list of background work.
func (r *runner) addJobs() {
	s := r.store
	r.every("request timers", time.Second, s.RunTimers)
	river.AddWorker(r.workers, &simulator{store: s})

	// The indexer looks for work on a timer: it has none until thousands of
	// entries have gathered, and searches read those directly meanwhile.
	r.every("search index", 250*time.Millisecond, untilIdle(s.IndexStep))
	// The dashboard counts the rest itself, so this can wait for steps of a useful size.
	r.every("dashboard counts", 500*time.Millisecond, s.Tally)

	r.loops = append(r.loops, r.holdDestinations)
	r.every("stalled destinations", 2*time.Second, s.RecordStalls)

	r.follow("alert rules", 250*time.Millisecond, s.WatchAlerts().Step)
	r.every("announce alerts", 500*time.Millisecond, s.AnnounceAlerts)
	r.every("forget alert groups", 10*time.Minute, s.ForgetAlertGroups)

	for range exportWorkers {
		r.every("export", 500*time.Millisecond, untilIdle(s.RunExport))
	}
	r.every("start scheduled exports", time.Second, s.StartDueSchedules)
	r.every("delete expired exports", time.Minute, s.SweepExports)

	r.every("legal holds", 10*time.Second, s.ReachHolds)
	r.every("purge", 10*time.Minute, s.Purge)
	r.every("resume a purge", 5*time.Second, s.ResumePurge)
	r.every("ledger check", 0, func(ctx context.Context) error {
		sleep.For(ctx, time.Minute) // a server has better things to do in its first minute than read the whole ledger
		return s.CheckLedgerIfDue(ctx)
	})
}

func untilIdle(step func(context.Context) (worked bool, err error)) func(context.Context) error {
	return func(ctx context.Context) error {
		for {
			if worked, err := step(ctx); !worked || err != nil {
				return err
			}
		}
	}
}
