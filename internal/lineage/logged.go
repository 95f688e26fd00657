package lineage

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/ledger"
)

// Another system's audit records come without lineage and in any order. So a trace takes
// them for reads and outputs by their hooks, and links them by their own times.

// LoggedHooks are the hooks of the imported records that AddLogged can use.
var LoggedHooks = []audit.Hook{
	audit.PreContextInjection, audit.PreToolCall, audit.MCPToolCall, audit.PostToolResponse,
	audit.PreOutput, audit.AgentInvocation, audit.SessionReset,
}

// LoggedKind is what an imported audit record stands for.
func LoggedKind(hook audit.Hook, decision audit.Decision, channel string) Kind {
	switch {
	case hook == audit.PreOutput, hook.CallsTool() && channel != "":
		return Output
	case hook == audit.AgentInvocation:
		return Delegation
	case hook == audit.PostToolResponse, hook == audit.PreContextInjection && decision.Permits():
		return Read
	case hook == audit.SessionReset && decision.Permits():
		return Reset
	}
	return Call
}

// Handover is data that passed from one session to another: a task, or its answer.
type Handover struct{ From, To Session }

// HandoverIn returns the hand-over that the body of an imported audit record tells of, if any.
func HandoverIn(c ledger.Columns, body []byte) (_ Handover, ok bool) {
	answers := c.HookType == string(audit.PostToolResponse)
	if !answers && (c.HookType != string(audit.AgentInvocation) || !audit.Decision(c.Decision).Permits()) {
		return Handover{}, false
	}
	input := canon.Member(body, "record", "input")
	id := func(name string) string { return ledger.Column(canon.Text(canon.Member(input, name))) }
	own, callee := Session{c.AgentID, c.SessionID}, Session{AgentID: id("callee_agent_id")}
	if callee.AgentID == "" {
		return Handover{}, false
	}
	if callee.SessionID = cmp.Or(id("callee_session_id"), c.SessionID); answers {
		return Handover{From: callee, To: own}, true
	}
	return Handover{From: own, To: callee}, true
}

// Log is what other systems have recorded of some sessions.
type Log struct {
	Nodes     []*Node
	Handovers map[int64]Handover // by the index of their node
}

// LoggedSessions returns the ids of the sessions in which imported records can extend the trace.
func (t *Trace) LoggedSessions(way Direction) []string {
	ids := map[string]bool{}
	for _, n := range t.Nodes {
		if session := loggedStart(way, n); session.SessionID != "" {
			ids[session.SessionID] = true
		}
	}
	return slices.Sorted(maps.Keys(ids))
}

// loggedStart returns the session in whose log the trace goes on from one of its nodes, if there is one.
func loggedStart(way Direction, n *Node) Session {
	switch {
	case n.Imported:
		return Session{n.AgentID, n.SessionID}
	case way == Forward && n.handsOver():
		return n.callee()
	}
	return Session{}
}

// AddLogged extends the trace, up to limit nodes, by what a log shows:
// going forward the outputs that came after its nodes, and going backward the reads before them.
func (t *Trace) AddLogged(way Direction, log Log, limit int) error {
	moments := log.moments(way, t.Nodes)
	steps := stepsOf(moments)
	var roots []*Node
	for i, m := range moments {
		if m.traced {
			roots = append(roots, steps[i])
		}
	}
	w, err := newWalk(way, readerOf(way, steps), max(limit-len(t.Nodes), 0)+len(roots), roots)
	if err != nil {
		return err
	}
	added := w.nodes[len(roots):]
	slices.SortFunc(added, func(a, b *Node) int { return cmp.Compare(a.Index, b.Index) * int(way) })
	for _, step := range added {
		t.Nodes = append(t.Nodes, moments[step.Index].node)
	}
	t.link(w.stretches())
	t.Truncated, t.Sessions = t.Truncated || w.truncated, sessionsOf(t.Nodes)
	return nil
}

// moment is a node, with the session that it draws on and the one that it enters.
type moment struct {
	node *Node
	Handover
	traced bool // it is in the trace already
}

// moments returns the log's nodes, and those of a trace that lead into it, in the order of time.
func (l Log) moments(way Direction, traced []*Node) (all []moment) {
	traced = slices.DeleteFunc(slices.Clone(traced), func(n *Node) bool { return loggedStart(way, n).SessionID == "" })
	byIndex := map[int64]*Node{}
	for _, n := range traced {
		byIndex[n.Index] = n
	}
	for _, n := range l.Nodes {
		if known := byIndex[n.Index]; known != nil {
			known.Kind = n.Kind
		} else {
			all = append(all, l.momentOf(n))
		}
	}
	for _, n := range traced {
		m, start := moment{node: n}, loggedStart(way, n)
		if n.Imported {
			m = l.momentOf(n)
		}
		m.traced = true
		switch {
		case way == Backward && n.Kind == Call:
			m.From = start
		case way == Forward && m.To == Session{}: // whoever put an id into an output knew it
			m.To = start
		case way == Forward && m.To != start:
			all = append(all, moment{n, Handover{To: start}, true})
		}
		all = append(all, m)
	}
	slices.SortStableFunc(all, func(a, b moment) int {
		return cmp.Or(a.node.At.Compare(b.node.At.Time), cmp.Compare(a.node.Index, b.node.Index))
	})
	return all
}

func (l Log) momentOf(n *Node) moment {
	m, own := moment{node: n}, Session{n.AgentID, n.SessionID}
	switch h, handed := l.Handovers[n.Index]; {
	case handed:
		if m.Handover = h; n.Kind == Delegation {
			n.Recipient, n.CalleeSessionID = h.To.AgentID, h.To.SessionID
		}
	case n.Kind == Reset:
		m.From, m.To = own, own
	case n.Kind == Output, n.Kind == Delegation:
		m.From = own
	case n.Kind != Call || n.Decision.Permits():
		m.To = own
	}
	return m
}

// stepsOf gives a walk a node for each moment, with its place in time for its index.
func stepsOf(moments []moment) []*Node {
	numbered := func(n int) (key Key) {
		binary.AppendUvarint(key[:0], uint64(n)+1) //nolint:gosec // a count
		return key
	}
	merged := map[string]bool{} // where some name no agent, nothing tells the agents' sessions apart
	for _, m := range moments {
		merged[m.node.SessionID] = merged[m.node.SessionID] || m.node.AgentID == ""
	}
	keys := map[Session]Key{{}: {}}
	keyOf := func(s Session) Key {
		if merged[s.SessionID] {
			s.AgentID = ""
		}
		if _, known := keys[s]; !known {
			keys[s] = numbered(len(keys))
		}
		return keys[s]
	}
	steps := make([]*Node, len(moments))
	for i, m := range moments {
		steps[i] = &Node{ID: m.node.ID, Kind: m.node.Kind, Index: int64(i), Key: numbered(i), DrawsOn: keyOf(m.From), Enters: keyOf(m.To)}
	}
	return steps
}

// readerOf reads steps, which name no inputs.
func readerOf(way Direction, steps []*Node) Reader {
	bySession := map[Key][]*Node{}
	for _, n := range steps {
		session := n.DrawsOn
		if way == Backward {
			session = n.Enters
		}
		bySession[session] = append(bySession[session], n)
	}
	return Reader{
		Descendants: func([]Key, int) ([]*Node, error) { return nil, nil },
		Within: func(_ Direction, spans []Span, _ int) (found []*Node, _ error) {
			for _, span := range spans {
				found = append(found, span.Among(bySession[span.Session])...)
			}
			return found, nil
		},
	}
}
