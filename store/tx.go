package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/db"
)

// Tx is a transaction that holds the ledger lock.
type Tx struct {
	Now time.Time // the database's clock, read once the lock was held
	// Q runs statements now. It does not yet see this transaction's entries.
	Q *db.Queries
	// Later queues :exec statements, which run after the entries are written, at no extra
	// round trip. Their errors come with the commit. Ops in a shared transaction may use it.
	Later *db.Queries

	store    *Store
	conn     *pgx.Conn
	alone    bool // its one op may run SQL
	guessed  bool // the lock is taken only with the commit: see writer_guess.go
	head     db.LedgerHead
	settings *settings // as they were when the lock was taken
	tree     ledger.Tree
	origin   string

	txRows
	drafts          []numbered
	written         writtenRows
	later           pgx.Batch
	settingsChanged bool
	afterCommit     []func()
	broken          error
}

// numbered is a draft whose place in the ledger is its place in Tx.drafts.
type numbered struct {
	*ledger.Draft
	once *once
}

func newTx(s *Store, conn *pgx.Conn) *Tx {
	tx := &Tx{Q: db.New(conn), store: s, conn: conn}
	tx.Later = db.New(queueing{&tx.later})
	return tx
}

// Next returns the index that the next entry will get.
func (tx *Tx) Next() int64 { return tx.tree.Size() + int64(len(tx.drafts)) }

// Append adds a sealed entry and returns its index.
func (tx *Tx) Append(d ledger.Draft) int64 {
	index := tx.Next()
	tx.drafts = append(tx.drafts, numbered{Draft: &d})
	return index
}

// Record adds an entry whose record is the JSON of record, and returns its index.
// A record that cannot be marshalled fails the commit.
func (tx *Tx) Record(kind ledger.Kind, by identity.Actor, record any) int64 {
	d, err := ledger.SealValue(kind, by, record)
	if err != nil {
		tx.broken = err
	}
	return tx.Append(d)
}

// SettingsChanged makes every server read policy, agents, keys, grants and stops again before its next write.
func (tx *Tx) SettingsChanged() { tx.settingsChanged = true }

// queueing lets sqlc's :exec statements join a batch, so they never return an error themselves.
type queueing struct{ batch *pgx.Batch }

func (q queueing) Exec(_ context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	q.batch.Queue(sql, args...)
	return pgconn.CommandTag{}, nil
}

func (queueing) Query(context.Context, string, ...any) (pgx.Rows, error) {
	panic("only :exec statements can be queued")
}

func (queueing) QueryRow(context.Context, string, ...any) pgx.Row {
	panic("only :exec statements can be queued")
}

func (queueing) CopyFrom(context.Context, pgx.Identifier, []string, pgx.CopyFromSource) (int64, error) {
	panic("only :exec statements can be queued")
}
