package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/event"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/db"
)

const (
	readRequests       = `SELECT id, state FROM requests WHERE id = ANY($1)`
	readLatestRequests = `SELECT key, state FROM unnest($1::uuid[]) key,
		LATERAL (SELECT state FROM requests WHERE action_key = key ORDER BY idx DESC LIMIT 1) latest`
	readPending = `SELECT id, pending FROM agents WHERE id = ANY($1)`
)

func scanRequest[K any](row pgx.Row, key *K, r *approval.Request) (err error) {
	var state []byte
	if err = row.Scan(key, &state); err == nil {
		*r, err = decodeRequest(state)
	}
	return err
}

// decodeRequest reads the state column of requests.
func decodeRequest(state []byte) (r approval.Request, err error) {
	if err := json.Unmarshal(state, &r); err != nil {
		return r, fmt.Errorf("read a request: %w", err)
	}
	return r, nil
}

// requestIDs opens the record of every entry about a request, and gives it its search columns.
type requestIDs struct {
	RequestID string   `json:"request_id"`
	AgentID   string   `json:"agent_id,omitempty"`
	SessionID string   `json:"session_id,omitempty"`
	UserID    string   `json:"user_id,omitempty"`
	RecordIDs []string `json:"record_ids,omitempty"`
	Name      string   `json:"name"`
}

func idsOf(r approval.Request) requestIDs {
	a := r.Action
	return requestIDs{r.ID, a.AgentID, a.SessionID, a.RequestedBy, a.RecordIDs, r.Name()}
}

// StepRecord is the record of a request, ballot, claim or outcome entry.
type StepRecord struct {
	requestIDs
	approval.Step
	Rules []string `json:"rules"`
	// Of a claim.
	TaintBefore   string `json:"taint_before,omitempty"`
	TaintAfter    string `json:"taint_after,omitempty"`
	PolicyVersion int32  `json:"policy_version,omitzero"`
	LineageID     string `json:"lineage_id,omitempty"`
}

// EventRecord is the record of an event entry.
type EventRecord struct {
	requestIDs
	Event     jsontext.Value  `json:"event"`
	Signature event.Signature `json:"signature"`
}

// put keeps r, records its new steps, and signs its event if it has just ended. A step
// that names no person is recorded as by's. details add to the record of the last step.
func (tx *Tx) put(r approval.Request, by identity.Actor, details ...func(*StepRecord)) approval.Request {
	was, existed := tx.requests[r.ID]
	if len(r.History) == len(was.History) {
		return r
	}
	if !existed {
		r.Index = tx.Next()
		tx.countPending(r, +1)
	}
	r.History = slices.Clone(r.History)
	for i := len(was.History); i < len(r.History); i++ {
		record := StepRecord{requestIDs: idsOf(r), Step: r.History[i], Rules: r.Rules()}
		if i == len(r.History)-1 {
			for _, add := range details {
				add(&record)
			}
		}
		source := by
		if record.By != nil {
			source = identity.Actor{Type: identity.ActorPerson, ID: record.By.ID}
		}
		r.History[i].Index = tx.Record(kindOfStep(record.Step), source, record)
	}
	if r.Status != approval.Pending && r.EventID == "" {
		r = tx.signEvent(r)
		tx.countPending(r, -1)
		tx.announceEnd(r)
	}
	tx.requests[r.ID], tx.changedRequests[r.ID] = r, true
	if r.Index >= tx.latest[r.Action.Key].Index {
		tx.latest[r.Action.Key] = r
	}
	return r
}

func kindOfStep(s approval.Step) ledger.Kind {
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

func (tx *Tx) signEvent(r approval.Request) approval.Request {
	r.EventID = newID("evt")
	canonical, err := r.Event().Canonical()
	if err != nil {
		tx.broken = err
		return r
	}
	signature := event.Sign(canonical, tx.settings.keys[keyring.Event].Private)
	r.EventIndex = tx.Record(ledger.KindEvent, identity.System(), EventRecord{idsOf(r), canonical, signature})
	return r
}

func (tx *Tx) countPending(r approval.Request, change int32) {
	if agent := r.Action.AgentID; agent != "" {
		tx.pendingChange[agent] += change
	}
}

func (tx *Tx) saveRequests(ctx context.Context, queued *db.Queries) error {
	// In the order of their opening, because new ones are numbered as they are saved.
	for _, id := range slices.SortedFunc(maps.Keys(tx.changedRequests), func(a, b string) int {
		return cmp.Compare(tx.requests[a].Index, tx.requests[b].Index)
	}) {
		row, err := tx.store.requestRow(tx.requests[id])
		if err != nil {
			return err
		}
		_ = queued.SaveRequest(ctx, row)
	}
	for agent, change := range tx.pendingChange {
		if change != 0 {
			_ = queued.CountPending(ctx, change, agent)
		}
	}
	return nil
}

// requestRow derives the columns of requests.
func (s *Store) requestRow(r approval.Request) (db.SaveRequestParams, error) {
	state, err := json.Marshal(r, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return db.SaveRequestParams{}, fmt.Errorf("save request %s: %w", r.ID, err)
	}
	a := r.Action
	row := db.SaveRequestParams{
		ID: r.ID, Idx: r.Index, Kind: "action", AgentID: a.AgentID, SessionID: a.SessionID,
		SessionKey: s.sessionKey(a.AgentID, a.SessionID), ActionKey: a.Key, Tool: ledger.Column(r.Name()),
		Rules: r.Rules(), Status: r.Status, Decision: r.Decision, OpenRoles: r.OpenRoles(),
		Makers: r.Makers, Reviewers: r.Reviewers(), Barred: r.Finished(),
		Overridden: r.Overridden(), Revoked: r.Revoked,
		RequestedAt: r.RequestedAt.Time, ExpiresAt: r.ExpiresAt.Time,
		DecidedAt: timeOrNull(r.DecidedAt.Time), ClaimBy: timeOrNull(r.ClaimBy.Time), ClaimedAt: timeOrNull(r.ClaimedAt.Time), State: state,
	}
	if r.Control != nil {
		row.Kind = "control"
	}
	if r.AssignedTo != nil {
		row.AssignedTo = r.AssignedTo.ID
	}
	if r.Status == approval.Pending {
		row.DueAt = new(r.DueAt())
	}
	row.Terms = termsOfRequest(r, row)
	return row, nil
}
