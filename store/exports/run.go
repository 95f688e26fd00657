package exports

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
	"github.com/countersign-desk/countersign/internal/sleep"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

// exportAttempts is how often an export is begun. If its server dies, another writes the file afresh, from the same tree.
const exportAttempts = 5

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
	ids, err := s.db.Q.DueExports(ctx)
	if err != nil {
		return false, fmt.Errorf("look for an export: %w", err)
	}
	return s.db.LeaseFirst(ctx, "export", ids, s.attempt)
}

func (s *Store) attempt(ctx context.Context, id string) error {
	row, err := s.db.Q.StartExportAttempt(ctx, id)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil // another server has just ended or postponed it
	} else if err != nil {
		return fmt.Errorf("start export %s: %w", id, err)
	}
	r := &exportRun{Store: s, row: row}
	if err = r.complete(ctx); err == nil || errors.Is(err, errExportTaken) {
		return nil
	}
	return errors.Join(fmt.Errorf("export %s: %w", id, err), r.failOrPostpone(ctx, err))
}

// saveProgress does so every second, until stop is called.
func (r *exportRun) saveProgress(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	progress := db.NoteExportProgressParams{ID: r.row.ID, Attempt: r.row.Attempt}
	var saving sync.WaitGroup
	saving.Go(func() {
		sleep.Every(ctx, time.Second, func() {
			progress.Reached, progress.Entries = r.reached.Load(), r.entries.Load()
			_ = r.db.Q.NoteExportProgress(context.WithoutCancel(ctx), progress) // it is only for show
		})
	})
	return func() {
		cancel()
		saving.Wait()
	}
}

func (r *exportRun) complete(ctx context.Context) error {
	if r.row.Digest == "" {
		if r.row.Schedule == nil && r.row.Attempt > exportAttempts {
			return errGaveUp
		}
		stop := r.saveProgress(ctx)
		err := r.build(ctx)
		if stop(); err != nil {
			return err
		}
	}
	if r.row.Schedule != nil {
		if err := r.deliver(ctx); err != nil {
			return err
		}
	}
	return r.end(ctx, exportStep{Step: Done, Entries: &r.row.Entries, Digest: r.row.Digest, Location: r.row.Location})
}

// failOrPostpone ends an export that cannot succeed, and leaves any other to be tried again.
// A schedule's never ends: its file may have arrived, so the next must not start at the same index.
func (r *exportRun) failOrPostpone(ctx context.Context, cause error) error {
	shuttingDown := ctx.Err() != nil
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	retry := db.PostponeExportParams{ID: r.row.ID, Attempt: r.row.Attempt, Location: r.row.Location}
	switch refusal := fault.From(cause); {
	case shuttingDown:
		return r.db.Q.PostponeExport(ctx, retry)
	case refusal == nil:
		retry.Error = "The last attempt was interrupted. The server's log has the cause."
	case r.row.Schedule == nil && (refusal.Status != http.StatusServiceUnavailable || errors.Is(cause, errGaveUp)):
		return r.end(ctx, exportStep{Step: Failed, Reason: refusal.Message})
	default:
		retry.Error = ledger.Column(refusal.Message)
	}
	retry.WaitSeconds = float64(int(1) << min(r.row.Attempt, 9))
	var stallErr error
	if r.row.Schedule != nil && r.row.Error == "" {
		stallErr = r.recordStall(ctx, retry.Error)
	}
	return errors.Join(stallErr, r.db.Q.PostponeExport(ctx, retry))
}

func (r *exportRun) end(ctx context.Context, step exportStep) error {
	step.ExportID, step.Schedule = r.row.ID, r.row.Schedule
	return r.writer.Change(ctx, func(tx *writer.SQLTx) error {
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
