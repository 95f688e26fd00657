package intake

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/batch"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/event"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/mask"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/writer"
)

// IngestedEvents says what became of a batch of other systems' events. Each is
// accepted, quarantined or, when it has been sent before, a duplicate.
type IngestedEvents struct {
	client.Ingested
	Quarantined int            `json:"quarantined"`
	Failures    []EventFailure `json:"failures"` // of the first that are in quarantine, new or not
}

// EventFailure is why the event on a line is in quarantine.
type EventFailure struct {
	event.Failure
	Line int `json:"line"`
}

// externalEvent is the record of an event that passed. Its signature is there only if it verified.
type externalEvent struct {
	Event     jsontext.Value   `json:"event"`
	Digest    string           `json:"digest"`
	Signature *event.Signature `json:"signature,omitzero"`
}

// quarantinedEvent is the record of one that did not: what was sent, with credentials masked.
type quarantinedEvent struct {
	Document jsontext.Value  `json:"document"`
	Digest   string          `json:"digest"`
	Failures []event.Failure `json:"failures"`
}

// AddEvents checks other systems' approval events against the registered keys, and records each.
func (s *Store) AddEvents(ctx context.Context, key identity.Key, body []byte) (IngestedEvents, error) {
	return withMasker(ctx, s.writer, func(masker mask.Masker) (IngestedEvents, error) {
		return s.addEvents(ctx, key, masker, body)
	})
}

func (s *Store) addEvents(ctx context.Context, key identity.Key, masker mask.Masker, body []byte) (result IngestedEvents, err error) {
	keys, err := s.RegisteredKeySet(ctx)
	if err != nil {
		return result, err
	}
	sender := key.Actor(identity.ActorIngest)
	var accepted []eventCopy
	position := 0
	drafts, err := decodeDrafts(body, func(item batch.Item) (draft ledger.Draft, err error) {
		document, err := canon.Canonicalize(item.JSON)
		if err != nil {
			return draft, err
		}
		envelope := event.Unwrap(document)
		if report := envelope.Verify(event.Against{Keys: keys}); report.Valid {
			draft, err = sealExternal(sender, envelope, report)
			accepted = append(accepted, eventCopy{
				name: eventName(key.Agent, eventID(envelope)), digest: report.Digest, signed: envelope.Signature != nil,
				line: item.Line, position: position, asQuarantined: canon.Digest(document),
			})
		} else {
			draft, err = sealQuarantined(sender, document, report, masker)
			if len(result.Failures) < batch.MaxListed {
				result.Failures = append(result.Failures, EventFailure{report.Failures[0], item.Line})
			}
		}
		draft.Line = item.Line
		position++
		return draft, err
	})
	if err != nil {
		return result, err
	}
	quarantined := map[int]bool{} // by position, since the writer may apply a batch twice
	result.Ingested, err = s.ingest(ctx, key, draftBatch{
		drafts: drafts,
		masker: masker,
		read:   copiesByName.Read(database.ColumnOf(accepted, func(e *eventCopy) keyring.Tag { return e.name })...),
		check:  func(tx *writer.Tx) error { return checkCopies(tx, accepted) },
		added: func(tx *writer.Tx, position int, index int64) {
			if i, passed := slices.BinarySearchFunc(accepted, position, func(e eventCopy, p int) int { return e.position - p }); passed {
				accepted[i].add(tx, index)
			} else {
				quarantined[position] = true
			}
		},
	})
	if err != nil {
		return result, err
	}
	result.Quarantined = min(len(quarantined), result.Accepted)
	result.Accepted -= result.Quarantined
	return result, s.release(ctx, key, drafts, accepted)
}

// release ends the wait for review of those accepted events that were in quarantine, for want of their key.
func (s *Store) release(ctx context.Context, key identity.Key, drafts []ledger.Draft, accepted []eventCopy) error {
	var held, passed []keyring.Tag
	for _, e := range accepted {
		if e.signed {
			held = append(held, s.dedupKey(key, &ledger.Draft{Kind: ledger.KindQuarantine, Identity: e.asQuarantined}).ID)
			passed = append(passed, s.dedupKey(key, &drafts[e.position]).ID)
		}
	}
	if held == nil {
		return nil
	}
	if err := s.db.Q.ReleaseQuarantined(ctx, held, passed); err != nil {
		return fmt.Errorf("%w: %w", writer.ErrUnavailable, err) // sending the batch again finishes it
	}
	return nil
}

func eventID(envelope event.Envelope) string {
	return canon.Text(canon.Member(envelope.Event, "approval_event_id"))
}

func sealExternal(sender identity.Actor, envelope event.Envelope, report event.Report) (ledger.Draft, error) {
	draft, err := ledger.SealValue(ledger.KindExternal, sender, externalEvent{envelope.Event, report.Digest, envelope.Signature})
	// With the key in its identity, an event that came bare can come again with its signature.
	draft.Identity = report.KeyID + "\x00" + eventID(envelope)
	draft.Sent = envelope.Event
	return draft, err
}

func sealQuarantined(sender identity.Actor, document []byte, report event.Report, masker mask.Masker) (ledger.Draft, error) {
	record, err := canon.Marshal(quarantinedEvent{document, report.Digest, report.Failures})
	if err != nil {
		return ledger.Draft{}, err
	}
	masked, _ := masker.Mask(record) // the failures too, since they quote values
	draft := ledger.Seal(ledger.KindQuarantine, ledger.SourceOf(sender), masked)
	draft.Identity, draft.Sent = canon.Digest(document), document
	return draft, nil
}

// RecordFailedVerification records that a file failed on the verify page. The file itself is not kept.
func (s *Store) RecordFailedVerification(ctx context.Context, by identity.Person, report event.Report) (index int64, err error) {
	var codes []string
	for _, failure := range report.Failures {
		codes = append(codes, failure.Code)
	}
	record := struct {
		UserID string   `json:"user_id"`
		Digest string   `json:"digest,omitempty"`
		Reason string   `json:"reason"`
		Codes  []string `json:"codes"`
	}{by.ID, report.Digest, report.Code, slices.Compact(codes)}
	return s.writer.Record(ctx, ledger.KindFailedVerify, by.Actor(), record)
}
