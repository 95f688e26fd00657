package trace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/lineage"
	"github.com/countersign-desk/countersign/internal/list"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
)

// Trace answers a question about lineage with at most q.Limit nodes.
func (s *Store) Trace(ctx context.Context, q lineage.Question) (lineage.Trace, error) {
	t, err := s.follow(ctx, q)
	if err == nil && q.Asks != lineage.AskClassification {
		err = s.addLogged(ctx, q, &t)
	}
	if err == nil {
		err = errors.Join(s.addFates(ctx, t.Nodes), s.addRecipients(ctx, t.Nodes))
	}
	return t, err
}

// addLogged adds what other systems' audit records say of the trace's sessions.
func (s *Store) addLogged(ctx context.Context, q lineage.Question, t *lineage.Trace) error {
	way := lineage.Backward
	if q.Asks == lineage.AskForward {
		way = lineage.Forward
	}
	sessions := t.LoggedSessions(way)
	if id := q.Session.SessionID; id != "" {
		sessions = list.Union(sessions, id)
	}
	if len(sessions) == 0 {
		return nil
	}
	log, err := s.readLog(ctx, way, sessions)
	if err != nil || len(log.Nodes) == 0 {
		return err
	}
	t.Truncated = t.Truncated || max(len(log.Nodes), len(log.Handovers)) > lineage.MaxNodes
	for _, n := range log.Nodes { // a session's trace starts from all that it sent
		inSession := n.SessionID == q.Session.SessionID && cmp.Or(n.AgentID, q.Session.AgentID) == q.Session.AgentID
		switch {
		case !inSession || n.Kind == lineage.Call || n.Kind == lineage.Reset:
		case len(t.Nodes) < q.Limit:
			t.Nodes = append(t.Nodes, n)
		default:
			t.Truncated = true
		}
	}
	return t.AddLogged(way, log, q.Limit)
}

// readLog reads the imported records of sessions, and of all that their hand-overs lead to. It stops once it has more than a trace can hold.
func (s *Store) readLog(ctx context.Context, way lineage.Direction, sessions []string) (lineage.Log, error) {
	const idsPerSearch, most = 1000, lineage.MaxNodes + 1
	log, read := lineage.Log{Handovers: map[int64]lineage.Handover{}}, db.New(s.conn).HandoversTo
	if way == lineage.Forward {
		read = db.New(s.conn).HandoversFrom
	}
	rows, err := read(ctx, most, sessions)
	if err != nil {
		return log, fmt.Errorf("read the imported hand-overs: %w", err)
	}
	for _, row := range rows {
		sessions = append(sessions, row.FromSession, row.ToSession)
		log.Handovers[row.Idx] = lineage.Handover{
			From: lineage.Session{AgentID: row.FromAgent, SessionID: row.FromSession}, To: lineage.Session{AgentID: row.ToAgent, SessionID: row.ToSession},
		}
	}
	slices.Sort(sessions)
	for ids := range slices.Chunk(slices.Compact(sessions), idsPerSearch) {
		nodes, err := s.loggedIn(ctx, ids, most-len(log.Nodes))
		if log.Nodes = append(log.Nodes, nodes...); err != nil || len(log.Nodes) == most {
			return log, err
		}
	}
	return log, nil
}

// loggedIn returns at most limit of the imported audit records of sessions, as nodes.
func (s *Store) loggedIn(ctx context.Context, sessions []string, limit int) ([]*lineage.Node, error) {
	hooks := database.ColumnOf(lineage.LoggedHooks, func(h *audit.Hook) string { return string(*h) })
	filter := search.Records().With(search.Source, identity.ActorIngest).With(search.SessionID, sessions...).With(search.Hook, hooks...)
	indexes, err := s.index.MatchingIndexes(ctx, filter, 0, math.MaxInt64)
	if err != nil || len(indexes) == 0 {
		return nil, err
	}
	rows, err := db.New(s.conn).TracedEntries(ctx, indexes[:min(len(indexes), limit)])
	return database.ColumnOf(rows, func(row *db.TracedEntriesRow) *lineage.Node {
		n := callNode(*row)
		n.Kind = lineage.LoggedKind(audit.Hook(row.Hook), n.Decision, n.Channel)
		return n
	}), err
}

// addFates says what became of each attempt that the gate judged.
func (s *Store) addFates(ctx context.Context, nodes []*lineage.Node) error {
	byCall := map[int64]*lineage.Node{}
	for _, n := range nodes {
		switch {
		case n.Imported || n.Status != "":
		case n.Kind == lineage.Call:
			byCall[n.Index] = n
		case n.Kind == lineage.Output || n.Kind == lineage.Delegation:
			byCall[n.Index-1] = n // the gate writes a call's lineage right after its record, or its claim
		}
	}
	if len(byCall) == 0 {
		return nil
	}
	indexes := slices.Sorted(maps.Keys(byCall))
	fates, fatesErr := s.approvals.Fates(ctx, indexes)
	for index, fate := range fates {
		byCall[index].Fate = &fate
	}
	marked, marksErr := db.New(s.conn).MarksAt(ctx, indexes)
	for _, row := range marked {
		byCall[row.Idx].Marks = row.Marks
	}
	return errors.Join(fatesErr, marksErr)
}

// addRecipients says to whom imported records sent something.
func (s *Store) addRecipients(ctx context.Context, nodes []*lineage.Node) error {
	sent := map[int64]*lineage.Node{}
	for _, n := range nodes {
		if n.Imported && (n.Kind == lineage.Output || n.Kind == lineage.Delegation) {
			sent[n.Index] = n
		}
	}
	for indexes := range slices.Chunk(slices.Sorted(maps.Keys(sent)), 2048) {
		rows, err := db.New(s.conn).SmallBodiesAt(ctx, indexes)
		if err != nil {
			return fmt.Errorf("read the recipients: %w", err)
		}
		for _, row := range rows {
			input := canon.Member(ledger.RecordOf(row.Body), "input")
			sent[row.Idx].Recipient = cmp.Or(canon.Text(canon.Member(input, "recipient")), canon.Text(canon.Member(input, "callee_agent_id")))
		}
	}
	return nil
}
