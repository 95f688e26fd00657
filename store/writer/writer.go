package writer

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/sleep"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/writer/internal/wire"
)

// Writer is this process's way into the ledger.
type Writer struct {
	db        *database.DB
	own       *pgxpool.Pool // one connection, so that no reader can keep a write waiting
	keyFolder keyring.Folder
	digestKey *keyring.Key
	secretKey *keyring.Key
	cached    atomic.Pointer[Settings]
	era       atomic.Int64
	seen      *checkpointFile
	queue     *queue
	reports   reports
	lookups   sync.Map // by *Table

	afterChange func(context.Context, *SQLTx) error

	stop       context.CancelFunc
	background sync.WaitGroup
	committing sync.WaitGroup

	// The committing goroutine alone touches these.
	tree       ledger.Tree
	checkpoint []byte // the signed head that tree matches
	origin     string
	clockAt    time.Time // of our last commit, as the head has it
	wire       wire.Conn
	blocked    bool // the last commit gave up waiting for the lock
}

// Open starts a new ledger if the database has none. It fails if the keys in dataDir are not those of the database.
func Open(ctx context.Context, conns *database.DB, dataDir string) (_ *Writer, err error) {
	w := &Writer{db: conns, keyFolder: keyring.In(dataDir), queue: newQueue(), afterChange: func(context.Context, *SQLTx) error { return nil }}
	if w.seen, err = loadCheckpointFile(dataDir); err != nil {
		return nil, err
	}
	if w.own, err = conns.Primary.Pool(ctx, 1); err != nil {
		return nil, err
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	w.stop = stop
	w.committing.Go(func() {
		for batch := w.queue.take(); batch != nil; batch = w.queue.take() {
			w.commit(batch)
		}
	})
	w.background.Go(func() { sleep.Every(running, time.Second, func() { w.endStalled(running) }) })
	if err := w.openLedger(ctx); err != nil {
		w.Close()
		return nil, err
	}
	w.background.Go(func() { sleep.Every(running, HeadInterval, func() { w.watchHead(running) }) })
	w.background.Go(func() { sleep.Every(running, HeadInterval, w.saveCheckpoint) }) // apart, so a slow database cannot hold it up
	w.background.Go(func() { sleep.Every(running, settingsInterval, func() { w.watchSettings(running) }) })
	return w, nil
}

// Close finishes the writes that are waiting.
func (w *Writer) Close() {
	w.stop()
	w.background.Wait()
	w.queue.close()
	w.committing.Wait()
	w.own.Close()
	w.saveCheckpoint()
}

// Op is one caller's write, in a commit that it shares.
type Op struct {
	Reads []Read
	Bytes int // about how much it writes
	// Apply runs under the ledger lock, perhaps more than once. It returns an error only before it has changed anything.
	Apply func(*Tx) error
}

// Submit returns when op is committed or has failed.
func (w *Writer) Submit(ctx context.Context, op Op) error { return w.await(ctx, &job{Op: op}) }

// Change runs apply under the ledger lock, in a transaction of its own. An error undoes all of it.
// Whatever it does to the settings holds on every server from its commit on, without its having to say so.
func (w *Writer) Change(ctx context.Context, apply func(*SQLTx) error, reads ...Read) error {
	return w.await(ctx, &job{Op: Op{Reads: reads}, change: apply})
}

// AfterEveryChange has then run at the end of each Change, with the settings as that left them.
// It is called once, before the first Change.
func (w *Writer) AfterEveryChange(then func(context.Context, *SQLTx) error) { w.afterChange = then }

// Record adds one entry, and returns its index.
func (w *Writer) Record(ctx context.Context, kind ledger.Kind, by identity.Actor, record any) (index int64, err error) {
	draft, err := ledger.SealValue(kind, by, record)
	if err != nil {
		return 0, err
	}
	err = w.Submit(ctx, Op{Bytes: len(draft.Body), Apply: func(tx *Tx) error {
		index = tx.Append(draft)
		return nil
	}})
	return index, err
}

func (w *Writer) await(ctx context.Context, j *job) error {
	if err := w.queue.add(ctx, j); err != nil {
		return err
	}
	return <-j.done
}

// DigestKey keys the digests of values that must be recognised but not stored.
func (w *Writer) DigestKey() *keyring.Key { return w.digestKey }

// SecretKey encrypts secrets at rest.
func (w *Writer) SecretKey() *keyring.Key { return w.secretKey }

// DataDir is the folder of the key files.
func (w *Writer) DataDir() string { return filepath.Dir(w.seen.path) }

// ErrUnavailable says that a write was not acknowledged. If the connection
// broke during its commit, it may have been saved all the same.
var ErrUnavailable = fault.Unavailable("unavailable", "The ledger cannot be written now. Try again.")

// ErrBusy refuses a write for which there is no room.
var ErrBusy = fault.Unavailable("overloaded", "Too many writes are waiting. Try again shortly.")

// Unavailable gives an error that has no code that of ErrUnavailable.
func Unavailable(err error) error {
	if err == nil || fault.From(err) != nil {
		return err
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}
