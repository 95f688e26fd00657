package policy

import (
	"bytes"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
)

// Made of parts, so that no scanner takes this file for a leak.
var githubToken = "ghp" + "_" + strings.Repeat("aB3", 12)

func TestStoredInput(t *testing.T) {
	p := compiled(t, office)
	store := func(hook audit.Hook, input string) Stored {
		c := parsed(t, hook, input)
		return p.Store(c, p.Evaluate(c, Session{}))
	}

	got := store(audit.PostToolResponse, `{"tool_name":"crm","response":"key `+githubToken+`"}`)
	digest := canon.Digest([]byte(`"key ⟦masked 40 characters⟧"`))
	if want := `{"response":{"digest":"` + digest + `","size":44},"response_classification":"CONFIDENTIAL","tool_name":"crm"}`; string(got.Input) != want {
		t.Errorf("got %s", got.Input)
	}
	if got.Text != "key ⟦masked 40 characters⟧" || got.Content.Digest != digest {
		t.Errorf("got %+v", got)
	}
	got = store(audit.PostToolResponse, `{"tool_name":"web_private_x","error":"MARKER"}`)
	if got.Text != "" || bytes.Contains(got.Input, []byte("MARKER")) {
		t.Errorf("restricted text was kept: %+v", got)
	}
	got = store(audit.PreContextInjection, `{"source":"crm","content":"x`+strings.Repeat("é", 40_000)+`"}`)
	if len(got.Text) != MaxSessionText-1 || !got.TextCut {
		t.Errorf("kept %d bytes", len(got.Text))
	}
	got = store(audit.PreToolCall, `{"tool_name":"crm","effective_classification":"RESTRICTED","a\"b":1}`)
	if want := `{"a\"b":1,"tool_name":"crm"}`; string(got.Input) != want {
		t.Errorf("got %s", got.Input)
	}
}
