package store

import (
	"context"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/countersign-desk/countersign/store/db"
)

const (
	recentLife  = time.Second // the followers come by more often
	recentBytes = 24 << 20
)

// recentRows keeps the rowColumns of this server's latest commits, as they were sent, for the ledger's followers.
// Reading them back from the database would cost an eighth as much as all the rest of an import.
type recentRows struct {
	mu      sync.Mutex
	commits []writtenRows // each on top of the one before, with nobody else's between
	bytes   int
}

type writtenRows struct {
	from, to int64
	rows     []byte // a field for each entry, which holds its fields
	lastLeaf []byte
	at       time.Time
}

func (r *recentRows) add(commit writtenRows) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := len(r.commits); n > 0 && r.commits[n-1].to != commit.from {
		r.commits, r.bytes = nil, 0
	}
	commit.at = time.Now()
	r.commits, r.bytes = append(r.commits, commit), r.bytes+cap(commit.rows)
	r.dropWhile(func(writtenRows) bool { return r.bytes > recentBytes })
}

// forget drops the commits that are at least age old.
func (r *recentRows) forget(age time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.dropWhile(func(oldest writtenRows) bool { return time.Since(oldest.at) >= age })
}

func (r *recentRows) dropWhile(drop func(oldest writtenRows) bool) {
	for len(r.commits) > 0 && drop(r.commits[0]) {
		r.bytes -= cap(r.commits[0].rows)
		r.commits[0], r.commits = writtenRows{}, r.commits[1:]
	}
}

// covering returns the commits with the entries from up to to, or nil unless it has them all.
func (r *recentRows) covering(from, to int64) []writtenRows {
	r.mu.Lock()
	defer r.mu.Unlock()
	holding := func(index int64) int {
		return sort.Search(len(r.commits), func(i int) bool { return r.commits[i].to > index })
	}
	first, last := holding(from), holding(to-1)
	if from >= to || last == len(r.commits) || r.commits[first].from > from {
		return nil
	}
	return slices.Clone(r.commits[first : last+1])
}

// rowsOf gives what storedRows would, from memory if it can.
func (r *recentRows) rowsOf(conn db.DBTX, from, to int64) rowSource {
	return func(ctx context.Context, scan columnScan, visit func(columnRow)) error {
		if recalled, err := r.recall(ctx, conn, from, to, scan, visit); recalled || err != nil {
			return err
		}
		return storedRows(conn, from, to)(ctx, scan, visit)
	}
}

// recall visits the entries from up to to, if it has them all and the database confirms that it holds the same.
func (r *recentRows) recall(ctx context.Context, conn db.DBTX, from, to int64, scan columnScan, visit func(columnRow)) (bool, error) {
	commits := r.covering(from, to)
	if commits == nil {
		return false, nil
	}
	last := commits[len(commits)-1]
	if same, err := db.New(conn).StandsAsWritten(ctx, last.to-1, last.lastLeaf, from); !same || err != nil {
		return false, err
	}
	all, row := make(columnRow, slices.Max(scan.positions)+1), make(columnRow, len(scan.positions))
	for _, commit := range commits {
		for index, rest := commit.from, commit.rows; index < min(commit.to, to); index++ {
			var fields []byte
			if fields, rest = cutField(rest); index < from {
				continue
			}
			for i := range all {
				all[i], fields = cutField(fields)
			}
			for i, position := range scan.positions {
				row[i] = all[position]
			}
			visit(row)
		}
	}
	return true, nil
}
