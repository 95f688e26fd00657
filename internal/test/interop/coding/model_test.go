//go:build interop

// Package coding runs the real Claude Code, Codex and Gemini CLI behind the real
// hook. Their model is a script on loopback, so they need no account.
package coding

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
)

type object = map[string]any

// step is one answer of the model: a call, or without a tool its text.
type step struct {
	tool string
	args object
	text string
}

// model answers each request that offers tools with its next step, and "Done." after the last.
type model struct {
	*httptest.Server
	mu       sync.Mutex
	steps    []step
	requests []string
}

func newModel(t *testing.T) *model {
	m := &model{}
	m.Server = httptest.NewServer(m)
	t.Cleanup(m.Close)
	return m
}

func (m *model) script(steps ...step) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.steps = steps
}

// told is everything that the model has been sent.
func (m *model) told() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return strings.Join(m.requests, "\n")
}

func (m *model) stepsLeft() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.steps)
}

func (m *model) next(request []byte) step {
	var offered struct {
		Tools []any `json:"tools"`
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if json.Unmarshal(request, &offered) != nil || len(offered.Tools) == 0 {
		return step{text: "Done."} // the host's own errands, such as naming the session
	}
	m.requests = append(m.requests, string(request))
	if len(m.steps) == 0 {
		return step{text: "Done."}
	}
	next := m.steps[0]
	m.steps = m.steps[1:]
	return next
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var speak func(step) []object
	switch path := r.URL.Path; {
	case strings.HasSuffix(path, "/messages"):
		speak = messagesEvents
	case strings.HasSuffix(path, "/responses"):
		speak = responsesEvents
	case strings.HasSuffix(path, ":streamGenerateContent"):
		speak = geminiEvents
	default:
		http.NotFound(w, r)
		return
	}
	request, _ := io.ReadAll(r.Body)
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range speak(m.next(request)) {
		if name, ok := event["type"]; ok {
			fmt.Fprintf(w, "event: %s\n", name)
		}
		fmt.Fprintf(w, "data: %s\n\n", asJSON(event))
	}
}

func asJSON(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func messagesEvents(s step) []object {
	block, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": s.text}, "end_turn"
	if s.tool != "" {
		block = object{"type": "tool_use", "id": "toolu_" + rand.Text(), "name": s.tool, "input": object{}}
		delta, stop = object{"type": "input_json_delta", "partial_json": asJSON(s.args)}, "tool_use"
	}
	usage := object{"input_tokens": 1, "output_tokens": 1}
	message := object{"id": "msg_" + rand.Text(), "type": "message", "role": "assistant", "model": "scripted", "content": []any{}, "usage": usage}
	return []object{
		{"type": "message_start", "message": message},
		{"type": "content_block_start", "index": 0, "content_block": block},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": usage},
		{"type": "message_stop"},
	}
}

func responsesEvents(s step) []object {
	item := object{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": s.text}}}
	if s.tool != "" {
		item = object{"type": "function_call", "call_id": "call_" + rand.Text(), "name": s.tool, "arguments": asJSON(s.args)}
	}
	response := object{"id": rand.Text()}
	return []object{
		{"type": "response.created", "response": response},
		{"type": "response.output_item.done", "item": item},
		{"type": "response.completed", "response": response},
	}
}

func geminiEvents(s step) []object {
	part := object{"text": s.text}
	if s.tool != "" {
		part = object{"functionCall": object{"name": s.tool, "args": s.args}}
	}
	return []object{{"candidates": []object{{"content": object{"role": "model", "parts": []object{part}}, "finishReason": "STOP"}}}}
}
