package writer

import (
	"cmp"
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/database"
)

// Table is rows that a feature wants read together with the lock, by key.
type Table[K comparable, V any] struct {
	Select string // with an array of keys as $1
	// Scan may return a ledger.Tampering. As with a broken seal, only the ops that named the row are then refused.
	Scan   func(row pgx.Row, key *K, value *V) error
	Sealed *Sealed // if the rows are, in which case Select ends in its List
}

// ScanPair is a Scan for two plain columns.
func ScanPair[K, V any](row pgx.Row, key *K, value *V) error { return row.Scan(key, value) }

// Read names rows that an op will look at. The zero value names none.
type Read struct {
	gather func(*Tx, *pgx.Batch)
	check  func(*Tx) error
}

type tableRows[K comparable, V any] struct {
	wanted []K
	found  map[K]V
	forged map[K]error
}

// Read names the rows with these keys. One statement reads those of all a commit's ops.
func (t *Table[K, V]) Read(keys ...K) Read {
	if len(keys) == 0 {
		return Read{}
	}
	return Read{gather: func(tx *Tx, batch *pgx.Batch) {
		rows := t.rows(tx)
		if rows.wanted == nil {
			// pgx encodes the keys when the batch is sent, by when the other ops have added theirs.
			batch.Queue(t.Select, &rows.wanted).Query(func(found pgx.Rows) error { return t.scanAll(tx.writer, found, rows) })
		}
		rows.wanted = append(rows.wanted, keys...)
	}, check: func(tx *Tx) error {
		if forged := t.rows(tx).forged; forged != nil {
			return cmp.Or(database.ColumnOf(keys, func(key *K) error { return forged[*key] })...)
		}
		return nil
	}}
}

func (tx *Tx) checkReads(reads []Read) error {
	for _, read := range reads {
		if read.check == nil {
			continue
		}
		if err := read.check(tx); err != nil {
			return err
		}
	}
	return nil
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

func (t *Table[K, V]) scanAll(w *Writer, rows pgx.Rows, into *tableRows[K, V]) error {
	for rows.Next() {
		var key K
		var value V
		var forged error
		if t.Sealed != nil {
			forged = w.CheckRow(t.Sealed, rows)
		}
		err := t.Scan(rows, &key, &value)
		if tampering, tampered := errors.AsType[ledger.Tampering](err); tampered && forged == nil {
			forged = w.Refuse(tampering)
		}
		switch {
		case forged != nil && into.forged == nil:
			into.forged = map[K]error{key: forged}
		case forged != nil:
			into.forged[key] = forged
		case err != nil:
			return err
		default:
			into.found[key] = value
		}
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
