package sink

import "context"

// teams is a Workflows webhook. It must get no Authorization header.
type teams struct{ endpoint }

// Notify puts all text in TextRuns, which unlike TextBlocks are not read as Markdown.
func (t teams) Notify(ctx context.Context, m Message) error {
	paragraph := func(runs ...object) object { return object{"type": "RichTextBlock", "inlines": runs} }
	body := []object{paragraph(object{"type": "TextRun", "weight": "Bolder", "text": m.subject()})}
	for _, l := range m.lines() {
		body = append(body, paragraph(
			object{"type": "TextRun", "text": l.text + " "},
			object{"type": "TextRun", "text": "Open", "color": "Accent", "selectAction": object{"type": "Action.OpenUrl", "url": l.url}},
		))
	}
	return t.sendObject(ctx, object{"type": "message", "attachments": []object{{
		"contentType": "application/vnd.microsoft.card.adaptive",
		"content":     object{"type": "AdaptiveCard", "version": "1.4", "body": body},
	}}}, answer.accepted)
}
