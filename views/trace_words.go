package views

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/lineage"
	"github.com/countersign-desk/countersign/internal/search"
)

const traceRows = 100

// TracePage is a question about lineage and, once it has been asked, its answer.
type TracePage struct {
	Asks     lineage.Ask
	Form     Form
	Question lineage.Question
	Trace    *lineage.Trace
	Readings search.Filter
	Skip     int // rows of the table before this page
}

var traceQuestions = []struct {
	asks        lineage.Ask
	label, help string
}{
	{lineage.AskForward, "Where did it go?", "Give the id of a customer, a booking or any other record. You will see every session that touched it and every attempt to send it on, blocked ones too."},
	{lineage.AskBackward, "What fed it?", "Give the lineage id of an output, or the number of its ledger entry. You will see the sources that it was made from."},
	{lineage.AskClassification, "Why this level?", "Give a lineage id. You will see the input that raised its level, the rule, and who published that rule."},
}

// tabs keeps the node that is being looked at from one question to the next.
func (p TracePage) tabs() (tabs []Tab) {
	var lineageID string
	if p.hasStart() && p.Trace.Nodes[0].IsLineage() {
		lineageID = p.Trace.Nodes[0].ID
	}
	for _, q := range traceQuestions {
		tabs = append(tabs, Tab{Label: q.label, Href: tracePath(q.asks, lineageID), Current: q.asks == p.Asks})
	}
	return tabs
}

func (p TracePage) help() string {
	for _, q := range traceQuestions {
		if q.asks == p.Asks {
			return q.help
		}
	}
	return ""
}

func tracePath(asks lineage.Ask, lineageID string) string {
	return Link("/compliance/trace", "ask", string(asks), "lineage_id", lineageID)
}

// hasStart reports whether the trace begins with the one node that was asked about.
func (p TracePage) hasStart() bool { return p.Trace != nil && p.Question.Session.SessionID == "" }

func (p TracePage) foundNothing() bool {
	nodes := p.Trace.Nodes
	return !p.Trace.Truncated && (len(nodes) == 0 || len(nodes) == 1 && (nodes[0].Kind == lineage.RecordNode || nodes[0].Status == lineage.Unknown))
}

func (p TracePage) count(counts func(*lineage.Node) bool) (n int) {
	for _, node := range p.Trace.Nodes {
		if counts(node) {
			n++
		}
	}
	return n
}

func wasBlocked(n *lineage.Node) bool { return n.Decision == audit.Block && !n.RanAnyway() }

// fateIsGone reports whether an attempt was not permitted, and the records that would say what followed have been purged.
func fateIsGone(n *lineage.Node) bool {
	return n.Kind == lineage.Output && !n.Imported && n.Status == "" && !n.Decision.Permits() && n.Fate == nil
}

func isAbsent(n *lineage.Node) bool { return n.Status != "" }

// rows returns this page of the table, and the edges that lead into each of its nodes.
func (p TracePage) rows() (nodes []*lineage.Node, inputs map[string][]lineage.Edge) {
	nodes = p.Trace.Nodes[min(p.Skip, len(p.Trace.Nodes)):]
	nodes, inputs = nodes[:min(len(nodes), traceRows)], map[string][]lineage.Edge{}
	for _, n := range nodes {
		inputs[n.ID] = nil
	}
	for _, e := range p.Trace.Edges {
		if edges, shown := inputs[e.To]; shown {
			inputs[e.To] = append(edges, e)
		}
	}
	return nodes, inputs
}

// rowNumbers gives each node its number in the table, by which other rows refer to it.
func (p TracePage) rowNumbers() map[string]int {
	numbers := make(map[string]int, len(p.Trace.Nodes))
	for i, n := range p.Trace.Nodes {
		numbers[n.ID] = i + 1
	}
	return numbers
}

func inputWords(edges []lineage.Edge, numbers map[string]int) string {
	const most = 6
	var words []string
	for _, e := range edges[:min(len(edges), most)] {
		words = append(words, fmt.Sprint(numbers[e.From]))
	}
	text := strings.Join(words, ", ")
	if len(edges) > most {
		text += " and " + Count(len(edges)-most) + " more"
	}
	inferred := func(e lineage.Edge) bool { return e.Inferred }
	switch {
	case !slices.ContainsFunc(edges, inferred):
		return text
	case inferred(edges[0]):
		return text + " (inferred)"
	}
	return text + " (some inferred)"
}

// nodeWords says what happened at a node, and to what.
func nodeWords(n *lineage.Node) (what, name string) {
	if n.Status != "" {
		return Sentence(string(n.Status)), strings.TrimPrefix(n.ID, "#")
	}
	what, name = Sentence(string(n.Kind)), cmp.Or(n.Name, n.ID)
	if n.Imported && n.IsLineage() && n.Name != "" {
		name = n.ID + " (" + n.Name + ")" // the sender chose the id, so it means something to them
	}
	switch n.Kind {
	case lineage.Output:
		what, name = "Sent", cmp.Or(n.Channel, name)
		if n.Recipient != "" {
			name += " to " + n.Recipient
		}
	case lineage.Delegation:
		what, name = "Delegated", cmp.Or(n.Recipient, name)
	case lineage.Reset:
		name = "session"
	default:
	}
	switch {
	case n.Kind == lineage.Read:
	case n.RanAnyway() && n.Kind == lineage.Call:
		what = "Ran anyway"
	case n.RanAnyway():
		what += " anyway"
	case n.Decision == audit.Block:
		what = "Blocked " + string(n.Kind)
	case n.Decision == audit.RequireApproval:
		what = "Held " + string(n.Kind)
		if n.Fate != nil && n.Fate.Edited {
			what += ", as asked"
		} else if n.Fate != nil {
			what += ", " + strings.ToLower(Sentence(n.Fate.Outcome))
		}
	case n.Decision == audit.Confirm:
		what = "User asked about " + string(n.Kind)
	case n.Decision == audit.Redact:
		what += ", redacted"
	}
	return what, name
}

// lines returns a box's title, and under it what it is, its session and its level.
func (b *traceBox) lines() (string, []string) {
	first := b.nodes[0]
	if b.isRest {
		return Count(len(b.nodes)) + " more", []string{"They are in the table."}
	}
	title, detail := nodeWords(first)
	level, others := audit.Level(-1), map[string]bool{}
	for _, n := range b.nodes {
		if n.Level != nil {
			level = max(level, *n.Level)
		}
		what, name := nodeWords(n)
		if what != title {
			title = "Reads and calls"
		}
		others[name] = true
	}
	if len(others) > 1 {
		detail += " +" + Count(len(others)-1)
	}
	if len(b.nodes) > 1 {
		title += " × " + Count(len(b.nodes))
	}
	lines := []string{fitBox(detail, linePixels)}
	if first.SessionID != "" {
		lines = append(lines, fitBox(first.SessionID, linePixels))
	}
	if level >= audit.Public {
		lines = append(lines, Sentence(level.String()))
	}
	return fitBox(title, titlePixels), lines
}

// The sizes of a box's text, as the style sheet has them, the title's with its boldness.
const titlePixels, linePixels = 13.5, 11.5

// fitBox cuts the middle out of text that is too wide for a box, since ids differ at either end.
func fitBox(text string, pixels float64) string {
	runes := []rune(Visible(text))
	room := (boxWidth - 20) / pixels
	if fitting(slices.All(runes), room) == len(runes) {
		return string(runes)
	}
	half := (room - 1) / 2
	return string(runes[:fitting(slices.All(runes), half)]) + "…" + string(runes[len(runes)-fitting(slices.Backward(runes), half):])
}

// fitting counts the characters that fit in so many ems, by a generous guess at the width of each.
func fitting(runes iter.Seq2[int, rune], ems float64) (n int) {
	for _, r := range runes {
		switch {
		case r > 0x2000:
			ems -= 1.3
		case strings.ContainsRune("mwMW@%", r) || r > unicode.MaxLatin1:
			ems--
		case strings.ContainsRune(" .,:;'|/ijlftr", r):
			ems -= 0.38
		case unicode.IsUpper(r):
			ems -= 0.76
		default:
			ems -= 0.63
		}
		if ems < 0 {
			break
		}
		n++
	}
	return n
}

func (b *traceBox) class() string {
	switch {
	case slices.ContainsFunc(b.nodes, (*lineage.Node).RanAnyway):
		return "bad"
	case slices.ContainsFunc(b.nodes, (*lineage.Node).Left):
		return "warn"
	case b.isRest || isAbsent(b.nodes[0]):
		return "absent"
	case wasBlocked(b.nodes[0]):
		return "blocked"
	case b.isStart:
		return "start"
	}
	return ""
}
