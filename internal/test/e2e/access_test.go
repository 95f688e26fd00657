package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/views"
)

const anyCall = `{"session_id": "s", "input": {"tool_name": "refund"}}`

func TestAGrantCountsAndStopsCountingAtOnceOnEveryReplica(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	admin, newcomer := s.SignIn("admin"), s.Person("newcomer").On(s.Replica())
	newcomer.Get("/").Want(http.StatusForbidden)

	admin.Submit("/admin/people/grants", "role", " Reviewer", "kind", "email", "value", "NewComer@example.com ").Follow().
		WantWords("Granted reviewer=email:newcomer@example.com")
	newcomer.Get("/").Want(http.StatusSeeOther)
	admin.Submit("/admin/people/grants/remove", "role", "reviewer", "kind", "email", "value", "newcomer@example.com").Want(http.StatusSeeOther)
	newcomer.Get("/").Want(http.StatusForbidden)

	admin.Submit("/admin/people/" + newcomer.ID + "/sign-out").Want(http.StatusSeeOther)
	if signedIn(newcomer) {
		t.Error("a revoked session still works")
	}

	refused := admin.Submit("/admin/people/grants", "role", "senior", "kind", "email", "value", "not an address").Want(http.StatusUnprocessableEntity)
	shown(t, refused.WantWords("is not one email address"), `value="not an address"`)
	admin.Submit("/admin/people/grants", "role", "senior", "kind", "group", "value", "a\x00b").Want(http.StatusUnprocessableEntity)
	admin.Submit("/admin/people/grants/remove", "role", "admin", "kind", "group", "value", "admin").Want(http.StatusConflict).WantWords("last grant")
}

func TestFlagsReplaceOnlyTheGrantsFromFlags(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	reviewer, newcomer := s.SignIn("reviewer"), s.Person("newcomer")
	s.SignIn("admin").Submit("/admin/people/grants", "role", "reviewer", "kind", "subject", "value", "newcomer").Want(http.StatusSeeOther)
	s.Restart(func(c *app.Config) { c.Grants = []identity.Grant{{Role: "admin", Kind: "group", Value: "admin"}} })
	reviewer.Get("/").Want(http.StatusForbidden)
	if got := newcomer.Get("/").Location(); got != "/requests" {
		t.Errorf("after a restart the grant from the page leads to %q", got)
	}
}

func TestAKeyFromThePage(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	admin, other := s.Person("both", "admin", "reviewer"), s.Replica()
	const name = "team/ops 100% <b>"
	page := views.AgentPath(name)
	admin.Submit("/admin/agents", "name", name).Follow().Want(http.StatusOK).WantWords(name, "no key yet")
	admin.Submit("/admin/agents", "name", name).Want(http.StatusConflict)
	admin.Submit(page+"/keys", "scope", "gate").Want(http.StatusUnprocessableEntity).WantWords("must have an owner")
	admin.Submit(page+"/owner", "owner", "Agent Owner <maker@example.com>").Want(http.StatusUnprocessableEntity)
	admin.Submit(page+"/owner", "owner", "maker@example.com").Want(http.StatusSeeOther)

	created := admin.Submit(page+"/keys", "scope", "gate").Want(http.StatusOK)
	agent := s.WithKey(shown(t, created, `csk_\w+`)).On(other)
	expiring := s.WithKey(shown(t, admin.Submit(page+"/keys", "scope", "gate", "expires_in", "10m"), `csk_\w+`))
	if strings.Contains(string(admin.Get(page).Body), agent.Key) {
		t.Error("the key is shown a second time")
	}

	request := agent.Gate(anyCall).Request.ID
	digest := s.SignIn("reviewer").EvidenceDigest(request)
	admin.ApproveEvidence(request, digest).Want(http.StatusForbidden)

	for _, stop := range []string{page + "/stop", "/admin/stop"} {
		admin.Submit(stop, "action", "stop").Follow().WantWords("stopped")
		stopped := agent.Gate(anyCall).Decision
		admin.Submit(stop, "action", "resume").Want(http.StatusSeeOther)
		if resumed := agent.Gate(anyCall).Decision; stopped != "BLOCK" || resumed != "REQUIRE_APPROVAL" {
			t.Errorf("%s: stopped %s, resumed %s", stop, stopped, resumed)
		}
	}

	admin.Submit(page + "/keys/" + shown(t, created, `key_\w+`) + "/revoke").Follow().WantWords("Revoked")
	agent.Post("/v1/gate", anyCall).WantProblem(http.StatusUnauthorized, "invalid_key")
	expiring.Gate(anyCall)
	s.Advance(11 * time.Minute)
	expiring.Post("/v1/gate", anyCall).WantProblem(http.StatusUnauthorized, "invalid_key")
}

func TestAccessChangesNeedASecondAdmin(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	s.Agent("support")
	first, second, third := s.SignIn("admin"), s.Person("second", "admin"), s.Person("third", "admin")
	propose := func(path string, fields ...string) string {
		return shown(t, first.Submit(path, fields...).Follow().WantWords("Waiting for a second admin"), `req_\w+`)
	}
	refuse := func(who *testkit.Caller, id string) {
		who.ApproveEvidence(id, third.EvidenceDigest(id)).Want(http.StatusForbidden)
	}

	grant := propose("/admin/people/grants", "role", "reviewer", "kind", "subject", "value", "second")
	refuse(first, grant)
	refuse(second, grant) // the grantee
	if second.Get("/").Location() != "/admin" {
		t.Fatal("the role counts before it is approved")
	}
	third.Approve(grant).Want(http.StatusSeeOther)
	if second.Get("/").Location() != "/requests" {
		t.Error("the approved role does not count")
	}

	one, two := propose("/admin/agents/support/owner", "owner", "one@example.com"), propose("/admin/agents/support/owner", "owner", "two@example.com")
	first.Get("/admin/agents").WantWords("maker@example.com")
	second.Approve(one).Want(http.StatusSeeOther)
	second.Get("/requests/" + two).WantWords("This change is void")
	first.Get("/admin/agents").WantWords("one@example.com")

	third.Approve(propose("/admin/people/grants", "role", "admin", "kind", "subject", "value", "admin")).Want(http.StatusSeeOther)
	removal := propose("/admin/people/grants/remove", "role", "admin", "kind", "group", "value", "admin")
	second.Get("/admin").Want(http.StatusOK)
	third.Approve(removal).Want(http.StatusSeeOther)
	second.Get("/admin").Want(http.StatusForbidden)
}

func TestANewAdminWorksThroughTheChecklist(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs, func(c *app.Config) { c.Grants = []identity.Grant{{Role: "admin", Kind: "group", Value: "admin"}} })
	s.Person("newcomer")
	tab := s.Browser("admin")
	tab.Open("/")
	if toDo := strings.Count(tab.Text(), "To do"); toDo != 4 {
		t.Errorf("%d steps are to do, want 4", toDo)
	}

	tab.Open("/admin/people")
	tab.Fill("role", "reviewer")
	tab.Fill("value", "support-leads")
	tab.Follow(testkit.Labelled("Grant role"))
	tab.WaitText("Granted reviewer=group:support-leads")
	tab.Screenshots("admin-people")

	tab.Open("/admin/agents")
	tab.Fill("name", "support")
	tab.Fill("owner", "maker@example.com")
	tab.Follow(testkit.Labelled("Add agent"))
	tab.Follow(testkit.Labelled("Create key"))
	tab.WaitText("Copy the new key now")
	tab.Screenshots("admin-agent")
	tab.Open("/admin/agents")
	tab.Screenshots("admin-agents")

	s.Publish("default: require_approval")
	tab.Open("/admin")
	tab.Screenshots("admin-setup")
	tab.Follow(testkit.Labelled("I have saved it"))
	tab.WaitText("All four steps are done")
}
