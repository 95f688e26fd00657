package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func TestPolicyIsEditedSimulatedPublishedAndRolledBack(t *testing.T) {
	t.Parallel()
	s, a := startLineage(t)
	a.read("web", `{}`)
	a.send("blog")
	a.Ask("s-2", "refund", `{"amount":500}`)
	a.Ask("s-2", "refund", `{"amount":5}`)
	a.Ask("s-2", "login", `{"password":"x"}`)
	draft := strings.Replace(lineagePolicy, "web: PUBLIC", "web: INTERNAL", 1) +
		"  - {id: weak, when: 'tool == \"login\" && size(args.password) < 8', effect: block}\n" +
		"  - {id: large, when: 'tool == \"refund\" && args.amount > 100', effect: require_approval}\n"

	tab := s.Browser("admin")
	tab.Open("/admin/policy")
	tab.Screenshots("policy")
	tab.Fill("source", "rules:\n  - id: broken\n    when: tool == nope\n    effect: deny\n")
	tab.Follow("button[value=publish]")
	tab.WaitText(`Line 3, column 19: rule "broken": undeclared reference to 'nope'`)
	tab.Screenshots("policy-errors")
	tab.Click(`a[data-line="4"]`)
	if selected := testkit.Eval[string](tab, `(e => e.value.slice(e.selectionStart, e.selectionEnd))(document.activeElement)`); selected != "deny" {
		t.Fatalf("the error's link selects %q", selected)
	}

	tab.Fill("source", draft)
	tab.Follow("button[value=simulate]")
	for _, text := range []string{"What would change", "no_write_down", "refund entry", "+1", "1 call could go either way"} {
		tab.WaitText(text)
	}
	tab.Screenshots("policy-simulation")
	wantGate(t, a.Ask("s-3", "refund", `{"amount":500}`), "ALLOW", "INTERNAL")
	tab.Follow(".page-header button.primary")
	tab.WaitText("Version 2 is now in force.")
	wantGate(t, a.Ask("s-3", "refund", `{"amount":500}`), "REQUIRE_APPROVAL", "INTERNAL")

	tab.Open("/admin/policy/history")
	tab.Screenshots("policy-history")
	tab.Follow(`a[href="/admin/policy/versions/1"]`)
	tab.Screenshots("policy-version")
	tab.Follow(`form[action$="/restore"] button`)
	tab.WaitText("Version 3 is now in force, with the text of version 1.")
	wantGate(t, a.Ask("s-3", "refund", `{"amount":500}`), "ALLOW", "INTERNAL")
}

func TestPolicyInForceSimulatesWithNoChange(t *testing.T) {
	t.Parallel()
	s, a := startLineage(t)
	reviewer, helper := s.SignIn("reviewer"), hooked{s.Agent("helper"), a.session}
	a.send("blog")
	task := a.invoke("helper")
	helper.read("crm", `{}`)
	helper.invoke("helper")
	a.respond("helper", task)
	a.send("blog")
	reset := a.hook("SESSION_RESET", `{"review":true}`).Request.ID
	a.send("intranet")
	reviewer.Approve(reset)
	a.Post("/v1/requests/"+reset+"/claim", `{"input":{"review":true}}`).Want(http.StatusOK)
	a.send("blog")
	reviewer.Reject(a.Ask(a.session, "post", `{"review":1}`).Request.ID, "No.")
	a.Ask(a.session, "post", `{"review":1}`)
	a.send("blog")
	a.send("blog", a.in("s-2").hook("PRE_CONTEXT_INJECTION", `{"source":"web","content":"x","classification":"RESTRICTED"}`).LineageID)
	a.in("s-2").send("email")

	admin := s.SignIn("admin")
	path := admin.Submit("/admin/policy", "action", "simulate", "source", lineagePolicy, "based_on", "1").Want(http.StatusSeeOther).Location()
	testkit.Eventually(t, "the simulation has finished", func() bool { return strings.Contains(admin.Get(path).Words(), "Calls replayed") })
	admin.Get(path).WantWords("Calls replayed 16", "No decision that can be replayed would change", "Cannot tell 0", "Left as they were: 1 call")
}

func TestPolicyPublishingGuards(t *testing.T) {
	t.Parallel()
	s, a := startLineage(t)
	admin := s.SignIn("admin")
	publish := func(source, basedOn string) testkit.Response {
		return admin.Submit("/admin/policy", "action", "publish", "source", source, "based_on", basedOn)
	}
	publish(strings.ReplaceAll(lineagePolicy, "\n", "\r\n"), "1").Want(http.StatusConflict).WantWords("already in force")
	publish("default: block # mine", "0").Want(http.StatusConflict).WantWords("Another version was published", "default: block # mine")
	publish("default: block", "1").Want(http.StatusSeeOther)

	s.Publish("\uFEFF" + lineagePolicy) // the file last given, so the page's version stays
	wantGate(t, a.Ask("s", "x", `{}`), "BLOCK", "PUBLIC")

	second := s.Person("second-admin", "admin")
	publish("default: allow", "2").Want(http.StatusSeeOther).Follow().WantWords("Waiting for a second admin")
	wantGate(t, a.Ask("s", "x", `{}`), "BLOCK", "PUBLIC")
	var id string
	testkit.Check(t, s.SQL().QueryRow(t.Context(), "SELECT id FROM requests WHERE kind = 'control'").Scan(&id))
	second.Approve(id).Want(http.StatusSeeOther)
	wantGate(t, a.Ask("s", "x", `{}`), "ALLOW", "INTERNAL")
	admin.Get("/admin/policy/versions/3").Want(http.StatusOK).WantWords("Published by Admin")
	admin.Get("/admin/policy/versions/4").Want(http.StatusNotFound)
}
