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
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

const (
	// stallAfter is how long a destination or a mailbox may fail before that is recorded.
	stallAfter = 5 * time.Minute
	// NoEntry stands for the index of a mailbox among what was set aside.
	NoEntry = -1
)

// Round is what came of one round of sending.
type Round struct {
	From, Next      int64 // the cursor before and after
	Delivered       bool  // the receiver took something
	SetAside        []sink.Refusal
	Mailboxes       []Mailbox // those that refused mail, or are now owed less
	Reached         []string  // the addresses that took mail
	RemindedThrough time.Time
	Refusal         string        // why the last thing sent, or some mail, was refused
	Failure         *sink.Failure // what ended the round early
}

// Mailbox is a recipient whose last mail did not arrive. The channel goes on without it.
type Mailbox struct {
	Address         string
	OwedFrom        *int64 // the first entry whose news it has not had; nil once none of that matters any more
	RemindedThrough time.Time
	Refusal         *sink.Failure // of this round
}

// Fail notes what sending returned, which may be nil.
func (d *Round) Fail(err error) {
	if err != nil {
		d.Failure = sink.FailureOf(err)
	}
}

// Idle reports whether there is nothing to note.
func (d *Round) Idle() bool {
	return d.Next == d.From && !d.Delivered && d.Failure == nil && d.RemindedThrough.IsZero() && d.Mailboxes == nil
}

// OwedMailboxes returns the recipients that a channel has yet to catch up with.
func (s *Store) OwedMailboxes(ctx context.Context, l Lease) ([]Mailbox, error) {
	rows, err := s.db.Q.ListMailboxes(ctx, l.ID)
	return database.ColumnOf(rows, func(row *SetAside) Mailbox {
		return Mailbox{Address: row.Recipient, OwedFrom: row.OwedFrom, RemindedThrough: row.RemindedThrough}
	}), err
}

// NoteRound moves the cursor, together with what was set aside and the destination's health.
// A crash before it means that the round is sent again.
func (s *Store) NoteRound(ctx context.Context, l Lease, d Round) error {
	return pgx.BeginFunc(ctx, s.db.Quick, func(tx pgx.Tx) error {
		q := db.New(tx)
		locked, err := q.LockForRound(ctx, db.LockForRoundParams{ID: l.ID, Holder: l.holder, Revision: l.Revision, RemindedThrough: d.RemindedThrough})
		switch {
		case err != nil:
			return err
		case locked == 0:
			return ErrLeaseLost
		}
		return errors.Join(noteRefusals(ctx, q, l.ID, d), noteAttempt(ctx, q, l.ID, d), q.AdvanceDestinationCursor(ctx, d.Next, l.CursorName, d.From))
	})
}

func noteRefusals(ctx context.Context, q *db.Queries, id string, d Round) (err error) {
	if d.SetAside != nil {
		indexes := database.ColumnOf(d.SetAside, func(r *sink.Refusal) int64 { return r.Index })
		reasons := database.ColumnOf(d.SetAside, func(r *sink.Refusal) string { return r.Reason })
		err = q.AddSetAside(ctx, id, indexes, reasons)
	}
	for _, m := range d.Mailboxes {
		if m.Refusal == nil {
			err = errors.Join(err, q.MoveMailbox(ctx, m.OwedFrom, id, m.Address))
			continue
		}
		row := db.NoteMailboxRefusedParams{DestinationID: id, Recipient: m.Address, Reason: m.Refusal.Reason, OwedFrom: m.OwedFrom, RemindedThrough: m.RemindedThrough}
		if m.Refusal.Verdict == sink.Postpone {
			row.Patience = stallAfter.Seconds()
		}
		err = errors.Join(err, q.NoteMailboxRefused(ctx, row))
	}
	if d.Reached != nil {
		err = errors.Join(err, q.ForgetMailboxes(ctx, id, d.Reached))
	}
	return err
}

func noteAttempt(ctx context.Context, q *db.Queries, id string, d Round) error {
	attempt := db.NoteAttemptParams{ID: id, State: Healthy, Delivered: d.Delivered}
	switch {
	case d.Failure != nil:
		attempt.State, attempt.Error = stateAfter(d.Failure), d.Failure.Reason
	case d.Refusal != "":
		attempt.State, attempt.Error = Refusing, d.Refusal
	case !d.Delivered:
		return nil
	}
	return q.NoteAttempt(ctx, attempt)
}

// NoteTest counts a test as an attempt. sent is what sending it returned.
func (s *Store) NoteTest(ctx context.Context, id string, sent error) error {
	return pgx.BeginFunc(ctx, s.db.Quick, func(tx pgx.Tx) error {
		q := db.New(tx)
		attempt := db.NoteAttemptParams{ID: id, State: Healthy}
		err := q.NoteTest(ctx, sent == nil, id)
		if sent == nil {
			err = errors.Join(err, q.ForgetIdleMailboxes(ctx, id))
		} else {
			failure := sink.FailureOf(sent)
			attempt.State, attempt.Error = stateAfter(failure), failure.Reason
		}
		return errors.Join(err, q.NoteAttempt(ctx, attempt))
	})
}

func stateAfter(f *sink.Failure) string {
	switch f.Verdict {
	case sink.Pause:
		return Paused
	case sink.Disable:
		return Disabled
	case sink.Refuse, sink.Postpone:
		return Refusing
	default:
		return Failing
	}
}

// RecordStalls writes an entry, for alert rules to see, for each destination that has newly stalled or refused something.
func (s *Store) RecordStalls(ctx context.Context) error {
	if stalled, refusals, err := unrecorded(ctx, s.db.Q); err != nil || len(stalled)+len(refusals) == 0 {
		return err
	}
	return s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		stalled, refusals, err := unrecorded(ctx, tx.Q)
		for _, d := range stalled {
			tx.Record(ledger.KindStall, identity.System(), ledger.Stall{Destination: d.Name, Purpose: d.Purpose, State: d.State, Error: d.LastError})
			_ = tx.Later.NoteStallRecorded(ctx, d.ID)
		}
		for _, r := range refusals {
			what := fmt.Sprintf("Entry %d was set aside. ", r.Idx)
			if r.Idx == NoEntry {
				what = "Mail to " + r.Recipient + " has not arrived. "
			}
			tx.Record(ledger.KindStall, identity.System(), ledger.Stall{Destination: r.Name, Purpose: r.Purpose, State: Refusing, Error: what + r.Reason})
			_ = tx.Later.NoteRefusalsReported(ctx, r.ID)
		}
		return err
	})
}

func unrecorded(ctx context.Context, q *db.Queries) ([]db.Destination, []db.UnreportedRefusalsRow, error) {
	stalled, stalledErr := q.UnrecordedStalls(ctx, stallAfter.Seconds())
	refusals, refusalsErr := q.UnreportedRefusals(ctx, stallAfter.Seconds())
	return stalled, refusals, errors.Join(stalledErr, refusalsErr)
}
