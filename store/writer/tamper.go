package writer

import (
	"context"
	"sync"
	"time"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
)

const (
	// The same tampering is recorded once in this time, and no more than mostReported things are.
	reportInterval = time.Hour
	mostReported   = 100
	// settingsInterval is how long altered settings can go unreported by a server that remembers the true ones.
	settingsInterval = time.Minute
)

// reports is what this server has lately recorded as tampered with.
type reports struct {
	mu    sync.Mutex
	since time.Time
	made  map[ledger.Tampering]bool
}

func (r *reports) isNew(t ledger.Tampering) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.since) > reportInterval {
		r.since, r.made = time.Now(), map[ledger.Tampering]bool{}
	}
	if r.made[t] || len(r.made) == mostReported {
		return false
	}
	r.made[t] = true
	return true
}

// Refuse returns the ErrForged for t, and has t recorded, which raises an alert. It does not wait, so it may be called under the lock.
func (w *Writer) Refuse(t ledger.Tampering) error {
	if w.reports.isNew(t) {
		w.db.Log.Error("the database has been tampered with", "found", t.Error())
		w.record(func(tx *SQLTx) { tx.Record(ledger.KindTamper, identity.System(), t) })
	}
	return ErrForged.Saying("This is refused, because the database has been tampered with (%s). An admin should run `countersign ledger check`.", t)
}

// record queues a change that goes through even if the settings have been altered. If it fails, the ledger check still finds them.
func (w *Writer) record(change func(*SQLTx)) {
	_ = w.queue.add(context.Background(), &job{
		adopt: func(tx *SQLTx) error {
			_, err := w.verifyWhateverTheSettings(context.Background(), tx)
			return err
		},
		change: func(tx *SQLTx) error {
			change(tx)
			return nil
		},
		keepsSettings: true,
	})
}

// watchSettings raises the alert while the server can still send it.
func (w *Writer) watchSettings(ctx context.Context) {
	altered, _ := w.alteredSettings(ctx) // a write reports a database that is away
	for _, t := range altered {
		_ = w.Refuse(t)
	}
}
