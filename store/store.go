package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"golang.org/x/sync/semaphore"

	"github.com/countersign-desk/countersign/internal/dbpool"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/store/db"
)

// Config says where a store keeps things.
type Config struct {
	DatabaseURL string // of a migrated database
	ReplicaURL  string // optional, for searches and exports
	ListenURL   string // optional: a direct connection for LISTEN, when DatabaseURL goes through a pooler
	DataDir     string // holds the secret keys and the last checkpoint seen
	Log         *slog.Logger
}

// Store is the database and this process's ledger writer.
type Store struct {
	pool  *pgxpool.Pool // for quick statements
	q     *db.Queries
	slow  *pgxpool.Pool // small, and on the read replica if there is one
	slowQ *db.Queries
	hints dbpool.Database // where to LISTEN
	log   *slog.Logger

	keyFolder keyring.Folder
	digestKey *keyring.Key // for keyed digests
	secretKey *keyring.Key // for secrets at rest
	cached    atomic.Pointer[settings]
	common    commonSets

	writer   *writer
	seen     *seenHead
	recent   recentRows
	sessions sessionCache
	waiters  waiters
	queue    *river.Client[pgx.Tx] // inserts only

	historyTurns *semaphore.Weighted

	stop       context.CancelFunc
	background sync.WaitGroup
}

// The sizes of the pools, which with the writer's and the listener's make 16 connections a server.
const (
	quickConnections = 10
	slowConnections  = 4
)

// Open connects, and starts a new ledger if the database has none.
// It fails if the data folder's keys are not those of the database.
func Open(ctx context.Context, config Config) (_ *Store, err error) {
	s := &Store{log: config.Log, keyFolder: keyring.In(config.DataDir), historyTurns: semaphore.NewWeighted(longHistories), stop: func() {}}
	s.waiters.first = make(chan struct{})
	if s.log == nil {
		s.log = slog.Default()
	}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if s.seen, err = loadSeenHead(config.DataDir); err != nil {
		return nil, err
	}
	if err := s.connect(ctx, config); err != nil {
		return nil, err
	}
	if err := s.openLedger(ctx); err != nil {
		return nil, err
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.stop = stop
	s.background.Go(func() { s.watchHead(running) })
	s.background.Go(func() { repeat(running, recentLife/4, func() { s.recent.forget(recentLife) }) })
	s.background.Go(func() { s.wakeOnEvents(running) })
	s.background.Go(func() { s.wakeOnHints(running) })
	return s, nil
}

func (s *Store) connect(ctx context.Context, config Config) error {
	primary, err := dbpool.Reach(ctx, config.DatabaseURL)
	if err != nil {
		return err
	}
	reads := primary
	if s.hints = primary; config.ListenURL != "" {
		if s.hints, err = dbpool.Reach(ctx, config.ListenURL); err != nil {
			return fmt.Errorf("for LISTEN: %w", err)
		}
	}
	if config.ReplicaURL != "" {
		if reads, err = dbpool.Reach(ctx, config.ReplicaURL); err != nil {
			return fmt.Errorf("the read replica: %w", err)
		}
	}
	if s.pool, err = primary.Pool(ctx, quickConnections); err != nil {
		return err
	}
	if s.slow, err = reads.Pool(ctx, slowConnections); err != nil {
		return err
	}
	s.q, s.slowQ = db.New(s.pool), db.New(s.slow)
	if s.queue, err = river.NewClient(riverpgxv5.New(nil), &river.Config{Logger: s.log}); err != nil {
		return fmt.Errorf("open the job queue: %w", err)
	}
	own, err := primary.Pool(ctx, 1) // so that no reader can keep a write waiting
	if err == nil {
		s.writer = startWriter(s, own)
	}
	return err
}

// Close finishes the writes that are waiting, and disconnects.
func (s *Store) Close() {
	s.stop()
	s.background.Wait()
	if s.writer != nil {
		s.writer.close()
		s.saveSeenHead()
	}
	for _, pool := range []*pgxpool.Pool{s.pool, s.slow} {
		if pool != nil {
			pool.Close()
		}
	}
}

// Pool is the pool for quick statements, which the job queue shares.
func (s *Store) Pool() *pgxpool.Pool { return s.pool }

// Ready reports why the store cannot record anything now, or nil.
func (s *Store) Ready(ctx context.Context) error {
	head, err := s.Head(ctx)
	if err != nil {
		return err
	}
	if head.Halted != "" {
		return errHalted(head.Halted)
	}
	_, err = s.freshSettings(ctx)
	return err
}

// orNotFound turns the absence of a row into a refusal that names what is absent.
func orNotFound(err error, what string) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return fault.NotFound(what)
	}
	return err
}
