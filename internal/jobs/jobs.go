package jobs

import (
	"context"
	"time"

	"github.com/countersign-desk/countersign/internal/sleep"
)

// exportWorkers lets a small export pass a large one, and leaves half the slow pool to searches.
const exportWorkers = 2

// addJobs is the whole list of background work.
func (r *runner) addJobs() {
	s := r.store
	r.every("request timers", time.Second, s.Approvals.RunTimers)
	r.every("removals of admins", time.Second, s.Approvals.CarryOutRemovals)
	r.every("last use of keys", 10*time.Second, s.Access.SaveKeyUses)
	r.every("policy simulations", 300*time.Millisecond, untilIdle(s.Policies.RunSimulation))

	// The indexer looks for work on a timer: it has none until thousands of
	// entries have gathered, and searches read those directly meanwhile.
	r.every("search index", 250*time.Millisecond, untilIdle(s.Index.IndexStep))
	// The dashboard counts the rest itself, so this can wait for steps of a useful size.
	r.every("dashboard counts", 500*time.Millisecond, s.Dashboard.Tally)

	r.loops = append(r.loops, r.sendToDestinations)
	r.every("stalled destinations", 2*time.Second, s.Delivery.RecordStalls)

	for _, w := range r.Witnesses { // each on its own, so that one that hangs holds up no other
		r.every("witness "+w.Name(), 500*time.Millisecond, func(ctx context.Context) error { return s.Witnesses.Cosign(ctx, w) })
	}

	r.follow("alert rules", 250*time.Millisecond, s.Alerts.WatchAlerts().Step)
	r.every("announce alerts", 500*time.Millisecond, s.Alerts.AnnounceAlerts)
	r.every("forget alert groups", 10*time.Minute, s.Alerts.ForgetAlertGroups)

	for range exportWorkers {
		r.every("export", 500*time.Millisecond, untilIdle(s.Exports.RunExport))
	}
	r.every("start scheduled exports", time.Second, s.Exports.StartDueSchedules)
	r.every("delete expired exports", time.Minute, s.Exports.SweepExports)

	r.every("legal holds", 10*time.Second, s.Purge.ReachHolds)
	r.every("forget readings", 10*time.Minute, s.Readings.Forget)
	r.every("purge", 10*time.Minute, s.Purge.Purge)
	r.every("resume a purge", 5*time.Second, s.Purge.ResumePurge)
	r.every("ledger check", 0, func(ctx context.Context) error {
		sleep.For(ctx, time.Minute) // a server has better things to do in its first minute than read the whole ledger
		return s.Integrity.CheckLedgerIfDue(ctx)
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
