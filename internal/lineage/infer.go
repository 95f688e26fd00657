package lineage

import (
	"cmp"
	"slices"
)

// Up to this many inferred edges, and two more for each node, a trace lists them all.
const denseEdges = 20_000

// stretch is the nodes of a trace that enter or draw on one session between two resets, in ledger order.
type stretch struct {
	nodes           []*Node
	drawsOn, enters func(*Node) bool
}

// link links each node that draws on a session to what had entered it.
func (t *Trace) link(stretches []*stretch) {
	pairs := 0
	for _, s := range stretches {
		s.each(func(_ *Node, reads []*Node, _ int) { pairs += len(reads) })
	}
	t.Thinned = t.Thinned || pairs > denseEdges+2*len(t.Nodes)
	for _, s := range stretches {
		s.each(func(output *Node, reads []*Node, linked int) {
			if t.Thinned && len(reads) > 0 {
				reads = reads[min(linked, len(reads)-1):]
			}
			for _, read := range reads {
				t.Edges = append(t.Edges, Edge{From: read.ID, To: output.ID, Inferred: true})
			}
		})
	}
}

// each visits the outputs, each with the reads before it, of which the first linked came before the last output too.
func (s *stretch) each(visit func(output *Node, reads []*Node, linked int)) {
	var reads []*Node
	linked := 0
	for _, n := range s.nodes {
		if s.drawsOn(n) {
			visit(n, reads, linked)
			linked = len(reads)
		}
		if s.enters(n) {
			reads = append(reads, n)
		}
	}
}

func (w *walk) stretches() (all []*stretch) {
	nodes := slices.DeleteFunc(slices.Clone(w.nodes), func(n *Node) bool { return n.Enters == Key{} && n.DrawsOn == Key{} })
	for _, line := range w.sessions {
		for _, s := range line.steps {
			if s.Kind == Reset {
				nodes = append(nodes, s.Node)
			}
		}
	}
	slices.SortFunc(nodes, func(a, b *Node) int { return cmp.Compare(a.Index, b.Index) })
	open := map[Key]*stretch{}
	for _, n := range nodes {
		for _, session := range slices.Compact([]Key{n.DrawsOn, n.Enters}) {
			switch {
			case n.Kind == Reset:
				delete(open, session)
			case w.sessions[session] == nil:
			case open[session] == nil:
				open[session] = &stretch{
					[]*Node{n}, func(n *Node) bool { return n.DrawsOn == session }, func(n *Node) bool { return n.Enters == session },
				}
				all = append(all, open[session])
			default:
				open[session].nodes = append(open[session].nodes, n)
			}
		}
	}
	return all
}
