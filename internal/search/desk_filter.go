package search

import (
	"fmt"
	"net/url"
	"time"

	"github.com/countersign-desk/countersign/internal/audit"
)

// The views of the desk. The first three are queues: pending requests, soonest
// expiry first. The others hold ended requests too, newest first.
const (
	WaitingForMe = "waiting"
	AssignedToMe = "assigned"
	BreakGlass   = "override"
	DecidedByMe  = "decided"
	MadeForMe    = "mine"
	AllVisible   = "all"
)

// DeskFilter selects a page of one person's desk.
type DeskFilter struct {
	View    string // empty when the address names none
	AgentID string
	Tool    string
	Rule    string
	Level   string
	Outcome string // a queue ignores it
	After   DeskCursor
}

// DeskCursor is the last request of the page before.
type DeskCursor struct {
	Index  int64
	Expiry time.Time // in a queue
}

func (c DeskCursor) String() string {
	return fmt.Sprintf("%d.%d", c.Index, max(c.Expiry.UnixMilli(), 0))
}

// ParseDesk reads a desk filter from a URL's query, as Parse does for entries.
func ParseDesk(query url.Values, others ...string) (DeskFilter, error) {
	p := newParser(query, others)
	f := DeskFilter{
		View:    p.one("view", WaitingForMe, AssignedToMe, BreakGlass, DecidedByMe, MadeForMe, AllVisible),
		AgentID: p.one("agent_id"), Tool: p.one("tool"), Rule: p.one("rule"),
		Level: p.one("level", audit.LevelNames...), Outcome: p.one("outcome", Outcomes...),
	}
	if after := p.one("after"); after != "" {
		var millis int64
		_, err := fmt.Sscanf(after, "%d.%d", &f.After.Index, &millis)
		if f.After.Expiry = time.UnixMilli(millis); err != nil || f.After.String() != after || len(fmt.Sprint(millis)) > 14 {
			p.fail(invalid("after", "is not a position in this list"))
		}
	}
	return f, p.finish()
}

// Query is the inverse of ParseDesk, for the list's first page.
func (f DeskFilter) Query() url.Values {
	query := url.Values{}
	for name, value := range map[string]string{"view": f.View, "agent_id": f.AgentID, "tool": f.Tool, "rule": f.Rule, "level": f.Level, "outcome": f.Outcome} {
		set(query, name, value)
	}
	return query
}

// IsQueue reports whether the view lists what is still to do.
func (f DeskFilter) IsQueue() bool {
	return f.View == WaitingForMe || f.View == AssignedToMe || f.View == BreakGlass
}

// Narrows reports whether the filter leaves out any of its view.
func (f DeskFilter) Narrows() bool { return f != DeskFilter{View: f.View} }
