package views

import (
	"context"
	"html"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/a-h/templ"
	"pgregory.net/rapid"

	"github.com/countersign-desk/countersign/internal/jsontree"
)

func rendered(t rapid.TB, c templ.Component) string {
	var b strings.Builder
	if err := c.Render(context.Background(), &b); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

var tags = regexp.MustCompile(`<[^>]*>`)

// read returns what a viewer reads, with each label in brackets.
func read(t rapid.TB, c templ.Component) string {
	page := strings.NewReplacer("<mark>", "[", "</mark>", "]", "</dt>", ": ", "</dd>", "; ").Replace(rendered(t, c))
	return html.UnescapeString(tags.ReplaceAllString(page, ""))
}

func TestTextLabelsWhatCannotBeSeen(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"naïve 東京 שלום <b>&", "naïve 東京 שלום <b>&"},
		{"pay\u202egnp.exe", "pay[U+202E RLO]gnp.exe"},
		{"a\u200b\u200b\u200bb", "a[U+200B ZWSP ×3]b"},
		{"a\x00b\x1b[2K\r", "a[U+0000 NUL]b[U+001B ESC][2K[U+000D CR]"},
		{"a\u00a0\u3164\u2800\ufe0f\U000e0041", "a[U+00A0 NBSP][U+3164][U+2800][U+FE0F][U+E0041]"},
		{"a\xffb", "a[byte 0xFF]b"},
		{"one\n\ttwo", "one\n\ttwo"},
		{"ls" + strings.Repeat(" ", 300) + "rm", "ls[300 spaces]rm"},
		{"ls" + strings.Repeat(" \n", 150) + "rm", "ls[150 spaces, 150 line breaks]rm"},
		{"e" + strings.Repeat("\u0301", 50), "e\u0301\u0301\u0301\u0301[U+0301 ×46]"},
	} {
		if got := read(t, TextBlock(c.text)); got != c.want {
			t.Errorf("TextBlock(%q) reads %q, want %q", c.text, got, c.want)
		}
	}
	if got, want := Visible("one\ntwo"), "one[U+000A LF]two"; got != want {
		t.Errorf("one line reads %q, want %q", got, want)
	}
}

func TestAnyTextIsShownWholeOrLabelled(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text")
		shown := read(t, TextBlock(text))
		if HasHidden(text) == (shown == text) {
			t.Fatalf("%q reads %q, yet HasHidden is %v", text, shown, HasHidden(text))
		}
		for _, r := range shown {
			if isHidden(r) && r != '\n' && r != '\t' {
				t.Fatalf("%q lets %U through", text, r)
			}
		}
	})
}

func TestFieldsShowJSONExactly(t *testing.T) {
	for _, c := range []struct{ raw, want string }{
		{`{"account":9007199254740993,"rate":1.10}`, "account: 9007199254740993; rate: 1.10; "},
		{`{"n":"200","b":"true","s":"","p":"x "}`, "n: “200”; b: “true”; s: “”; p: “x ”; "},
		{`{"to\u200b":["a","b"],"none":{}}`, "to[U+200B ZWSP]: 1: a; 2: b; ; none: no fields; "},
		{`{"query":"{\"a\":1}"}`, `query: {"a":1}; `},
		{`{"cut off":`, `{"cut off":`},
	} {
		if got := read(t, JSONFields([]byte(c.raw))); got != c.want {
			t.Errorf("%s reads %q, want %q", c.raw, got, c.want)
		}
	}
}

func TestContentInsideAStringBecomesFields(t *testing.T) {
	got := read(t, ContentFields(`"{\"id\": \"HKEG34\", \"id\": \"again\", \"fare\": \"{\\\"usd\\\": 12}\"}"`))
	if want := "id: HKEG34; id: again; fare: usd: 12; ; "; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestHugeOrDeepJSONIsShownWholeAsText(t *testing.T) {
	for _, raw := range []string{
		"[" + strings.Repeat("0,", 2*jsontree.MaxValues) + `"last"]`,
		strings.Repeat("[", 120) + `"last"` + strings.Repeat("]", 120),
	} {
		if got := read(t, JSONFields([]byte(raw))); got != raw {
			t.Errorf("%.20s… became %d bytes of %d", raw, len(got), len(raw))
		}
	}
}

func TestHiddenWarningCoversNamesAndValues(t *testing.T) {
	for raw, want := range map[string]bool{`{"a":"b\nc"}`: false, `{"a\u2066":1}`: true, `{"a":[{"b":"\u00ad"}]}`: true} {
		if got := rendered(t, HiddenWarning([]byte(raw))) != ""; got != want {
			t.Errorf("%s: warned %v, want %v", raw, got, want)
		}
	}
}

func TestFormats(t *testing.T) {
	for _, c := range [][2]string{
		{Count(-123456), "-123,456"}, {Count(1000), "1,000"}, {Plural(2, "entry"), "2 entries"},
		{Duration(59 * time.Second), "59 s"}, {Duration(125 * time.Minute), "2 h 5 min"}, {Duration(168 * time.Hour), "7 d"},
		{Bytes(999_999), "1.0 MB"}, {Sentence("REQUIRE_APPROVAL"), "Require approval"}, {Sentence(""), ""},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
