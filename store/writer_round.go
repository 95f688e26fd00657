package store

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/db"
)

const roundTimeout = 30 * time.Second

var (
	errNotBegun = errors.New("lock the ledger")
	errBroken   = errors.New("a write failed half-way")
)

const (
	// The timeout frees the lock from a server that has hung or been cut off. The clock is
	// read in the outer query, so that it is read after the wait for the lock.
	lockHead = `SELECT size, checkpoint, recorded_at, settings_version, halted, db_now()
		FROM (SELECT * FROM ledger_head FOR UPDATE) head,
		     set_config('idle_in_transaction_session_timeout', '30s', true)`

	// Shared transactions only look rows up by key. Left alone, the planner would plan each
	// anew, or keep the table scan that it chose while the table was empty.
	planForKeys = `SELECT set_config('plan_cache_mode', 'force_generic_plan', true),
		set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)`

	moveHead   = `UPDATE ledger_head SET size = $1, checkpoint = $2, recorded_at = $3 WHERE only_row`
	insertTile = `INSERT INTO tiles VALUES ($1::bigint, $2, $3, $4)`
	commitNow  = `COMMIT`
)

// round runs ops in one transaction. It returns each op's own result, or an error for them all.
// A crash or an error before the commit leaves nothing. One during the commit may leave
// everything; the next round then finds the head ahead of our tree, and catches up.
func (w *writer) round(ops []*op, guessing bool) ([]error, error) {
	ctx, cancel := context.WithTimeout(context.Background(), roundTimeout)
	defer cancel()
	conn, err := w.pool.Acquire(ctx)
	if err != nil {
		return nil, fmt.Errorf("connect: %w", err)
	}
	defer conn.Release()
	defer func() {
		if conn.Conn().PgConn().TxStatus() != 'I' {
			_, _ = conn.Exec(ctx, "ROLLBACK") // if this fails too, Release closes the connection
		}
	}()

	results := make([]error, len(ops))
	if guessing {
		return results, w.guessRound(ctx, conn.Conn(), ops)
	}
	tx := newTx(w.store, conn.Conn())
	if err := tx.begin(ctx, ops); err != nil {
		return nil, fmt.Errorf("%w: %w", errNotBegun, err)
	}
	w.guess.learn(tx)
	if adopt := ops[0].adopt; adopt != nil {
		err = adopt(tx)
	} else {
		err = w.verifyHead(ctx, tx)
	}
	if err != nil {
		return nil, err
	}

	for i, o := range ops {
		results[i] = tx.run(o)
	}
	if ops[0].alone && results[0] != nil {
		return results, nil
	}
	return results, w.finish(ctx, tx)
}

// begin takes the lock and reads what ops need, in one round trip.
func (tx *Tx) begin(ctx context.Context, ops []*op) error {
	batch := &pgx.Batch{}
	batch.Queue("BEGIN")
	if tx.alone = ops[0].alone; !tx.alone {
		batch.Queue(planForKeys)
	}
	batch.Queue(lockHead).QueryRow(func(row pgx.Row) error {
		h := &tx.head
		return row.Scan(&h.Size, &h.Checkpoint, &h.RecordedAt, &h.SettingsVersion, &h.Halted, &tx.Now)
	})
	var all needs
	for _, o := range ops {
		all.add(o.needs)
	}
	tx.queueReads(batch, all)
	err := tx.conn.SendBatch(ctx, batch).Close()
	tx.Now = canon.At(tx.Now).Time
	return err
}

func (tx *Tx) run(o *op) (err error) {
	before := len(tx.drafts)
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic under the ledger lock: %v\n%s", cause, debug.Stack())
			tx.broken = err
		}
		if err != nil && len(tx.drafts) > before && !o.alone {
			tx.broken = err
		}
	}()
	if err := o.ctx.Err(); err != nil {
		return err
	}
	return o.apply(tx)
}

// finish writes what the ops have left in memory, signs and commits.
func (w *writer) finish(ctx context.Context, tx *Tx) error {
	if tx.broken != nil {
		return fmt.Errorf("%w: %w", errBroken, tx.broken)
	}
	saves := &pgx.Batch{}
	if err := tx.queueSaves(ctx, db.New(queueing{saves})); err != nil {
		return err
	}
	saves.QueuedQueries = append(saves.QueuedQueries, tx.later.QueuedQueries...)
	if tx.settingsChanged {
		saves.Queue("UPDATE ledger_head SET settings_version = $1", rand.Int64())
	}
	committed := false
	if len(tx.drafts) > 0 {
		committed = saves.Len() == 0
		if err := w.extendLedger(ctx, tx, committed); err != nil {
			return fmt.Errorf("write entries: %w", err)
		}
	}
	if !committed {
		saves.Queue("COMMIT")
		if err := tx.conn.SendBatch(ctx, saves).Close(); err != nil {
			return fmt.Errorf("commit: %w", err)
		}
	}

	if tx.settingsChanged {
		w.store.forgetSettings()
	}
	if len(tx.drafts) > 0 {
		w.store.recent.add(tx.written)
	}
	w.accept(tx.tree, tx.origin, tx.head.Checkpoint)
	w.guess.head, w.guess.settings = tx.head, tx.settings
	for _, then := range tx.afterCommit {
		then()
	}
	return nil
}

// extendLedger writes the entries, their tiles and the signed head, and commits if asked to, all in one round trip.
func (w *writer) extendLedger(ctx context.Context, tx *Tx, commit bool) error {
	return w.wire.roundTrip(ctx, tx.conn, func(out *wire) (err error) {
		head := &tx.head
		if tx.guessed {
			out.exec(checkGuess, bigintArg(head.Size), head.Checkpoint, bigintArg(head.SettingsVersion), timeArg(tx.Now))
		}
		if tx.Now.After(head.RecordedAt) {
			head.RecordedAt = tx.Now
		}
		for _, tile := range tx.copyDrafts(out) {
			out.exec(insertTile, bigintArg(int64(tile.Level)), bigintArg(tile.N), tile.Root[:], ledger.PackHashes(tile.Hashes))
		}
		head.Size = tx.tree.Size()
		signed := ledger.Checkpoint{Origin: tx.origin, Size: head.Size, Root: tx.tree.Root()}
		if head.Checkpoint, err = signed.Sign(tx.settings.keys[keyring.Checkpoint].Private); err != nil {
			return fmt.Errorf("sign the checkpoint: %w", err)
		}
		out.exec(moveHead, bigintArg(head.Size), head.Checkpoint, timeArg(head.RecordedAt))
		if commit && !tx.guessed {
			out.exec(commitNow)
		}
		return nil
	})
}
