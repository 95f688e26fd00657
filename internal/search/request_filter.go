package search

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/countersign-desk/countersign/internal/approval"
)

// Outcomes lists the values of RequestFilter.Outcome.
var Outcomes = []string{"pending", "approved", "rejected", "sent_back", "revoked", "expired", "cancelled"}

// Decisions lists the values of RequestFilter.Decision.
var Decisions = []string{"approved", "rejected", "expired", "cancelled"}

// Ended is the outcome of every request that is no longer pending.
const Ended = "ended"

// Ballots lists the values of RequestFilter.Ballot.
var Ballots = []string{"approved", "rejected", "escalated"}

// RequestMarks lists the values of RequestFilter.Mark.
var RequestMarks = slices.Concat(approval.EvidenceMarks, approval.BallotMarks, []string{approval.StandingGiven})

// RequestFilter selects approval requests. A request must meet every part that is set.
type RequestFilter struct {
	Period    // of the request's end, or of its opening while it is pending
	RequestID string
	Reviewer  string // someone who cast a ballot: their id, subject, address or username
	Ballot    string // one that was cast: by Reviewer, if that is set
	Outcome   string // one of Outcomes, or Ended
	Decision  string // as its event has it: an approval that was revoked is approved, and a send-back is rejected
	Mark      string // one of RequestMarks; of a ballot by Reviewer, if that is set
	Override  string // "true" for break-glass decisions, "false" for all others
	Claimed   string // "true" or "false": whether the agent collected an approval
	Hold      string // the id of a legal hold that covers the request
	AgentID   string
	SessionID string
	Tool      string
	Rule      string

	// How long people took to decide it.
	TookAtLeast, TookUnder time.Duration
}

// ParseRequests reads a request filter from a URL's query, as Parse does for entries.
func ParseRequests(query url.Values, others ...string) (RequestFilter, error) {
	p := newParser(query, others)
	f := RequestFilter{Period: p.period(), TookAtLeast: p.duration("took_at_least"), TookUnder: p.duration("took_under")}
	for _, part := range f.parts() {
		*part.value = p.one(part.name, part.choices...)
		if part.value != &f.SessionID { // the agent chose that, perhaps with the space
			*part.value = strings.TrimSpace(*part.value)
		}
	}
	return f, p.finish()
}

// Query is the inverse of ParseRequests.
func (f RequestFilter) Query() url.Values {
	query := f.query()
	for name, took := range map[string]time.Duration{"took_at_least": f.TookAtLeast, "took_under": f.TookUnder} {
		if took > 0 {
			query.Set(name, took.String())
		}
	}
	for _, part := range f.parts() {
		set(query, part.name, *part.value)
	}
	return query
}

// URL is the page that lists what the filter selects.
func (f RequestFilter) URL() string { return link("/compliance/requests", f.Query()) }

type requestPart struct {
	name    string
	value   *string
	choices []string
}

func (f *RequestFilter) parts() []requestPart {
	either := []string{"true", "false"}
	return []requestPart{
		{"request_id", &f.RequestID, nil},
		{"reviewer", &f.Reviewer, nil},
		{"ballot", &f.Ballot, Ballots},
		{"outcome", &f.Outcome, append([]string{Ended}, Outcomes...)},
		{"event", &f.Decision, Decisions},
		{"mark", &f.Mark, RequestMarks},
		{"override", &f.Override, either},
		{"claimed", &f.Claimed, either},
		{"hold", &f.Hold, nil},
		{"agent_id", &f.AgentID, nil},
		{"session_id", &f.SessionID, nil},
		{"tool", &f.Tool, nil},
		{"rule", &f.Rule, nil},
	}
}
