package purge

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/retention"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/people"
	"github.com/countersign-desk/countersign/store/writer"
)

// Hold is a legal hold.
type Hold struct {
	retention.Scope
	ID       string
	Index    int64  // the entry that placed it
	PlacedBy string // a name, as is ReleasedBy
	PlacedAt time.Time

	ReleasedBy string
	ReleasedAt time.Time // zero until then
	Reason     string
	KeptUntil  time.Time
	Lapsed     bool // KeptUntil has passed, so it covers nothing
}

var errReleased = fault.Conflict("already_released", "This hold has already been released.")

// PlaceHold records a hold and returns its id. It holds from that entry on, also for a purge that is running.
func (s *Store) PlaceHold(ctx context.Context, by identity.Person, scope retention.Scope) (string, error) {
	if err := scope.Check(); err != nil {
		return "", err
	}
	row := holdRow(scope)
	return row.ID, s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		row.PlacedBy, row.PlacedAt = by.ID, tx.Now
		row.Idx = tx.Record(ledger.KindChange, by.Actor(), map[string]any{"change": "hold_placed", "hold_id": row.ID, "scope": scope})
		return tx.Q.AddHold(ctx, row)
	})
}

func holdRow(scope retention.Scope) db.AddHoldParams {
	return db.AddHoldParams{
		ID: database.NewID("hold"), Matter: scope.Matter, Users: scope.Users, Sessions: scope.Sessions, Agents: scope.Agents,
		RecordIds: scope.RecordIDs, FromAt: database.TimeOrNull(scope.From), ToAt: database.TimeOrNull(scope.To),
	}
}

var releaseHold = approvals.Declare(approvals.Control[string]{
	Name: "release_hold",
	State: func(ctx context.Context, tx *writer.SQLTx, id string) (any, error) {
		row, err := getHold(ctx, tx.Q, id)
		if err == nil && row.ReleasedAt != nil {
			err = errReleased
		}
		return row.ID, err
	},
	Apply: func(ctx context.Context, tx *writer.SQLTx, by identity.Actor, id, reason string) error {
		until := tx.Now.Add(retention.Grace)
		tx.Record(ledger.KindChange, by, map[string]any{"change": "hold_released", "hold_id": id, "reason": reason, "kept_until": until})
		return tx.Q.ReleaseHold(ctx, db.ReleaseHoldParams{ID: id, ReleasedBy: by.ID, Reason: []byte(reason), ReleasedAt: &tx.Now, KeptUntil: until})
	},
})

// ReleaseHold lets a hold lapse after the grace period. It returns the request for a second admin, if one is needed.
func (s *Store) ReleaseHold(ctx context.Context, by identity.Person, id, reason string) (requestID string, err error) {
	row, err := getHold(ctx, s.db.Q, id)
	if err != nil {
		return "", err
	}
	reason = strings.ToValidUTF8(strings.TrimSpace(reason), "\uFFFD")
	if err := retention.CheckReason(reason); err != nil {
		return "", err
	}
	set, err := s.writer.CachedSettings(ctx)
	if err != nil {
		return "", err
	}
	reason = set.Policy.MaskText(reason)
	return approvals.Propose(ctx, s.approvals, by, releaseHold, approvals.Proposal[string]{Target: id, Payload: reason, Shown: approval.ShownChange{
		Title:  "Release the legal hold " + row.Matter,
		Before: scopeOf(row).String(),
		After:  fmt.Sprintf("Released. What it covers stays %d more days, and then expires as usual.", retention.Grace/retention.Day),
		Reason: reason,
	}})
}

// Holds lists the holds, those in force first.
func (s *Store) Holds(ctx context.Context) ([]Hold, error) {
	rows, err := s.db.Q.ListHolds(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the holds: %w", err)
	}
	return s.holdsOf(ctx, rows...)
}

// Hold returns one hold.
func (s *Store) Hold(ctx context.Context, id string) (Hold, error) {
	row, err := getHold(ctx, s.db.Q, id)
	if err != nil {
		return Hold{}, err
	}
	holds, err := s.holdsOf(ctx, row)
	return holds[0], err
}

func getHold(ctx context.Context, q *db.Queries, id string) (db.Hold, error) {
	if audit.CheckID("", id) != nil {
		return db.Hold{}, fault.NotFound("hold")
	}
	row, err := q.GetHold(ctx, id)
	return row, database.OrNotFound(err, "hold")
}

func (s *Store) holdsOf(ctx context.Context, rows ...db.Hold) ([]Hold, error) {
	var ids []string
	for _, row := range rows {
		ids = append(ids, row.PlacedBy, row.ReleasedBy)
	}
	names, namesErr := people.Labels(ctx, s.db.Q, ids)
	now, nowErr := s.db.Now(ctx)
	holds := make([]Hold, len(rows))
	for i, row := range rows {
		holds[i] = Hold{
			Scope: scopeOf(row), ID: row.ID, Index: row.Idx, PlacedBy: names[row.PlacedBy], PlacedAt: row.PlacedAt,
			ReleasedBy: names[row.ReleasedBy], ReleasedAt: database.TimeOrZero(row.ReleasedAt), Reason: string(row.Reason),
			KeptUntil: row.KeptUntil, Lapsed: !row.KeptUntil.After(now),
		}
	}
	return holds, errors.Join(namesErr, nowErr)
}

func scopeOf(row db.Hold) retention.Scope {
	return retention.Scope{
		Matter: row.Matter, Users: row.Users, Sessions: row.Sessions, Agents: row.Agents, RecordIDs: row.RecordIds,
		From: database.TimeOrZero(row.FromAt), To: database.TimeOrZero(row.ToAt),
	}
}
