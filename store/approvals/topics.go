package approvals

import (
	"context"
	"fmt"
	"slices"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/store/writer"
)

// A request is linked to others by its first few records, and each link brings the latest few.
const (
	linkedRecords  = 8
	linkedRequests = 12
)

// topicsOf names what r is about: its exact action, in whichever session, and its records.
func (s *Store) topicsOf(r approval.Request) []keyring.Tag {
	topics := slices.Compact([]keyring.Tag{r.Action.Asked, r.Action.ToRun()})
	for _, id := range r.Action.RecordIDs[:min(len(r.Action.RecordIDs), linkedRecords)] {
		topics = append(topics, s.writer.DigestKey().Tag("record topic", []byte(id)))
	}
	return topics
}

func (s *Store) saveTopics(ctx context.Context, tx *writer.Tx, ids []string) {
	var topics []keyring.Tag
	var indexes []int64
	for _, id := range ids {
		r := ByID.In(tx)[id]
		for _, topic := range s.topicsOf(r) {
			topics, indexes = append(topics, topic), append(indexes, r.Index)
		}
	}
	if topics != nil {
		_ = tx.Later.AddTopics(ctx, topics, indexes)
	}
}

// Neighbours returns the latest other requests for the same action or on the same record, newest first. It checks no rights.
func (s *Store) Neighbours(ctx context.Context, r approval.Request) ([]approval.Request, error) {
	if r.Control != nil {
		return nil, nil
	}
	states, err := s.db.Q.RequestsOnTopics(ctx, s.topicsOf(r), linkedRequests)
	if err != nil {
		return nil, fmt.Errorf("read the requests on the same topic: %w", err)
	}
	found, err := DecodeAll(states)
	return slices.DeleteFunc(found, func(other approval.Request) bool { return other.ID == r.ID }), err
}
