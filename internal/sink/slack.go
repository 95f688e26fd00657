package sink

import (
	"context"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
)

// slack is an incoming webhook.
type slack struct{ endpoint }

// slackEscape stops mentions such as <!channel>, and disguised links.
var slackEscape = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace

type object = map[string]any

func (s slack) Notify(ctx context.Context, m Message) error {
	blocks := []object{{"type": "section", "text": object{"type": "mrkdwn", "verbatim": true, "text": "*" + m.subject() + "*"}}}
	for _, l := range m.lines() {
		blocks = append(blocks, object{"type": "section", "fields": []object{
			{"type": "plain_text", "emoji": false, "text": slackEscape(l.text)},
			{"type": "mrkdwn", "verbatim": true, "text": "<" + slackEscape(l.url) + "|Open in Countersign>"},
		}})
	}
	return s.sendObject(ctx, object{"text": m.subject(), "blocks": blocks, "unfurl_links": false}, func(a answer) bool {
		return string(a.body) == "ok"
	})
}

func (e endpoint) sendObject(ctx context.Context, o object, taken func(answer) bool) error {
	body, err := json.Marshal(o)
	if err != nil {
		return fmt.Errorf("encode the message: %w", err)
	}
	return e.send(ctx, nil, body, taken)
}
