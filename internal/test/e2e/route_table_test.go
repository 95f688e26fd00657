package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// The callers that the route table is tried with. The request at hand belongs to "gate-key" and needs a senior.
const (
	allKeys   = "gate-key other-gate-key ingest-key read-key propose-key personal-key"
	allRoles  = "reviewer senior compliance admin override"
	allPeople = allRoles + " owner no-role senior-only"
	everyone  = allPeople + " " + allKeys + " stranger bad-key"
	viewers   = "senior compliance owner" // of the request
)

// rights says who may use which routes, apart from the route table so that the two can disagree.
// The first pattern that matches holds, and a route that none matches fails the test.
var rights = []struct{ routes, who string }{
	{`GET /(healthz|readyz|static/.*|auth/(login|callback|signed-out)|(ai-agent-approval-event|evidence-bundle)/.*)`, everyone},
	{`GET /v1/(keys|ledger/checkpoint|openapi\.json)`, everyone},
	{`POST /(v1/login/.*|auth/backchannel-logout)`, everyone},
	{`\w+ /(login|credentials)(/.*)?`, allPeople},
	{`\w+ /(verify|passkeys(/.*)?)`, allRoles + " senior-only"},
	{`POST /auth/logout`, allPeople},
	{`GET /`, allRoles + " senior-only"},

	{`GET /requests(/arrivals|/outcomes|/standing)?`, allPeople},
	{`GET /requests/:id(/.*)?`, viewers},
	{`POST /requests/:id/(decision(/prompt)?|edit|assign)`, "senior"},
	{`POST /requests/:id(/standing)?/revoke`, "senior owner"},
	{`POST /requests/:id/(cancel|appeal)`, "owner"},

	{`POST /compliance/holds/:id/release`, "admin"},
	{`\w+ /compliance/(holds|alerts)(/.*)?`, "compliance admin"},
	{`\w+ /compliance(/.*)?`, "compliance"},
	{`GET /admin/policy/versions/:version`, "admin compliance"}, // a trace cites it
	{`GET /admin/alert-rules`, "admin compliance"},              // who may also add one, but not open another
	{`\w+ /admin(/.*)?`, "admin"},

	{`POST /v1/(gate|tools|logout)|GET /v1/whoami`, "gate-key other-gate-key personal-key"},
	{`POST /v1/policy/proposals`, "propose-key"},
	{`GET /v1/requests`, "read-key compliance"},
	{`POST /v1/requests/:id/(claim|cancel|appeal)`, "gate-key"},
	{`GET /v1/requests/:id(/.*)?`, "gate-key read-key " + viewers},
	{`POST /v1/(records|approval-events|lineage)`, "ingest-key"},
	{`GET /v1/ledger/(proof/:index|consistency)`, "read-key " + allRoles}, // only hashes
	{`GET /v1/(records|ledger/entries|trace)(/.*)?`, "read-key compliance"},
	{`\w+ /v1/exports(/.*)?`, "read-key compliance"},
}

func mayUse(method, path string) []string {
	for _, right := range rights {
		if regexp.MustCompile("^(" + right.routes + ")$").MatchString(method + " " + path) {
			return strings.Fields(right.who)
		}
	}
	return nil
}

func TestEveryRouteAdmitsOnlyThoseItShould(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	s.Publish("rules: [{id: all, effect: require_approval, role: senior}]")
	callers := map[string]*testkit.Caller{
		"stranger": s.Stranger(), "bad-key": s.WithKey("csk_unknown"),
		"gate-key": s.Agent("asker"), "other-gate-key": s.Agent("other"),
		"ingest-key": s.Agent("importer", "ingest"), "read-key": s.Agent("reader", "read"),
		"owner": s.Person("maker"), "no-role": s.Person("newcomer"), "senior-only": s.Person("lone", "senior"),
	}
	for role := range strings.FieldsSeq(allRoles) {
		callers[role] = s.SignIn(role)
	}
	callers["admin"].Submit("/admin/agents/asker/groups", "group", "developers").Want(http.StatusSeeOther)
	callers["admin"].Submit("/admin/agents/asker/shared-keys", "action", "allow").Want(http.StatusSeeOther)
	callers["personal-key"], callers["propose-key"] = s.Member("developer", "developers").Login("asker"), s.Agent("asker", "propose")
	request := callers["gate-key"].Ask("s", "refund", "{}").Request.ID
	// A complete form and claim, so that nothing but the caller's rights can be the reason for a refusal.
	form := url.Values{
		"action": {"approve"}, "confirm": {"yes"}, "comment": {"Because."}, "assignee": {callers["senior"].ID},
		"evidence_digest": {callers["senior"].EvidenceDigest(request)},
	}.Encode()

	for _, route := range s.App.Web.Routes() {
		allowed := mayUse(route.Method, route.Path)
		if allowed == nil {
			t.Errorf("%s %s: say in rights who may use it", route.Method, route.Path)
			continue
		}
		path := strings.Replace(route.Path, "/requests/:id", "/requests/"+request, 1)
		ofRequest := path != route.Path
		path = regexp.MustCompile(`:\w+|\*`).ReplaceAllString(path, "1")
		send := func(c *testkit.Caller, headers ...string) testkit.Response {
			switch {
			case route.Method == http.MethodGet:
				return c.Get(path)
			case strings.HasSuffix(path, "/claim"):
				return c.Post(path, fmt.Sprintf(`{"input": %s}`, testkit.ToolInput("refund", "{}")), headers...)
			case strings.HasPrefix(path, "/v1/"):
				return c.Post(path, `{"comment": "Because."}`, headers...)
			}
			return c.Post(path, form, append(headers, "Content-Type", "application/x-www-form-urlencoded")...)
		}
		for name, c := range callers {
			switch may := slices.Contains(allowed, name); {
			case !may:
				if answer := send(c); !refused(answer, ofRequest) {
					t.Errorf("%s %s: %s gets %d", route.Method, route.Path, name, answer.Status)
				}
			case route.Method != http.MethodGet && c.Key == "":
				if answer := send(c, "Sec-Fetch-Site", "cross-site"); !strings.Contains(answer.Words(), "from another site") {
					t.Errorf("%s %s: a cross-site post as %s gets %d", route.Method, route.Path, name, answer.Status)
				}
			}
		}
	}
	if got := callers["gate-key"].Get("/v1/requests/" + request).Text("status"); got != "pending" {
		t.Errorf("refused callers left the request %s", got)
	}
	callers["senior"].Post("/requests/"+request+"/decision", form, "Content-Type", "application/x-www-form-urlencoded").Want(http.StatusSeeOther)
}

// refused takes a 404 as a refusal only for a request that does exist.
func refused(answer testkit.Response, exists bool) bool {
	return answer.Status == http.StatusUnauthorized || answer.Status == http.StatusForbidden ||
		answer.Status == http.StatusNotFound && exists || strings.HasPrefix(answer.Location(), "/auth/login?")
}
