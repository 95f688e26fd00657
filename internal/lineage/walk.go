package lineage

import (
	"cmp"
	"maps"
	"slices"
)

// maxHops bounds how often a trace passes from one session to the next.
const maxHops = 1000

// NoLimit lets a walk go on to its end, through any number of sessions.
const NoLimit = 1 << 40

// Direction is the way that a trace goes, as the sign of a step through the ledger.
type Direction int64

// The two directions.
const (
	Forward  Direction = 1
	Backward Direction = -1
)

// Span is a part of one session: the ledger's entries after After and before Before.
type Span struct {
	Session       Key
	After, Before int64
}

// Among returns those of nodes, which are in the order of their indexes, that lie in the span.
func (s Span) Among(nodes []*Node) []*Node {
	place := func(index int64) int {
		i, _ := slices.BinarySearchFunc(nodes, index, func(n *Node, index int64) int { return cmp.Compare(n.Index, index) })
		return i
	}
	return nodes[place(s.After+1):place(s.Before)]
}

// Reader reads the stored graph. Each function returns at most limit nodes.
type Reader struct {
	// Descendants returns what derives from keys by named links, at any distance.
	Descendants func(keys []Key, limit int) ([]*Node, error)
	// Ancestry returns the nodes of keys, and what they derive from by named links.
	Ancestry func(keys []Key, limit int) ([]*Node, error)
	// Within returns the resets of spans and, going forward, the nodes that draw on
	// them or, going backward, those that enter them.
	Within func(way Direction, spans []Span, limit int) ([]*Node, error)
	// InputIDs returns the lineage ids that nodes name as inputs.
	InputIDs func(nodes []*Node) (map[Key]string, error)
}

// walk gathers the nodes of a trace. It visits each once, so cycles and diamonds cost nothing.
type walk struct {
	way       Direction
	read      Reader
	limit     int
	nodes     []*Node
	byKey     map[Key]*Node
	sessions  map[Key]*timeline
	truncated bool
}

// timeline is what has been read of one session, in the order of the walk.
type timeline struct {
	start, loaded int64 // it is wanted beyond start, and has been read beyond loaded
	steps         []step
}

type step struct {
	*Node
	passed bool
}

func newWalk(way Direction, read Reader, limit int, roots []*Node) (*walk, error) {
	w := &walk{way: way, read: read, limit: limit, byKey: map[Key]*Node{}, sessions: map[Key]*timeline{}}
	w.add(roots...)
	for done, hops := 0, 0; done < len(w.nodes) && !w.truncated; hops++ {
		if err := w.followLinks(w.nodes[done:]); err != nil {
			return nil, err
		}
		linked := w.nodes[done:]
		done = len(w.nodes)
		if err := w.followSessions(linked); err != nil {
			return nil, err
		}
		w.truncated = w.truncated || hops == maxHops && limit != NoLimit
	}
	return w, nil
}

func (w *walk) add(nodes ...*Node) {
	if len(nodes) > 2*len(w.byKey) { // one allocation in place of many doublings
		larger := make(map[Key]*Node, len(w.byKey)+len(nodes))
		maps.Copy(larger, w.byKey)
		w.byKey, w.nodes = larger, slices.Grow(w.nodes, len(nodes))
	}
	for _, n := range nodes {
		switch {
		case w.byKey[n.Key] != nil:
		case len(w.nodes) == w.limit:
			w.truncated = true
		default:
			w.nodes = append(w.nodes, n)
			if n.Key != (Key{}) {
				w.byKey[n.Key] = n
			}
		}
	}
}

func (w *walk) followLinks(from []*Node) error {
	keys, follow := w.absentInputs(from), w.read.Ancestry
	if w.way == Forward {
		keys, follow = nil, w.read.Descendants
		for _, n := range from {
			keys = append(keys, n.Key)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	found, err := follow(keys, w.limit+1)
	w.truncated = w.truncated || len(found) > w.limit
	w.add(found...)
	return err
}

func (w *walk) absentInputs(of []*Node) (keys []Key) {
	for _, n := range of {
		for _, key := range n.Inputs {
			if w.byKey[key] == nil {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// onward returns the session through which the walk goes on from n, and n's place in the order of the walk.
func (w *walk) onward(n *Node) (session Key, place int64) {
	switch {
	case n.Kind == Reset:
	case w.way == Forward:
		session = n.Enters
	default:
		session = n.DrawsOn
	}
	return session, n.Index * int64(w.way)
}

func (w *walk) followSessions(from []*Node) error {
	if err := w.loadSessions(from); err != nil {
		return err
	}
	for _, n := range from {
		for steps := w.beyond(n); len(steps) > 0 && !steps[0].passed && steps[0].Kind != Reset; steps = steps[1:] {
			steps[0].passed = true
			w.add(steps[0].Node)
		}
	}
	return nil
}

// beyond returns the steps of the session that n leads into, from n on.
func (w *walk) beyond(n *Node) []step {
	session, place := w.onward(n)
	line := w.sessions[session]
	if line == nil {
		return nil
	}
	i, _ := slices.BinarySearchFunc(line.steps, place+1, func(s step, place int64) int { return cmp.Compare(s.Index*int64(w.way), place) })
	return line.steps[i:]
}

// loadSessions reads the parts of sessions that nodes lead into and that have not been read yet.
func (w *walk) loadSessions(from []*Node) error {
	const end = 1 << 62
	wanted := map[Key]*timeline{}
	for _, n := range from {
		session, place := w.onward(n)
		if session == (Key{}) {
			continue
		}
		if w.sessions[session] == nil {
			w.sessions[session] = &timeline{start: end, loaded: end}
		}
		if line := w.sessions[session]; place < line.start {
			line.start, wanted[session] = place, line
		}
	}
	var spans []Span
	for session, line := range wanted {
		span := Span{session, line.start, line.loaded + 1}
		if w.way == Backward {
			span.After, span.Before = -span.Before, -span.After
		}
		spans, line.loaded = append(spans, span), line.start
	}
	if len(spans) == 0 {
		return nil
	}
	// Nodes past a reset are read too, so leave room for them.
	room := max(2*w.limit, 10_000)
	found, err := w.read.Within(w.way, spans, room)
	w.truncated = w.truncated || len(found) >= room
	for _, n := range found {
		line := wanted[n.DrawsOn]
		if w.way == Backward {
			line = wanted[n.Enters]
		}
		line.steps = append(line.steps, step{Node: n})
	}
	for _, line := range wanted {
		slices.SortFunc(line.steps, func(a, b step) int { return cmp.Compare(a.Index, b.Index) * int(w.way) })
	}
	return err
}
