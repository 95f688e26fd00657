//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// errand uses some forms and routes that change things, and leaves them as it found them.
// Whatever its callers send is timed, under the name of the route.
type errand struct {
	rounds int // few, for one that waits for work in the background
	run    func(v *visit)
}

const manyRounds = 100

// visit is one ledger, as the errands see it.
type visit struct {
	*large
	all                                    *timings
	admin, officer, reviewer, maker, agent *testkit.Caller
	name                                   string // new in each round
	sql                                    *pgx.Conn
	receiver                               string          // the URL of a server that takes anything
	named                                  *testkit.Server // a replica on localhost, once an errand needs it
}

func timeForms(ledgers [2]*large, all *timings) {
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	defer receiver.Close()
	var visits []*visit
	for _, l := range ledgers {
		v := &visit{large: l, all: all, sql: l.SQL(), receiver: receiver.URL}
		v.admin, v.officer = v.timed(l.SignIn("admin")), v.timed(l.SignIn("compliance"))
		v.reviewer, v.maker, v.agent = v.timed(l.SignIn("reviewer")), v.timed(l.SignIn("maker")), v.timed(l.WithKey(l.agent.Key))
		l.Publish(errandPolicy())
		defer l.Publish(benchPolicy())
		visits = append(visits, v)
	}
	for i, e := range errands {
		for round := range e.rounds {
			for _, v := range visits {
				v.name = fmt.Sprint("errand-", i, "-", round)
				e.run(v)
			}
		}
	}
	for _, v := range visits {
		v.named.Stop()
	}
}

// timed has c's requests to the server timed from now on.
func (v *visit) timed(c *testkit.Caller) *testkit.Caller {
	c.HTTP.Transport = stopwatch{c.HTTP.Transport, v}
	return c
}

type stopwatch struct {
	http.RoundTripper
	v *visit
}

func (s stopwatch) RoundTrip(request *http.Request) (*http.Response, error) {
	start := time.Now()
	response, err := s.RoundTripper.RoundTrip(request)
	if err != nil || !strings.HasSuffix(s.v.URL, request.URL.Host) && request.URL.Hostname() != "localhost" {
		return response, err
	}
	body, err := io.ReadAll(response.Body)
	took := time.Since(start)
	_ = response.Body.Close()
	response.Body = io.NopCloser(bytes.NewReader(body))

	route := s.v.all.routeOf(request.Method, request.URL.Path)
	s.v.all.add(strings.TrimSpace(route+" "+actionOf(request)), route, s.v.size, took)
	return response, err
}

// actionOf tells apart the buttons of one form.
func actionOf(request *http.Request) string {
	if request.GetBody == nil {
		return ""
	}
	body, _ := request.GetBody() // from memory, so neither can fail
	content, _ := io.ReadAll(body)
	form, _ := url.ParseQuery(string(content))
	return form.Get("action")
}

// post submits a form that must succeed, and returns where it leads.
func post(c *testkit.Caller, path string, fields ...string) string {
	return c.Submit(path, fields...).Want(http.StatusSeeOther).Location()
}

func get(c *testkit.Caller, path string) testkit.Response { return c.Get(path).Want(http.StatusOK) }

// lookUp returns the one value that a query selects, or "".
func (v *visit) lookUp(query string, args ...any) (value string) {
	testkit.Check(v.b, v.sql.QueryRow(v.b.Context(), "SELECT coalesce(("+query+")::text, '')", args...).Scan(&value))
	return value
}
