package writer

import (
	"bytes"
	"context"
	"time"

	"github.com/countersign-desk/countersign/store/db"
)

const (
	// HeadInterval is how often a server looks for others' writes and saves its checkpoint.
	HeadInterval = 250 * time.Millisecond
	// clockInterval is how far the database's clock may move before even an idle ledger notes the time.
	// What has expired by then stays so if the clock goes back.
	clockInterval = 10 * time.Second
	readyTimeout  = 2 * time.Second

	// How long a server may keep the database waiting in a transaction: with the ledger's lock, and with any other.
	stalledWithLedger = 6 * time.Second
	stalledOtherwise  = time.Minute
)

// Ready reports why this server cannot commit now, or nil. It finds out by committing nothing.
func (w *Writer) Ready(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	probe := &job{Op: nothing}
	if err := w.queue.add(ctx, probe); err != nil {
		return err
	}
	select {
	case err := <-probe.done:
		return Unavailable(err)
	case <-ctx.Done():
		return ErrUnavailable
	}
}

// nothing has the writer verify the head and note the time, as it does with any write.
var nothing = Op{Apply: func(*Tx) error { return nil }}

// watchHead keeps the checkpoint in the data folder current, also while this server writes nothing.
func (w *Writer) watchHead(ctx context.Context) {
	var head db.WatchHeadRow
	err := w.db.Watch(ctx, func(ctx context.Context, q *db.Queries) (err error) {
		head, err = q.WatchHead(ctx, clockInterval.Seconds())
		return err
	})
	if err == nil && head.Halted == "" && (head.ClockMoved || !bytes.Equal(head.Checkpoint, w.seen.note())) {
		_ = w.Submit(ctx, nothing) // the next real write meets the same error, and reports it
	}
}

// endStalled frees the locks of a server that has frozen or been cut off. Its transaction is undone,
// or was committed already, and nobody has been answered on the strength of it.
func (w *Writer) endStalled(ctx context.Context) {
	_ = w.db.Watch(ctx, func(ctx context.Context, q *db.Queries) error { // a write reports a database that is away
		ended, err := q.EndStalledTransactions(ctx, stalledWithLedger.Seconds(), stalledOtherwise.Seconds())
		for _, process := range ended {
			w.db.Log.Warn("ended the transaction of a server that had stopped in the middle of it", "backend", process)
		}
		return err
	})
}
