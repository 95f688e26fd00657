package client_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/client"
)

// These tests script the faults that a real server does not show on demand.
// The client meets the real one in internal/test/e2e.

const (
	allowed  = `{"decision":"ALLOW","action_id":"act_1"}`
	pending  = `{"id":"req_1","status":"pending","url":"http://desk/req_1","expires_at":"2999-01-01T00:00:00Z"}`
	held     = `{"decision":"REQUIRE_APPROVAL","request":` + pending + `}`
	approved = `{"id":"req_1","status":"decided","decision":"approved"}`
	claimed  = `{"action_id":"act_1","input":{"tool_name":"pay","arguments":{"account":9007199254740993}}}`
)

type received struct{ path, key, body string }

// script answers each request with the next step.
func script(t *testing.T, steps ...http.HandlerFunc) (*client.Client, func() []received) {
	t.Helper()
	var mu sync.Mutex
	var log []received
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		step := steps[min(len(log), len(steps)-1)]
		log = append(log, received{r.URL.Path, r.Header.Get("Idempotency-Key"), string(body)})
		mu.Unlock()
		step(w, r)
	}))
	t.Cleanup(server.Close)
	c, err := client.New(server.URL+"/", " key\r\n")
	if err != nil {
		t.Fatal(err)
	}
	return c, func() []received {
		mu.Lock()
		defer mu.Unlock()
		return log
	}
}

func say(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if header != nil {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func ok(body string) http.HandlerFunc { return say(http.StatusOK, body) }

func cutShort(w http.ResponseWriter, r *http.Request) {
	say(http.StatusOK, `{"action_id":`, "Content-Length", "500")(w, r)
}

func pay(ctx context.Context, c *client.Client) (runs int, err error) {
	args := map[string]any{"account": int64(9007199254740993)}
	_, err = client.Run(ctx, c, client.Call{SessionID: "s"}, "pay", args, func(_ context.Context, args map[string]any) (any, error) {
		runs++
		return args["account"], nil
	})
	return runs, err
}

func TestAClaimWhoseAnswerIsLostIsRepeatedUnderItsKey(t *testing.T) {
	t.Parallel()
	c, log := script(t, ok(held), say(502, "Bad Gateway"), ok(approved), cutShort, ok(claimed), ok(allowed))
	if runs, err := pay(t.Context(), c); runs != 1 || err != nil {
		t.Fatalf("ran %d times: %v", runs, err)
	}
	ask, claim, again, report := log()[0], log()[3], log()[4], log()[5]
	if claim != again || claim.key == "" || claim.key == ask.key {
		t.Errorf("asked with %+v, then claimed with %+v and %+v", ask, claim, again)
	}
	if !strings.Contains(report.body, `"action_id":"act_1","response":9007199254740993`) {
		t.Errorf("reported %s", report.body)
	}
}

func TestNothingButAClearPermissionRunsTheTool(t *testing.T) {
	t.Parallel()
	for name, steps := range map[string][]http.HandlerFunc{
		"a web page":             {ok("<html>")},
		"an empty object":        {ok("{}")},
		"an unknown decision":    {ok(`{"decision":"MAYBE"}`)},
		"a redaction of nothing": {ok(`{"decision":"REDACT"}`)},
		"no request":             {ok(`{"decision":"REQUIRE_APPROVAL"}`)},
		"a redirect":             {say(307, "", "Location", "/elsewhere"), ok(allowed)},
		"no ledger":              {say(503, `{"code":"unavailable"}`)},
		"a bad key":              {say(401, `{"code":"unauthorized"}`), ok(allowed)},
		"an unknown ending":      {ok(held), ok(`{"status":"decided"}`), ok(claimed)},
		"an empty claim":         {ok(held), ok(approved), ok("{}")},
	} {
		c, _ := script(t, steps...)
		c.Patience = 100 * time.Millisecond
		runs, err := pay(t.Context(), c)
		if refusal, _ := errors.AsType[*client.Refusal](err); runs != 0 || refusal == nil || refusal.Outcome != client.Failed {
			t.Errorf("%s: ran %d times: %v", name, runs, err)
		}
	}
}

func TestAResultThatCannotBeRecordedIsWithheld(t *testing.T) {
	t.Parallel()
	c, log := script(t, ok(allowed), say(413, `{"code":"limit_exceeded","detail":"Too large."}`), ok(allowed))
	runs, err := pay(t.Context(), c)
	if refusal, _ := errors.AsType[*client.Refusal](err); runs != 1 || refusal == nil || !refusal.Ran || !strings.Contains(err.Error(), "do not repeat") {
		t.Fatalf("ran %d times: %v", runs, err)
	}
	if last := log()[2].body; !strings.Contains(last, "could not be recorded: Too large.") {
		t.Errorf("the run is not on file: %s", last)
	}
}

func TestRetries(t *testing.T) {
	t.Parallel()
	var out any
	c, log := script(t, say(503, "{}"), ok("{}"))
	if err := c.DoJSON(t.Context(), client.Message{Method: http.MethodPost}, &out); err == nil || len(log()) != 1 {
		t.Errorf("a POST without a key was sent %d times: %v", len(log()), err)
	}

	c, log = script(t, say(429, `{"code":"busy"}`, "Retry-After", "3600"), ok("{}"))
	if problem, _ := errors.AsType[*client.Problem](c.DoJSON(t.Context(), client.Message{}, &out)); problem == nil || problem.Status != 429 || len(log()) != 1 {
		t.Errorf("asked to wait an hour, it sent %d requests and got %v", len(log()), problem)
	}

	silent := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	c, _ = script(t, silent, say(429, `{"code":"busy"}`, "Retry-After", "1"), ok("the file"))
	c.Patience = time.Minute
	start := time.Now()
	response, err := c.Do(t.Context(), client.Message{Timeout: 300 * time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); string(body) != "the file" || time.Since(start) < time.Second {
		t.Errorf("got %q after %s", body, time.Since(start))
	}
}

func TestNewNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{"localhost:8080", "key", "not the URL"},
		{client.DefaultURL, " ", "COUNTERSIGN_API_KEY"},
		{client.DefaultURL, "a\nb", "line break"},
	} {
		if _, err := client.New(c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("New(%q, %q): %v", c[0], c[1], err)
		}
	}
}

func TestConversationKeepsTheOpeningAndTheLatestTurns(t *testing.T) {
	t.Parallel()
	turns := []client.Turn{{Role: "user", Text: " "}, {Role: "user", Text: strings.Repeat("€", 2000)}}
	for text := range strings.FieldsSeq("1 2 3 4 5 6 7") {
		turns = append(turns, client.Turn{Role: "assistant", Text: text})
	}
	evidence := client.Conversation(turns)
	if len(evidence) != 8 || !strings.HasSuffix(evidence[0].Content, "€… [2001 more bytes]") || evidence[1].Title != client.MissingTurns ||
		evidence[2] != (client.Attachment{Title: client.AgentTurn, Content: "2"}) || evidence[7].Content != "7" {
		t.Errorf("%+v", evidence)
	}
}

func TestOnlyAClientThatCanAskItsUserTakesConfirm(t *testing.T) {
	t.Parallel()
	const ask = `{"decision":"CONFIRM","reason":"Sure?","input":{"tool_name":"pay","arguments":{"account":"***"}}}`
	for want, confirm := range map[client.Outcome]func(context.Context, client.Call, string) bool{
		client.Failed:   nil,
		client.Declined: func(context.Context, client.Call, string) bool { return false },
		"": func(_ context.Context, call client.Call, reason string) bool {
			return reason == "Sure?" && strings.Contains(string(call.Input), "***")
		},
	} {
		c, log := script(t, ok(ask), ok(allowed))
		c.Confirm = confirm
		runs, err := pay(t.Context(), c)
		var got client.Outcome
		if refusal, refused := errors.AsType[*client.Refusal](err); refused {
			got = refusal.Outcome
		}
		if got != want || (runs == 1) != (want == "") || strings.Contains(log()[0].body, "can_confirm") != (confirm != nil) {
			t.Errorf("want %q: ran %d times, %v, sent %s", want, runs, err, log()[0].body)
		}
	}
}

func TestTheReviewersWordsReachTheModel(t *testing.T) {
	t.Parallel()
	c, _ := script(t, ok(held), ok(`{"status":"decided","decision":"rejected","reason_code":"needs_information","comment":"Why?"}`))
	if _, err := pay(t.Context(), c); err == nil || !strings.Contains(err.Error(), "has a question: Why? The action did not run. Write your answer") {
		t.Errorf("a question: %v", err)
	}
	c, _ = script(t, ok(held), ok(`{"status":"decided","decision":"approved","comment":"Be brief."}`), ok(claimed), ok(allowed))
	notice := func(ctx context.Context, _ any) (string, error) { return client.PermitOf(ctx).Notice(), nil }
	if told, err := client.Run(t.Context(), c, client.Call{SessionID: "s"}, "pay", nil, notice); !strings.HasSuffix(told, "Be brief.") {
		t.Errorf("an approval: %q, %v", told, err)
	}
}

func TestARedactionThatChangesNothingIsNone(t *testing.T) {
	t.Parallel()
	c, _ := script(t, ok(`{"decision":"REDACT","input":{"arguments":{"a":1},"tool_name":"pay"}}`))
	permit, _, err := c.AuthorizeTool(t.Context(), client.Call{SessionID: "s"}, client.ToolCall{ToolName: "pay", Arguments: []byte(`{"a": 1}`)})
	if err != nil || permit.Changed || permit.Notice() != "" {
		t.Errorf("%+v, %v", permit, err)
	}
}
