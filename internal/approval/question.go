package approval

import (
	"slices"
	"strings"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/canon"
)

// NeedsInformation is the reason code of a rejection that invites the agent to answer and ask again.
const NeedsInformation = "needs_information"

// An action can be sent back maxSendBacks times. One more is a plain rejection, for lastSendBackCode.
const (
	maxSendBacks     = 2
	lastSendBackCode = "not_enough_evidence"
)

// IsSentBack reports whether the request ended with a question to its agent.
func (r Request) IsSentBack() bool {
	return r.Decision == Rejected && r.Control == nil && r.Ending().ReasonCode == NeedsInformation
}

// MaySendBack reports whether a question would still reach the agent as one.
func (r Request) MaySendBack() bool { return r.Control == nil && r.SendBacks < maxSendBacks }

// reasonFor returns the reason code that the ballot records. Agents know a question by its code, however that was chosen.
func (r Request) reasonFor(b Ballot) string {
	switch asks := b.Action == Question || b.Action == Reject && b.ReasonCode == NeedsInformation; {
	case !asks:
		return b.ReasonCode
	case r.MaySendBack():
		return NeedsInformation
	}
	return lastSendBackCode
}

// Resuming returns r, which is about to be opened, as the repeat of one that was sent back, or whose escalation stands.
// Escalations stay, and approvals do not: they were given on other evidence.
func (r Request) Resuming(earlier Request) Request {
	if r.Follows, r.SendBacks, r.AppealOf = earlier.Follows, earlier.SendBacks, earlier.AppealOf; earlier.IsSentBack() {
		r.Follows, r.SendBacks = earlier.ID, earlier.SendBacks+1
	}
	r.Needs, r.Barred, r.EscalatedTo = earlier.unmetNeeds(), earlier.Barred, earlier.EscalatedTo
	r.Makers = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Makers, earlier.Makers))))
	r.Correlation.ParentEventID = earlier.EventID
	return r
}

// Round is an earlier request for the same action that was sent back, or escalated and not decided.
type Round struct {
	RequestID string        `json:"request_id"`
	Ballots   []RoundBallot `json:"ballots"`
	Answer    string        `json:"answer,omitempty"` // the agent's own words
}

// Asks reports whether the round ended with a question.
func (r Round) Asks() bool { return len(r.Ballots) > 0 && r.Ballots[len(r.Ballots)-1].What == Rejected }

// RoundBallot is a ballot of a Round. It names no person, since the agent can read its evidence.
type RoundBallot struct {
	What    string     `json:"what"`
	At      canon.Time `json:"at"`
	Role    string     `json:"role"`
	Comment string     `json:"comment,omitempty"`
	OnEdit  bool       `json:"on_edit,omitzero"` // it was cast on the action as someone had edited it
}

// Resuming returns e with the rounds so far. earlier is the request that it carries on from, and shown is that one's evidence.
func (e Evidence) Resuming(earlier Request, shown Evidence) Evidence {
	e.Rounds, e.Appeal = slices.Clip(shown.Rounds), shown.Appeal
	round := Round{RequestID: earlier.ID}
	edited := false
	for _, s := range earlier.History {
		if edited = edited || s.What == Edited; s.IsBallot() || s.What == Escalated {
			round.Ballots = append(round.Ballots, RoundBallot{s.What, s.At, s.Role, s.Comment, edited})
		}
	}
	if round.Asks() {
		round.Answer = e.answerSince(shown)
	}
	if round.Ballots != nil || e.Rounds == nil {
		e.Rounds = append(e.Rounds, round)
	}
	return e
}

// answerSince returns what the agent now says that it had not said: its summary, or else its last turn.
func (e Evidence) answerSince(shown Evidence) string {
	if strings.TrimSpace(e.Summary) != "" && e.Summary != shown.Summary {
		return e.Summary
	}
	for _, a := range slices.Backward(e.Attachments) {
		if a.Title == client.AgentTurn && !slices.Contains(shown.Attachments, a) {
			return a.Content
		}
	}
	return ""
}
