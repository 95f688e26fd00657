package lineage

import (
	"cmp"
	"encoding/hex"
	"slices"

	"github.com/countersign-desk/countersign/internal/audit"
)

// Follow traces from roots, through named links and sessions, up to limit nodes.
func Follow(way Direction, read Reader, limit int, roots ...*Node) (Trace, error) {
	w, err := newWalk(way, read, limit, roots)
	if err != nil {
		return Trace{}, err
	}
	if err := w.complete(); err != nil {
		return Trace{}, err
	}
	slices.SortStableFunc(w.nodes[min(1, len(w.nodes)):], func(a, b *Node) int { return cmp.Compare(a.Index, b.Index) })
	t := Trace{Nodes: w.nodes, Truncated: w.truncated, Sessions: sessionsOf(w.nodes)}
	t.Edges = make([]Edge, 0, len(w.nodes))
	for _, n := range w.nodes {
		for _, child := range n.children {
			if !child.hidden {
				t.Edges = append(t.Edges, Edge{From: n.ID, To: child.ID})
			}
		}
	}
	t.link(w.stretches())
	return t, nil
}

// FollowRecord traces forward from a record id, given the distinct nodes that name it.
func FollowRecord(recordID string, read Reader, limit int, naming []*Node) (Trace, error) {
	enterSessions(naming)
	record := &Node{ID: syntheticPrefix + "record", Kind: RecordNode, Name: recordID}
	t, err := Follow(Forward, read, limit, append([]*Node{record}, naming...)...)
	for _, n := range naming[:min(len(naming), limit-1)] {
		t.Edges = append(t.Edges, Edge{From: record.ID, To: n.ID})
	}
	return t, err
}

func enterSessions(naming []*Node) {
	for _, n := range naming {
		// Whoever put the id into an output knew it, whether or not a read of it was reported.
		n.Enters = cmp.Or(n.Enters, n.DrawsOn)
	}
}

// Reach is the walk of FollowRecord without its edges and levels. It can take up an earlier
// walk, from the nodes that have since come to derive from it, and its limit may be NoLimit.
func Reach(read Reader, limit int, naming, derived []*Node) (Trace, error) {
	enterSessions(naming)
	w, err := newWalk(Forward, read, limit, slices.Concat(naming, derived))
	if err != nil {
		return Trace{}, err
	}
	return Trace{Nodes: w.nodes, Truncated: w.truncated, Sessions: sessionsOf(w.nodes)}, nil
}

// complete adds the inputs that have not arrived, names the nodes that have no row to say their id, and settles levels.
func (w *walk) complete() error {
	absent := w.absentInputs(w.nodes)
	var outside []*Node // ancestors that a forward trace does not show, but that bear on its levels
	switch {
	case len(absent) == 0:
	case w.way == Forward:
		var err error
		if outside, err = w.read.Ancestry(absent, MaxNodes); err != nil {
			return err
		}
	case !w.truncated:
		for _, key := range absent {
			w.add(&Node{Key: key, Status: Unknown})
		}
	}
	all, hidden := slices.Clip(w.nodes), map[Key]*Node{}
	for _, n := range outside {
		if w.byKey[n.Key] == nil {
			all, hidden[n.Key], n.hidden = append(all, n), n, true
		}
	}
	settleLevels(all, w.byKey, hidden)
	return w.nameNodes()
}

func (w *walk) nameNodes() (err error) {
	var naming []*Node
	for _, n := range w.nodes {
		if n.ID == "" {
			naming = append(naming, n.children...)
		}
	}
	var ids map[Key]string
	if len(naming) > 0 {
		ids, err = w.read.InputIDs(naming)
	}
	for _, n := range w.nodes {
		switch {
		case n.ID != "":
		case n.Status == Unknown:
			n.ID = cmp.Or(ids[n.Key], syntheticPrefix+"unknown-"+hex.EncodeToString(n.Key[:8]))
		default:
			n.ID = cmp.Or(ids[n.Key], EntryID(n.Index))
		}
	}
	return err
}

// settleLevels raises each node to the highest level among its named inputs, at any distance.
func settleLevels(nodes []*Node, shown, outside map[Key]*Node) {
	for _, n := range nodes {
		n.level, n.levelBegan = n.OwnLevel, n
		if n.Key != (Key{}) && n.Status != Unknown {
			n.Level = &n.level
		}
		for _, key := range n.Inputs {
			if input := cmp.Or(shown[key], outside[key]); input != nil {
				input.children = append(input.children, n)
			}
		}
	}
	for level := audit.Restricted; level > audit.Public; level-- {
		queue := slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool { return n.level != level })
		for i := 0; i < len(queue); i++ {
			for _, child := range queue[i].children {
				if child.level < level {
					child.level, child.raisedBy, child.levelBegan = level, queue[i], queue[i].levelBegan
					queue = append(queue, child)
				}
			}
		}
	}
}

func sessionsOf(nodes []*Node) (sessions []Session) {
	seen := map[Session]bool{}
	for _, n := range nodes {
		here := []Session{{n.AgentID, n.SessionID}}
		if n.handsOver() {
			here = append(here, n.callee())
		}
		for _, s := range here {
			if s.SessionID != "" && !seen[s] {
				seen[s], sessions = true, append(sessions, s)
			}
		}
	}
	return sessions
}
