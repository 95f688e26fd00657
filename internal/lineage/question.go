package lineage

import (
	"cmp"
	"math"
	"net/url"
	"slices"
	"strings"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/search"
)

// Ask is one of the three questions.
type Ask string

// The questions, as URLs name them.
const (
	AskForward        Ask = "forward"        // where did this go?
	AskBackward       Ask = "backward"       // what fed this?
	AskClassification Ask = "classification" // why does it have this level?
)

// starts lists the parameters from which each question can start.
var starts = map[Ask][]string{
	AskForward:        {"record_id", "lineage_id"},
	AskBackward:       {"lineage_id", "index", "session_id"},
	AskClassification: {"lineage_id", "index"},
}

// Question is a trace that someone wants. It starts from exactly one thing.
type Question struct {
	Asks      Ask
	RecordID  string
	LineageID string
	Session   Session
	Index     int64 // counts when the others are empty
	Limit     int
}

// ParseQuestion reads a URL's query. It skips empty values, which forms send, and the parameters named in others.
func ParseQuestion(asks Ask, query url.Values, usualLimit int, others ...string) (Question, error) {
	if starts[asks] == nil {
		return Question{}, fault.Invalid("invalid_filter", "A trace goes forward or backward, or explains a classification.").At("/ask")
	}
	given := 0
	for name, values := range query {
		isStart := slices.Contains(starts[asks], name)
		switch {
		case len(values) == 1 && values[0] == "", slices.Contains(others, name), name == "limit":
		case len(values) > 1, !isStart && (name != "agent_id" || query.Get("session_id") == ""):
			return Question{}, needsOneStart(asks).At("/" + name)
		case isStart:
			given++
		}
	}
	id := func(name string) string { return strings.Trim(query.Get(name), "\t\r\n") } // no id has these
	q := Question{
		Asks: asks, RecordID: id("record_id"), LineageID: id("lineage_id"),
		Session: Session{id("agent_id"), id("session_id")},
	}
	if given != 1 {
		return q, needsOneStart(asks).At("/" + starts[asks][0])
	}
	if q.Session.SessionID != "" && q.Session.AgentID == "" {
		return q, fault.Invalid("invalid_filter", "A session is named by session_id and agent_id together.").At("/agent_id")
	}
	index, indexErr := search.Number(query, "index", 0, 0, math.MaxInt64-1)
	limit, limitErr := search.Number(query, "limit", int64(usualLimit), 1, MaxNodes)
	q.Index, q.Limit = index, int(limit)
	return q, cmp.Or(indexErr, limitErr, audit.CheckID("/record_id", q.RecordID), audit.CheckID("/lineage_id", q.LineageID),
		audit.CheckID("/agent_id", q.Session.AgentID), audit.CheckID("/session_id", q.Session.SessionID))
}

func needsOneStart(asks Ask) *fault.Error {
	return fault.Invalid("invalid_filter", "A %s trace takes exactly one of %s.", asks, strings.Join(starts[asks], ", "))
}
