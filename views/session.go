package views

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/index"
)

// SessionTimeline is one page of what a session did.
type SessionTimeline struct {
	Shown
	ID, Agent string
	Filter    search.Filter // its audit records
	Found     index.Found
	Later     bool // not the first page
}

func (s SessionTimeline) steps() []entryRow {
	steps := make([]entryRow, len(s.Found.Entries))
	for i, entry := range s.Found.Entries {
		steps[i] = s.row(entry)
	}
	return steps
}

// ranAnyway counts the calls among steps that ran without permission, in words.
func (s SessionTimeline) ranAnyway(steps []entryRow) string {
	count := len(slices.DeleteFunc(slices.Clone(steps), func(step entryRow) bool { return !step.ranAnyway() }))
	switch {
	case count == 0:
		return ""
	case s.Later || !s.Found.Done:
		return Plural(count, "action") + " on this page ran without permission"
	}
	return Plural(count, "action") + " ran without permission"
}

func (s SessionTimeline) pages() (first, next string) {
	if s.Later {
		first = SessionPath(s.Agent, s.ID)
	}
	if !s.Found.Done {
		next = SessionPath(s.Agent, s.ID) + "&start=" + strconv.FormatInt(s.Found.Rest.From, 10)
	}
	return first, next
}

var kindIcons = map[ledger.Kind]string{
	ledger.KindRequest: "inbox", ledger.KindBallot: "person", ledger.KindRefusal: "cross", ledger.KindEvent: "seal",
	ledger.KindClaim: "key", ledger.KindOutcome: "check", ledger.KindUnpermitted: "warning",
}

func (r entryRow) look() (tone Tone, icon string) {
	switch {
	case r.allowsReading():
		return Neutral, "eye"
	case r.Kind == ledger.KindUnpermitted:
		return Bad, kindIcons[r.Kind]
	}
	decision := audit.Decision(r.Decision)
	return cmp.Or(decisionTones[decision], Neutral), cmp.Or(decisionIcons[decision], kindIcons[r.Kind])
}

func agentsOf(steps []entryRow) []string {
	var agents []string
	for _, step := range steps {
		if step.AgentID != "" && !slices.Contains(agents, step.AgentID) {
			agents = append(agents, step.AgentID)
		}
	}
	return agents
}

// taintChart draws taint as steps, in percent of its width and in pixels down.
type taintChart struct {
	levels []audit.Level // after each record that gives one
	signs  []string      // the path drawn at each, if any
}

const taintRowHeight = 28

func taintChartOf(steps []entryRow) (chart taintChart) {
	for _, step := range steps {
		level, err := audit.ParseLevel(step.TaintAfter)
		if err != nil {
			continue
		}
		if before, err := audit.ParseLevel(step.TaintBefore); err == nil && len(chart.levels) == 0 {
			chart.levels, chart.signs = []audit.Level{before}, []string{""}
		}
		chart.levels, chart.signs = append(chart.levels, level), append(chart.signs, taintSign(step))
	}
	return chart
}

func taintSign(step entryRow) string {
	const triangle, cross = "M0-8l8 14h-16z", "M-5-5l10 10M5-5l-10 10"
	switch {
	case step.ranAnyway():
		return triangle
	case step.Decision == string(audit.Block):
		return cross
	}
	return ""
}

func taintY(level audit.Level) int {
	return int(audit.Restricted-level)*taintRowHeight + taintRowHeight/2
}

func (c taintChart) x(step int) string {
	return fmt.Sprintf("%.2f%%", 100*float64(step)/float64(len(c.levels)))
}

// path is in units of one step across.
func (c taintChart) path() string {
	var path strings.Builder
	fmt.Fprintf(&path, "M0 %d", taintY(c.levels[0]))
	for _, level := range c.levels {
		fmt.Fprintf(&path, "V%dh1", taintY(level))
	}
	return path.String()
}

func (c taintChart) summary() string {
	var names []string
	for _, level := range slices.Compact(slices.Clone(c.levels)) {
		names = append(names, Sentence(level.String()))
	}
	return "Taint, step by step: " + strings.Join(names, ", then ")
}
