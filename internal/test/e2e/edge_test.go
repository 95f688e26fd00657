package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/test/testdb"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func TestEveryAnswerToABrowserIsLockedDown(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs, func(c *app.Config) { c.PublicURL = "https://Countersign.example/" })
	for _, path := range []string{"/auth/signed-out", "/nowhere", "/admin", "/v1/records"} {
		header := s.Stranger().Get(path).Header
		policy := header.Get("Content-Security-Policy")
		if !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") ||
			header.Get("Cache-Control") != "no-store" || header.Get("Strict-Transport-Security") == "" {
			t.Errorf("%s: %v", path, header)
		}
	}
	login := s.Stranger().Get("/auth/login")
	cookie, err := http.ParseSetCookie(login.Header.Get("Set-Cookie"))
	testkit.Check(t, err)
	if !cookie.Secure || !cookie.HttpOnly || !strings.HasPrefix(cookie.Name, "__Host-") {
		t.Errorf("under https the cookie is %s", cookie)
	}
	if !strings.Contains(login.Location(), "redirect_uri=https%3A%2F%2Fcountersign.example%2Fauth%2Fcallback") {
		t.Errorf("the provider is asked with %s", login.Location())
	}
}

func TestMalformedAndOversizedRequestsAreRefusedByName(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	agent, admin := s.Agent("support", "gate", "read"), s.SignIn("admin")
	huge := bytes.Repeat([]byte(" "), 8<<20+1)
	agent.Post("/v1/gate", huge).WantProblem(http.StatusRequestEntityTooLarge, "limit_exceeded").WantWords("8 MiB")
	admin.Submit("/admin/agents", "name", string(huge[:1<<20])).Want(http.StatusRequestEntityTooLarge).WantWords("1 MiB")

	chunked, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+"/v1/gate", io.MultiReader(bytes.NewReader(huge)))
	testkit.Check(t, err)
	chunked.Header.Set("Authorization", "bearer "+agent.Key)
	answer, err := agent.HTTP.Do(chunked)
	testkit.Check(t, err)
	if answer.Body.Close(); answer.StatusCode != http.StatusRequestEntityTooLarge {
		t.Errorf("a body of unknown length gets %s", answer.Status)
	}

	// One client sends all before it reads, as Python's does. The other waits for an answer before it sends.
	for _, sent := range []int{5 * len(huge), 0} {
		conn, err := net.Dial("tcp", s.Config.Listen)
		testkit.Check(t, err)
		_, err = fmt.Fprintf(conn, "POST /v1/gate HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s",
			agent.Key, 5*len(huge), make([]byte, sent))
		testkit.Check(t, err)
		answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
		testkit.Check(t, err)
		if problem, err := io.ReadAll(answer.Body); err != nil || !bytes.Contains(problem, []byte("8 MiB")) {
			t.Errorf("after %d bytes: %s, %v", sent, problem, err)
		}
		conn.Close()
	}

	agent.Get("/v1/records?agent_id=%zz").WantProblem(http.StatusBadRequest, "invalid_query")
	agent.Get("/v1/requests/a%00b").WantProblem(http.StatusNotFound, "not_found")
	agent.Get("/v1/nowhere").WantProblem(http.StatusNotFound, "not_found")
	agent.Get("/v1/gate").WantProblem(http.StatusMethodNotAllowed, "method_not_allowed")
	admin.Post("/admin/agents", "name=%zz", "Content-Type", "application/x-www-form-urlencoded").Want(http.StatusBadRequest)
	admin.Get("/admin/people?q=%00").Want(http.StatusBadRequest)
}

func TestShutdownAnswersWaitingAgentsWithoutWaitingThemOut(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs, func(c *app.Config) { c.Grace = time.Hour })
	agent := s.Agent("support")
	request := agent.Ask("s", "refund", "{}").Request.ID
	var waiting sync.WaitGroup
	var answer testkit.Response
	waiting.Go(func() { answer = agent.Get("/v1/requests/" + request + "?wait=60") })
	testkit.Eventually(t, "the agent waits", func() bool { return s.Store.Approvals.Waiting() == 1 })
	began := time.Now()
	s.Stop()
	waiting.Wait()
	if answer.Want(http.StatusOK).Text("status") != "pending" || time.Since(began) > 50*time.Second {
		t.Errorf("after %v the agent was told %s", time.Since(began), answer.Body)
	}
}

func TestWithoutItsDatabaseAServerIsAliveButNotReady(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	agent, reviewer := s.Agent("support"), s.SignIn("reviewer")
	s.Stranger().Get("/readyz").Want(http.StatusOK)

	reopen := testdb.Shut(t, s.Config.DatabaseURL)
	s.Stranger().Get("/healthz").Want(http.StatusOK)
	for range 3 { // on a connection that was cut, and on none at all
		s.Stranger().Get("/readyz").Want(http.StatusServiceUnavailable)
		reviewer.Get("/requests").Want(http.StatusServiceUnavailable)
		if agent.Post("/v1/gate", anyCall).Want(http.StatusServiceUnavailable).Header.Get("Retry-After") == "" {
			t.Error("a 503 without Retry-After")
		}
	}
	reopen()
	testkit.Eventually(t, "it is ready again", func() bool { return s.Stranger().Get("/readyz").Status == http.StatusOK })
	agent.Gate(anyCall)
}
