package gate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/lineage"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/graph"
	"github.com/countersign-desk/countersign/store/sessions"
	"github.com/countersign-desk/countersign/store/writer"
)

// citedLevel is the highest level of the lineage that an output names, and of what that derives from.
func (s *Store) citedLevel(ctx context.Context, call policy.Call) (audit.Level, error) {
	if len(call.LineageIDs) == 0 {
		return audit.Public, nil
	}
	level, err := s.db.Q.CitedLevel(ctx, database.ColumnOf(call.LineageIDs, func(id *string) keyring.Tag { return s.graph.Key(*id) }))
	if err != nil {
		return audit.Restricted, fmt.Errorf("read the level of the cited lineage: %w", err)
	}
	return audit.Level(level), nil
}

// dataFlow is a call as lineage sees it.
type dataFlow struct {
	actor
	snapshot            snapshot
	verdict             policy.Verdict // with the decision that took effect
	content             policy.Content
	actionID, requestID string
	recordIDs           []string
	traced              *string  // the id of its lineage, if it has that already, or "" for one that is not at hand
	carries             []string // lineage that it derives from, beside what its session has read
}

// kind is the kind of lineage that the call leaves, or "" when it moves no data.
// An attempt to send counts whatever the answer was.
func (m dataFlow) kind() lineage.Kind {
	switch hook, permitted := m.call.Hook, m.verdict.Decision.Permits(); {
	case m.verdict.Output != nil:
		return lineage.Output
	case hook == audit.AgentInvocation:
		return lineage.Delegation
	case hook == audit.PostToolResponse, hook == audit.PreContextInjection && permitted:
		return lineage.Read
	case hook == audit.SessionReset && permitted:
		return lineage.Reset
	}
	return ""
}

// lineageID returns the id for the call's lineage, or "" when it leaves none.
func (m dataFlow) lineageID() string {
	switch {
	case m.traced != nil:
		return *m.traced
	case m.kind() == "":
		return ""
	}
	return database.NewShortID(graph.IDPrefix)
}

// recordLineage adds the call's lineage under id. It comes before the call changes its session.
func (s *Store) recordLineage(tx *writer.Tx, id string, m dataFlow) {
	if id == "" {
		return
	}
	own := sessions.ByKey.In(tx)[m.sessionKey]
	r := m.record(id, own, canon.At(tx.Now))
	r.Classification.PolicyVersion = tx.Settings.PolicyVersion
	graph.Add(tx, s.graph.NewRow(r, false), tx.Record(ledger.KindLineage, m.key.Actor(identity.ActorGate), r))
	if r.Kind == lineage.Read {
		own.Reads++
		sessions.ByKey.In(tx)[m.sessionKey] = own
	}
}

func (m dataFlow) record(id string, own sessions.State, now canon.Time) lineage.Record {
	v, here := m.verdict, lineage.Session{AgentID: m.key.Agent, SessionID: m.sessionID}
	r := lineage.Record{
		LineageID: id, ContentHash: m.content.Digest, Kind: m.kind(), Decision: v.Decision, InferredFrom: here,
		AgentID: m.key.Agent, UserID: m.call.RequestedBy, ActionID: m.actionID, RequestID: m.requestID, RecordIDs: m.recordIDs,
		Origin: lineage.Origin{
			SourceType: "agent", SourceName: m.name(), AccessedAt: now, AccessedBy: m.key.Agent,
			AccessMethod: strings.ToLower(string(m.call.Hook)),
		},
		Classification:  lineage.Classification{Level: v.Class.Level, Reason: v.Class.Reason, Rule: v.Class.Rule, AssignedAt: now},
		CurrentLocation: lineage.Location{SessionID: m.sessionID, ContextPosition: own.Reads},
	}
	if len(v.Records) > 0 {
		r.Origin.RecordID, r.Origin.RecordType = v.Records[0].ID, v.Records[0].Type
	}
	step := lineage.Transformation{Type: string(r.Kind), Timestamp: now, AgentID: m.key.Agent, InputLineageIDs: slices.Concat(m.call.LineageIDs, m.carries)}
	switch r.Kind {
	case lineage.Read:
		r.Origin.SourceType, r.InferredFrom = "tool", m.snapshot.heardFrom
		if m.call.Hook == audit.PreContextInjection {
			r.Origin.SourceType = "context"
		}
		return r
	case lineage.Output:
		r.Destination = lineage.Destination{Channel: v.Output.Channel, Recipients: v.Output.Recipients}
		step.Description = "Output to " + v.Output.Channel
		if len(m.call.LineageIDs) > 0 {
			r.InferredFrom = lineage.Session{}
		}
	case lineage.Delegation:
		r.Destination.Callee, step.Description = m.callee.Session, "Task for "+m.call.Callee
	default:
		step.Description = "The session was reset, and its earlier lineage archived"
		r.Classification.Reason, r.Classification.Rule = "A reset returns the session to PUBLIC.", v.Rule
	}
	if r.Kind != lineage.Reset && v.Class.Level == own.Taint {
		r.Classification.RaisedAt = own.RaisedAt
	}
	r.Transformations = []lineage.Transformation{step}
	return r
}
