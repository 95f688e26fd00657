package approvals

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/event"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/totals"
	"github.com/countersign-desk/countersign/store/writer"
)

// changes is what a commit has done to requests.
type changes struct {
	ids     []string         // in the order of their opening, for those that are new, since they are numbered as they are saved
	pending map[string]int32 // by agent
	linked  []string         // those that are new, or that name other records than before
}

// RequestIDs opens the record of every entry about a request, and gives it its search columns.
type RequestIDs struct {
	RequestID string   `json:"request_id"`
	AgentID   string   `json:"agent_id,omitempty"`
	SessionID string   `json:"session_id,omitempty"`
	UserID    string   `json:"user_id,omitempty"`
	RecordIDs []string `json:"record_ids,omitempty"`
	Name      string   `json:"name"`
}

func idsOf(r approval.Request) RequestIDs {
	a := r.Action
	return RequestIDs{r.ID, a.AgentID, a.SessionID, a.RequestedBy, a.RecordIDs, r.Name()}
}

// StepRecord is the record of a request, ballot, claim or outcome entry.
type StepRecord struct {
	RequestIDs
	approval.Step
	Rules []string `json:"rules"`

	Terms    *approval.Terms `json:"terms,omitzero"`          // of an opening
	Previous int64           `json:"previous_index,omitzero"` // of any other: the step before, by which a verifier knows that it has them all
	// Of a claim.
	TaintBefore   string           `json:"taint_before,omitempty"`
	TaintAfter    string           `json:"taint_after,omitempty"`
	PolicyVersion int32            `json:"policy_version,omitzero"`
	LineageID     string           `json:"lineage_id,omitempty"`
	Counted       []totals.Counted `json:"counted,omitempty"`
}

// EventRecord is the record of an event entry.
type EventRecord struct {
	RequestIDs
	Event     jsontext.Value  `json:"event"`
	Signature event.Signature `json:"signature"`
}

// Put keeps r, records its new steps, and signs its event if it has just ended. A step
// that names no person is recorded as by's. details add to the record of the last step.
func (s *Store) Put(tx *writer.Tx, r approval.Request, by identity.Actor, details ...func(*StepRecord)) approval.Request {
	was, existed := ByID.In(tx)[r.ID]
	if len(r.History) == len(was.History) {
		return r
	}
	changed := s.changes.In(tx)
	if !existed {
		r.Index = tx.Next()
		changed.countPending(tx, r, +1)
	}
	if r.Control == nil && (!existed || len(r.Edits) > len(was.Edits)) {
		changed.linked = append(changed.linked, r.ID)
	}
	r.History = slices.Clone(r.History)
	for i := len(was.History); i < len(r.History); i++ {
		record := StepRecord{RequestIDs: idsOf(r), Step: r.History[i], Rules: r.Rules()}
		if i == 0 {
			record.Terms = r.Terms()
		} else {
			record.Previous = r.History[i-1].Index
		}
		if i == len(r.History)-1 {
			for _, add := range details {
				add(&record)
			}
		}
		source := by
		if record.By != nil {
			source = identity.Actor{Type: identity.ActorPerson, ID: record.By.ID}
		}
		r.History[i].Index = tx.Record(KindOfStep(record.Step), source, record)
	}
	if r.Status != approval.Pending && r.EventID == "" {
		r = signEvent(tx, r)
		changed.countPending(tx, r, -1)
		s.announceEnd(tx, r)
	}
	s.keep(tx, r)
	return r
}

// keep has r saved, and found by the later ops of the commit. It records nothing.
func (s *Store) keep(tx *writer.Tx, r approval.Request) {
	if changed := s.changes.In(tx); !slices.Contains(changed.ids, r.ID) {
		changed.ids = append(changed.ids, r.ID)
	}
	ByID.In(tx)[r.ID] = r
	s.noteForRepeats(tx, r)
}

// KindOfStep is the kind of the entry that records a step.
func KindOfStep(s approval.Step) ledger.Kind {
	switch {
	case s.IsBallot():
		return ledger.KindBallot
	case s.What == approval.Claimed:
		return ledger.KindClaim
	case s.What == approval.Ran:
		return ledger.KindOutcome
	}
	return ledger.KindRequest
}

func signEvent(tx *writer.Tx, r approval.Request) approval.Request {
	r.EventID = database.NewID("evt")
	canonical, err := r.Event().Canonical()
	if err != nil {
		tx.Fail(err)
		return r
	}
	signature := event.Sign(canonical, tx.Settings.Keys[keyring.Event].Private)
	r.EventIndex = tx.Record(ledger.KindEvent, identity.System(), EventRecord{idsOf(r), canonical, signature})
	return r
}

// SealedEvidence is an evidence document, hashed and ready for the ledger.
type SealedEvidence struct {
	Draft  ledger.Draft
	digest string
}

// SealEvidence hashes a canonical evidence document.
func SealEvidence(source identity.Actor, canonical []byte) SealedEvidence {
	return SealedEvidence{ledger.Seal(ledger.KindEvidence, ledger.SourceOf(source), canonical), canon.Digest(canonical)}
}

// Open files the evidence of a new request, and keeps the request.
func (s *Store) Open(tx *writer.Tx, r approval.Request, evidence SealedEvidence, source identity.Actor) approval.Request {
	r.EvidenceIndex, r.EvidenceDigest = tx.Append(evidence.Draft), evidence.digest
	return s.Put(tx, r, source, func(record *StepRecord) { record.EvidenceDigest = evidence.digest })
}

func (c *changes) countPending(tx *writer.Tx, r approval.Request, change int32) {
	agent := r.Action.AgentID
	if agent == "" {
		return
	}
	if c.pending == nil {
		c.pending = map[string]int32{}
	}
	c.pending[agent] += change
	PendingOfAgent.In(tx)[agent] += int64(change)
}

func (s *Store) save(ctx context.Context, tx *writer.Tx, c changes) {
	var opened, changed []row
	for _, id := range c.ids {
		r := ByID.In(tx)[id]
		saved := s.rowOf(tx, r)
		if remember(tx, saved); r.Index >= tx.Head.Size {
			opened = append(opened, saved)
		} else {
			changed = append(changed, saved)
		}
	}
	insertRows.queue(tx, opened)
	updateRows.queue(tx, changed)
	for _, id := range c.ids {
		saveStanding(ctx, tx, ByID.In(tx)[id])
	}
	s.saveTopics(ctx, tx, c.linked)
	for agent, change := range c.pending {
		if change != 0 {
			_ = tx.Later.CountPending(ctx, change, agent)
		}
	}
}
