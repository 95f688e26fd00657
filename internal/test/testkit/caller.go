package testkit

import (
	"bytes"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/identity"
)

// Caller is a stranger, an agent or a person. It follows no redirects, and is safe for concurrent use.
type Caller struct {
	Key  string // an agent's API key
	ID   string // a person's id
	HTTP *http.Client

	t   testing.TB
	url string
}

// NewCaller is a stranger to the server at baseURL.
func NewCaller(t testing.TB, baseURL string) *Caller {
	jar, _ := cookiejar.New(nil) // never fails
	transport := &http.Transport{MaxIdleConnsPerHost: 64}
	t.Cleanup(transport.CloseIdleConnections)
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Caller{HTTP: &http.Client{Jar: jar, Transport: transport, CheckRedirect: stay}, t: t, url: baseURL}
}

// Stranger is a caller with neither key nor session.
func (s *Server) Stranger() *Caller { return NewCaller(s.t, s.URL) }

// WithKey is a caller who presents key.
func (s *Server) WithKey(key string) *Caller {
	c := s.Stranger()
	c.Key = key
	return c
}

// SignIn takes the account through the OpenID flow, and returns its new session.
func (s *Server) SignIn(subject string) *Caller {
	s.t.Helper()
	c := s.Stranger()
	c.ID = identity.PersonID(s.Provider.Issuer, subject)
	c.Get(c.Authorize(subject)).Want(http.StatusSeeOther)
	return c
}

// Authorize begins a sign-in, and returns the callback address to which the provider sends the browser.
func (c *Caller) Authorize(subject string) string {
	c.t.Helper()
	provider := c.Get("/auth/login?login_hint=" + url.QueryEscape(subject)).Want(http.StatusFound).Location()
	return c.Get(provider).Want(http.StatusFound).Location()
}

// On is the same caller at another replica.
func (c *Caller) On(replica *Server) *Caller {
	moved := *c
	moved.url = replica.URL
	return &moved
}

// For is the same caller, failing t instead: a subtest, say.
func (c *Caller) For(t testing.TB) *Caller {
	moved := *c
	moved.t = t
	return &moved
}

// Get fetches a path or a whole URL. headers alternate between name and value.
func (c *Caller) Get(path string, headers ...string) Response {
	c.t.Helper()
	return c.Do(http.MethodGet, path, nil, headers...)
}

// Post sends a string or bytes as they are, nil as nothing, and any other body as JSON.
func (c *Caller) Post(path string, body any, headers ...string) Response {
	c.t.Helper()
	return c.Do(http.MethodPost, path, c.encode(body), append([]string{"Content-Type", "application/json"}, headers...)...)
}

// Submit posts a form. fields alternate between name and value.
func (c *Caller) Submit(path string, fields ...string) Response {
	c.t.Helper()
	form := url.Values{}
	for field := range slices.Chunk(fields, 2) {
		form.Add(field[0], field[1])
	}
	return c.Do(http.MethodPost, path, []byte(form.Encode()), "Content-Type", "application/x-www-form-urlencoded")
}

// Do sends any request.
func (c *Caller) Do(method, path string, body []byte, headers ...string) Response {
	c.t.Helper()
	if strings.HasPrefix(path, "/") {
		path = c.url + path
	}
	request, err := http.NewRequestWithContext(c.t.Context(), method, path, bytes.NewReader(body))
	Check(c.t, err)
	if c.Key != "" {
		request.Header.Set("Authorization", "Bearer "+c.Key)
	}
	for header := range slices.Chunk(headers, 2) {
		request.Header.Set(header[0], header[1])
	}
	answer, err := c.HTTP.Do(request)
	Check(c.t, err)
	defer answer.Body.Close()
	content, err := io.ReadAll(answer.Body)
	Check(c.t, err)
	return Response{Status: answer.StatusCode, Header: answer.Header, Body: content, caller: c, asked: method + " " + path}
}

func (c *Caller) encode(body any) []byte {
	c.t.Helper()
	switch body := body.(type) {
	case nil:
		return nil
	case string:
		return []byte(body)
	case []byte:
		return body
	}
	encoded, err := json.Marshal(body)
	Check(c.t, err)
	return encoded
}

// Gate sends a call, as Post does, and wants an answer.
func (c *Caller) Gate(call any) (answer client.Answer) {
	c.t.Helper()
	c.Post("/v1/gate", call).Want(http.StatusOK).Decode(&answer)
	return answer
}

// Ask asks the gate about a tool call. arguments is JSON.
func (c *Caller) Ask(session, tool, arguments string) client.Answer {
	c.t.Helper()
	return c.Gate(client.Call{SessionID: session, Input: ToolInput(tool, arguments)})
}

// Claim claims the approval of a tool call.
func (c *Caller) Claim(requestID, tool, arguments string) Response {
	c.t.Helper()
	return c.Post("/v1/requests/"+requestID+"/claim", client.Claim{Input: ToolInput(tool, arguments)})
}

// ToolInput is the input of a tool call. arguments is JSON.
func ToolInput(tool, arguments string) []byte {
	name, _ := json.Marshal(tool) // fails only for invalid UTF-8, and then so does the call
	return []byte(`{"tool_name":` + string(name) + `,"arguments":` + arguments + `}`)
}

var digestField = regexp.MustCompile(`name="evidence_digest"[^>]*value="([^"]+)"`)

// EvidenceDigest opens a request's page and reads the digest that its form would post.
func (c *Caller) EvidenceDigest(requestID string) string {
	c.t.Helper()
	match := digestField.FindSubmatch(c.Get("/requests/" + requestID).Want(http.StatusOK).Body)
	if match == nil {
		c.t.Fatalf("the page of %s offers this person no decision", requestID)
	}
	return string(match[1])
}

// Decide opens a request's page and posts the decision with further fields.
func (c *Caller) Decide(requestID, action string, fields ...string) Response {
	c.t.Helper()
	fields = append([]string{"action", action, "evidence_digest", c.EvidenceDigest(requestID)}, fields...)
	return c.Submit("/requests/"+requestID+"/decision", fields...)
}

// Approve is Decide with the confirmation ticked.
func (c *Caller) Approve(requestID string) Response {
	c.t.Helper()
	return c.ApproveEvidence(requestID, c.EvidenceDigest(requestID))
}

// ApproveEvidence approves without opening the page, as from a form that is stale or was shown to someone else.
func (c *Caller) ApproveEvidence(requestID, digest string) Response {
	c.t.Helper()
	return c.Submit("/requests/"+requestID+"/decision", "action", "approve", "confirm", "yes", "evidence_digest", digest)
}

// Reject is Decide with a comment.
func (c *Caller) Reject(requestID, comment string) Response {
	c.t.Helper()
	return c.Decide(requestID, "reject", "comment", comment)
}
