package purge

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/retention"
	"github.com/countersign-desk/countersign/internal/sleep"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/replays"
	"github.com/countersign-desk/countersign/store/totals"
	"github.com/countersign-desk/countersign/store/writer"
)

const (
	// Block is how many entries one step looks at.
	Block = 1024
	// purgeRest is how many times as long as a step took the ledger is then left to others.
	purgeRest = 4
)

var errPurgesStopped = errors.New("purges are stopped")

// Purge removes all that has expired and that nothing needs. It works in short
// steps, each of which decides anew under the ledger lock, so a hold or a longer
// period counts from the moment that it is recorded. It returns at once while
// another server is purging.
func (s *Store) Purge(ctx context.Context) error {
	_, err := s.db.Lease(ctx, "purge", func(ctx context.Context, _ string) error { return s.purge(ctx) })
	return err
}

func (s *Store) purge(ctx context.Context) error {
	if err := errors.Join(replays.Forget(ctx, s.db.Q), totals.Forget(ctx, s.db.Q), s.db.Q.ForgetLapsedReach(ctx), s.dashboard.Tally(ctx)); err != nil {
		return fmt.Errorf("purge: %w", err)
	}
	removed, err := s.purgeRound(ctx)
	if err == nil && removed > 0 {
		_, err = s.purgeRound(ctx) // for the old policies that only those entries still needed
	}
	if err == nil {
		err = s.expireSessions(ctx)
	}
	if err != nil && !errors.Is(err, errPurgesStopped) {
		return fmt.Errorf("purge: %w", err)
	}
	return nil
}

// ResumePurge goes on with a purge whose server has died, if there is one.
func (s *Store) ResumePurge(ctx context.Context) error {
	run, err := s.db.Q.GetRetention(ctx)
	if err != nil || run.Running || run.SteppedAt == nil || run.FinishedAt != nil {
		return err
	}
	return s.Purge(ctx)
}

func (s *Store) purgeRound(ctx context.Context) (removed int64, err error) {
	blocks, err := s.dueBlocks(ctx)
	if err != nil || len(blocks) == 0 {
		return 0, errors.Join(err, s.db.Q.FinishPurge(ctx)) // one that was abandoned at its very end
	}
	if err := s.db.Q.StartPurge(ctx, int64(len(blocks))); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, s.db.Q.FinishPurge(context.WithoutCancel(ctx))) }()

	for _, first := range blocks {
		err := s.purgeStep(ctx, func(tx *writer.SQLTx, cutoffs retention.Cutoffs) error {
			gone, err := s.sweepBlock(ctx, tx, cutoffs, first)
			removed += gone
			return err
		})
		if err != nil {
			return removed, err
		}
	}
	return removed, nil
}

// dueBlocks lists the blocks in which something may be able to go, by their first entry.
func (s *Store) dueBlocks(ctx context.Context) ([]int64, error) {
	setting, now, err := readRetention(ctx, s.db.Q)
	if err != nil {
		return nil, err
	}
	cutoffs := setting.Periods.CutoffsAt(now)
	blocks, dueErr := s.db.Q.DueBlocks(ctx, cutoffs.Entries, cutoffs.Lineage)
	totals, totalsErr := s.db.Q.PurgeTotals(ctx)
	slowest, slowestErr := s.db.Q.SlowestFollower(ctx)
	expired, expiredErr := s.endOfExpired(ctx, cutoffs)
	for first := totals.Blocks * Block; first < min(expired, slowest.NextIdx); first += Block {
		blocks = append(blocks, first)
	}
	return blocks, errors.Join(dueErr, totalsErr, slowestErr, expiredErr)
}

// endOfExpired returns the first index from which nothing has expired. Times never go back along the ledger.
func (s *Store) endOfExpired(ctx context.Context, cutoffs retention.Cutoffs) (int64, error) {
	head, err := s.writer.Head(ctx)
	low, high := int64(0), head.Size
	for low < high && err == nil {
		middle := low + (high-low)/2
		var at time.Time
		if at, err = s.db.Q.RecordedAt(ctx, middle); at.After(cutoffs.Entries) && at.After(cutoffs.Lineage) {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low, err
}

// purgeStep runs step under the ledger lock, with the holds and periods of that moment, and then rests.
func (s *Store) purgeStep(ctx context.Context, step func(*writer.SQLTx, retention.Cutoffs) error) error {
	// This leaves only the last moments' entries to be read under the lock.
	if err := s.ReachHolds(ctx); err != nil {
		return err
	}
	var locked time.Time
	err := s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		locked = time.Now()
		if tx.Settings.Switches.PurgesStopped {
			return errPurgesStopped
		}
		if _, err := tx.Conn.Exec(ctx, database.PlanByKey); err != nil {
			return err
		}
		setting, now, err := readRetention(ctx, tx.Q)
		if err != nil {
			return err
		}
		if err := s.reachLatest(ctx, tx); err != nil {
			return err
		}
		return step(tx, setting.Periods.CutoffsAt(now))
	})
	if errors.Is(err, errHoldBehind) {
		return s.purgeStep(ctx, step)
	}
	if err != nil {
		return err
	}
	sleep.For(ctx, purgeRest*time.Since(locked))
	return ctx.Err()
}

// sweepBlock purges what can go of the block that starts at first, and notes what is left.
func (s *Store) sweepBlock(ctx context.Context, tx *writer.SQLTx, cutoffs retention.Cutoffs, first int64) (int64, error) {
	// Whatever follows the ledger, such as a stream, must have had an entry before it can go.
	slowest, err := tx.Q.SlowestFollower(ctx)
	if err != nil {
		return 0, err
	}
	entries, err := blockEntries(ctx, tx, first, slowest.NextIdx)
	if err != nil {
		return 0, err
	}
	gone, rest := cutoffs.Sweep(entries)
	if len(gone) > 0 {
		if err := s.purgeEntries(ctx, tx, gone); err != nil {
			return 0, err
		}
	}
	return int64(len(gone)), errors.Join(tx.Later.StepPurge(ctx, int64(len(gone))), tx.Later.SaveBlock(ctx, db.SaveBlockParams{
		FirstIdx: first, EntriesSince: database.TimeOrNull(rest.EntriesSince), LineageSince: database.TimeOrNull(rest.LineageSince), Holds: rest.Holds,
		Unsettled: rest.InUse > 0 || first+Block > slowest.NextIdx,
		Remaining: rest.Remaining, Held: rest.Held, InUse: rest.InUse,
	}))
}

func (s *Store) purgeEntries(ctx context.Context, tx *writer.SQLTx, indexes []int64) error {
	if err := s.forgetCopies(ctx, tx, indexes); err != nil {
		return err
	}
	purge := ledger.Purge{Count: int64(len(indexes)), Reason: "expired"}
	for _, index := range indexes {
		purge.Ranges = ledger.Extend(purge.Ranges, index)
	}
	// Later, because the database lets only a purge entry that it already has blank others.
	return tx.Later.BlankEntries(ctx, tx.Record(ledger.KindPurge, identity.System(), purge), indexes)
}
