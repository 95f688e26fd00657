package store

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/ledger"
)

// ErrUnavailable says that a write was not acknowledged. If the connection
// broke during its commit, it may have been saved all the same.
var ErrUnavailable = fault.Unavailable("unavailable", "The ledger cannot be written now. Try again.")

// unavailable gives an error that has no code that of ErrUnavailable.
func unavailable(err error) error {
	if err == nil || fault.From(err) != nil {
		return err
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

var errBusy = fault.Unavailable("overloaded", "Too many writes are waiting. Try again shortly.")

const (
	// A commit takes every small op that is waiting, but large ones only up to
	// this many bytes, so a decision never queues behind much of an import.
	roundBytes   = 1 << 20
	smallOpBytes = 64 << 10
	roundOps     = 512
	fewOps       = 8

	maxWaitingOps   = 20_000
	maxWaitingBytes = 128 << 20
)

// op is one caller's write.
type op struct {
	needs needs
	bytes int // about how much it writes
	// apply runs under the ledger lock, perhaps more than once. In a shared
	// transaction it runs no SQL, and returns an error only before it has changed anything.
	apply func(*Tx) error
	alone bool
	// guessable says that apply needs no row but those of ids, which may be guessed not to exist.
	guessable bool
	// adopt replaces the verification of the head, to start a line of checkpoints.
	adopt func(*Tx) error

	ctx  context.Context
	done chan error
}

// write runs apply in a transaction of its own, under the ledger lock. An error undoes all of it.
func (s *Store) write(ctx context.Context, apply func(*Tx) error) error {
	return s.submit(ctx, &op{apply: apply, alone: true})
}

// submit returns when o is committed or has failed.
func (s *Store) submit(ctx context.Context, o *op) error {
	o.ctx, o.done = ctx, make(chan error, 1)
	if err := s.writer.enqueue(o); err != nil {
		return err
	}
	return <-o.done
}

type writer struct {
	store *Store
	pool  *pgxpool.Pool

	mu           sync.Mutex
	arrived      *sync.Cond
	waiting      []*op
	waitingBytes int
	stats        WriterStats
	closing      bool
	stopped      chan struct{}

	// The writer's goroutine alone touches these.
	tree       ledger.Tree
	checkpoint []byte // the signed head that tree matches
	origin     string
	guess      guess
	wire       wire
}

func startWriter(s *Store, pool *pgxpool.Pool) *writer {
	w := &writer{store: s, pool: pool, stopped: make(chan struct{})}
	if pool.Config().ConnConfig.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement {
		w.wire.names = map[string]string{checkGuess: "", copyEntries: "", insertTile: "", moveHead: "", commitNow: ""}
	}
	w.arrived = sync.NewCond(&w.mu)
	go func() {
		defer close(w.stopped)
		for ops := w.gather(); ops != nil; ops = w.gather() {
			w.commit(ops)
		}
	}()
	return w
}

func (w *writer) close() {
	w.mu.Lock()
	w.closing = true
	w.mu.Unlock()
	w.arrived.Signal()
	<-w.stopped
	w.pool.Close()
}

func (w *writer) enqueue(o *op) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.closing:
		return ErrUnavailable
	case len(w.waiting) >= maxWaitingOps, o.bytes > smallOpBytes && w.waitingBytes > maxWaitingBytes:
		return errBusy
	}
	w.waiting = append(w.waiting, o)
	w.waitingBytes += o.bytes
	w.arrived.Signal()
	return nil
}

// gather waits for work, and returns the ops of the next commit, or nil once closed and idle.
func (w *writer) gather() []*op {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.waiting) == 0 {
		if w.closing {
			return nil
		}
		w.arrived.Wait()
	}
	if len(w.waiting) < fewOps {
		// Calls come in bursts. Let those that are ready to run join the first.
		w.mu.Unlock()
		runtime.Gosched()
		w.mu.Lock()
	}
	ops, bytes := []*op{w.waiting[0]}, w.waiting[0].bytes
	w.waiting = slices.DeleteFunc(w.waiting, func(o *op) bool {
		if o == ops[0] {
			return true
		}
		fits := o.bytes <= smallOpBytes || bytes+o.bytes <= roundBytes
		if ops[0].alone || o.alone || !fits || len(ops) == roundOps {
			return false
		}
		ops, bytes = append(ops, o), bytes+o.bytes
		return true
	})
	w.waitingBytes -= bytes
	return ops
}

// commit runs ops in one transaction and answers each.
func (w *writer) commit(ops []*op) {
	began := time.Now()
	results, err := w.round(ops, w.guess.worthMaking(ops))
	if err != nil {
		w.guess.rounds = 0
	}
	if errors.Is(err, errWrongGuess) || errors.Is(err, errNotBegun) { // the second: the connection had died while idle
		results, err = w.round(ops, false)
	}
	w.count(began, err)
	if len(ops) > 1 && (errors.Is(err, errBroken) || causedByData(err)) {
		for _, o := range ops {
			w.commit([]*op{o}) // one caller's data must not fail its neighbours
		}
		return
	}
	err = unavailable(err)
	for i, o := range ops {
		if err != nil {
			o.done <- err
		} else {
			o.done <- results[i]
		}
	}
}

// causedByData reports whether the database refused a value: a data exception,
// a broken constraint or a program limit. Nothing was committed then.
func causedByData(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.ContainsFunc([]string{"22", "23", "54"}, func(class string) bool {
		return strings.HasPrefix(refusal.Code, class)
	})
}
