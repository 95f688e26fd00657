package demo

import (
	"reflect"
	"strings"
	"testing"
)

const twoCalls = `{"session_id": "s", "tool": "get", "arguments": {"account": 9007199254740993}, "result": "x", "seq": 1}
{"session_id": "s", "tool": "pay"}
`

func TestReadCallsTakesOrdinaryFiles(t *testing.T) {
	want, err := ReadCalls(strings.NewReader(twoCalls))
	if err != nil || len(want) != 2 || !strings.Contains(string(want[0].Call().Input), "9007199254740993") {
		t.Fatalf("got %v, %v", want, err)
	}
	for _, variant := range []string{
		"\uFEFF" + twoCalls, strings.ReplaceAll(twoCalls, "\n", "\r\n\r\n"), strings.TrimSpace(twoCalls), strings.ReplaceAll(twoCalls, "tool", "Tool"),
	} {
		if got, err := ReadCalls(strings.NewReader(variant)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %v, %v", variant, got, err)
		}
	}
}

func TestACallCarriesWhatItsOwnUserHasSaidSoFar(t *testing.T) {
	calls, err := ReadCalls(strings.NewReader(`
{"session_id": "a", "tool": "t", "user_request": "Hello.", "last_user_message": "Cancel B7."}
{"session_id": "b", "tool": "t", "user_request": "Hi.", "last_user_message": "Hi."}
{"session_id": "a", "tool": "t", "user_request": "Hello.", "last_user_message": "Cancel B7."}
{"session_id": "a", "tool": "t", "user_request": "Hello.", "last_user_message": "Yes.", "last_agent_message": "Shall I?"}`))
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{"Hello.||Cancel B7.", "Hi.", "Hello.||Cancel B7.", "Hello.||Cancel B7.||Shall I?|Yes."} {
		var got []string
		for _, attachment := range calls[i].Call().Evidence {
			got = append(got, attachment.Content)
		}
		if strings.Join(got, "|") != want {
			t.Errorf("call %d: %q, want %q", i+1, got, want)
		}
	}
}

func TestReadCallsNamesTheLineAtFault(t *testing.T) {
	for line, want := range map[string]string{
		`{"session_id": "s"`:                                 "line 3: each line must be one call",
		`{"session_id": "s"}`:                                "line 3: a call needs session_id and tool",
		`{"session_id": "s\u0000", "tool": "t"}`:             "line 3: session_id must be text",
		`{"session_id": "s", "tool": "t", "arguments": "x"}`: "line 3: arguments must be an object",
		strings.Repeat("x", 8<<20+1):                         "line 3 is longer than the limit",
	} {
		if _, err := ReadCalls(strings.NewReader(twoCalls + line)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: %v, want %q", line, err, want)
		}
	}
}
