package trace

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/lineage"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
)

// follow walks the stored graph. If that finds nothing, the ids may have been pasted with space around them.
func (s *Store) follow(ctx context.Context, q lineage.Question) (lineage.Trace, error) {
	t, err := s.walk(ctx, q)
	trimmed := q
	trimmed.LineageID = strings.TrimSpace(q.LineageID)
	trimmed.Session = lineage.Session{AgentID: strings.TrimSpace(q.Session.AgentID), SessionID: strings.TrimSpace(q.Session.SessionID)}
	nothing := len(t.Nodes) == 0 || len(t.Nodes) == 1 && t.Nodes[0].Status == lineage.Unknown
	if err == nil && nothing && trimmed != q && trimmed.LineageID+trimmed.Session.SessionID != "" {
		return s.walk(ctx, trimmed)
	}
	return t, err
}

func (s *Store) walk(ctx context.Context, q lineage.Question) (lineage.Trace, error) {
	switch {
	case q.RecordID != "":
		return s.TraceRecord(ctx, q.RecordID, q.Limit)
	case q.Session.SessionID != "":
		return s.traceSession(ctx, q.Session, q.Limit)
	}
	root, err := s.traceRoot(ctx, q)
	switch {
	case err != nil:
		return lineage.Trace{}, err
	case q.Asks == lineage.AskClassification:
		return s.justify(ctx, root, q.Limit)
	case q.Asks == lineage.AskForward:
		return lineage.Follow(lineage.Forward, s.reader(ctx), q.Limit, root)
	}
	return lineage.Follow(lineage.Backward, s.sourceReader(ctx), q.Limit, root)
}

// TraceRecord follows a record id forward from every call and every lineage record that names it.
func (s *Store) TraceRecord(ctx context.Context, recordID string, limit int) (lineage.Trace, error) {
	filter := search.Filter{Pasted: true}.With(search.RecordID, recordID).With(search.Kind, string(ledger.KindAudit), string(ledger.KindLineage))
	indexes, err := s.index.MatchingIndexes(ctx, filter, 0, math.MaxInt64)
	if err != nil {
		return lineage.Trace{}, err
	}
	// A node has at most two entries, so this many are enough to fill the trace.
	naming, err := s.nodesOfEntries(ctx, indexes[:min(len(indexes), 2*limit)])
	if err != nil {
		return lineage.Trace{}, err
	}
	return lineage.FollowRecord(recordID, s.reader(ctx), limit, naming)
}

// Reach returns the nodes and sessions that TraceRecord finds from the entries naming a record,
// and from the lineage at derived. It reads through conn, since a read replica may lag.
func (s *Store) Reach(ctx context.Context, conn db.DBTX, naming, derived []int64, limit int) (lineage.Trace, error) {
	on := *s
	on.conn = conn
	named, err := on.nodesOfEntries(ctx, naming)
	if err != nil {
		return lineage.Trace{}, err
	}
	later, err := on.readNodes(ctx, nodesByIndex, derived)
	if err != nil {
		return lineage.Trace{}, err
	}
	return lineage.Reach(on.reader(ctx), limit, named, later)
}

// nodesOfEntries returns the lineage among entries, and a node for each call whose lineage is not there.
func (s *Store) nodesOfEntries(ctx context.Context, indexes []int64) ([]*lineage.Node, error) {
	nodes, err := s.readNodes(ctx, nodesByIndex, indexes)
	if err != nil {
		return nil, err
	}
	isNode, known := map[int64]bool{}, map[string]bool{}
	for _, n := range nodes {
		isNode[n.Index], known[n.ID] = true, true
	}
	calls, err := db.New(s.conn).TracedEntries(ctx, slices.DeleteFunc(slices.Clone(indexes), func(i int64) bool { return isNode[i] }))
	if err != nil {
		return nil, fmt.Errorf("read the calls to trace: %w", err)
	}
	var missing []string
	for _, row := range calls {
		if row.LineageID != "" && known[row.LineageID] && row.SourceType == identity.ActorGate {
			continue
		}
		call := callNode(row)
		call.Enters = s.graph.SessionKey(lineage.Session{AgentID: row.AgentID, SessionID: row.SessionID})
		nodes = append(nodes, call)
		if row.LineageID != "" && !known[row.LineageID] {
			missing = append(missing, row.LineageID)
		}
	}
	slices.Sort(missing)
	named, err := s.nodesByID(ctx, slices.Compact(missing)...)
	return append(nodes, named...), err
}

func callNode(row db.TracedEntriesRow) *lineage.Node {
	if row.Purged {
		return &lineage.Node{ID: lineage.EntryID(row.Idx), Index: row.Idx, Kind: lineage.Call, Status: lineage.Expired}
	}
	return &lineage.Node{
		ID: lineage.EntryID(row.Idx), Index: row.Idx, Kind: lineage.Call, Name: row.Name, At: canon.At(row.At),
		AgentID: row.AgentID, SessionID: row.SessionID, UserID: row.UserID, Decision: audit.Decision(row.Decision),
		Channel: row.Channel, Imported: row.SourceType == identity.ActorIngest,
	}
}

// nodesByID returns a node for each id, also for one that has expired or never arrived.
func (s *Store) nodesByID(ctx context.Context, ids ...string) ([]*lineage.Node, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	keys := database.ColumnOf(ids, func(id *string) lineage.Key { return s.graph.Key(*id) })
	stored, err := s.readNodes(ctx, nodesByKey, keys)
	byKey := map[lineage.Key]*lineage.Node{}
	for _, n := range stored {
		byKey[n.Key] = n
	}
	nodes := make([]*lineage.Node, len(ids))
	for i, key := range keys {
		if nodes[i] = byKey[key]; nodes[i] == nil {
			nodes[i] = &lineage.Node{Key: key, Status: lineage.Unknown}
		}
		nodes[i].ID = ids[i]
	}
	return nodes, err
}

// traceRoot returns the node that a question names by its lineage id or its entry.
func (s *Store) traceRoot(ctx context.Context, q lineage.Question) (*lineage.Node, error) {
	if q.LineageID == "" {
		call, row, err := s.entryNode(ctx, q.Index)
		if err != nil || row.LineageID == "" {
			return call, err
		}
		q.LineageID = row.LineageID
	}
	nodes, err := s.nodesByID(ctx, q.LineageID)
	if err != nil {
		return nil, err
	}
	return nodes[0], nil
}

// entryNode returns a ledger entry as a node. A call derives from what its session had read.
func (s *Store) entryNode(ctx context.Context, index int64) (node *lineage.Node, row db.TracedEntriesRow, err error) {
	stored, err := s.readNodes(ctx, nodesByIndex, []int64{index})
	if err != nil {
		return nil, row, err
	}
	if len(stored) > 0 {
		return stored[0], row, nil
	}
	rows, err := db.New(s.conn).TracedEntries(ctx, []int64{index})
	if err != nil {
		return nil, row, fmt.Errorf("read entry %d: %w", index, err)
	}
	if len(rows) == 0 {
		return nil, row, fault.NotFound("entry")
	}
	node = callNode(rows[0])
	node.DrawsOn = s.graph.SessionKey(lineage.Session{AgentID: node.AgentID, SessionID: node.SessionID})
	return node, rows[0], nil
}

// traceSession returns the latest lineage of a session, and where it came from.
func (s *Store) traceSession(ctx context.Context, of lineage.Session, limit int) (lineage.Trace, error) {
	filter := search.Filter{}.With(search.Kind, string(ledger.KindLineage)).With(search.SessionID, of.SessionID).With(search.AgentID, of.AgentID)
	// Outputs that name their inputs neither enter a session nor draw on it, so only a search finds them.
	indexes, err := s.index.MatchingIndexes(ctx, filter, 0, math.MaxInt64)
	if err != nil {
		return lineage.Trace{}, err
	}
	roots, err := s.readNodes(ctx, nodesOfSession, indexes[max(0, len(indexes)-limit-1):], s.graph.SessionKey(of), limit+1)
	if err != nil {
		return lineage.Trace{}, err
	}
	slices.Reverse(roots[:min(len(roots), limit)])
	return lineage.Follow(lineage.Backward, s.sourceReader(ctx), limit, roots...)
}
