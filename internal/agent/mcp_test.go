package agent

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/countersign-desk/countersign/client"
)

// These tests script what real servers do not do on demand. The real ones are in internal/test/e2e and internal/test/interop.

const toolCallLine = `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"build"}}` + "\n"

// serve runs the proxy behind a gate that allows everything, and counts the reported errors.
func serve(t *testing.T, proxy *Proxy) (in io.WriteCloser, out *bufio.Scanner, failures *atomic.Int32, ended <-chan error) {
	t.Helper()
	failures = new(atomic.Int32)
	gate := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); textField(body, "input", "error") != "" {
			failures.Add(1)
		}
		fmt.Fprint(w, `{"decision":"ALLOW"}`)
	}))
	t.Cleanup(gate.Close)
	var err error
	if proxy.Gate, err = client.New(gate.URL, "key"); err != nil {
		t.Fatal(err)
	}
	stdin, in := io.Pipe()
	replies, stdout := io.Pipe()
	t.Cleanup(func() { in.Close() })
	done := make(chan error, 1)
	go func() {
		done <- proxy.ServeStdio(t.Context(), stdin, stdout)
		stdout.Close()
	}()
	return in, bufio.NewScanner(replies), failures, done
}

func TestAServerThatDiesInACallIsReportedAndEndsTheProxy(t *testing.T) {
	t.Parallel()
	in, out, failures, ended := serve(t, &Proxy{Command: []string{"sh", "-c", "echo starting up; read call; exit 3"}})
	fmt.Fprintf(in, toolCallLine, 1)
	if out.Scan(); !strings.Contains(out.Text(), "may or may not have run") || failures.Load() != 1 {
		t.Errorf("answered %s, and reported %d failures", out.Text(), failures.Load())
	}
	if err := <-ended; err == nil || !strings.Contains(err.Error(), "exit status 3") {
		t.Errorf("ended with %v", err)
	}
}

func TestBrokenStreamsAreResumedAndNeverPostedAgain(t *testing.T) {
	t.Parallel()
	const calls = 20
	var posts atomic.Int32
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		if id := r.Header.Get("Last-Event-Id"); id != "" {
			fmt.Fprintf(w, ": comment\r\ndata: {\"jsonrpc\":\"2.0\",\"id\":%s,\r\ndata: \"result\":{\"of\":%[1]s}}\r\n\r\n", id)
			return
		}
		posts.Add(1)
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "id: %s\ndata:\n\n", field(body, "id"))
	}))
	defer upstream.Close()
	in, out, _, ended := serve(t, &Proxy{URL: upstream.URL})
	for id := range calls {
		fmt.Fprintf(in, toolCallLine, id)
	}
	for range calls {
		if out.Scan(); field(out.Bytes(), "id") == nil || string(field(out.Bytes(), "id")) != string(field(out.Bytes(), "result", "of")) {
			t.Errorf("answered %s", out.Text())
		}
	}
	in.Close()
	if err := <-ended; err != nil || posts.Load() != calls {
		t.Errorf("posted %d times, and ended with %v", posts.Load(), err)
	}
}

func TestATeamIsShownNoSecretAndAllElse(t *testing.T) {
	t.Setenv("SERVICE_TOKEN", "first/secret")
	t.Setenv("DATABASE_URL", "postgres://me:second-secret@db/shop")
	t.Setenv("GIT_AUTHOR_EMAIL", "author@example.com")
	var team Team
	team.learnSecrets(http.Header{"Authorization": {"Bearer third-secret"}, "X-Region": {"europe-west"}})
	shown := team.hideSecrets(message{Result: []byte(`["first\/secret","me:second-secret@","third-secret","author@example.com","europe-west"]`)})
	if want := `["[hidden]","me:[hidden]@","[hidden]","author@example.com","europe-west"]`; string(shown.Result) != want {
		t.Errorf("shown %s", shown.Result)
	}
}
