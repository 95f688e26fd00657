package writer

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// lookupKeys bounds what one statement returns, since a row may be megabytes.
	lookupKeys    = 8
	lookupTimeout = 30 * time.Second
	// lookupPatience is how long a slow statement, or a distant database, can hold up the next.
	lookupPatience = 2 * time.Millisecond
)

// lookup is one statement that reads rows of a table outside the lock.
type lookup[K comparable, V any] struct {
	tableRows[K, V]
	err  error
	done chan struct{}
}

// lookups lets the reads that arrive while one is under way share the next, as writes share a commit.
type lookups[K comparable, V any] struct {
	mu            sync.Mutex
	running, next *lookup[K, V]
}

// Get reads one row outside the lock, as it was last committed. Others may be given the same value, so it must not be changed.
func (t *Table[K, V]) Get(ctx context.Context, w *Writer, key K) (value V, found bool, err error) {
	known, _ := w.lookups.Load(t)
	if known == nil {
		known, _ = w.lookups.LoadOrStore(t, &lookups[K, V]{})
	}
	all, _ := known.(*lookups[K, V])
	l, leads := all.join(key)
	if leads {
		t.lead(context.WithoutCancel(ctx), w, all, l)
	}
	<-l.done
	value, found = l.found[key]
	return value, found, cmp.Or(l.err, l.forged[key])
}

// join adds key to a lookup that has not begun. Whoever is first in one must lead it.
func (all *lookups[K, V]) join(key K) (l *lookup[K, V], first bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if first = all.next == nil || len(all.next.wanted) == lookupKeys; first {
		all.next = &lookup[K, V]{tableRows: tableRows[K, V]{found: map[K]V{}}, done: make(chan struct{})}
	}
	if l = all.next; !slices.Contains(l.wanted, key) {
		l.wanted = append(l.wanted, key)
	}
	return l, first
}

func (all *lookups[K, V]) leave(l *lookup[K, V]) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.running == l {
		all.running = nil
	}
}

func (t *Table[K, V]) lead(ctx context.Context, w *Writer, all *lookups[K, V], l *lookup[K, V]) {
	l.err = errBroken // unless it gets to the end
	defer close(l.done)
	all.mu.Lock()
	before := all.running
	all.running = l
	all.mu.Unlock()
	defer all.leave(l)
	if before != nil {
		select {
		case <-before.done:
		case <-time.After(lookupPatience):
		}
	}
	all.mu.Lock()
	if all.next == l {
		all.next = nil
	}
	all.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	rows, _ := w.db.Quick.Query(ctx, t.Select, l.wanted)
	defer rows.Close()
	l.err = t.scanAll(w, rows, &l.tableRows)
}
