package sinktest

import (
	"net/http"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/sink"
)

// HookPath stands for the secret part of a chat service's URL.
const HookPath = "/hooks/path-that-is-a-secret"

// rate allows a number of messages in any period.
type rate struct {
	most   int
	period time.Duration
	taken  []time.Time
}

func (r *rate) allow() bool {
	if n := len(r.taken); n >= r.most && time.Since(r.taken[n-r.most]) < r.period {
		return false
	}
	r.taken = append(r.taken, time.Now())
	return true
}

// Slack is an incoming webhook. It fails the test if a message would ping anyone.
func Slack(t testing.TB) *Receiver {
	r := &Receiver{Config: sink.Config{Kind: sink.Slack}}
	limit := rate{most: 1, period: time.Second}
	r.Config.URL = r.serve(t, func(req *http.Request, body []byte) (int, string) {
		type text struct {
			Text string `json:"text"`
		}
		var m struct {
			Text   string `json:"text"`
			Blocks []struct {
				Text   text   `json:"text"`
				Fields []text `json:"fields"`
			} `json:"blocks"`
		}
		if req.URL.Path != HookPath {
			return http.StatusNotFound, "no_service"
		}
		valid := json.Unmarshal(body, &m) == nil && m.Text != "" && len(m.Text) <= 4000 && len(m.Blocks) <= 50
		texts := []string{m.Text}
		for _, block := range m.Blocks {
			valid = valid && utf8.RuneCountInString(block.Text.Text) <= 3000 && len(block.Fields) <= 10
			texts = append(texts, block.Text.Text)
			for _, field := range block.Fields {
				valid = valid && field.Text != "" && utf8.RuneCountInString(field.Text) <= 2000
				texts = append(texts, field.Text)
			}
		}
		switch all := strings.Join(texts, "\n"); {
		case !valid:
			return http.StatusBadRequest, "invalid_payload"
		case !limit.allow():
			return http.StatusTooManyRequests, "rate_limited"
		case strings.Contains(all, "<!") || strings.Contains(all, "<@"):
			t.Errorf("this Slack message pings people: %s", body)
		}
		r.messages = append(r.messages, string(body))
		return http.StatusOK, "ok"
	}) + HookPath
	return r
}

// Teams is a Workflows webhook. It fails the test if a card has a block that renders Markdown.
func Teams(t testing.TB) *Receiver {
	r := &Receiver{Config: sink.Config{Kind: sink.Teams}}
	burst, sustained := rate{most: 4, period: time.Second}, rate{most: 25, period: 5 * time.Minute}
	r.Config.URL = r.serve(t, func(req *http.Request, body []byte) (int, string) {
		var m struct {
			Type        string `json:"type"`
			Attachments []struct {
				ContentType string `json:"contentType"`
			} `json:"attachments"`
		}
		switch {
		case req.URL.Path != HookPath || req.Header.Get("Authorization") != "":
			return http.StatusUnauthorized, ""
		case len(body) > 28_000:
			return http.StatusRequestEntityTooLarge, ""
		case json.Unmarshal(body, &m) != nil || m.Type != "message" || len(m.Attachments) != 1 ||
			m.Attachments[0].ContentType != "application/vnd.microsoft.card.adaptive":
			return http.StatusBadRequest, ""
		case !burst.allow() || !sustained.allow():
			return http.StatusTooManyRequests, ""
		case strings.Contains(string(body), `"type":"TextBlock"`):
			t.Errorf("this Teams card renders Markdown: %s", body)
		}
		r.messages = append(r.messages, string(body))
		return http.StatusAccepted, ""
	}) + HookPath
	return r
}
