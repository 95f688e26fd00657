package index

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/db"
)

// fewCandidates is so few entries that reading them is quicker than asking the index again.
const fewCandidates = 4

// runHits is the entries of one run that may match a filter.
type runHits struct {
	db.SearchRunsRow
	set search.Set
	// Whether every one of them does, as far as anything but the filter's text goes.
	exact bool
}

func (r *runHits) keep(only search.Set) {
	if r.set == nil || only == nil {
		r.set = slices.Clone(only)
	} else {
		r.set.Intersect(only)
	}
}

// narrow finds the candidates in runs. It asks the index about one part of the
// filter at a time, and only about the runs that still have candidates.
func (p *searchPlan) narrow(ctx context.Context, runs []db.SearchRunsRow) ([]*runHits, error) {
	hits := make([]*runHits, len(runs))
	for i, run := range runs {
		hits[i] = &runHits{SearchRunsRow: run, exact: !run.Stale}
	}
	for _, part := range indexParts(p.filter) {
		var asked []*runHits
		for _, run := range hits {
			switch {
			case part.covers(run):
			case run.set != nil && run.set.Len() <= fewCandidates:
				run.exact = false
			default:
				if set := p.common.get(setKey{run.Version, part.name}); set != nil {
					run.keep(set)
				} else {
					asked = append(asked, run)
				}
			}
		}
		if err := p.ask(ctx, part, asked); err != nil {
			return nil, err
		}
		hits = slices.DeleteFunc(hits, func(run *runHits) bool { return run.set.Len() == 0 })
	}
	return hits, nil
}

// indexPart is one part of a filter: an entry meets it with any term in any of the ranges.
type indexPart struct {
	name   string // in commonSets; empty for a period, which is seldom asked twice
	ranges []search.Terms
	// Whether the last range is that of crowded entries, which only may meet it.
	crowded bool
}

func indexParts(f search.Filter) []indexPart {
	only := func(term search.Term) search.Terms { return search.Terms{First: term, Last: term} }
	var parts []indexPart
	for _, field := range search.Fields {
		var part indexPart
		for _, value := range columnValues(f, field) {
			part.ranges = append(part.ranges, only(search.TermOf(field, []byte(value))))
		}
		if len(part.ranges) == 0 {
			continue
		}
		if _, part.crowded = searchColumn(field); part.crowded {
			part.ranges = append(part.ranges, only(search.Crowded(field)))
		}
		part.name = fmt.Sprint(part.ranges)
		parts = append(parts, part)
	}
	if len(parts) == 0 {
		parts = append(parts, indexPart{name: "present", ranges: []search.Terms{only(search.Present)}})
	}
	return append(parts, indexPart{ranges: []search.Terms{f.Terms()}})
}

// covers reports whether the part is a period that holds the whole run.
func (p indexPart) covers(run *runHits) bool {
	return int64(p.ranges[0].First) <= run.Earliest && run.Latest <= int64(p.ranges[0].Last)
}

// A range of terms lies in the blocks from the first that reaches its first
// term to the first that reaches its last.
const lookupBlocks = `
SELECT r.n, t.n, b.data
FROM unnest($1::bigint[], $2::integer[]) WITH ORDINALITY r(start, span, n),
     unnest($3::bigint[], $4::bigint[]) WITH ORDINALITY t(first, last, n),
     LATERAL (
         SELECT data FROM search_blocks
         WHERE t.first < t.last AND span = r.span AND start = r.start AND last_term >= t.first AND last_term < t.last
         UNION ALL
         (SELECT data FROM search_blocks
          WHERE span = r.span AND start = r.start AND last_term >= t.last ORDER BY last_term LIMIT 1)
     ) b`

// ask removes from each run the candidates that do not meet the part.
func (p *searchPlan) ask(ctx context.Context, part indexPart, runs []*runHits) error {
	if len(runs) == 0 {
		return nil
	}
	var starts, firsts, lasts []int64
	var spans []int32
	for _, run := range runs {
		starts, spans = append(starts, run.Start), append(spans, run.Span)
	}
	for _, terms := range part.ranges {
		firsts, lasts = append(firsts, int64(terms.First)), append(lasts, int64(terms.Last))
	}

	met := make([]search.Set, len(runs))
	var run, terms int // both from 1
	var data pgtype.DriverBytes
	rows, _ := p.tx.Query(ctx, lookupBlocks, starts, spans, firsts, lasts)
	_, err := pgx.ForEachRow(rows, []any{&run, &terms, &data}, func() error {
		found, err := met[run-1].Collect(data, int(runs[run-1].Span), part.ranges[terms-1])
		if found && part.crowded && terms == len(part.ranges) {
			runs[run-1].exact = false
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("read the search index: %w", err)
	}
	for i, run := range runs {
		if run.keep(met[i]); run.exact { // else the set may hold crowded entries
			p.common.offer(setKey{run.Version, part.name}, met[i])
		}
	}
	return nil
}
