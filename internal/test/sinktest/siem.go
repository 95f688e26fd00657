package sinktest

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/countersign-desk/countersign/internal/sink"
)

// Splunk is an HTTP Event Collector with Splunk Cloud's size limit. It takes
// the events of a batch up to the first bad one.
func Splunk(t testing.TB) *Receiver {
	r := &Receiver{Config: sink.Config{Kind: sink.Splunk, Secret: "hec-token-for-tests"}}
	token := r.Config.Secret
	r.Config.URL = r.serve(t, func(req *http.Request, body []byte) (int, string) {
		switch {
		case req.URL.Path != "/services/collector/event":
			return http.StatusNotFound, `{"text":"The requested URL was not found on this server.","code":404}`
		case req.Header.Get("Authorization") != "Splunk "+token:
			return http.StatusForbidden, `{"text":"Invalid token","code":4}`
		case len(body) > 1_000_000:
			return http.StatusRequestEntityTooLarge, "<html>too large</html>"
		}
		decoder := jsontext.NewDecoder(bytes.NewReader(body))
		for n := 0; decoder.PeekKind() != 0; n++ {
			var e struct {
				Time  float64 `json:"time"`
				Event Item    `json:"event"`
			}
			if err := json.UnmarshalDecode(decoder, &e); err != nil || e.Event.ID == "" || e.Time > 1e10 || r.refuses(e.Event) {
				return http.StatusBadRequest, fmt.Sprintf(`{"text":"Invalid data format","code":6,"invalid-event-number":%d}`, n)
			}
			r.items = append(r.items, e.Event)
		}
		return http.StatusOK, `{"text":"Success","code":0}`
	})
	return r
}

// Datadog is the logs intake. Like the real one it answers 202 for logs that it
// then loses: those over 1 MB, and those dated over 18 hours ago.
func Datadog(t testing.TB) *Receiver {
	r := &Receiver{Config: sink.Config{Kind: sink.Datadog, Secret: "datadog-key-for-tests"}}
	key := r.Config.Secret
	r.Config.URL = r.serve(t, func(req *http.Request, body []byte) (int, string) {
		var logs []jsontext.Value
		switch {
		case req.URL.Path != "/api/v2/logs":
			return http.StatusNotFound, "{}"
		case req.Header.Get("DD-API-KEY") != key:
			return http.StatusForbidden, "{}"
		case json.Unmarshal(body, &logs) != nil:
			return http.StatusBadRequest, "{}"
		case len(body) > 5_000_000 || len(logs) > 1000:
			return http.StatusRequestEntityTooLarge, "{}"
		}
		var indexed []Item
		for _, raw := range logs {
			var log struct {
				Timestamp int64 `json:"timestamp"`
				Item      Item  `json:"countersign"`
			}
			if json.Unmarshal(raw, &log) != nil || r.refuses(log.Item) {
				return http.StatusBadRequest, "{}"
			}
			if len(raw) <= 1_000_000 && (log.Timestamp == 0 || time.Since(time.UnixMilli(log.Timestamp)) < 18*time.Hour) {
				indexed = append(indexed, log.Item)
			}
		}
		r.items = append(r.items, indexed...)
		return http.StatusAccepted, "{}"
	})
	return r
}

// Webhook takes only what the Standard Webhooks library verifies.
func Webhook(t testing.TB) *Receiver {
	r := &Receiver{Config: sink.Config{Kind: sink.Webhook, Secret: sink.NewWebhookSecret()}}
	verifier, err := standardwebhooks.NewWebhook(r.Config.Secret)
	if err != nil {
		t.Fatal(err)
	}
	r.Config.URL = r.serve(t, func(req *http.Request, body []byte) (int, string) {
		var payload struct {
			Type      string         `json:"type"`
			Timestamp time.Time      `json:"timestamp"`
			Data      jsontext.Value `json:"data"`
		}
		var items []Item
		switch {
		case verifier.Verify(body, req.Header) != nil || strings.Contains(req.Header.Get("webhook-id"), "."):
			return http.StatusUnauthorized, ""
		case json.Unmarshal(body, &payload) != nil:
			return http.StatusBadRequest, ""
		case payload.Type != "countersign.ledger":
			r.messages = append(r.messages, string(body))
		case json.Unmarshal(payload.Data, &items) != nil || slices.ContainsFunc(items, r.refuses):
			return http.StatusBadRequest, string(body) // as careless receivers do
		}
		r.items = append(r.items, items...)
		return http.StatusNoContent, ""
	})
	return r
}
