package testkit

import (
	"html"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Response is an answer, read to its end.
type Response struct {
	Status int
	Header http.Header
	Body   []byte

	caller *Caller
	asked  string
}

// Want ends the test unless the answer has this status.
func (r Response) Want(status int) Response {
	r.caller.t.Helper()
	if r.Status != status {
		r.caller.t.Fatalf("%s: status %d, want %d: %.2000s", r.asked, r.Status, status, r.Words())
	}
	return r
}

// WantProblem ends the test unless the answer is a problem document with this status and code.
func (r Response) WantProblem(status int, code string) Response {
	r.caller.t.Helper()
	if got := r.Want(status).Text("code"); got != code {
		r.caller.t.Fatalf("%s: code %q, want %q: %.2000s", r.asked, got, code, r.Body)
	}
	return r
}

// WantWords fails the test for each text that a reader would not find in the answer.
func (r Response) WantWords(texts ...string) Response {
	r.caller.t.Helper()
	words := r.Words()
	for _, text := range texts {
		if !strings.Contains(words, text) {
			r.caller.t.Errorf("%s: %q is missing from: %.3000s", r.asked, text, words)
		}
	}
	return r
}

var (
	inlineTag = regexp.MustCompile(`</?(span|bdi|a|strong|code|mark|time)\b[^>]*>`)
	anyTag    = regexp.MustCompile(`<[^>]*>`)
)

// Words is the text of a page without its markup, or the body of any other answer.
func (r Response) Words() string {
	if !strings.HasPrefix(r.Header.Get("Content-Type"), "text/html") {
		return string(r.Body)
	}
	text := anyTag.ReplaceAllString(inlineTag.ReplaceAllString(string(r.Body), ""), " ")
	return strings.Join(strings.Fields(html.UnescapeString(text)), " ")
}

// Location is where a redirect leads.
func (r Response) Location() string { return r.Header.Get("Location") }

// Follow wants a 303 and returns the page that it leads to.
func (r Response) Follow() Response {
	r.caller.t.Helper()
	return r.caller.Get(r.Want(http.StatusSeeOther).Location())
}

// Decode reads the JSON body into v.
func (r Response) Decode(v any) {
	r.caller.t.Helper()
	if err := json.Unmarshal(r.Body, v); err != nil {
		r.caller.t.Fatalf("%s: %v in %.2000s", r.asked, err, r.Body)
	}
}

// Text walks the JSON body by member names and array positions. It gives a string
// without its quotes, any other value as JSON, and "" for what is absent.
func (r Response) Text(path ...string) string {
	value := jsontext.Value(r.Body)
	for _, step := range path {
		var object map[string]jsontext.Value
		var array []jsontext.Value
		if i, err := strconv.Atoi(step); err == nil && json.Unmarshal(value, &array) == nil && i < len(array) {
			value = array[i]
			continue
		}
		if json.Unmarshal(value, &object) != nil {
			return ""
		}
		value = object[step]
	}
	var text string
	if value.Kind() == '"' && json.Unmarshal(value, &text) == nil {
		return text
	}
	return string(value)
}
