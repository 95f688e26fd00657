package trace

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/lineage"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
)

// Each step of these queries is a look-up by key. OFFSET 0 and the scalar subquery
// keep the planner from scanning a table at every step of a long chain instead.
const (
	// A bitmap costs more to set up than the one row that most steps find.
	planForChains = `SELECT set_config('enable_bitmapscan', 'off', true), set_config('work_mem', '32MB', true)`

	selectNodes = `SELECT n.idx, n.key, n.enters, n.draws_on, n.level, n.imported, n.kind, array_send(n.inputs), n.lineage_id, n.at,
		n.name, n.agent_id, n.session_id, n.user_id, n.decision, n.channel, n.recipient, n.callee_session `
	nodesReached = selectNodes + `FROM reached, LATERAL (SELECT * FROM lineage_nodes WHERE key = reached.key OFFSET 0) n LIMIT $2`

	nodesByKey     = selectNodes + `FROM lineage_nodes n WHERE key = ANY($1::uuid[])`
	nodesByIndex   = selectNodes + `FROM lineage_nodes n WHERE idx = ANY($1::bigint[]) ORDER BY idx`
	nodesOfSession = selectNodes + `FROM lineage_nodes n WHERE idx = ANY($1::bigint[]) OR enters = $2 ORDER BY idx DESC LIMIT $3`

	// The refused hand-overs to an agent that their session is reported to have called without permission.
	nodesSuspected = selectNodes + `FROM lineage_nodes n WHERE idx = ANY(ARRAY(
		SELECT task.idx FROM entries e, LATERAL (SELECT idx FROM lineage_nodes
			WHERE session_id = e.session_id AND callee_session <> '' AND recipient = e.tool AND enters IS NULL OFFSET 0) task
		WHERE e.kind = 'unpermitted')) ORDER BY idx`

	nodeDescendants = `WITH RECURSIVE reached(key) AS (
		SELECT node FROM lineage_links WHERE input = ANY($1::uuid[])
		UNION
		SELECT l.node FROM reached, LATERAL (SELECT node FROM lineage_links WHERE input = reached.key OFFSET 0) l
	) ` + nodesReached

	nodeAncestry = `WITH RECURSIVE reached(key) AS (
		SELECT unnest($1::uuid[])
		UNION
		SELECT unnest((SELECT inputs FROM lineage_nodes WHERE key = reached.key)) FROM reached
	) ` + nodesReached

	nodesWithin = selectNodes + `FROM unnest($1::uuid[], $2::bigint[], $3::bigint[]) span (session, after, before),
		LATERAL (SELECT * FROM lineage_nodes WHERE %s = span.session AND idx > span.after AND idx < span.before
		         ORDER BY idx %s LIMIT $4) n LIMIT $4`
)

// reader reads lineage for one trace.
func (s *Store) reader(ctx context.Context) lineage.Reader {
	return lineage.Reader{
		Descendants: func(keys []lineage.Key, limit int) ([]*lineage.Node, error) {
			return s.readNodes(ctx, nodeDescendants, keys, limit)
		},
		Ancestry: func(keys []lineage.Key, limit int) ([]*lineage.Node, error) {
			return s.readNodes(ctx, nodeAncestry, keys, limit)
		},
		Within: func(way lineage.Direction, spans []lineage.Span, limit int) ([]*lineage.Node, error) {
			query := fmt.Sprintf(nodesWithin, "draws_on", "ASC")
			if way == lineage.Backward {
				query = fmt.Sprintf(nodesWithin, "enters", "DESC")
			}
			return s.readNodes(ctx, query,
				database.ColumnOf(spans, func(span *lineage.Span) lineage.Key { return span.Session }),
				database.ColumnOf(spans, func(span *lineage.Span) int64 { return span.After }),
				database.ColumnOf(spans, func(span *lineage.Span) int64 { return span.Before }), limit)
		},
		InputIDs: func(nodes []*lineage.Node) (map[lineage.Key]string, error) {
			lists, err := db.New(s.conn).LineageInputIDs(ctx, database.ColumnOf(nodes, func(n **lineage.Node) int64 { return (*n).Index }))
			ids := map[lineage.Key]string{}
			for _, list := range lists {
				for id := range strings.SplitSeq(list, "\n") {
					ids[s.graph.Key(id)] = id
				}
			}
			return ids, err
		},
	}
}

// sourceReader is reader for a backward trace. The model may have read the result of a call
// that nobody reported, so such a call is among the sources too. So is a task that was handed over without permission.
func (s *Store) sourceReader(ctx context.Context) lineage.Reader {
	read := s.reader(ctx)
	reported := read.Within
	suspected := sync.OnceValues(func() ([]*lineage.Node, error) { return s.readNodes(ctx, nodesSuspected) })
	read.Within = func(way lineage.Direction, spans []lineage.Span, limit int) ([]*lineage.Node, error) {
		nodes, err := reported(way, spans, limit)
		tasks, tasksErr := suspected()
		if err := errors.Join(err, tasksErr); err != nil {
			return nil, err
		}
		wanted := db.UnansweredCallsParams{Most: int64(limit - len(nodes))}
		for _, span := range spans {
			for _, task := range span.Among(tasks) {
				if task.Enters == span.Session {
					nodes = append(nodes, task)
				}
			}
			wanted.Sessions, wanted.After, wanted.Before = append(wanted.Sessions, span.Session), append(wanted.After, span.After), append(wanted.Before, span.Before)
		}
		indexes, err := db.New(s.conn).UnansweredCalls(ctx, wanted)
		if err != nil || indexes == nil {
			return nodes, err
		}
		calls, err := s.nodesOfEntries(ctx, indexes)
		// One that has been purged just now no longer says which session it was in.
		return append(nodes, slices.DeleteFunc(calls, func(n *lineage.Node) bool { return n.Status == lineage.Expired })...), err
	}
	return read
}

// readNodes lets a refused hand-over lead into its callee's session if the agent has since reported that it ran.
func (s *Store) readNodes(ctx context.Context, query string, args ...any) ([]*lineage.Node, error) {
	nodes, err := s.queryNodes(ctx, query, args...)
	byCall, sessions := map[int64]*lineage.Node{}, map[string]bool{}
	for _, n := range nodes {
		if n.Refused() {
			byCall[n.Index-1], sessions[n.SessionID] = n, true // the gate writes a call's lineage right after its record
		}
	}
	if err != nil || len(byCall) == 0 {
		return nodes, err
	}
	bodies, err := db.New(s.conn).UnpermittedAfter(ctx, slices.Min(slices.Collect(maps.Keys(byCall))), slices.Collect(maps.Keys(sessions)))
	for _, body := range bodies {
		if call, ok := ledger.EntryNamedBy(ledger.KindUnpermitted, ledger.RecordOf(body)); ok && byCall[call] != nil {
			byCall[call].Override(func(callee lineage.Session) lineage.Key { return s.graph.SessionKey(callee) })
		}
	}
	return nodes, err
}

func (s *Store) queryNodes(ctx context.Context, query string, args ...any) (nodes []*lineage.Node, err error) {
	pool, pooled := s.conn.(*pgxpool.Pool)
	if !pooled { // a transaction has its own way to plan
		rows, _ := s.conn.Query(ctx, query, args...)
		return scanNodes(rows)
	}
	batch := &pgx.Batch{}
	batch.Queue(database.PlanOnce) // a batch is one transaction
	batch.Queue(planForChains)
	batch.Queue(query, args...).Query(func(rows pgx.Rows) error {
		nodes, err = scanNodes(rows)
		return err
	})
	if err := pool.SendBatch(ctx, batch).Close(); err != nil {
		return nil, fmt.Errorf("read lineage: %w", err)
	}
	return nodes, nil
}

func scanNodes(rows pgx.Rows) (nodes []*lineage.Node, err error) {
	var (
		n                    lineage.Node
		key, enters, drawsOn pgtype.UUID
		level                int16
		kind, decision       string
		inputs               pgtype.DriverBytes
		at                   pgtype.Timestamptz
	)
	_, err = pgx.ForEachRow(rows, []any{
		&n.Index, &key, &enters, &drawsOn, &level, &n.Imported, &kind, &inputs, &n.ID, &at,
		&n.Name, &n.AgentID, &n.SessionID, &n.UserID, &decision, &n.Channel, &n.Recipient, &n.CalleeSessionID,
	}, func() error {
		node := n
		node.Key, node.Enters, node.DrawsOn, node.Inputs = key.Bytes, enters.Bytes, drawsOn.Bytes, unpackKeys(inputs)
		node.OwnLevel, node.Kind, node.Decision = audit.Level(level), lineage.Kind(kind), audit.Decision(decision)
		if node.At = canon.At(at.Time); !at.Valid {
			node.Status = lineage.Expired
		}
		nodes = append(nodes, &node)
		return nil
	})
	return nodes, err
}

// unpackKeys reads a uuid[] in PostgreSQL's binary form, which is several times quicker than pgx's general array decoder.
func unpackKeys(array []byte) (keys []lineage.Key) {
	const header, length = 20, 4
	for rest := array[min(header, len(array)):]; len(rest) >= length+len(lineage.Key{}); rest = rest[length+len(lineage.Key{}):] {
		keys = append(keys, lineage.Key(rest[length:]))
	}
	return keys
}
