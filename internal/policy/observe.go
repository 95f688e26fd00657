package policy

import (
	"fmt"
	"slices"
	"time"

	"github.com/goccy/go-yaml/ast"

	"github.com/countersign-desk/countersign/internal/audit"
)

const maxObserveDays = 30

// Observation is the agents whose tool calls the rules judge without stopping them.
type Observation struct {
	Agents []string  // names and patterns
	Until  time.Time // the first moment at which the rules are enforced
	Ended  bool      // by the time that Policy.Observation was given

	globs []glob
	place Problem // of until
}

func (r *reader) observe(node ast.Node) (o Observation) {
	seen := r.object(node, fields{
		"agents": func(n ast.Node) { o.Agents = list(r, n, parseName) },
		"until":  func(n ast.Node) { o.Until, o.place = scalar(r, n, parseEnd), r.place(n) },
	}, "agents", "until")
	for _, pattern := range o.Agents {
		o.globs = append(o.globs, newGlob(pattern))
	}
	if seen["agents"] != nil && len(o.Agents) == 0 {
		r.fail(seen["agents"], `agents is empty; list them, or write ["*"] for all`)
	}
	return o
}

// The spellings that can be read in only one way.
var (
	dateLayouts = []string{"2006-1-2", "2006/1/2", "2 Jan 2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006"}
	timeLayouts = []string{
		time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", "2006-01-02T15:04",
		"2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z07", time.DateTime, "2006-01-02 15:04",
	}
)

func parseIn(layouts []string, text string) (time.Time, bool) {
	for _, layout := range layouts {
		if moment, err := time.Parse(layout, text); err == nil {
			return moment, true
		}
	}
	return time.Time{}, false
}

// parseEnd takes a date to include the whole of that day.
func parseEnd(text string) (time.Time, error) {
	if date, ok := parseIn(dateLayouts, text); ok {
		return date.Add(day), nil
	}
	return ParseTime(text)
}

// ParseTime reads a time, which is in UTC unless it says otherwise.
func ParseTime(text string) (time.Time, error) {
	if moment, ok := parseIn(timeLayouts, text); ok {
		return moment, nil
	}
	if date, ok := parseIn(dateLayouts, text); ok {
		return date, nil
	}
	return time.Time{}, fmt.Errorf("%.64q is not a date; write the year first, like 2027-03-31 or 2027-03-31T17:00:00Z", text)
}

// Observation returns the policy's observe section as it stands at a time, or nil if it has none.
func (p *Policy) Observation(now time.Time) *Observation {
	if p.observation.Agents == nil {
		return nil
	}
	o := p.observation
	o.Ended = !o.inForce(now)
	return &o
}

func (o Observation) inForce(now time.Time) bool { return !now.IsZero() && now.Before(o.Until) }

// Covers reports whether the agent is among those observed.
func (o Observation) Covers(agent string) bool {
	return slices.ContainsFunc(o.globs, func(g glob) bool { return g.matches(agent) })
}

func (o Observation) problems(now time.Time) Problems {
	if last := now.UTC().Truncate(day).Add(maxObserveDays * day); o.Until.After(last.Add(day)) {
		o.place.Message = fmt.Sprintf("until can be at most %d days ahead, which is %s", maxObserveDays, last.Format(time.DateOnly))
		return Problems{o.place}
	}
	return nil
}

// observe lets an observed agent's tool call through, and notes what would have become of it.
func (p *Policy) observe(v *Verdict, c Call, s Session) {
	if v.effect < confirm || v.enforced || s.unobserved || !c.Hook.CallsTool() || !p.observation.Covers(c.Agent) {
		return
	}
	v.ReadTime = true
	if p.observation.inForce(s.Now) {
		v.WouldHave, v.Reason = v.effect.decision(), "Observed, not enforced: "+v.Reason
		v.letThrough()
	}
}

// letThrough allows the call, with any redaction.
func (v *Verdict) letThrough() {
	v.effect, v.Decision, v.Requirements, v.Likeness = allow, audit.Allow, nil, nil
	if v.Redacted != nil {
		v.effect, v.Decision = redact, audit.Redact
	}
}
