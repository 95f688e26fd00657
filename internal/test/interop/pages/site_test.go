//go:build interop

package pages

import (
	"html"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/test/passkeytest"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// Between them, these accounts may open every page.
var accounts = []string{"reviewer", "compliance", "admin"}

// A route is judged in a few variants: by the parameters of its query, and by the record that it shows.
const variantsPerRoute = 3

type page struct{ name, path string }

// site is a running demo, and what has been found in it.
type site struct {
	t        *testing.T
	url      string
	routes   []string
	unlinked map[string][]string // by account, the pages that its crawl might not find
	seen     map[string][]string // variants, by route
}

func startDemo(t *testing.T) *site {
	dir, err := os.MkdirTemp("", "demo") //nolint:usetesting // under root, the database's user must be able to enter it
	testkit.Check(t, err)
	t.Cleanup(func() { testkit.Check(t, os.RemoveAll(dir)) })
	address := testkit.FreeAddress(t)
	demo := testkit.Spawn(t, testkit.Command(t, "demo", "--listen", address, "--data-dir", dir))
	t.Cleanup(func() { demo.Signal(syscall.SIGTERM) })

	s := &site{t: t, url: demo.Await(`COUNTERSIGN_URL=(\S+)`), seen: map[string][]string{}}
	for _, route := range testkit.Start(t, testkit.NoJobs).App.Web.Routes() {
		if route.Method == http.MethodGet && !strings.HasPrefix(route.Path, "/v1/") && !strings.HasPrefix(route.Path, "/auth/") {
			s.routes = append(s.routes, route.Path)
		}
	}
	agent := testkit.NewCaller(t, s.url)
	agent.Key = demo.Await(`COUNTERSIGN_API_KEY=(\S+)`)
	s.fill(agent)
	return s
}

// fill adds what the demo's history lacks, so that every page has something to show.
func (s *site) fill(agent *testkit.Caller) {
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	s.t.Cleanup(receiver.Close)
	admin, officer := s.signIn("admin"), s.signIn("compliance")
	passkeytest.Enrol(s.t, s.signIn("override"), s.url)
	admin.Submit("/admin/destinations", "name", "archive", "kind", "webhook", "url", receiver.URL, "start", "now").Want(http.StatusOK)
	admin.Submit("/admin/notifications", "name", "on-call", "kind", "webhook", "url", receiver.URL, "roles", "reviewer", "alerts", "yes").Want(http.StatusOK)
	admin.Submit("/admin/schedules", "name", "weekly", "cron", "0 2 * * 0", "zone", "UTC", "folder", s.t.TempDir()).Want(http.StatusSeeOther)
	officer.Submit("/compliance/holds", "matter", "Inquiry into refunds", "agents", "support").Want(http.StatusSeeOther)
	officer.Submit("/compliance/exports", "format", "csv").Want(http.StatusSeeOther)
	agent.Post("/v1/approval-events", `{"schema_version": "9.0.0"}`)
	editable := agent.Gate(client.Call{SessionID: "s-1", AcceptsEdits: true, Input: testkit.ToolInput("issue_refund", `{"amount":120,"to":"a\u200bb"}`)})
	agent.Ask("s-1", "get_order", `{"order_id":"o-1"}`)
	agent.Gate(`{"hook_type":"POST_TOOL_RESPONSE","session_id":"s-1","input":{"tool_name":"get_order","response":{"total":120}}}`)
	agent.Ask("s-1", "send_email", `{"to":"someone@elsewhere.example"}`)
	approved := agent.Ask("s-1", "cancel_order", `{"order_id":"o-1"}`).Request.ID
	s.signIn("reviewer").Approve(approved).Want(http.StatusSeeOther)
	simulation := admin.Submit("/admin/policy", "action", "simulate", "source", "default: block", "based_on", "1")
	admin.Submit("/admin/agents", "name", "coder", "owner", "maker@example.com").Want(http.StatusSeeOther)
	admin.Submit("/admin/agents/coder/groups", "group", "reviewer").Want(http.StatusSeeOther)
	s.signIn("reviewer").Login("coder")
	s.unlinked = map[string][]string{
		"reviewer":   {"/requests/" + editable.Request.ID, "/requests/" + editable.Request.ID + "/edit", "/requests/" + approved, admin.StartLogin("").Page},
		"compliance": {"/compliance/trace?record_id=o-1"},
		"admin":      {simulation.Want(http.StatusSeeOther).Location()},
	}
}

func (s *site) signIn(account string) *testkit.Caller {
	c := testkit.NewCaller(s.t, s.url)
	c.Get(c.Authorize(account)).Want(http.StatusSeeOther)
	return c
}

var link = regexp.MustCompile(`<a [^>]*href="(/[^"#]*)`)

// crawl follows the links that an account is offered, and returns the pages that no earlier crawl has.
func (s *site) crawl(account string) (pages []page) {
	viewer := s.signIn(account)
	queue := s.unlinked[account]
	follow := func(answer testkit.Response) {
		for _, match := range link.FindAllSubmatch(answer.Body, -1) {
			queue = append(queue, html.UnescapeString(string(match[1])))
		}
	}
	follow(viewer.Get("/").Follow())
	for ; len(queue) > 0; queue = queue[1:] {
		route, variant := s.classify(queue[0])
		if route == "" || len(s.seen[route]) == variantsPerRoute || slices.Contains(s.seen[route], variant) {
			continue
		}
		answer := viewer.Get(queue[0])
		if answer.Status >= http.StatusBadRequest {
			s.t.Errorf("%s is offered a link to %s, which answers %d", account, queue[0], answer.Status)
		}
		s.seen[route] = append(s.seen[route], variant)
		if answer.Status == http.StatusOK && isPage(answer) {
			pages = append(pages, page{route + " " + strconv.Itoa(len(s.seen[route])), queue[0]})
			follow(answer)
		}
	}
	return pages
}

func isPage(answer testkit.Response) bool {
	return strings.HasPrefix(answer.Header.Get("Content-Type"), "text/html")
}

var parameter = regexp.MustCompile(`:\w+`)

// classify returns the route that serves an address, or "", and which variant of it that is.
func (s *site) classify(address string) (route, variant string) {
	parsed, err := url.Parse(address)
	testkit.Check(s.t, err)
	variant = parsed.Path + "?" + parsed.Query().Get("view") + strings.Join(slices.Sorted(maps.Keys(parsed.Query())), "&")
	if slices.Contains(s.routes, parsed.Path) {
		return parsed.Path, variant
	}
	for _, route := range s.routes {
		if regexp.MustCompile("^" + parameter.ReplaceAllString(route, "[^/]+") + "$").MatchString(parsed.EscapedPath()) {
			return route, variant
		}
	}
	return "", ""
}

// notAPage is the parts of pages that script asks for, and the addresses that only lead back to a request.
var notAPage = regexp.MustCompile(`^/requests/(outcomes|:id/(news|decision|assign|cancel|revoke|appeal))$`)

// unseen returns the routes that may be pages, and that no crawl has reached.
func (s *site) unseen() (routes []string) {
	viewer := s.signIn("admin")
	for _, route := range s.routes {
		isFile := strings.HasPrefix(route, "/static/") || strings.HasSuffix(route, ".json")
		if s.seen[route] == nil && !isFile && !notAPage.MatchString(route) && (parameter.MatchString(route) || isPage(viewer.Get(route))) {
			routes = append(routes, route)
		}
	}
	return routes
}
