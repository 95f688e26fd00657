package views

import (
	"context"
	"fmt"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/internal/tally"
	"github.com/countersign-desk/countersign/store/dashboard"
)

// chartRows is how many bars a ranking shows.
const chartRows = 8

// DashboardPage is all that the dashboard shows.
type DashboardPage struct {
	dashboard.Dashboard
	Health   Health
	Tampered int64 // how many entries Tampering selects

	Observation *policy.Observation
}

// Tampering selects what servers have found forged or altered in a period.
func Tampering(period search.Period) search.Filter {
	return search.Filter{}.During(period).With(search.Kind, string(ledger.KindTamper))
}

// figures turns a report's counts into figures, each with the filter that selects what it counted.
type figures struct{ *tally.Report }

func (f figures) records() search.Filter { return search.Records().During(f.Period) }

func (f figures) blocked() search.Filter {
	return f.records().With(search.Decision, string(audit.Block))
}

func (f figures) unpermitted() search.Filter {
	return f.records().With(search.Kind, string(ledger.KindUnpermitted))
}

// requests links to the requests that ended in the window and that filter selects.
func (f figures) requests(label string, count int64, filter search.RequestFilter) Figure {
	filter.Period = f.Period
	return Figure{label, count, filter.URL()}
}

func (f figures) outcome(outcome string) Figure {
	return f.requests(Sentence(outcome), f.Of(tally.Outcomes, outcome, "").Count, search.RequestFilter{Outcome: outcome})
}

func (f figures) outcomes() (bars []Figure) {
	for _, outcome := range search.Outcomes {
		if outcome != approval.Pending {
			bars = append(bars, f.outcome(outcome))
		}
	}
	return bars
}

// marked counts the calls that have each of marks.
func (f figures) marked(marks ...string) (bars []Figure) {
	for _, mark := range marks {
		bars = append(bars, Figure{markTitle(mark), f.Of(tally.Marks, mark, "").Count, f.records().With(search.Mark, mark).URL()})
	}
	return bars
}

// unreviewed counts the calls that went ahead with no reviewer, although a rule asks for someone.
func (f figures) unreviewed() []Figure {
	confirm := string(audit.Confirm)
	asked := Figure{"Left to its own user", f.Of(tally.Decisions, confirm, "").Count, f.records().With(search.Decision, confirm).URL()}
	return append(f.marked(audit.StandingApproval, audit.Waived, audit.Observed), asked)
}

func (f figures) overrides() Figure {
	return f.requests("Break-glass overrides", f.Total(tally.Overrides).Count, search.RequestFilter{Override: "true"})
}

func (f figures) unclaimed() Figure {
	return f.requests("Approved, not claimed", f.Total(tally.Unclaimed).Count, search.RequestFilter{Outcome: approval.Approved, Claimed: "false"})
}

func (f figures) timesToDecide() (bars []Figure) {
	for _, wait := range tally.Waits {
		filter := search.RequestFilter{TookAtLeast: wait.AtLeast, TookUnder: wait.Under}
		bars = append(bars, f.requests(wait.Label, f.Of(tally.Took, wait.Label, "").Count, filter))
	}
	return bars
}

func (f figures) meanTimeToDecide() string {
	if took := f.Total(tally.Took); took.Count > 0 {
		return Duration(took.Mean()) + " on average"
	}
	return ""
}

// ranking gives a bar to each subject of a measure, which is the value of field within filter.
func (f figures) ranking(measure tally.Measure, filter search.Filter, field search.Field) (bars []Figure) {
	for _, row := range f.Rows(measure) {
		bars = append(bars, Figure{row.Subject, row.Count, filter.With(field, row.Subject).URL()})
	}
	return bars
}

func (f figures) transitions() (bars []Figure) {
	moving := f.records().With(search.Kind, string(ledger.KindAudit), string(ledger.KindClaim))
	for _, row := range f.Rows(tally.Transitions) {
		filter := moving.With(search.TaintBefore, row.Subject).With(search.Taint, row.Detail)
		bars = append(bars, Figure{Sentence(row.Subject) + " → " + Sentence(row.Detail), row.Count, filter.URL()})
	}
	return bars
}

func (f figures) decisions() (all []Series) {
	spans := f.Spans()
	for _, decision := range audit.Decisions {
		name := string(decision)
		filter := f.records().With(search.Decision, name)
		series := Series{Total: Figure{Sentence(name), f.Of(tally.Decisions, name, "").Count, filter.URL()}, Tone: decisionTones[decision]}
		for _, span := range spans {
			series.Points = append(series.Points, Figure{f.spanLabel(span), f.DecisionsIn(span, name), filter.During(span).URL()})
		}
		all = append(all, series)
	}
	return all
}

var grainNames = map[tally.Grain]struct{ unit, layout string }{
	tally.Hour: {"hour", "15:04"}, tally.Day: {"day", "2 Jan"}, tally.Month: {"month", "Jan 2006"}, tally.Year: {"year", "2006"},
}

func (f figures) spanLabel(span search.Period) string {
	return span.From.In(f.Now.Location()).Format(grainNames[f.Window.Grain].layout)
}

func (f figures) spanUnit() string { return grainNames[f.Window.Grain].unit }

func (f figures) spanNote() string {
	return fmt.Sprintf("By %s in %s, each row on its own scale", f.spanUnit(), f.Now.Location())
}

func (f figures) tabs(path string) (tabs []Tab) {
	for _, w := range tally.Windows {
		tabs = append(tabs, Tab{Label: w.Label, Href: Link(path, "window", w.Name), Current: w == f.Window})
	}
	return tabs
}

func (p DashboardPage) waiting() (total Figure, byAge []Figure) {
	pending := search.RequestFilter{Outcome: approval.Pending}
	total = Figure{Label: "Waiting now", Href: pending.URL()}
	for i, wait := range tally.Waits {
		pending.Period = wait.Opened(p.Now)
		byAge, total.Count = append(byAge, Figure{wait.Label, p.Queue[i], pending.URL()}), total.Count+p.Queue[i]
	}
	return total, byAge
}

func (p DashboardPage) longestWait() string {
	if p.Oldest.IsZero() {
		return ""
	}
	return "Oldest " + Duration(p.Now.Sub(p.Oldest))
}

// firstOf returns the first most of rows, unless the viewer has asked for them all.
func firstOf[T any](ctx context.Context, rows []T, most int) []T {
	if FrameOf(ctx).URL.Query().Get("rows") == "all" {
		return rows
	}
	return rows[:min(len(rows), most)]
}

// shareOf writes part as a percentage. Only all is 100%, and only none is 0%.
func shareOf(part, whole int64) string {
	switch rounded := (200*part + whole) / max(2*whole, 1); {
	case whole == 0:
		return "–"
	case rounded == 0 && part > 0:
		return "<1%"
	case rounded == 100 && part < whole:
		return ">99%"
	default:
		return fmt.Sprintf("%d%%", rounded)
	}
}
