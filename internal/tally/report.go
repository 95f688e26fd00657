package tally

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/countersign-desk/countersign/internal/search"
)

// Report is the counts of some measures over one window.
type Report struct {
	Window Window
	Now    time.Time // in the zone whose days it shows
	Period search.Period
	Parts  []Part // what it is to be made of

	spans    []search.Period
	sums     map[Measure]map[[2]string]Sum
	timeline map[search.Period]map[string]int64 // of Decisions
}

// Part is a piece of the whole window, in which every measure counts, or of one Span, in which only Decisions do.
type Part struct {
	Piece
	Span *search.Period
}

// NewReport starts an empty report. months are those in which there are decisions.
func NewReport(w Window, now time.Time, months []time.Time) *Report {
	if w.Buckets > 0 {
		months = nil
	}
	r := &Report{
		Window: w, Now: now, Period: w.Period(now), spans: w.Spans(now, months),
		sums: map[Measure]map[[2]string]Sum{}, timeline: map[search.Period]map[string]int64{},
	}
	for _, piece := range w.Pieces(r.Period) {
		r.Parts = append(r.Parts, Part{Piece: piece})
	}
	for _, span := range r.spans {
		r.timeline[span] = map[string]int64{}
		for _, piece := range w.Pieces(span) {
			r.Parts = append(r.Parts, Part{piece, &span})
		}
	}
	return r
}

// Add includes a count that lies in one of Parts.
func (r *Report) Add(part Part, key Key, sum Sum) {
	sum = Sum{part.Sign * sum.Count, part.Sign * sum.Millis}
	if part.Span != nil {
		r.timeline[*part.Span][key.Subject] += sum.Count
		return
	}
	if r.sums[key.Measure] == nil {
		r.sums[key.Measure] = map[[2]string]Sum{}
	}
	names := [2]string{key.Subject, key.Detail}
	r.sums[key.Measure][names] = r.sums[key.Measure][names].Plus(sum)
}

// AddTally includes the counts that belong in the report.
func (r *Report) AddTally(counts Tally) {
	for key, sum := range counts {
		for _, part := range r.Parts {
			if part.Span != nil && key.Measure != Decisions {
				break // the whole window's parts come first
			}
			if part.Holds(key) {
				r.Add(part, key, sum)
			}
		}
	}
}

// Of returns one sum over the whole window.
func (r *Report) Of(measure Measure, subject, detail string) Sum {
	return r.sums[measure][[2]string{subject, detail}]
}

// Total adds up a measure over all its subjects.
func (r *Report) Total(measure Measure) (total Sum) {
	for _, sum := range r.sums[measure] {
		total = total.Plus(sum)
	}
	return total
}

// Row is one subject of a measure.
type Row struct {
	Subject, Detail string
	Sum
}

// Rows lists what a measure counted, most first.
func (r *Report) Rows(measure Measure) (rows []Row) {
	for names, sum := range r.sums[measure] {
		if sum.Count > 0 {
			rows = append(rows, Row{names[0], names[1], sum})
		}
	}
	slices.SortFunc(rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Detail, b.Detail))
	})
	return rows
}

// Spans lists the window's buckets, oldest first. For all time, that is those with any decision.
func (r *Report) Spans() []search.Period {
	return slices.DeleteFunc(slices.Clone(r.spans), func(span search.Period) bool {
		counts := slices.Collect(maps.Values(r.timeline[span]))
		return r.Window.Buckets == 0 && !slices.ContainsFunc(counts, func(n int64) bool { return n > 0 })
	})
}

// DecisionsIn counts one decision in one of Spans.
func (r *Report) DecisionsIn(span search.Period, decision string) int64 {
	return r.timeline[span][decision]
}
