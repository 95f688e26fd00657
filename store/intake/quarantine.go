package intake

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/event"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/writer"
)

// QuarantinePage is how many quarantined events are listed at once.
const QuarantinePage = 25

// Quarantined is an event that failed a check, without the document itself.
type Quarantined struct {
	Index      int64
	RecordedAt time.Time
	Sender     string // the agent
	EventID    string // as claimed; may be empty
	Failures   []event.Failure
	Review     *int64 // the entry of its review
	Accepted   bool   // it passed when it was sent again, and Review is that entry
}

// Quarantine lists the events that have, or have not, been reviewed: newest first, below an index.
func (s *Store) Quarantine(ctx context.Context, reviewed bool, before int64) ([]Quarantined, error) {
	rows, err := s.db.Q.QuarantinedEvents(ctx, before, reviewed, QuarantinePage)
	if err != nil {
		return nil, fmt.Errorf("list the quarantine: %w", err)
	}
	var list []Quarantined
	for _, row := range rows {
		entry, err := s.writer.Entry(ctx, row.Idx) // one at a time, since each may be large
		if err != nil {
			return nil, err
		}
		record, sender := ledger.Split(entry.Body)
		if record == nil {
			continue // purged just now
		}
		item := Quarantined{Index: row.Idx, RecordedAt: row.RecordedAt, Sender: sender.ID, Review: row.ReviewIdx, Accepted: row.Accepted}
		item.EventID = ledger.Column(eventID(event.Unwrap(canon.Member(record, "document"))))
		if err := json.Unmarshal(canon.Member(record, "failures"), &item.Failures); err != nil {
			return nil, fmt.Errorf("read quarantine entry %d: %w", row.Idx, err)
		}
		list = append(list, item)
	}
	return list, nil
}

// ReviewQuarantined records what someone made of a quarantined event. It stays in quarantine.
func (s *Store) ReviewQuarantined(ctx context.Context, by identity.Person, index int64, comment string) error {
	if err := approvals.CheckNote(comment); err != nil {
		return err
	}
	return s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		review := tx.Record(ledger.KindChange, by.Actor(), struct {
			Change  string `json:"change"`
			Index   int64  `json:"index"`
			Comment string `json:"comment,omitempty"`
		}{"quarantine_reviewed", index, approvals.MaskComment(tx.Tx, strings.TrimSpace(comment))})
		added, err := tx.Q.ReviewQuarantined(ctx, review, index)
		if err == nil && added == 0 {
			return fault.Conflict("not_waiting", "Entry %d is not waiting for review. Someone may have just reviewed it.", index)
		}
		return err
	})
}
