package writer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer/internal/wire"
)

const (
	// A server that has waited this long for the lock answers 503, and from then on waits only
	// briefly, until it gets the lock again. Meanwhile endStalled frees it from a frozen holder.
	lockPatience    = "4s"
	blockedPatience = "300ms"

	// These end a commit whose packets are being dropped, or that runs away under the lock.
	sharedTimeout = 10 * time.Second
	changeTimeout = 30 * time.Second
	// slowestBytes is what a commit is given another second for.
	slowestBytes = 2 << 20
)

var (
	errNotBegun = errors.New("lock the ledger")
	errBroken   = errors.New("a write failed half-way")
)

const (
	// Hanging up does not stop a statement, hence its timeout. The idle one frees the lock when no other server is there to.
	setTimeouts = `SELECT set_config('lock_timeout', $1, true), set_config('statement_timeout', $2, true),
		set_config('idle_in_transaction_session_timeout', '30s', true)`
	// The clock is read outside the locking query, so that it is read after the wait for the lock.
	lockHead = `SELECT size, checkpoint, settings_id, settings, seal, halted, clock, steady_time(recorded_at, clock_at, clock), clock_at = $1
		FROM (SELECT *, db_clock() AS clock FROM (SELECT * FROM ledger_head WHERE only_row FOR UPDATE) head OFFSET 0) timed`
	newLeaves = `SELECT leaf FROM entries WHERE idx >= $1 AND idx < $2 ORDER BY idx`

	moveHead = `UPDATE ledger_head SET size = $1, checkpoint = $2, recorded_at = $3, clock_at = $4,
		settings_id = $5, settings = $6, seal = $7
		WHERE only_row`
	insertTile = `INSERT INTO tiles VALUES ($1, $2, $3, $4)`
)

// lockedHead is what a transaction found with the lock, beside Tx.Head.
type lockedHead struct {
	clock, now time.Time     // the machine's and the rules', to the microsecond
	lastIsOurs bool          // the last commit, even one that added no entry
	newLeaves  []ledger.Hash // that others have added to our tree, up to catchUpEntries
}

// commit runs a batch in one transaction and answers each job.
func (w *Writer) commit(batch []*job) {
	began := time.Now()
	results, err := w.attempt(batch)
	if errors.Is(err, errNotBegun) && !stalled(err) { // the connection had died while idle
		results, err = w.attempt(batch)
	}
	w.queue.count(began, err)
	if len(batch) > 1 && (errors.Is(err, errBroken) || errors.Is(err, wire.ErrArgument) || causedByData(err)) {
		for _, j := range batch {
			w.commit([]*job{j}) // one caller's data must not fail its neighbours
		}
		return
	}
	if w.blocked = stalled(err); w.blocked {
		w.queue.refuseWaiting(Unavailable(err)) // they would wait as long again
	}
	for i, j := range batch {
		if err != nil {
			j.done <- Unavailable(err)
		} else {
			j.done <- results[i]
		}
	}
}

// causedByData reports whether the database refused a value: a data exception,
// a broken constraint or a program limit. Nothing was committed then.
func causedByData(err error) bool { return database.Refused(err, "22", "23", "54") }

// stalled reports whether the lock or the database's answer did not come in time.
func stalled(err error) bool {
	const lockNotAvailable = "55P03"
	return database.Refused(err, lockNotAvailable) || errors.Is(err, context.DeadlineExceeded) || pgconn.Timeout(err)
}

func timeoutOf(batch []*job) time.Duration {
	if batch[0].alone() {
		return changeTimeout
	}
	size := 0
	for _, j := range batch {
		size += j.Bytes
	}
	return sharedTimeout + time.Duration(size/slowestBytes)*time.Second
}

// attempt returns each job's own result, or an error for them all.
// A crash or an error before the commit leaves nothing. One during the commit may leave
// everything; the next attempt then finds the head ahead of our tree, and catches up.
func (w *Writer) attempt(batch []*job) (results []error, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeoutOf(batch))
	defer cancel()
	pooled, err := w.own.Acquire(ctx)
	if err != nil {
		return nil, fmt.Errorf("connect: %w", err)
	}
	conn := pooled.Conn()
	w.wire.Use(conn)
	defer func() {
		if database.Refused(err, database.ReadOnly) {
			_ = conn.Close(ctx) // the primary is elsewhere now
		} else if conn.PgConn().TxStatus() != 'I' {
			_, _ = conn.Exec(ctx, "ROLLBACK") // if this fails too, Release closes the connection
		}
		pooled.Release()
	}()
	// Closing the socket ends any wait on it, also that of a Change which goes by its caller's context.
	socket := conn.PgConn().Conn()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()

	results, err = w.transact(context.Background(), conn, batch)
	if err != nil && ctx.Err() != nil {
		err = errors.Join(err, ctx.Err())
	}
	return results, err
}

func (w *Writer) transact(ctx context.Context, conn *pgx.Conn, batch []*job) (_ []error, err error) {
	sent := &sentValues{DBTX: conn}
	tx := &SQLTx{Tx: newTx(w), Q: db.New(sent), Conn: sent, sent: sent}
	if err := w.lock(ctx, conn, tx.Tx, batch); err != nil {
		return nil, fmt.Errorf("%w: %w", errNotBegun, err)
	}
	if !tx.locked.lastIsOurs || !bytes.Equal(tx.Head.Checkpoint, w.checkpoint) {
		w.beginEra()
	}
	if tx.Era = w.Era(); batch[0].alone() {
		defer w.beginEra()
	}
	if adopt := batch[0].adopt; adopt != nil {
		err = adopt(tx)
	} else {
		err = w.verifyHead(ctx, tx)
	}
	if err != nil {
		return nil, err
	}
	results := make([]error, len(batch))
	for i, j := range batch {
		results[i] = w.apply(ctx, tx, j)
	}
	if batch[0].alone() && results[0] != nil {
		if database.Unreachable(results[0]) {
			return nil, results[0]
		}
		return results, nil
	}
	return results, w.save(ctx, tx.Tx)
}

// lock takes the ledger's lock and reads what the batch needs, in one round trip.
func (w *Writer) lock(ctx context.Context, conn *pgx.Conn, tx *Tx, batch []*job) error {
	patience := lockPatience
	if w.blocked {
		patience = blockedPatience
	}
	statements := &pgx.Batch{}
	statements.Queue("BEGIN")
	statements.Queue(setTimeouts, patience, strconv.FormatInt(timeoutOf(batch).Milliseconds(), 10))
	if !batch[0].alone() {
		statements.Queue(database.PlanOnce)
	}
	head, locked, bound := &tx.Head, &tx.locked, &tx.binding
	statements.Queue(lockHead, w.clockAt).QueryRow(func(row pgx.Row) error {
		return row.Scan(&head.Size, &head.Checkpoint, &bound.id, &bound.digests, &bound.seal, &head.Halted, &locked.clock, &locked.now, &locked.lastIsOurs)
	})
	statements.Queue(newLeaves, w.tree.Size(), w.tree.Size()+catchUpEntries).Query(func(rows pgx.Rows) error {
		for rows.Next() {
			locked.newLeaves = append(locked.newLeaves, ledger.LeafHash(rows.RawValues()[0]))
		}
		return rows.Err()
	})
	for _, j := range batch {
		for _, read := range j.Reads {
			if read.gather != nil {
				read.gather(tx, statements)
			}
		}
	}
	err := conn.SendBatch(ctx, statements).Close()
	tx.Now = canon.At(locked.now).Time
	return err
}

func (w *Writer) apply(ctx context.Context, tx *SQLTx, j *job) (err error) {
	before := len(tx.drafts)
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic under the ledger lock: %v\n%s", cause, debug.Stack())
			tx.broken = err
		}
		if err != nil && len(tx.drafts) > before {
			tx.broken = err
		}
	}()
	if err := cmp.Or(j.ctx.Err(), tx.checkReads(j.Reads)); err != nil {
		return err
	}
	if !j.alone() {
		return j.Apply(tx.Tx)
	}
	if err := j.change(tx); err != nil || j.keepsSettings {
		return err
	}
	if err := w.rebind(ctx, tx); err != nil {
		return err
	}
	return w.afterChange(ctx, tx)
}

// save writes the entries, their tiles, the signed head and what the ops have queued, and commits, in one round trip.
func (w *Writer) save(ctx context.Context, tx *Tx) error {
	for i := 0; i < len(tx.saves) && tx.broken == nil; i++ { // one may add another
		tx.saves[i]()
	}
	if tx.broken != nil {
		return fmt.Errorf("%w: %w", errBroken, tx.broken)
	}
	statements := []string{copyEntries, insertTile, moveHead, "COMMIT"}
	for _, queued := range tx.later.QueuedQueries {
		statements = append(statements, queued.SQL)
	}
	checkpoint := tx.Head.Checkpoint
	err := w.wire.RoundTrip(ctx, statements, func(out *wire.Conn) (err error) {
		for _, tile := range tx.copyDrafts(out) {
			out.Exec(insertTile, tile.Level, tile.N, tile.Root[:], ledger.PackHashes(tile.Hashes))
		}
		for _, queued := range tx.later.QueuedQueries {
			out.Exec(queued.SQL, queued.Arguments...)
		}
		if len(tx.drafts) > 0 {
			signed := ledger.Checkpoint{Origin: tx.origin, Size: tx.tree.Size(), Root: tx.tree.Root()}
			if checkpoint, err = signed.Sign(tx.Settings.Keys[keyring.Checkpoint].Private); err != nil {
				return fmt.Errorf("sign the checkpoint: %w", err)
			}
		}
		out.Exec(moveHead, tx.tree.Size(), checkpoint, tx.locked.now, tx.locked.clock,
			tx.binding.id, tx.binding.digests, w.sealOf(checkpoint, tx.binding))
		out.Exec("COMMIT")
		return nil
	})
	if err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	if tx.Settings.Policy != nil { // else they are only the keys
		w.cached.Store(tx.Settings)
	}
	w.accept(tx.tree, tx.origin, checkpoint)
	w.clockAt = tx.locked.clock
	for _, then := range tx.afterCommit {
		then()
	}
	return nil
}
