package views

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/lineage"
)

// The drawing's measures, in pixels, and the most boxes that it has each way.
const (
	boxWidth, boxHeight = 198, 80
	boxGapX, boxGapY    = 44, 12
	drawingMargin       = 4
	drawnColumns        = 6
	drawnRows           = 12
	// A column with more nodes than this shows alike nodes of one session as one box.
	looseRows = 6
)

// traceDrawing is a trace laid out in columns, with data moving from left to right.
type traceDrawing struct {
	width, height int
	boxes         []*traceBox
	arrows        []traceArrow
	grouped       bool
}

// traceBox stands for one node, or for several.
type traceBox struct {
	nodes   []*lineage.Node
	x, y    int
	isStart bool
	isRest  bool // whatever found no room in its column
}

type traceArrow struct {
	from, to *traceBox
	inferred bool
}

// drawTrace lays out a trace. hasStart says that its first node is what was asked about.
func drawTrace(t *lineage.Trace, forward, hasStart bool) traceDrawing {
	columns := traceColumns(t, forward, hasStart)
	d, boxOf := traceDrawing{}, map[string]*traceBox{}
	inputs := map[string][]string{}
	for _, e := range t.Edges {
		inputs[e.To] = append(inputs[e.To], e.From)
	}
	for i, nodes := range columns {
		boxes := groupColumn(nodes)
		for _, box := range boxes {
			box.x, box.y = drawingMargin+i*(boxWidth+boxGapX), box.levelWith(inputs, boxOf)
		}
		d.stack(boxes)
		for _, box := range boxes {
			d.grouped = d.grouped || len(box.nodes) > 1
			for _, n := range box.nodes {
				boxOf[n.ID] = box
			}
		}
	}
	if hasStart {
		start := boxOf[t.Nodes[0].ID]
		start.isStart = len(start.nodes) == 1
		if len(columns[(start.x-drawingMargin)/(boxWidth+boxGapX)]) == 1 {
			start.y = (d.height - boxHeight) / 2
		}
	}
	drawn := map[traceArrow]bool{}
	for _, e := range t.Edges {
		if arrow := (traceArrow{boxOf[e.From], boxOf[e.To], e.Inferred}); arrow.from != arrow.to && !drawn[arrow] {
			drawn[arrow], d.arrows = true, append(d.arrows, arrow)
		}
	}
	return d
}

// traceColumns puts each node right of its inputs, as far as cycles and the drawing's width allow.
func traceColumns(t *lineage.Trace, forward, hasStart bool) [][]*lineage.Node {
	next, waiting, depth := map[string][]string{}, map[string]int{}, map[string]int{}
	for _, e := range t.Edges {
		near, far := e.From, e.To
		if !forward && hasStart {
			near, far = far, near
		}
		if near != far {
			next[near] = append(next[near], far)
			waiting[far]++
		}
	}
	placed := map[string]bool{}
	place := func(id string) {
		for queue := []string{id}; len(queue) > 0; queue = queue[1:] {
			placed[queue[0]] = true
			for _, far := range next[queue[0]] {
				if placed[far] {
					continue
				}
				depth[far] = max(depth[far], depth[queue[0]]+1)
				if waiting[far]--; waiting[far] == 0 {
					queue = append(queue, far)
				}
			}
		}
	}
	for _, breakCycles := range []bool{false, true} {
		for _, n := range t.Nodes {
			if !placed[n.ID] && (breakCycles || waiting[n.ID] == 0) {
				place(n.ID)
			}
		}
	}
	columns := make([][]*lineage.Node, drawnColumns)
	for _, n := range t.Nodes {
		i := min(depth[n.ID], drawnColumns-1)
		columns[i] = append(columns[i], n)
	}
	columns = slices.DeleteFunc(columns, func(nodes []*lineage.Node) bool { return len(nodes) == 0 })
	if !forward && hasStart {
		slices.Reverse(columns)
	}
	return columns
}

func groupColumn(nodes []*lineage.Node) (boxes []*traceBox) {
	type likeness struct {
		agent, session string
		kind           lineage.Kind
		status         lineage.Status
		decision       audit.Decision
		outcome        string
	}
	alike := map[likeness]*traceBox{}
	for _, n := range nodes {
		key := likeness{n.AgentID, n.SessionID, n.Kind, n.Status, n.Decision, ""}
		if n.Fate != nil && !n.Decision.Permits() {
			key.outcome = strings.Join(n.Fate.Words(), " ")
		}
		if n.Kind == lineage.Call || n.Kind == lineage.Read {
			key.kind = lineage.Read
			if n.Decision != audit.Block {
				key.decision = ""
			}
		}
		if alike[key] == nil || len(nodes) <= looseRows {
			alike[key] = &traceBox{}
			boxes = append(boxes, alike[key])
		}
		alike[key].nodes = append(alike[key].nodes, n)
	}
	if len(boxes) <= drawnRows {
		return boxes
	}
	rest := &traceBox{isRest: true}
	for _, box := range boxes[drawnRows-1:] {
		rest.nodes = append(rest.nodes, box.nodes...)
	}
	return append(boxes[:drawnRows-1], rest)
}

// levelWith returns the height of the box's inputs, so that arrows run straight where they can.
func (b *traceBox) levelWith(inputs map[string][]string, boxOf map[string]*traceBox) int {
	sum, count := 0, 0
	for _, n := range b.nodes {
		for _, id := range inputs[n.ID] {
			if input := boxOf[id]; input != nil {
				sum, count = sum+input.y, count+1
			}
		}
	}
	return sum / max(count, 1)
}

// stack moves the boxes of one column down until none overlap, and adds them to the drawing.
func (d *traceDrawing) stack(boxes []*traceBox) {
	slices.SortStableFunc(boxes, func(a, b *traceBox) int { return cmp.Compare(a.y, b.y) })
	free := drawingMargin
	for _, box := range boxes {
		box.y = max(box.y, free)
		free = box.y + boxHeight + boxGapY
		d.width, d.height = max(d.width, box.x+boxWidth+drawingMargin), max(d.height, box.y+boxHeight+drawingMargin)
	}
	d.boxes = append(d.boxes, boxes...)
}

func (a traceArrow) path() string {
	x1, y1, x2, y2 := a.from.x+boxWidth, a.from.y+boxHeight/2, a.to.x-2, a.to.y+boxHeight/2
	if a.to.x <= a.from.x { // round a cycle: lower, so that it does not lie on the arrow that goes the other way
		x1, y1, x2, y2 = a.from.x, y1+boxHeight/4, a.to.x+boxWidth+2, y2+boxHeight/4
	}
	middle := (x1 + x2) / 2
	return fmt.Sprintf("M%d %d C%d %d %d %d %d %d", x1, y1, middle, y1, middle, y2, x2, y2)
}
