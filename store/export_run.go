package store

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/db"
)

// A server holds an export by a lease that it keeps renewing. If it dies, another takes the
// export over when the lease ends and writes the file afresh, from the same tree. River would
// leave such a job for an hour.
const (
	exportLease    = 20 * time.Second
	exportRenewal  = time.Second
	exportAttempts = 5
)

var (
	errExportTaken = errors.New("another server has taken the export over")
	errGaveUp      = fault.Unavailable("export_failed", "It was interrupted %d times. The server's log has the cause.", exportAttempts)
)

// exportRun is one attempt at an export.
type exportRun struct {
	*Store
	row              db.Export
	reached, entries atomic.Int64
}

// RunExport takes one waiting export as far as it will go, and reports whether there was one.
func (s *Store) RunExport(ctx context.Context) (bool, error) {
	row, err := s.q.TakeExport(ctx, exportLease.Seconds())
	if errors.Is(err, pgx.ErrNoRows) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("take an export: %w", err)
	}
	r := &exportRun{Store: s, row: row}
	if err = r.leased(ctx, r.complete); err == nil || errors.Is(err, errExportTaken) {
		return true, nil
	}
	return true, errors.Join(fmt.Errorf("export %s: %w", row.ID, err), r.stumble(ctx, err))
}

func (r *exportRun) complete(ctx context.Context) (err error) {
	if r.row.Digest == "" {
		if r.row.Schedule == nil && r.row.Attempt > exportAttempts {
			return errGaveUp
		}
		if err := r.build(ctx); err != nil {
			return err
		}
	}
	step := exportStep{Step: ExportDone, Entries: &r.row.Entries, Digest: r.row.Digest}
	if r.row.Schedule != nil {
		if step.Location, err = r.deliver(ctx); err != nil {
			return err
		}
	}
	return r.end(ctx, step)
}

// leased runs work, and meanwhile renews the lease and saves the progress.
func (r *exportRun) leased(ctx context.Context, work func(context.Context) error) error {
	ctx, stop := context.WithCancelCause(ctx)
	var renewing sync.WaitGroup
	defer renewing.Wait()
	defer stop(nil)
	if r.row.Digest != "" {
		r.reached.Store(r.row.Reached)
		r.entries.Store(r.row.Entries)
	}
	lease := db.RenewExportParams{ID: r.row.ID, Attempt: r.row.Attempt, LeaseSeconds: exportLease.Seconds()}
	renewing.Go(func() {
		for tick := time.Tick(exportRenewal); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
			}
			lease.Reached, lease.Entries = r.reached.Load(), r.entries.Load()
			if errors.Is(stillHeld(r.q.RenewExport(ctx, lease)), errExportTaken) {
				stop(errExportTaken)
			}
		}
	})
	err := work(ctx)
	if errors.Is(context.Cause(ctx), errExportTaken) {
		return errExportTaken
	}
	return err
}

// stumble ends an export that cannot succeed, and leaves any other to be tried again.
// A schedule's never ends: its file may have arrived, so the next must not start at the same index.
func (r *exportRun) stumble(ctx context.Context, cause error) error {
	shuttingDown := ctx.Err() != nil
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	retry := db.PostponeExportParams{ID: r.row.ID, Attempt: r.row.Attempt}
	switch refusal := fault.From(cause); {
	case shuttingDown:
		return r.q.PostponeExport(ctx, retry)
	case refusal == nil:
		retry.Error = "The last attempt was interrupted. The server's log has the cause."
	case r.row.Schedule == nil && (refusal.Status != http.StatusServiceUnavailable || errors.Is(cause, errGaveUp)):
		return r.end(ctx, exportStep{Step: ExportFailed, Reason: refusal.Message})
	default:
		retry.Error = ledger.Column(refusal.Message)
	}
	retry.WaitSeconds = float64(int(1) << min(r.row.Attempt, 9))
	return r.q.PostponeExport(ctx, retry)
}

func (r *exportRun) end(ctx context.Context, step exportStep) error {
	step.ExportID, step.Schedule = r.row.ID, r.row.Schedule
	return r.write(ctx, func(tx *Tx) error {
		err := stillHeld(tx.Q.EndExport(ctx, db.EndExportParams{
			ID: r.row.ID, Attempt: r.row.Attempt, Status: step.Step, Error: ledger.Column(step.Reason), Location: step.Location, EndedAt: tx.Now,
		}))
		if err != nil {
			return err
		}
		tx.Record(ledger.KindExport, identity.System(), step)
		if step.Schedule == nil {
			return nil
		}
		return tx.Q.MoveScheduleCursor(ctx, r.row.Size, *step.Schedule)
	})
}

// stillHeld reads the result of a statement that only the latest attempt may make.
func stillHeld(rows int64, err error) error {
	if err == nil && rows == 0 {
		return errExportTaken
	}
	return err
}
