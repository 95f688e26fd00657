package e2e

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/event"
	"github.com/countersign-desk/countersign/internal/test/passkeytest"
	"github.com/countersign-desk/countersign/internal/test/sinktest"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// When an admin's action waits for a second admin.
const (
	alone         = "No"
	needsTwo      = "Yes"
	needsTwoOrAge = "Yes, or 7 days"
)

// adminAction is a row of the table in docs/access.md.
type adminAction struct {
	what, second string
	posts        []adminPost
}

// adminPost is one use of a route. In a path or a value, $NAME is looked up in adminFixtures.
type adminPost struct {
	route  string
	values string // for the route's parameters, with spaces between
	form   []string
}

func posting(route, values string, form ...string) adminPost { return adminPost{route, values, form} }

func act(what, second string, posts ...adminPost) adminAction {
	return adminAction{what, second, posts}
}

// adminActions is every change that an admin can make. They are made in this order, on one server.
var adminActions = []adminAction{
	act("Grant a role", needsTwo,
		posting("/admin/people/grants", "", "role", "senior", "kind", "group", "value", "leads"),
		posting("/admin/people/grants", "", "role", "admin", "kind", "group", "value", "ops")),
	act("Remove a grant of any role but `admin`", alone, posting("/admin/people/grants/remove", "", "role", "senior", "kind", "group", "value", "leads")),
	act("Remove a grant of `admin`, or deactivate an admin", needsTwoOrAge,
		posting("/admin/people/grants/remove", "", "role", "admin", "kind", "group", "value", "ops"),
		posting("/admin/people/:id/deactivate", "$third")),
	act("End someone's sessions, or deactivate someone who is no admin", alone,
		posting("/admin/people/:id/sign-out", "$reviewer"), posting("/admin/people/:id/deactivate", "$reviewer")),
	act("Reactivate someone", needsTwo, posting("/admin/people/:id/reactivate", "$reviewer")),

	act("Approve someone's passkey, or remove it", needsTwo,
		posting("/admin/passkeys/approve", "", "id", "$passkey"), posting("/admin/passkeys/remove", "", "id", "$passkey")),
	act("Add an agent", alone, posting("/admin/agents", "", "name", "bot", "owner", "maker@example.com")),
	act("Change an agent's owner", needsTwo, posting("/admin/agents/:name/owner", "bot", "owner", "other@example.com")),
	act("Create a key with the scope `read`", needsTwo, posting("/admin/agents/:name/keys", "bot", "scope", "gate", "scope", "read")),
	act("Create any other key, or revoke one", alone,
		posting("/admin/agents/:name/keys", "bot", "scope", "gate", "scope", "ingest"), posting("/admin/agents/:name/keys/:key/revoke", "bot $key")),
	act("Open an agent to a group, or let it take shared keys again", needsTwo,
		posting("/admin/agents/:name/groups", "bot", "group", "developers"), posting("/admin/agents/:name/shared-keys", "bot", "action", "allow")),
	act("Close it to a group, or refuse its shared keys", alone,
		posting("/admin/agents/:name/shared-keys", "bot", "action", "refuse"), posting("/admin/agents/:name/groups/remove", "bot", "group", "developers")),
	act("Stop agents, or resume those that only you stopped", alone,
		posting("/admin/stop", "", "action", "stop"), posting("/admin/stop", "", "action", "resume"),
		posting("/admin/agents/:name/stop", "bot", "action", "stop"), posting("/admin/agents/:name/stop", "bot", "action", "resume")),
	act("Resume agents that someone else stopped", needsTwo,
		posting("/admin/stop", "", "action", "resume", "before", "the other stops"),
		posting("/admin/agents/:name/stop", "bot", "action", "resume", "before", "the other stops")),

	act("Publish a policy, or roll it back", needsTwo,
		posting("/admin/policy", "", "action", "publish", "source", "default: allow", "based_on", "1"),
		posting("/admin/policy/versions/:version/restore", "1", "based_on", "2")),
	act("Place a hold, or lengthen retention", alone,
		posting("/compliance/holds", "", "matter", "M-1", "sessions", "s"),
		posting("/admin/retention", "", "entry_days", "900", "lineage_days", "90", "session_days", "90")),
	act("Release a hold, shorten retention, or resume purging after a restore", needsTwo,
		posting("/compliance/holds/:id/release", "$hold", "reason", "Settled."),
		posting("/admin/retention", "", "entry_days", "800", "lineage_days", "90", "session_days", "90", "confirm", "yes"),
		posting("/admin/retention/resume", "")),

	act("Add a destination, a notification channel or a callback", needsTwo,
		posting("/admin/destinations", "", "name", "siem", "kind", "webhook", "url", "$receiver", "secret", "$secret"),
		posting("/admin/notifications", "", "name", "chat", "kind", "webhook", "url", "$receiver", "roles", "reviewer"),
		posting("/admin/notifications", "", "name", "bot", "kind", "callback", "url", "$receiver")),
	act("Test one, try it again, or replay to it", alone,
		posting("/admin/destinations/:id/test", "$stream"), posting("/admin/destinations/:id/resume", "$stream"),
		posting("/admin/destinations/:id/replay", "$stream", "from", "0")),
	act("Replace its settings, or remove it", needsTwo,
		posting("/admin/destinations/:id/secret", "$stream", "secret", "$secret"), posting("/admin/destinations/:id/remove", "$stream")),
	act("Add an export schedule", needsTwo,
		posting("/admin/schedules", "", "name", "nightly", "cron", "@daily", "zone", "UTC", "to", "s3",
			"endpoint", "$receiver", "region", "local", "bucket", "evidence", "access_key_id", "id", "secret_key", "$secret")),
	act("Run a schedule now", alone, posting("/admin/schedules/:name/run", "nightly")),
	act("Replace a schedule's access key, or remove it", needsTwo,
		posting("/admin/schedules/:name/key", "nightly", "access_key_id", "other", "secret_key", "$secret"), posting("/admin/schedules/:name/remove", "nightly")),

	act("Register another system's event keys", needsTwo, posting("/admin/event-keys", "", "system", "other", "keys", "$jwks")),
	act("Remove such a key, or note that ours are saved", alone, posting("/admin/event-keys/remove", "", "id", "theirs"), posting("/admin/public-keys-saved", "")),
	act("Add an alert rule, or acknowledge an alert", alone,
		posting("/admin/alert-rules/:id", "new", "action", "save", "name", "Mine", "condition", "false", "threshold", "1", "window", "5m"),
		posting("/compliance/alerts/:id/acknowledge", "$alert")),
	act("Change, switch or remove an alert rule", needsTwo,
		posting("/admin/alert-rules/:id", "1", "action", "save", "name", "Quiet", "condition", "false", "threshold", "1", "window", "5m"),
		posting("/admin/alert-rules/:id/switch", "1"), posting("/admin/alert-rules/:id/remove", "1")),
}

// adminFixtures finds what earlier actions have made.
var adminFixtures = map[string]string{
	"third":    "SELECT id FROM people WHERE subject = 'third'",
	"reviewer": "SELECT id FROM people WHERE subject = 'reviewer'",
	"passkey":  "SELECT max(id) FROM passkeys",
	"key":      "SELECT max(id) FROM api_keys",
	"hold":     "SELECT max(id) FROM holds",
	"stream":   "SELECT max(id) FROM destinations WHERE purpose = 'stream'",
	"alert":    "SELECT max(id)::text FROM alerts WHERE idx IS NOT NULL",
}

var routeParameter = regexp.MustCompile(`:\w+`)

func TestEveryAdminRouteIsInTheTableAndTheDocsShowIt(t *testing.T) {
	t.Parallel()
	table, listed := "| Action | Waits for a second admin |\n|---|---|\n", map[string]bool{}
	for _, action := range adminActions {
		table += fmt.Sprintf("| %s | %s |\n", action.what, action.second)
		for _, post := range action.posts {
			listed[post.route] = true
		}
	}
	for _, route := range testkit.Start(t, testkit.NoJobs).App.Web.Routes() {
		may := mayUse(route.Method, route.Path) // which another test holds to the truth
		forAdmins := slices.Contains(may, "admin") && !slices.Contains(may, "reviewer")
		if route.Method != http.MethodGet && forAdmins && !listed[route.Path] {
			t.Errorf("%s %s: say in adminActions whether it needs a second admin", route.Method, route.Path)
		}
	}
	docs, err := os.ReadFile("../../../docs/access.md")
	testkit.Check(t, err)
	if !strings.Contains(string(docs), table+"\n") {
		t.Errorf("docs/access.md lacks this table:\n%s", table)
	}
}

func TestEveryAdminActionWaitsAsTheTableSays(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs, testkit.OnLocalhost)
	s.Publish("default: block")
	first, second := s.SignIn("admin"), s.Person("second", "admin")
	s.Person("third", "admin")
	passkeytest.New(t, s.URL).Enrol(s.SignIn("reviewer"), nil, "ask_admins", "yes").Want(http.StatusSeeOther)
	public, _, err := ed25519.GenerateKey(nil)
	testkit.Check(t, err)
	jwks, err := json.Marshal(event.KeySet{{ID: "theirs", Public: public}})
	testkit.Check(t, err)
	receiver, sql := sinktest.Webhook(t).Config, s.SQL()
	stopPurges(t, s)
	fill := func(text string) string {
		return os.Expand(text, func(name string) string {
			value := map[string]string{"receiver": receiver.URL, "secret": receiver.Secret, "jwks": string(jwks)}[name]
			if value == "" {
				raiseAlerts(t, s)
				testkit.Check(t, sql.QueryRow(t.Context(), adminFixtures[name]).Scan(&value))
			}
			return value
		})
	}
	changes := func() int {
		return gateCount(t, s, "kind IN ('change', 'alert') AND source_type = 'person' AND request_id IS NULL")
	}

	for _, action := range adminActions {
		for _, post := range action.posts {
			path, form := post.route, slices.Clone(post.form)
			for value := range strings.FieldsSeq(fill(post.values)) {
				path = strings.Replace(path, routeParameter.FindString(path), value, 1)
			}
			for i := range form {
				form[i] = fill(form[i])
			}
			if slices.Contains(form, "the other stops") {
				second.Submit(path, "action", "stop").Want(http.StatusSeeOther)
				first.Submit(path, "action", "stop").Want(http.StatusSeeOther) // which must not make it their own
			}
			if slices.Contains(form, "save") { // a rule is saved only as it was last tried
				form = append(form, "tried", strings.Trim(shown(t, first.Submit(path, form...), `"sha256:\w+"`), `"`))
			}

			before := changes()
			if answer := first.Submit(path, form...); answer.Status >= http.StatusBadRequest {
				t.Fatalf("%s: %s gives %d: %s", action.what, path, answer.Status, answer.Words())
			}
			if action.second != alone {
				id := s.AwaitPending(1)[0]
				r, err := s.Store.Approvals.Request(t.Context(), id)
				if changes() != before || err != nil || r.IsRemoval() != (action.second == needsTwoOrAge) || bytes.Contains(r.Control.Payload, []byte(receiver.Secret)) {
					t.Fatalf("%s: %s made %d changes and the request %+v, %v", action.what, path, changes()-before, r.Control, err)
				}
				first.ApproveEvidence(id, r.EvidenceDigest).Want(http.StatusForbidden)
				second.Approve(id).Want(http.StatusSeeOther)
			}
			if s.AwaitPending(0); changes() == before && !strings.HasSuffix(path, "/test") {
				t.Errorf("%s: %s changed nothing", action.what, path)
			}
		}
	}
	ledgerWantSound(t, s)
}

// raiseAlerts does the background work that turns entries into alerts.
func raiseAlerts(t *testing.T, s *testkit.Server) {
	t.Helper()
	_, _, err := s.Store.Alerts.WatchAlerts().Step(t.Context())
	testkit.Check(t, errors.Join(err, s.Store.Alerts.AnnounceAlerts(t.Context())))
}
