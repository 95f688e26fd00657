package delivery

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

const (
	// stallAfter is how long a destination may fail before that is recorded.
	stallAfter = 5 * time.Minute

	// NoEntry stands for the index of a notification that was set aside.
	NoEntry = -1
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

// Round is what came of one round of sending.
type Round struct {
	From, Next      int64 // the cursor before and after
	Delivered       bool  // the receiver took something
	SetAside        []SetAside
	RemindedThrough time.Time
	Failure         *sink.Failure // what ended the round early
}

// Fail notes what sending returned, which may be nil.
func (d *Round) Fail(err error) {
	if err != nil {
		d.Failure = sink.FailureOf(err)
	}
}

// NoteRound moves the cursor, together with what was set aside and the destination's health.
// A crash before it means that the round is sent again.
func (s *Store) NoteRound(ctx context.Context, l Lease, d Round) error {
	health := db.NoteDeliveryParams{
		ID: l.ID, Holder: l.holder, Revision: l.Revision,
		State: Healthy, Delivered: d.Delivered, RemindedThrough: d.RemindedThrough,
	}
	if d.Failure != nil {
		health.Error, health.State = d.Failure.Reason, stateAfter(d.Failure)
	}
	aside := db.AddSetAsideParams{DestinationID: l.ID}
	for _, a := range d.SetAside {
		aside.Idxs, aside.Recipients, aside.Reasons = append(aside.Idxs, a.Idx), append(aside.Recipients, a.Recipient), append(aside.Reasons, a.Reason)
	}
	return pgx.BeginFunc(ctx, s.db.Quick, func(tx pgx.Tx) error {
		q := db.New(tx)
		noted, err := q.NoteDelivery(ctx, health)
		switch {
		case err != nil:
			return err
		case noted == 0:
			return ErrLeaseLost
		case d.SetAside != nil:
			if err := q.AddSetAside(ctx, aside); err != nil {
				return err
			}
		}
		return q.AdvanceDestinationCursor(ctx, d.Next, l.CursorName, d.From)
	})
}

func stateAfter(f *sink.Failure) string {
	switch f.Verdict {
	case sink.Pause:
		return Paused
	case sink.Disable:
		return Disabled
	default:
		return Failing
	}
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

// stallRecord is the record of a stall entry.
type stallRecord struct {
	Destination string `json:"destination"`
	Purpose     string `json:"purpose"`
	State       string `json:"state"`
	Error       string `json:"error"`
}

// RecordStalls writes an entry for each destination that has newly stalled, for alert rules to see.
func (s *Store) RecordStalls(ctx context.Context) error {
	if stalled, err := s.db.Q.UnrecordedStalls(ctx, stallAfter.Seconds()); err != nil || len(stalled) == 0 {
		return err
	}
	return s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		stalled, err := tx.Q.UnrecordedStalls(ctx, stallAfter.Seconds())
		for _, d := range stalled {
			tx.Record(ledger.KindStall, identity.System(), stallRecord{d.Name, d.Purpose, d.State, d.LastError})
			_ = tx.Later.NoteStallRecorded(ctx, d.ID)
		}
		return err
	})
}
