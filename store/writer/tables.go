package writer

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// Table is rows that a feature wants read together with the lock, by key.
type Table[K comparable, V any] struct {
	Select string // with an array of keys as $1
	Scan   func(row pgx.Row, key *K, value *V) error
}

// ScanPair is a Scan for two plain columns.
func ScanPair[K, V any](row pgx.Row, key *K, value *V) error { return row.Scan(key, value) }

// Read names rows that an op will look at. The zero value names none.
type Read struct {
	gather func(*Tx, *pgx.Batch)
}

type tableRows[K comparable, V any] struct {
	wanted []K
	found  map[K]V
}

// Read names the rows with these keys. One statement reads those of all a commit's ops.
func (t *Table[K, V]) Read(keys ...K) Read {
	if len(keys) == 0 {
		return Read{}
	}
	return Read{func(tx *Tx, batch *pgx.Batch) {
		rows := t.rows(tx)
		if rows.wanted == nil {
			// pgx encodes the keys when the batch is sent, by when the other ops have added theirs.
			batch.Queue(t.Select, &rows.wanted).Query(func(found pgx.Rows) error { return t.scanAll(found, rows.found) })
		}
		rows.wanted = append(rows.wanted, keys...)
	}}
}

// In returns the rows that the ops of tx named and that exist. An op that changes one
// puts it back, for the ops after it to see, and has a Buffer save it.
func (t *Table[K, V]) In(tx *Tx) map[K]V { return t.rows(tx).found }

func (t *Table[K, V]) rows(tx *Tx) *tableRows[K, V] {
	rows, known := tx.tables[t].(*tableRows[K, V])
	if !known {
		rows = &tableRows[K, V]{found: map[K]V{}}
		tx.tables[t] = rows
	}
	return rows
}

func (t *Table[K, V]) scanAll(rows pgx.Rows, into map[K]V) error {
	for rows.Next() {
		var key K
		var value V
		if err := t.Scan(rows, &key, &value); err != nil {
			return err
		}
		into[key] = value
	}
	return rows.Err()
}

// Buffer gathers what the ops of a commit want written, so that one statement writes it for them all.
type Buffer[T any] struct {
	// Save runs once after the last op, if any has used the buffer. It queues statements on tx.
	Save func(ctx context.Context, tx *Tx, gathered T)
}

// In returns what has been gathered in tx, which starts as the zero value.
func (b *Buffer[T]) In(tx *Tx) *T {
	gathered, known := tx.tables[b].(*T)
	if !known {
		gathered = new(T)
		tx.tables[b] = gathered
		tx.saves = append(tx.saves, func() { b.Save(context.Background(), tx, *gathered) })
	}
	return gathered
}
