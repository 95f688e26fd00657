package exports

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/countersign-desk/countersign/internal/export"
	"github.com/countersign-desk/countersign/internal/ledger"
)

// exportPage is how many entries one statement reads. Rows stream, so their size does not matter.
const exportPage = 4096

// eachSelected visits the selected entries in order. An entry's bytes are good only during the visit.
func (s *Store) eachSelected(ctx context.Context, selection export.Selection, visit func(ledger.Entry) error) error {
	span := selection.Span
	switch {
	case selection.Whole():
		return s.eachInSpan(ctx, span, visit)
	case selection.Records != nil:
		return s.index.EachMatch(ctx, *selection.Records, span.From, span.To+1, func(entries []ledger.Entry) error {
			for _, e := range entries {
				if err := visit(e); err != nil {
					return err
				}
			}
			return nil
		})
	}
	picked := export.NewIndexSet(span)
	if err := s.pick(ctx, selection, picked); err != nil {
		return err
	}
	for indexes := range picked.Pages(exportPage) {
		if err := s.eachListed(ctx, indexes, visit); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) eachInSpan(ctx context.Context, span ledger.Range, visit func(ledger.Entry) error) error {
	for from := span.From; from <= span.To; from += exportPage {
		count := min(exportPage, span.To+1-from)
		if err := s.eachWhere(ctx, count, visit, "idx >= $1 AND idx < $2", from, from+count); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) eachListed(ctx context.Context, indexes []int64, visit func(ledger.Entry) error) error {
	return s.eachWhere(ctx, int64(len(indexes)), visit, "idx = ANY($1)", indexes)
}

// eachWhere is not sqlc's, which would hold a whole page of bodies in memory.
func (s *Store) eachWhere(ctx context.Context, count int64, visit func(ledger.Entry) error, where string, args ...any) error {
	rows, _ := s.db.Slow.Query(ctx, "SELECT idx, leaf, body FROM entries WHERE "+where+" ORDER BY idx", args...)
	var index int64
	var leaf, body pgtype.DriverBytes
	tag, err := pgx.ForEachRow(rows, []any{&index, &leaf, &body}, func() error {
		return visit(ledger.Entry{Index: index, Leaf: []byte(leaf), Body: []byte(body)})
	})
	if err != nil {
		return fmt.Errorf("export entries: %w", err)
	}
	if missing := count - tag.RowsAffected(); missing != 0 {
		return export.ErrDamaged.Saying("%d entries near index %d are missing from the database. Run countersign ledger check.", missing, index)
	}
	return nil
}
