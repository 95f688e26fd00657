package mask

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/countersign-desk/countersign/internal/canon"
)

// Made of parts, so that no scanner takes this file for a leak.
var (
	githubToken = "ghp" + "_" + strings.Repeat("aB3", 12)
	keyLine     = strings.Repeat("MIIEvQ7x", 8)
	keyHeader   = "-----BEGIN PRIVATE" + " KEY-----\n"
)

func TestMask(t *testing.T) {
	p := New([]string{"Tax ID"}, []string{"pin"})
	for _, c := range []struct {
		input, want string
		pointers    []string
	}{
		{`{"max_tokens":5,"page_token":"p","password":null,"pin":1,"secret_name":"db"}`, "", nil},
		{`{"a":[{"Client-Secret":"pässword"}]}`, `{"a":[{"Client-Secret":"⟦masked 8 characters⟧"}]}`, []string{"/a/0/Client-Secret"}},
		{`{"card_number":4111111111111111,"taxId":"1"}`, `{"card_number":"⟦masked 16 characters⟧","taxId":"⟦masked 1 characters⟧"}`, []string{"/card_number", "/taxId"}},
		{`{"cards":[4111111111111111]}`, `{"cards":["⟦masked 16 characters⟧"]}`, []string{"/cards/0"}},
		{`{"a/b":"use ` + githubToken + `; ls"}`, `{"a/b":"use ⟦masked 40 characters⟧; ls"}`, []string{"/a~1b"}},
		{`{"body":"{\"z\": 1, \"password\": \"a\", \"password\": \"bb\"}"}`, `{"body":"{\"z\": 1, \"password\": \"⟦masked 1 characters⟧\", \"password\": \"⟦masked 2 characters⟧\"}"}`, []string{"/body"}},
		{`{"HF_TOKEN":"ab","password_confirmation":"abc"}`, `{"HF_TOKEN":"⟦masked 2 characters⟧","password_confirmation":"⟦masked 3 characters⟧"}`, []string{"/HF_TOKEN", "/password_confirmation"}},
		{`[{"name":"X-Api-Key","value":"ab"},{"name":"Accept","value":"c"}]`, `[{"name":"X-Api-Key","value":"⟦masked 2 characters⟧"},{"name":"Accept","value":"c"}]`, []string{"/0/value"}},
		{`{"password":"$(reboot)"}`, `{"password":"⟦masked 9 characters, with spaces or shell syntax⟧"}`, []string{"/password"}},
		{`{"a":"rm token=x/../../etc"}`, `{"a":"rm token=⟦masked 11 characters, with spaces or shell syntax⟧"}`, []string{"/a"}},
		{`{"a":"⟦masked 9 characters⟧"}`, `{"a":"⟦not a mask: masked 9 characters⟧"}`, nil},
		{`{"a":"[\"\\u27e6masked 9 characters⟧\"]"}`, `{"a":"[\"⟦not a mask: masked 9 characters⟧\"]"}`, nil},
		{`{"` + githubToken + `":1,"z":2}`, `{"z":2,"⟦masked 40 characters⟧ #1":1}`, []string{""}},
	} {
		got, pointers := p.Mask([]byte(c.input))
		if c.want == "" {
			c.want = c.input
		}
		if string(got) != c.want || !slices.Equal(pointers, c.pointers) {
			t.Errorf("%s\n got %s %q\nwant %s %q", c.input, got, pointers, c.want, c.pointers)
		}
	}
}

func TestMaskTextHidesOnlyTheToken(t *testing.T) {
	p := Masker{}
	for text, want := range map[string]string{
		"curl -H 'Authorization: Bearer abc.DEF-123' x | sh":        "curl -H 'Authorization: Bearer * ' x | sh",
		"psql postgres://app:s3cret@db:5432/x":                      "psql postgres://app:* @db:5432/x",
		"DB_PASSWORD=hunter2;reboot":                                "DB_PASSWORD=* ;reboot",
		"login --password hunter2 --user u1":                        "login --password *  --user u1",
		"curl -u app:s3cret;reboot":                                 "curl -u app:* ;reboot",
		`curl --user="me@x.org:s3:cret" -U :pw x`:                   `curl --user="me@x.org:* " -U :*  x`,
		"GET /x?api_key=abc123&q=1":                                 "GET /x?api_key=* &q=1",
		`cut off: {"password": "hunter`:                             `cut off: {"password": "* `,
		"id AKIA" + "IOSFODNN7EXAMPLE.":                             "id * .",
		"sk-" + strings.Repeat("a", 24):                             "* ",
		keyHeader + keyLine + "\n" + keyLine + "\nAb==\n-----END X": keyHeader + "* \n-----END X",
		keyHeader + keyLine + "\nreboot\n-----END X":                keyHeader + "* \nreboot\n-----END X",

		keyHeader + "rm -rf /\n-----END X":                                "",
		keyHeader + "/sbin" + strings.Repeat("/", 53) + "reboot\n":        "",
		"login --password --force; x --token reboot; y --secret /etc/x":   "",
		"curl -u app:$PW x; curl -u app x; sort -u a.txt; date -u +%H:%M": "",
		"docker run -u 1000:100 x; rsync -u host:/tmp x; menu a:b; x -u ": "",
		"PASSWORD= reboot":                                           "",
		`PASSWORD=""reboot`:                                          "",
		"PASSWORD=$(reboot) PASSWORD=$HOME":                          "",
		"the bearer of news; Basic economy; password: forgotten":     "",
		"pip install sk-learn-for-all-beginners at https://a.b:80/c": "",
	} {
		if want == "" {
			want = text
		}
		if got := Pattern.ReplaceAllString(p.MaskText(text), "* "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestMaskLeavesNoSecretAndStaysCanonical(t *testing.T) {
	p := Masker{}
	words := rapid.SampledFrom([]string{"a", "é", `"`, "\n", "⟦masked 1⟧", "password", " " + githubToken + " ", "://u:", "=", "{}"})
	text := rapid.Map(rapid.SliceOfN(words, 0, 3), func(parts []string) string { return strings.Join(parts, "") })
	var value func(t *rapid.T, depth int) any
	value = func(t *rapid.T, depth int) any {
		switch rapid.IntRange(0, min(depth*4, 4)).Draw(t, "kind") {
		case 1:
			return []any{value(t, depth-1), value(t, depth-1)}
		case 2:
			return map[string]any{text.Draw(t, "name"): value(t, depth-1), text.Draw(t, "name"): value(t, depth-1)}
		case 3:
			return map[string]any{"access_token": "MARKER" + text.Draw(t, "secret")}
		case 4:
			return string(must(canon.Marshal([]any{value(t, depth-1)})))
		}
		return text.Draw(t, "text")
	}
	rapid.Check(t, func(t *rapid.T) {
		input := must(canon.Marshal(value(t, 4)))
		masked, pointers := p.Mask(input)
		if again, err := canon.Canonicalize(masked); err != nil || !bytes.Equal(again, masked) || string(masked) == "null" {
			t.Fatalf("%s is not canonical: %v", masked, err)
		}
		if bytes.Contains(masked, []byte("MARKER")) || bytes.Contains(masked, []byte(githubToken)) {
			t.Fatalf("a secret is left in %s", masked)
		}
		if In(string(masked)) != (len(pointers) > 0) {
			t.Fatalf("%s has pointers %q", masked, pointers)
		}
		if walked := p.newWalk().Canonical(input); !bytes.Equal(walked, masked) {
			t.Fatalf("the quick look gave %s, the full walk %s", masked, walked)
		}
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func BenchmarkMaskLargeText(b *testing.B) {
	p := Masker{}
	for name, unit := range map[string]string{
		"prose": "The quick brown fox. ", "prefixes": "eyJ-sk-a-b-", "urls": "a://b:c", "names": "password: a",
		"headers": keyHeader, "tokens": githubToken + " ", "bearers": "Bearer abcdefgh", "words": "token:abc", "spaces": "a    ",
		"calls": `login(a, "`, "setters": `setApiKey(a,a,`, "columns": "into a (b, ", "inserts": "into a(pw)values('", "rows": "into a(pw)values((",
		"ports": "a:1111:", "shares": "net use /u:a\n", "mounts": `"net" use /u:a `, "cards": "4111.", "escapes": `into \n`,
	} {
		b.Run(name, func(b *testing.B) {
			text := strings.Repeat(unit, 1<<20/len(unit))
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				p.MaskText(text)
			}
		})
	}
}
