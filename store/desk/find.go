package desk

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/index"
)

// FoundRequest is what a list says about a request.
type FoundRequest struct {
	ID        string
	Index     int64 // of the entry that opened it
	AgentID   string
	SessionID string
	Tool      string
	Rules     []string
	Outcome   string
	Time      time.Time // when it ended, or opened if it is pending
	Reviewers []string  // their names
	Override  bool
	Claimed   bool
	Revoked   bool
}

const (
	requestTime  = "coalesce(r.decided_at, r.requested_at)"
	findRequests = `
SELECT r.id, r.idx, r.agent_id, r.session_id, r.tool, r.rules,
       CASE WHEN r.revoked THEN 'revoked' WHEN 'sent_back' = ANY(r.terms) THEN 'sent_back' ELSE coalesce(nullif(r.decision, ''), 'pending') END, ` + requestTime + `,
       array(SELECT coalesce(nullif(p.name, ''), nullif(p.email, ''), p.subject) FROM people p WHERE p.id = ANY(r.reviewers) ORDER BY 1),
       r.overridden, r.claimed_at IS NOT NULL, r.revoked
FROM requests r WHERE %s ORDER BY r.number %s LIMIT $%d`

	requestsAtOnce = 1000
)

// FoundRequests is one page of the requests that a filter selects.
type FoundRequests struct {
	Requests  []FoundRequest
	RanAnyway []string // those of them whose action ran without permission
	Total     int64    // on all pages
	Capped    bool     // counting stopped early, so there may be more
}

// FindRequests returns the first requests that f selects, among those that the scan's
// entries opened. index.Scan on from the last one's Index for more. Where counting
// means reading requests, it stops once the total has reached enough.
func (s *Store) FindRequests(ctx context.Context, f search.RequestFilter, scan index.Scan, enough int64) (found FoundRequests, err error) {
	pool := s.db.Slow
	if f.Hold != "" {
		if err := s.purge.ReachHold(ctx, f.Hold); err != nil {
			return found, err
		}
		pool = s.db.Quick // a read replica may lack what ReachHold has just found
	}
	err = pgx.BeginTxFunc(ctx, pool, database.SearchSnapshot, func(tx pgx.Tx) error {
		m, err := matchRequests(ctx, db.New(tx), f)
		if err == nil {
			found.Requests, err = m.list(ctx, tx, scan)
		}
		if err == nil {
			found.RanAnyway, err = db.New(tx).DeskRanAnyway(ctx, database.ColumnOf(found.Requests, func(r *FoundRequest) string { return r.ID }))
		}
		if err == nil {
			found.Total, found.Capped, err = m.count(ctx, tx, enough)
		}
		return err
	})
	if err != nil {
		return found, fmt.Errorf("find requests: %w", err)
	}
	return found, nil
}

func (m requestMatches) list(ctx context.Context, tx pgx.Tx, scan index.Scan) (found []FoundRequest, err error) {
	possible, err := index.OpenedIn(ctx, db.New(tx), m.possible, scan)
	if err != nil {
		return nil, err
	}
	for numbers := range possible.Chunks(scan.Backward, scan.Limit, requestsAtOnce) {
		where := m.check.And("r.number = ANY(%s)", numbers)
		query := fmt.Sprintf(findRequests, where, scan.Order(), len(where.Args)+1)
		rows, _ := tx.Query(ctx, query, append(where.Args, scan.Limit-len(found))...)
		if found, err = pgx.AppendRows(found, rows, pgx.RowToStructByPos[FoundRequest]); err != nil || len(found) >= scan.Limit {
			break
		}
	}
	return found, err
}

func (m requestMatches) count(ctx context.Context, tx pgx.Tx, enough int64) (total int64, capped bool, err error) {
	total = int64(m.sure.Len())
	for numbers := range m.possible.Without(m.sure).Chunks(false, requestsAtOnce, requestsAtOnce) {
		if total >= enough {
			return total, true, nil
		}
		var matches int64
		where := m.check.And("r.number = ANY(%s)", numbers)
		if err := tx.QueryRow(ctx, "SELECT count(*) FROM requests r WHERE "+where.String(), where.Args...).Scan(&matches); err != nil {
			return 0, false, err
		}
		total += matches
	}
	return total, false, nil
}
