// Package sinktest has loopback stand-ins for outside services. Each enforces
// the limits that its service documents, and answers with its errors.
package sinktest

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/sink"
)

// Item is one thing from a stream, as a receiver reads it.
type Item struct {
	ID         string         `json:"id"`
	Type       string         `json:"type"`
	Index      int64          `json:"index"`
	Kind       string         `json:"kind"`
	Session    string         `json:"session_id"`
	Leaf       jsontext.Value `json:"leaf"`
	Body       jsontext.Value `json:"body"`
	Omitted    string         `json:"body_omitted"`
	Truncated  bool           `json:"truncated"`
	Size       int64          `json:"size"`
	Checkpoint string         `json:"checkpoint"`
}

// Receiver is a running stand-in.
type Receiver struct {
	Config sink.Config // what reaches it

	mu        sync.Mutex
	items     []Item
	messages  []string
	intercept func(http.ResponseWriter, *http.Request) bool
	refuse    func(Item) bool
	mailboxes map[string]int // the code for each recipient; "" stands for all
	attempts  []bool         // whether each was let through
}

// Items returns what the receiver has taken of one type, in the order of arrival.
func (r *Receiver) Items(itemType string) []Item {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.items), func(it Item) bool { return it.Type != itemType })
}

// Indexes returns the index of each entry taken, repeats included.
func (r *Receiver) Indexes() (indexes []int64) {
	for _, it := range r.Items(sink.TypeEntry) {
		indexes = append(indexes, it.Index)
	}
	return indexes
}

// Messages returns the notifications and callbacks taken, each as it was sent.
func (r *Receiver) Messages() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.messages)
}

// Attempts says of each HTTP request, or each recipient of mail, whether it was let through.
func (r *Receiver) Attempts() []bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.attempts)
}

// Intercept shows each HTTP request to f first. If f returns true, it has answered.
func (r *Receiver) Intercept(f func(http.ResponseWriter, *http.Request) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.intercept = f
}

// Answer makes the receiver give status to every request; 0 ends that.
func (r *Receiver) Answer(status int) {
	r.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		if status != 0 {
			w.WriteHeader(status)
		}
		return status != 0
	})
}

// Refuse makes the receiver treat the items that f picks as bad data.
func (r *Receiver) Refuse(f func(Item) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refuse = f
}

func (r *Receiver) refuses(it Item) bool { return r.refuse != nil && r.refuse(it) }

// serve runs handle, under the receiver's lock, for each POST of JSON.
func (r *Receiver) serve(t testing.TB, handle func(req *http.Request, body []byte) (status int, reply string)) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, err := io.ReadAll(req.Body)
		if err != nil || req.Method != http.MethodPost || req.Header.Get("Content-Type") != "application/json" {
			w.WriteHeader(http.StatusUnsupportedMediaType)
			return
		}
		r.mu.Lock()
		intercept := r.intercept
		r.mu.Unlock()
		req.Body = io.NopCloser(bytes.NewReader(body))
		intercepted := intercept != nil && intercept(w, req)
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.attempts = append(r.attempts, !intercepted); intercepted {
			return
		}
		status, reply := handle(req, body)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, reply) // the sender may have gone
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}
