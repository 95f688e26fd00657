package delivery

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/store/db"
)

// ErrLeaseLost says that the destination is gone, has changed, or has passed to another server.
var ErrLeaseLost = errors.New("the destination is no longer this server's to send to")

// Lease is one server's turn to send to a destination.
type Lease struct {
	db.Destination
	holder string
}

// Active returns the destinations that some server should be sending to.
func (s *Store) Active(ctx context.Context) ([]db.Destination, error) {
	active, err := s.db.Q.ActiveDestinations(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the destinations: %w", err)
	}
	return active, nil
}

// Lease runs send unless another server is sending to d.
func (s *Store) Lease(ctx context.Context, d db.Destination, send func(context.Context, Lease) error) error {
	_, err := s.db.Lease(ctx, "destination "+d.ID, func(ctx context.Context, holder string) error { return send(ctx, Lease{d, holder}) })
	return err
}

// Position is where a destination stands, and the ledger's head.
type Position = db.DestinationPositionRow

// PositionOf returns ErrLeaseLost once the lease is no longer good.
func (s *Store) PositionOf(ctx context.Context, l Lease) (Position, error) {
	at, err := s.db.Q.DestinationPosition(ctx, l.ID, l.Revision, l.holder)
	if errors.Is(err, pgx.ErrNoRows) {
		return at, ErrLeaseLost
	}
	return at, err
}

// StreamPage returns the entries from from on, before to, as a stream sends
// them, and where the next page starts. A page is at most about 20 MB.
func (s *Store) StreamPage(ctx context.Context, from, to int64) (items []sink.Item, next int64, err error) {
	const entries, smallBytes, largeBytes = 4000, 2 << 10, 4 << 20
	next, err = s.db.Q.StreamPageEnd(ctx, db.StreamPageEndParams{
		First: from, BeforeIdx: min(to, from+entries), SmallBytes: smallBytes, MaxBytes: largeBytes,
	})
	if err != nil {
		return nil, 0, fmt.Errorf("measure entries from %d: %w", from, err)
	}
	rows, err := s.db.Q.StreamEntries(ctx, from, next)
	if err != nil {
		return nil, 0, fmt.Errorf("read entries from %d: %w", from, err)
	}
	items = make([]sink.Item, len(rows))
	for i, row := range rows {
		items[i] = sink.Item{
			Type: sink.TypeEntry, Index: row.Idx, At: row.RecordedAt, Kind: row.Kind, Source: row.Source, Decision: row.Decision,
			Agent: row.Agent, Session: row.Session, Tool: row.Tool, Request: row.Request, Leaf: row.Leaf, Body: row.Body,
		}
		if row.Kind == string(ledger.KindEvidence) {
			items[i].Omitted = "evidence"
		} else if row.Body == nil {
			items[i].Omitted = "purged"
		}
	}
	return items, next, nil
}
