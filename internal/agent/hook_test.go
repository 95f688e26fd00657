package agent

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/countersign-desk/countersign/client"
)

type panicking struct{}

func (panicking) Read([]byte) (int, error) { panic("a fault of ours") }

func TestTheHookTurnsAPanicAndAnInterruptIntoErrors(t *testing.T) {
	t.Parallel()
	hook := Hook{Host: &claudeCode}
	var out bytes.Buffer
	if err := hook.Run(t.Context(), panicking{}, &out); err == nil || !strings.Contains(err.Error(), "a fault of ours") {
		t.Errorf("after a panic: %v", err)
	}
	interrupted, interrupt := context.WithCancel(t.Context())
	interrupt()
	endless, writer := io.Pipe()
	defer writer.Close()
	if err := hook.Run(interrupted, endless, &out); err == nil || out.Len() > 0 {
		t.Errorf("after an interrupt: %v, printed %q", err, &out)
	}
}

func TestATranscriptGivesItsOpeningAndItsEnd(t *testing.T) {
	t.Parallel()
	opening := `{"type":"user","isMeta":true,"message":{"content":"a notice"}}
{"type":"user","message":{"content":"Tidy up"}}
`
	toolResult := `{"type":"user","message":{"content":[{"type":"tool_result","content":"` + strings.Repeat("x", 900) + `"}]}}` + "\n"
	end := `{"type":"assistant","message":{"content":[{"type":"text","text":"Removing it"},{"type":"tool_use"}]}}
{"type":"assistant","message":{"cont`
	want := []client.Turn{{Role: "user", Text: "Tidy up"}, {Role: "assistant", Text: "Removing it"}}
	for name, text := range map[string]string{
		"short":        opening + toolResult + end,
		"long":         opening + strings.Repeat(toolResult, 1000) + end,
		"from Windows": "\uFEFF" + strings.ReplaceAll(opening+"\n"+end, "\n", "\r\n"),
	} {
		path := filepath.Join(t.TempDir(), "transcript.jsonl")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		want[1].AfterGap = name == "long"
		if got := claudeCode.readTranscript(path); !slices.Equal(got, want) {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestACodexTranscriptNamesItsProjectAndItsSource(t *testing.T) {
	t.Parallel()
	const opening = `{"type":"session_meta","payload":{"cwd":"/srv/shop","forked_from_id":"first"}}`
	const later = `{"type":"turn_context","payload":{"cwd":"/"}}`
	known := codexSession{Folder: "/srv/shop", ForkedFrom: "first"}
	for text, want := range map[string]codexSession{
		opening + "\n" + later:                  known,
		"\uFEFF\r\n" + opening + "\r\n" + later: known,
		opening[:40] + "\n" + later:             {},
	} {
		path := filepath.Join(t.TempDir(), "transcript.jsonl")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := codexOpening(hookEvent{Transcript: path}); got != want {
			t.Errorf("%q: %+v", text, got)
		}
	}
}

func TestAWithheldResultKeepsOnlyItsShape(t *testing.T) {
	t.Parallel()
	got := strings.TrimSpace(string(blankResult("Other", []byte(`{"type":"text","file":{"content":"secret","lines":[4111,"x"],"cut":false}}`))))
	if want := `{"type":"text","file":{"content":"[withheld]","lines":[0,"[withheld]"],"cut":false}}`; got != want {
		t.Errorf("got %s", got)
	}
}

func TestAShellReadsBackEveryWord(t *testing.T) {
	t.Parallel()
	words := []string{"", "a b", "it's", "$HOME", "`id`", "a\nb", "*", "~", "x=1", "#", "/opt/my tools/countersign"}
	out, err := exec.CommandContext(t.Context(), "sh", "-c", `printf '%s\0' `+ShellCommand(words...)).Output()
	if got := strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00"); err != nil || !slices.Equal(got, words) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestARelayedMessageIsOneLineWithTheSameContent(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		space := rapid.StringMatching(`[ \r\n\t]{0,3}`).Draw(t, "space")
		number := rapid.StringMatching(`-?[1-9][0-9]{0,30}(\.[0-9]{1,3})?`).Draw(t, "number")
		text, _ := json.Marshal(rapid.String().Draw(t, "text"), jsontext.EscapeForHTML(true))
		tokens := []string{`{"jsonrpc":"2.0","id":`, number, `,"method":"x","params":{"a":`, `[`, number, `,`, string(text), `]}}`}
		m, err := parseFromClient([]byte(strings.Join(tokens, space)))
		if got := string(encode(m)); err != nil || got != strings.Join(tokens, "") {
			t.Fatalf("got %s, %v", got, err)
		}
	})
}
