package client

import (
	"fmt"
	"strings"
)

const (
	latestTurns  = 6
	maxTurnBytes = 4000
)

// The titles by which the request page knows an attachment as part of the conversation.
// Each turn is an attachment of its own, so no text can pass for another speaker's.
const (
	OpeningRequest = "The user's opening request"
	UserTurn       = "User"
	AgentTurn      = "Agent"
	MissingTurns   = "Missing turns"
)

// Turn is one message of a conversation.
type Turn struct {
	Role     string // "user" or "assistant"
	Text     string
	AfterGap bool // turns may be missing before it
}

// Conversation returns the evidence that shows a reviewer why the agent acts: the
// user's opening request, the latest turns, and where turns are missing.
func Conversation(turns []Turn) (evidence []Attachment) {
	var latest []Turn
	for _, turn := range turns {
		switch {
		case strings.TrimSpace(turn.Text) == "":
		case evidence == nil && turn.Role == "user":
			evidence = []Attachment{{Title: OpeningRequest, Content: shorten(turn.Text)}}
		case len(latest) == latestTurns:
			latest = append(latest[1:], turn)
			latest[0].AfterGap = true
		default:
			latest = append(latest, turn)
		}
	}
	for _, turn := range latest {
		if turn.AfterGap {
			evidence = append(evidence, Attachment{Title: MissingTurns})
		}
		title := AgentTurn
		if turn.Role == "user" {
			title = UserTurn
		}
		evidence = append(evidence, Attachment{Title: title, Content: shorten(turn.Text)})
	}
	return evidence
}

func shorten(text string) string {
	if len(text) <= maxTurnBytes {
		return text
	}
	kept := strings.ToValidUTF8(text[:maxTurnBytes], "")
	return fmt.Sprintf("%s… [%d more bytes]", kept, len(text)-len(kept))
}
