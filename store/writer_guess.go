package store

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/store/db"
)

// A busy writer that has had the ledger to itself guesses that it still does. It then skips the round trip
// that locks and reads, and sends the commit at once. The database takes the lock and checks the
// guess: checkGuess that the head, the settings and the clock are as we thought, and the unique
// index that no id is taken. A wrong guess changes nothing, and the ops run again the usual way.

const (
	roundsBeforeGuessing = 16
	guessLife            = 250 * time.Millisecond // since the clock was last read
)

const checkGuess = `SELECT FROM (SELECT * FROM ledger_head WHERE only_row FOR UPDATE OFFSET 0) head WHERE CASE
	WHEN size = $1 AND checkpoint = $2 AND settings_version = $3 AND halted = ''
	 AND db_now() - $4 BETWEEN interval '-10 ms' AND interval '250 ms' THEN false ELSE refuse_stale_head() END`

var errWrongGuess = errors.New("the ledger is not as we guessed")

// guess is what the writer expects to find under the lock.
type guess struct {
	head     db.LedgerHead
	settings *settings
	clock    time.Time // the database's, at readAt
	readAt   time.Time
	rounds   int // in a row in which it would have been right
}

// learn compares the guess with what a transaction has just read.
func (g *guess) learn(tx *Tx) {
	if g.rounds++; !bytes.Equal(tx.head.Checkpoint, g.head.Checkpoint) || len(tx.once) > 0 {
		g.rounds = 0
	}
	g.clock, g.readAt = tx.Now, time.Now()
}

func (g *guess) worthMaking(ops []*op) bool {
	return g.rounds >= roundsBeforeGuessing && time.Since(g.readAt) < guessLife &&
		!slices.ContainsFunc(ops, func(o *op) bool { return !o.guessable })
}

// guessRound commits ops on the guess, or returns errWrongGuess.
func (w *writer) guessRound(ctx context.Context, conn *pgx.Conn, ops []*op) error {
	tx := newTx(w.store, conn)
	tx.guessed, tx.head, tx.settings = true, w.guess.head, w.guess.settings
	tx.Now = canon.At(w.guess.clock.Add(time.Since(w.guess.readAt))).Time
	tx.tree, tx.origin = w.tree.Fork(), w.origin
	tx.queueReads(nil, needs{})
	if slices.ContainsFunc(ops, func(o *op) bool { return tx.run(o) != nil }) || len(tx.drafts) == 0 {
		return errWrongGuess // a refusal must rest on what is really there
	}
	err := w.finish(ctx, tx)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.SeverityUnlocalized == "ERROR" {
		return errWrongGuess
	}
	return err
}
