package index

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/search"
)

// Timeline is Search in the order of the entries' own times, from the entry at scan.From or,
// if that is 0, from the earliest. Rest.From is then the first entry of the next page.
func (s *Store) Timeline(ctx context.Context, f search.Filter, scan Scan) (Found, error) {
	imported, err := s.Search(ctx, f.With(search.Source, identity.ActorIngest), Scan{Limit: 1})
	if err != nil || len(imported.Entries) == 0 { // our own times never go back along the ledger
		found, searchErr := s.Search(ctx, f, scan)
		return found, cmp.Or(err, searchErr)
	}
	indexes, err := s.MatchingIndexes(ctx, f, 0, math.MaxInt64)
	if err != nil {
		return Found{}, err
	}
	found, size := Found{Rest: scan, Done: true, Size: imported.Size}, 0
	rows, _ := s.db.Slow.Query(ctx, inOrderOfTime, indexes, scan.From, scan.Limit+1)
	defer rows.Close()
	for rows.Next() {
		var e ledger.Entry
		if err := rows.Scan(&e.Index, (*[]byte)(&e.Leaf), (*[]byte)(&e.Body)); err != nil {
			return found, fmt.Errorf("read a timeline: %w", err)
		}
		if len(found.Entries) == scan.Limit || size >= pageBytes {
			found.Rest.From, found.Done = e.Index, false
			break
		}
		found.Entries, size = append(found.Entries, e), size+len(e.Body)
	}
	return found, rows.Err()
}

const inOrderOfTime = `
SELECT idx, leaf, body FROM entries
WHERE idx = ANY($1) AND body IS NOT NULL
  AND ($2::bigint = 0 OR (` + entryTime + `, idx) >= (SELECT ` + entryTime + `, idx FROM entries WHERE idx = $2))
ORDER BY ` + entryTime + `, idx LIMIT $3`
