package evidence

import (
	"math/bits"
	"slices"
	"strings"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/jsontree"
)

// How much of a response is shown.
const (
	relatedBytes = 3000
	recentBytes  = 1000
	// A shorter list is part of its record, as a booking's flights are, and is kept whole.
	longListBytes = 1000
	aroundBytes   = 200 // on each side of a value in a text
	argumentBytes = 300 // of each text in an earlier call's input
)

// excerpt returns the call with only those parts of its content that bear on the action, in about limit bytes.
func (c *call) excerpt(v values, limit int) approval.EarlierCall {
	shown := c.EarlierCall
	if len(shown.Input) > limit {
		if shown.Input = clipped(jsontree.Parse(shown.Input)).JSON(); len(shown.Input) > limit || shown.Input.Kind() != '{' {
			shown.Input = nil
		}
	}
	if c.brought == nil {
		if shown.Text != nil { // what it sent out
			sent := *shown.Text
			sent.Text, sent.Cut = start(sent.Text, limit), sent.Cut || len(sent.Text) > limit
			shown.Text = &sent
		}
		return shown
	}
	text, p := *c.brought, pruner{values: v, echoed: c.given, limit: limit}
	if kept := p.prune(c.content, true); p.changed && kept.IsScalar() {
		text.Text = kept.Text
	} else if p.changed {
		text.Text = string(kept.JSON())
	}
	if len(text.Text) > limit+limit/2 {
		text.Text = p.passages(text.Text)
	}
	text.Excerpt, text.ItemsLeftOut = p.changed, p.leftOut
	if shown.Response != nil {
		shown.Response = &text
	} else {
		shown.Text = &text
	}
	return shown
}

// clipped shortens the long texts in an input, such as a file that was written.
func clipped(v jsontree.Value) jsontree.Value {
	if v.Kind == '"' && len(v.Text) > argumentBytes {
		v.Text = start(v.Text, argumentBytes) + "…"
	}
	for i, member := range v.Members {
		v.Members[i] = clipped(member)
	}
	return v
}

func start(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}

type pruner struct {
	values
	echoed  valueSet // every result of a search has what was searched for
	limit   int
	changed bool
	leftOut int
}

func (p *pruner) prune(v jsontree.Value, whole bool) jsontree.Value {
	if v.Kind == '"' && len(v.Text) > p.limit/2 {
		v.Text = p.passages(v.Text)
	}
	if isList(v) && (whole || len(v.JSON()) > longListBytes || v.Kind == '{' && p.holdsAny(v)) {
		v.Members = p.matching(v.Members)
	}
	v.Members = slices.Clone(v.Members)
	for i, member := range v.Members {
		v.Members[i] = p.prune(member, false)
	}
	return v
}

func (p *pruner) holdsAny(v jsontree.Value) bool {
	_, mentions := p.in(v)
	return mentions&^p.echoed != 0
}

// isList reports whether v holds several things of a sort: in an array, or filed under their ids.
func isList(v jsontree.Value) bool {
	return len(v.Members) > 1 && (v.Kind == '[' || !slices.ContainsFunc(v.Members, func(m jsontree.Value) bool { return m.Kind != '{' || !hasDigit(m.Name) }))
}

// matching keeps the fewest items that have the action's values between them. If those
// values tell no item from another, it keeps as many of the first as there is room for.
func (p *pruner) matching(items []jsontree.Value) (kept []jsontree.Value) {
	holds, inAny, inAll := make([]valueSet, len(items)), valueSet(0), ^valueSet(0)
	for i, item := range items {
		_, holds[i] = p.in(item)
		inAny, inAll = inAny|holds[i], inAll&holds[i]
	}
	chosen := make([]bool, len(items))
	for wanted := inAny &^ inAll &^ p.echoed; wanted != 0; {
		count := func(i int) int { return bits.OnesCount64(uint64(holds[i] & wanted)) }
		best := 0
		for i := range items {
			if count(i) > count(best) {
				best = i
			}
		}
		chosen[best], wanted = true, wanted&^holds[best]
	}
	room, anyChosen := p.limit/2, slices.Contains(chosen, true)
	for i, item := range items {
		if !anyChosen && room > 0 {
			chosen[i], room = true, room-len(item.JSON())
		}
		if chosen[i] {
			kept = append(kept, item)
		}
	}
	p.leftOut += len(items) - len(kept)
	p.changed = p.changed || len(kept) < len(items)
	return kept
}

func (p *pruner) placesIn(text string) (found []int) {
	folded := lower(text)
	for _, wanted := range p.distinct {
		if at := wanted.indexIn(folded); at >= 0 && wanted.name == "" {
			found = append(found, at)
		}
	}
	return found
}

// passages returns the parts of a long text around the action's values, or else its start.
func (p *pruner) passages(text string) string {
	p.changed = true
	found := p.placesIn(text)
	if plain := unescaped(text); plain != text {
		if more := p.placesIn(plain); len(more) > len(found) {
			text, found = plain, more
		}
	}
	if found == nil {
		return start(text, p.limit/2) + " […]"
	}
	slices.Sort(found)
	var out strings.Builder
	end := 0
	for _, at := range found {
		from, to := max(end, at-aroundBytes), min(len(text), at+2*aroundBytes)
		if out.Len() >= p.limit {
			break
		}
		if from > end {
			out.WriteString(" […] ")
		}
		out.WriteString(text[from:to])
		end = to
	}
	if end < len(text) {
		out.WriteString(" […]")
	}
	return strings.TrimSpace(strings.ToValidUTF8(out.String(), ""))
}
