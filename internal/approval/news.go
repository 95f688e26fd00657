package approval

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

// The warnings that a page gives from outside the evidence, beside those of Neighbour.Warning.
const (
	WarnAgentStopped = "agent_stopped"
	WarnKeyRevoked   = "key_revoked"
	WarnApproverGone = "approver_gone"
	WarnOvertaken    = "same_action_let_through"
)

// Neighbour is another request for the same action, or on the same record.
type Neighbour struct {
	Request
	SameAction bool
	RanAnyway  bool // as the ledger knows, and the request does not
}

// Fate returns what has become of the neighbour's action by now.
func (n Neighbour) Fate(now time.Time) Fate {
	f := n.Request.Fate(now)
	f.Ran, f.RanEarly = f.Ran || n.RanAnyway, n.RanAnyway && f.Claimed
	return f
}

// newsFor is how long after its last step a request is still news.
const newsFor = 24 * time.Hour

// News picks from others, which are newest first, those that bear on r now.
// Its earlier rounds, the rejection that it appeals and the latest of its own session are in its evidence.
func (r Request) News(others []Request, now time.Time) (news []Neighbour) {
	own := []string{r.Follows, r.AppealOf}
	for _, other := range others {
		if slices.Contains(own, other.ID) {
			own = append(own, other.Follows)
			continue
		}
		latest := other.History[len(other.History)-1]
		inEvidence := other.Action.AgentID == r.Action.AgentID && other.Action.SessionID == r.Action.SessionID && latest.Index < r.Index &&
			!r.Brief.ListsFrom.IsZero() && !other.RequestedAt.Before(r.Brief.ListsFrom.Time)
		if inEvidence && !other.Action.isLike(r.Action) {
			continue
		}
		if other.PendingAt(now) || now.Sub(latest.At.Time) < newsFor || latest.Index > r.Index {
			news = append(news, Neighbour{Request: other, SameAction: other.Action.isLike(r.Action)})
		}
	}
	return news
}

// Warning names what a reviewer must know of the neighbour before deciding, or is empty.
func (n Neighbour) Warning(now time.Time) string {
	fate := n.Fate(now)
	outcome := fate.Outcome
	if n.RanAnyway {
		outcome = "ran_anyway"
	} else if fate.InDoubt {
		outcome = "in_doubt"
	}
	if !n.SameAction || outcome == Expired || outcome == Cancelled {
		return ""
	}
	return "same_action_" + outcome + ": " + n.ID
}

var warningForm = regexp.MustCompile(`^(` + strings.Join([]string{
	WarnAgentStopped, WarnKeyRevoked, WarnApproverGone, WarnOvertaken, `same_action_[a-z_]{1,16}: [\w-]{1,64}`,
}, "|") + `)$`)

// knownWarnings keeps what a page could have shown. A form can say anything.
func knownWarnings(sent []string) []string {
	const most = 20
	known := slices.DeleteFunc(slices.Clone(sent), func(warning string) bool { return !warningForm.MatchString(warning) })
	return known[:min(len(known), most)]
}
