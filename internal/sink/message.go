package sink

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// Channel tells people that something needs them.
type Channel interface {
	Notify(ctx context.Context, m Message) error
}

// MessageGap is the least time between a channel's messages to one audience.
// The strictest service, Teams, allows 25 in five minutes.
const MessageGap = 15 * time.Second

// NewChannel checks c. It makes no connection.
func NewChannel(c Config) (Channel, error) {
	switch c.Kind {
	case Email:
		return newEmail(c)
	case Slack:
		e, err := newEndpoint(c, "/")
		return slack{e}, err
	case Teams:
		e, err := newEndpoint(c, "/")
		return teams{e}, err
	case Webhook:
		return NewHook(c)
	}
	return nil, invalid("kind", "The kind of a channel is one of %v.", ChannelKinds)
}

// Topic is what a notice is about.
type Topic string

// The topics.
const (
	TopicNew       Topic = "request.new"
	TopicEscalated Topic = "request.escalated"
	TopicEdited    Topic = "request.edited"
	TopicAssigned  Topic = "request.assigned"
	TopicExpiring  Topic = "request.expiring"
	TopicStranded  Topic = "request.no_decider"
	TopicAlert     Topic = "alert"
	TopicPasskey   Topic = "passkey" // by email only
	TopicTest      Topic = "test"
)

// topics holds the words for each topic, most urgent first.
var topics = []struct {
	topic     Topic
	one, many string
}{
	{TopicPasskey, "Change to your passkeys", "changes to your passkeys"},
	{TopicAlert, "Alert", "alerts"},
	{TopicStranded, "Request that nobody can decide", "requests that nobody can decide"},
	{TopicExpiring, "Request about to expire", "requests about to expire"},
	{TopicEscalated, "Escalated request", "escalated requests"},
	{TopicEdited, "Edited request", "edited requests"},
	{TopicAssigned, "Assigned request", "assigned requests"},
	{TopicNew, "New request", "new requests"},
	{TopicTest, "Test", "tests"},
}

// Notice is one thing that needs someone. It has no field for an action's
// arguments, summary or evidence, so no notification can carry them.
type Notice struct {
	Topic     Topic     `json:"topic"`
	ID        string    `json:"id"`
	Title     string    `json:"title"` // the tool, or the alert's rule
	Agent     string    `json:"agent_id,omitempty"`
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	Roles     []string  `json:"roles,omitempty"` // those that nobody is there to fill
	For       []string  `json:"recipients"`      // the addresses of those who can act on it
}

// Message is the notices that go out together.
type Message struct {
	To      string // email only
	Notices []Notice
	Home    string // the page on which all of them can be found
}

// maxLines keeps a message readable, and far below every service's size limit.
const maxLines = 10

// line is plain text and a link that we made.
type line struct{ text, url string }

// subject counts the notices. It holds nobody's text but ours.
func (m Message) subject() string {
	counts := map[Topic]int{}
	for _, n := range m.Notices {
		counts[n.Topic]++
	}
	var parts []string
	for _, t := range topics {
		if n := counts[t.topic]; n == 1 {
			parts = append(parts, "1 "+strings.ToLower(t.one))
		} else if n > 1 {
			parts = append(parts, fmt.Sprintf("%d %s", n, t.many))
		}
	}
	return "Countersign: " + strings.Join(parts, ", ")
}

// lines describes the most urgent notices, and counts the rest.
func (m Message) lines() []line {
	var lines []line
	for _, t := range topics {
		for _, n := range m.Notices {
			if n.Topic == t.topic && len(lines) < maxLines {
				lines = append(lines, line{t.one + ": " + n.describe(), n.URL})
			}
		}
	}
	if rest := len(m.Notices) - len(lines); rest > 0 {
		lines = append(lines, line{fmt.Sprintf("And %d more.", rest), m.Home})
	}
	return lines
}

func (n Notice) describe() string {
	text := printable(n.Title, 80)
	if n.Agent != "" {
		text += ", asked by " + printable(n.Agent, 80)
	}
	if n.Roles != nil {
		text += ", needs " + printable(strings.Join(n.Roles, " and "), 80)
	}
	if !n.ExpiresAt.IsZero() {
		text += n.ExpiresAt.UTC().Format(", expires 2 Jan 15:04 UTC")
	}
	// Mail and chat programs turn anything that looks like a URL into a link.
	return strings.NewReplacer("://", ": //", "www.", "www .").Replace(text)
}
