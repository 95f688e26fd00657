package lineage

import (
	"cmp"
	"maps"
	"slices"

	"github.com/countersign-desk/countersign/internal/audit"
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

// LoggedSessions returns the ids of the sessions in which the trace has imported nodes.
func (t *Trace) LoggedSessions() []string {
	ids := map[string]bool{}
	for _, n := range t.Nodes {
		if n.Imported && n.SessionID != "" {
			ids[n.SessionID] = true
		}
	}
	return slices.Sorted(maps.Keys(ids))
}

// AddLogged extends the trace, up to limit nodes, by what the imported records of its sessions show:
// going forward the outputs that came after its nodes, and going backward the reads before them.
func (t *Trace) AddLogged(way Direction, logged []*Node, limit int) {
	byIndex, byID, own := map[int64]*Node{}, map[string][]*Node{}, map[*Node]bool{}
	for _, n := range t.Nodes {
		if n.Imported && n.SessionID != "" {
			byIndex[n.Index], byID[n.SessionID], own[n] = n, append(byID[n.SessionID], n), true
		}
	}
	for _, n := range logged {
		if known := byIndex[n.Index]; known != nil {
			known.Kind = n.Kind
		} else {
			byID[n.SessionID] = append(byID[n.SessionID], n)
		}
	}
	in := maps.Clone(own)
	var stretches []*stretch
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		for _, nodes := range timelinesOf(byID[id]) {
			stretches = append(stretches, t.takeLogged(way, nodes, own, in, limit))
		}
	}
	t.link(stretches)
	t.Sessions = sessionsOf(t.Nodes)
}

// timelinesOf puts the nodes of one session id in the order of time, apart for each agent and between
// each two resets. Where some name no agent, nothing tells the agents' sessions apart.
func timelinesOf(nodes []*Node) (timelines [][]*Node) {
	merged := slices.ContainsFunc(nodes, func(n *Node) bool { return n.AgentID == "" })
	agent := func(n *Node) string {
		if merged {
			return ""
		}
		return n.AgentID
	}
	slices.SortFunc(nodes, func(a, b *Node) int {
		return cmp.Or(cmp.Compare(agent(a), agent(b)), a.At.Compare(b.At.Time), cmp.Compare(a.Index, b.Index))
	})
	for i, n := range nodes {
		if i == 0 || n.Kind == Reset || agent(n) != agent(nodes[i-1]) {
			timelines = append(timelines, nil)
		}
		timelines[len(timelines)-1] = append(timelines[len(timelines)-1], n)
	}
	return timelines
}

// takeLogged adds what lies beyond the trace's own nodes in a timeline, and returns all of it that is in the trace.
func (t *Trace) takeLogged(way Direction, nodes []*Node, own, in map[*Node]bool, limit int) *stretch {
	sends := func(n *Node) bool { return n.Kind == Output || n.Kind == Delegation }
	holds := func(n *Node) bool {
		return n.Kind == Read || n.Kind == Derived || n.Kind == Call && n.Decision.Permits()
	}
	s := &stretch{
		drawsOn: func(n *Node) bool { return sends(n) || way == Backward && own[n] && n.Kind == Call },
		enters:  func(n *Node) bool { return holds(n) || way == Forward && own[n] },
	}
	order, wanted, leadsOn := slices.All(nodes), sends, s.enters
	if way == Backward {
		order, wanted, leadsOn = slices.Backward(nodes), holds, s.drawsOn
	}
	reached := false
	for _, n := range order {
		switch {
		case own[n]:
			reached = reached || leadsOn(n)
		case !reached || !wanted(n):
		case len(t.Nodes) >= limit:
			t.Truncated = true
		default:
			t.Nodes, in[n] = append(t.Nodes, n), true
		}
	}
	s.nodes = slices.DeleteFunc(nodes, func(n *Node) bool { return !in[n] })
	return s
}
