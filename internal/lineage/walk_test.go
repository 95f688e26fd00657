package lineage

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/countersign-desk/countersign/internal/audit"
)

// tape is a graph in memory. Node i has the index i+1 and the id "n<i>".
type tape []Node

func keyOf(i int) Key { return Key{1, byte(i), byte(i >> 8)} }

func (l *tape) add(n Node) {
	n.Key, n.ID, n.Index = keyOf(len(*l)), fmt.Sprint("n", len(*l)), int64(len(*l)+1)
	*l = append(*l, n)
}

func (l tape) where(limit int, holds func(Node) bool) (nodes []*Node, err error) {
	for _, n := range l {
		if holds(n) && len(nodes) < limit {
			nodes = append(nodes, &n)
		}
	}
	return nodes, nil
}

// closure grows keys by every edge until nothing changes.
func closure[K comparable](edges [][2]K, way Direction, keys ...K) map[K]bool {
	reached := map[K]bool{}
	for _, key := range keys {
		reached[key] = true
	}
	for size := -1; size != len(reached); {
		size = len(reached)
		for _, e := range edges {
			if way == Backward {
				e[0], e[1] = e[1], e[0]
			}
			if reached[e[0]] {
				reached[e[1]] = true
			}
		}
	}
	return reached
}

func (l tape) named() (edges [][2]Key) {
	for _, n := range l {
		for _, input := range n.Inputs {
			edges = append(edges, [2]Key{input, n.Key})
		}
	}
	return edges
}

// inferred spells out every inferred edge, the slow way.
func (l tape) inferred() (edges [][2]Key) {
	for i, output := range l {
		for _, read := range slices.Backward(l[:i]) {
			if output.DrawsOn == (Key{}) || output.Kind == Reset || read.Kind == Reset && read.Enters == output.DrawsOn {
				break
			}
			if read.Enters == output.DrawsOn {
				edges = append(edges, [2]Key{read.Key, output.Key})
			}
		}
	}
	return edges
}

func (l tape) reader() Reader {
	linked := func(way Direction) func([]Key, int) ([]*Node, error) {
		return func(keys []Key, limit int) ([]*Node, error) {
			reached := closure(l.named(), way, keys...)
			return l.where(limit, func(n Node) bool { return reached[n.Key] })
		}
	}
	return Reader{
		Descendants: linked(Forward),
		Ancestry:    linked(Backward),
		Within: func(way Direction, spans []Span, limit int) ([]*Node, error) {
			return l.where(limit, func(n Node) bool {
				session := map[Direction]Key{Forward: n.DrawsOn, Backward: n.Enters}[way]
				return slices.ContainsFunc(spans, func(s Span) bool { return s.Session == session && s.After < n.Index && n.Index < s.Before })
			})
		},
	}
}

func randomLedger(t *rapid.T) (l tape) {
	size := rapid.IntRange(1, 25).Draw(t, "size")
	session := rapid.SampledFrom([]Key{{2}, {3}, {4}})
	for range size {
		n := Node{Kind: rapid.SampledFrom([]Kind{Read, Read, Output, Output, Delegation, Derived, Derived, Reset}).Draw(t, "kind")}
		n.OwnLevel = audit.Level(rapid.Int16Range(0, 3).Draw(t, "level"))
		n.Enters, n.DrawsOn = session.Draw(t, "enters"), session.Draw(t, "draws on")
		switch n.Kind {
		case Read:
			n.DrawsOn = Key{}
		case Output:
			n.Enters = Key{}
		case Reset:
			n.DrawsOn = n.Enters
		case Derived:
			n.DrawsOn = Key{}
			for _, i := range rapid.SliceOfNDistinct(rapid.IntRange(0, size-1), 1, 3, rapid.ID).Draw(t, "inputs") {
				n.Inputs = append(n.Inputs, keyOf(i))
			}
		default:
		}
		l.add(n)
	}
	return l
}

func TestFollowAgreesWithSpellingOutEveryEdge(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := randomLedger(t)
		root, way := rapid.SampledFrom(l).Draw(t, "root"), rapid.SampledFrom([]Direction{Forward, Backward}).Draw(t, "way")
		trace, err := Follow(way, l.reader(), MaxNodes, &root)
		if err != nil || trace.Truncated || trace.Nodes[0].ID != root.ID {
			t.Fatalf("got %+v, %v", trace, err)
		}
		all := slices.Concat(l.named(), l.inferred())
		want, got, keys := closure(all, way, root.Key), map[Key]bool{}, map[string]Key{}
		for _, n := range trace.Nodes {
			got[n.Key], keys[n.ID] = true, n.Key
			if highest := l.highestBehind(n.Key); *n.Level != highest {
				t.Fatalf("%s is %s, want %s", n.ID, n.Level, highest)
			}
		}
		all = slices.DeleteFunc(all, func(e [2]Key) bool { return !want[e[0]] || !want[e[1]] })
		if !maps.Equal(got, want) || len(trace.Nodes) != len(want) || len(trace.Edges) != len(all) {
			t.Fatalf("got %d nodes and edges %v, want %d nodes and %d edges", len(trace.Nodes), trace.Edges, len(want), len(all))
		}
		for _, e := range trace.Edges {
			if !slices.Contains(all, [2]Key{keys[e.From], keys[e.To]}) {
				t.Fatalf("the edge %v is not there", e)
			}
		}
	})
}

func (l tape) highestBehind(key Key) (level audit.Level) {
	behind := closure(l.named(), Backward, key)
	for _, n := range l {
		if behind[n.Key] {
			level = max(level, n.OwnLevel)
		}
	}
	return level
}

func TestExplainEndsWhereTheLevelWasGiven(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := randomLedger(t)
		root := rapid.SampledFrom(l).Draw(t, "root")
		trace, err := Explain(l.reader(), MaxNodes, &root)
		if err != nil || len(trace.Edges) != len(trace.Nodes)-1 {
			t.Fatalf("got %+v, %v", trace, err)
		}
		if origin := trace.Origin(); origin.OwnLevel != l.highestBehind(root.Key) {
			t.Fatalf("%s was given %s, and cannot explain %s", origin.ID, origin.OwnLevel, root.Level)
		}
	})
}

func TestLongSessionHasEdgesInProportion(t *testing.T) {
	var l tape
	for range 2500 {
		l.add(Node{Kind: Read, Enters: Key{2}})
		l.add(Node{Kind: Output, DrawsOn: Key{2}})
	}
	reads, _ := l.where(len(l), func(n Node) bool { return n.Kind == Read })
	trace, err := FollowRecord("c-1", l.reader(), MaxNodes, reads)
	if err != nil || len(trace.Nodes) != len(l)+1 || len(trace.Edges) != len(l) || !trace.Thinned {
		t.Fatalf("got %d nodes and %d edges, %v", len(trace.Nodes), len(trace.Edges), err)
	}
}
