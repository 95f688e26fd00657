package writer

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/db"
)

// Tx is a transaction that holds the ledger lock. Ops share it, so it can run no SQL.
type Tx struct {
	Now      time.Time // the database's clock, read once the lock was held
	Settings *Settings // as they were when the lock was taken
	Head     Head      // likewise
	Era      Era
	// Later queues :exec statements, which run after the entries are written, at no extra
	// round trip. Their errors come with the commit.
	Later *db.Queries

	writer  *Writer
	locked  lockedHead
	binding binding
	tree    ledger.Tree
	origin  string

	drafts      []draft
	leaves      []ledger.Hash // of the drafts, once they are sent
	later       pgx.Batch
	tables      map[any]any // by *Table or *Buffer
	saves       []func()
	afterCommit []func()
	broken      error
}

// SQLTx is the transaction of a Change, which has it to itself.
type SQLTx struct {
	*Tx
	// Q and Conn run statements now. They do not yet see this transaction's entries, nor what is queued for later.
	Q    *db.Queries
	Conn db.DBTX

	sent *sentValues
}

// DedupKey is an imported entry's identity and content, as keyed digests. The database holds each ID once.
type DedupKey struct {
	ID      keyring.Tag
	Content int64
}

// draft is an entry whose place in the ledger is its place in Tx.drafts.
type draft struct {
	*ledger.Draft
	dedup *DedupKey
}

func newTx(w *Writer) *Tx {
	tx := &Tx{writer: w, tables: map[any]any{}}
	tx.Later = db.New(queueing{&tx.later})
	return tx
}

// Next returns the index that the next entry will get.
func (tx *Tx) Next() int64 { return tx.tree.Size() + int64(len(tx.drafts)) }

// Append adds a sealed entry and returns its index.
func (tx *Tx) Append(d ledger.Draft) int64 { return tx.AppendOnce(&d, nil) }

// AppendOnce is Append for an entry that must never be added again. A key that is taken fails the commit.
func (tx *Tx) AppendOnce(d *ledger.Draft, key *DedupKey) int64 {
	index := tx.Next()
	tx.drafts = append(tx.drafts, draft{d, key})
	return index
}

// LeafHash returns that of an entry which tx has added. It is for use in AfterCommit.
func (tx *Tx) LeafHash(index int64) ledger.Hash {
	return tx.leaves[len(tx.leaves)-int(tx.tree.Size()-index)]
}

// Record adds an entry whose record is the JSON of record, and returns its index.
// A record that cannot be marshalled fails the commit.
func (tx *Tx) Record(kind ledger.Kind, by identity.Actor, record any) int64 {
	d, err := ledger.SealValue(kind, by, record)
	tx.Fail(err)
	return tx.Append(d)
}

// Encode returns the JSON of one of our values. One that has none fails the commit.
func (tx *Tx) Encode(value any) []byte {
	encoded, err := canon.Marshal(value)
	tx.Fail(err)
	return encoded
}

// Fail keeps the transaction from committing, unless err is nil. Its ops then run again one at a time.
func (tx *Tx) Fail(err error) {
	if err != nil {
		tx.broken = err
	}
}

// Queue is Later for a statement that sqlc cannot express.
func (tx *Tx) Queue(sql string, args ...any) { tx.later.Queue(sql, args...) }

// AfterCommit calls then once the transaction is on disk, before any caller is answered. It must not wait.
func (tx *Tx) AfterCommit(then func()) { tx.afterCommit = append(tx.afterCommit, then) }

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
