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
		_ = w.queue.add(context.Background(), &job{ // if this fails, the ledger check still finds it
			adopt: func(tx *SQLTx) error {
				_, err := w.verifyWhateverTheSettings(context.Background(), tx)
				return err
			},
			change: func(tx *SQLTx) error {
				tx.Record(ledger.KindTamper, identity.System(), t)
				return nil
			},
			keepsSettings: true,
		})
	}
	return ErrForged.Saying("This is refused, because the database has been tampered with (%s). An admin should run `countersign ledger check`.", t)
}
