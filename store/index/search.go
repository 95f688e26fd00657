package index

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/database"
)

const (
	// pageBytes ends a page of large entries early.
	pageBytes = 8 << 20
	// textPatience is how long a search for text reads before it answers with what it has.
	textPatience = 600 * time.Millisecond
	// matchesAtOnce is the page of those who want every match.
	matchesAtOnce = 2048
)

// Scan is the part of the ledger to search, and how.
type Scan struct {
	From, To int64 // From up to, but not including, To; a To of 0 is the ledger's end
	Backward bool  // newest first
	Limit    int
}

// past returns what is left of the scan once it has dealt with the entries from up to to.
func (s Scan) past(from, to int64) Scan {
	if s.Backward {
		s.To = from
	} else {
		s.From = to
	}
	return s
}

// Order is the scan's direction in SQL.
func (s Scan) Order() string {
	if s.Backward {
		return "DESC"
	}
	return "ASC"
}

// Found is one page of a search.
type Found struct {
	Entries []ledger.Entry
	Rest    Scan  // what has not been searched; its To is never past the ledger's end
	Done    bool  // nothing is left of Rest
	Size    int64 // of the ledger
}

// Search returns the first entries that f selects. The page may be short, or
// even empty, before the search is done: after many bytes, or much reading for text.
func (s *Store) Search(ctx context.Context, f search.Filter, scan Scan) (Found, error) {
	return s.searchFor(ctx, f, scan, textPatience)
}

func (s *Store) searchFor(ctx context.Context, f search.Filter, scan Scan, patience time.Duration) (found Found, err error) {
	err = s.planSearch(ctx, f, scan, func(plan *searchPlan) error {
		page := searchPage{Found: Found{Rest: plan.scan, Size: plan.Size}, where: entryCondition(f)}
		if f.Text != "" {
			page.needle, page.deadline = search.NewNeedle(f.Text), time.Now().Add(patience)
		}
		err := page.fill(ctx, plan)
		found = page.Found
		found.Done = found.Rest.From >= found.Rest.To
		return err
	})
	return found, err
}

type searchPage struct {
	Found
	where    database.Condition
	needle   search.Needle
	deadline time.Time
	bytes    int
}

func (p *searchPage) fill(ctx context.Context, plan *searchPlan) error {
	for st := range plan.stretches(ctx, p.Rest.Limit) {
		for st.from < st.to {
			if err := p.read(ctx, plan.tx, st); err != nil {
				return err
			}
			if p.full() || (p.needle != nil && time.Now().After(p.deadline)) {
				return nil
			}
			st.from, st.to = max(st.from, p.Rest.From), min(st.to, p.Rest.To)
		}
	}
	p.Rest = p.Rest.past(p.Rest.From, p.Rest.To)
	return nil
}

func (p *searchPage) full() bool { return len(p.Entries) >= p.Rest.Limit || p.bytes >= pageBytes }

// The sum stops the database from sending more than one entry past pageBytes.
const readStretch = `
SELECT idx, leaf, body FROM (
    SELECT idx, leaf, body, sum(octet_length(body)) OVER (ORDER BY idx %[2]s ROWS UNBOUNDED PRECEDING) AS bytes
    FROM (SELECT idx, leaf, body FROM entries WHERE %[1]s ORDER BY idx %[2]s LIMIT $%[3]d) matches
) sized WHERE bytes - octet_length(body) < %[4]d ORDER BY idx %[2]s`

// read adds matches from the start of st, and moves Rest past what it has dealt with.
func (p *searchPage) read(ctx context.Context, tx pgx.Tx, st stretch) error {
	limit := p.Rest.Limit - len(p.Entries)
	if p.needle != nil {
		limit = longestStretch
	}
	where := st.within(p.where)
	rows, _ := tx.Query(ctx, fmt.Sprintf(readStretch, where, p.Rest.Order(), len(where.Args)+1, pageBytes), append(where.Args, limit)...)
	defer rows.Close()

	var index int64
	var leaf, body pgtype.DriverBytes
	read, size := 0, 0
	for ; !p.full() && rows.Next(); read++ {
		if err := rows.Scan(&index, &leaf, &body); err != nil {
			return err
		}
		size += len(body)
		p.Rest = p.Rest.past(index, index+1)
		if p.needle == nil || p.needle.In(ledger.RecordOf(body)) {
			p.Entries = append(p.Entries, ledger.Entry{Index: index, Leaf: bytes.Clone(leaf), Body: bytes.Clone(body)})
			p.bytes += len(body)
		}
	}
	if !p.full() && read < limit && size < pageBytes {
		p.Rest = p.Rest.past(st.from, st.to)
	}
	rows.Close()
	return rows.Err()
}

// EachMatch passes every entry that f selects, from up to to, to visit: oldest
// first, a page at a time, and with no transaction open meanwhile.
func (s *Store) EachMatch(ctx context.Context, f search.Filter, from, to int64, visit func([]ledger.Entry) error) error {
	for scan := (Scan{From: from, To: to, Limit: matchesAtOnce}); scan.From < scan.To; {
		found, err := s.Search(ctx, f, scan)
		if err != nil {
			return err
		}
		if len(found.Entries) > 0 {
			if err := visit(found.Entries); err != nil {
				return err
			}
		}
		scan = found.Rest
	}
	return nil
}

// MatchingIndexes lists the entries that f selects, from up to to, oldest first.
func (s *Store) MatchingIndexes(ctx context.Context, f search.Filter, from, to int64) (indexes []int64, err error) {
	if f.Text != "" || from >= to {
		err := s.EachMatch(ctx, f, from, to, func(entries []ledger.Entry) error {
			for _, entry := range entries {
				indexes = append(indexes, entry.Index)
			}
			return nil
		})
		return indexes, err
	}
	err = s.planSearch(ctx, f, Scan{From: from, To: to}, func(plan *searchPlan) (err error) {
		for st := range plan.stretches(ctx, longestStretch) {
			where := st.within(entryCondition(f))
			rows, _ := plan.tx.Query(ctx, "SELECT idx FROM entries WHERE "+where.String()+" ORDER BY idx", where.Args...)
			if indexes, err = pgx.AppendRows(indexes, rows, pgx.RowTo[int64]); err != nil {
				return err
			}
		}
		return nil
	})
	return indexes, err
}

// CountEntries counts the entries that f selects. With text, that means reading them all.
func (s *Store) CountEntries(ctx context.Context, f search.Filter) (count int64, err error) {
	if f.Text != "" {
		err := s.EachMatch(ctx, f, 0, math.MaxInt64, func(entries []ledger.Entry) error {
			count += int64(len(entries))
			return nil
		})
		return count, err
	}
	err = s.planSearch(ctx, f, Scan{}, func(plan *searchPlan) error {
		plan.counted = func(matches int) { count += int64(matches) }
		for st := range plan.stretches(ctx, longestStretch) {
			where := st.within(entryCondition(f))
			var matches int64
			if err := plan.tx.QueryRow(ctx, "SELECT count(*) FROM entries WHERE "+where.String(), where.Args...).Scan(&matches); err != nil {
				return err
			}
			count += matches
		}
		return nil
	})
	return count, err
}
