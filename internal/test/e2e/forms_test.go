package e2e

import (
	"fmt"
	"html"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/views"
	"github.com/countersign-desk/countersign/web"
)

// stampOn opens a page, and returns what its forms are stamped with.
func stampOn(t *testing.T, c *testkit.Caller, page string) string {
	t.Helper()
	return stampIn(t, c.Get(page).Want(http.StatusOK))
}

func stampIn(t *testing.T, page testkit.Response) string {
	t.Helper()
	return html.UnescapeString(strings.TrimPrefix(shown(t, page, `name="drawn" value="[^"]+`), `name="drawn" value="`))
}

func TestEveryFormKeepsTheRules(t *testing.T) {
	s, _ := startDesk(t, testkit.NoJobs)
	everyone := s.Person("everyone", "admin", "compliance", "reviewer")
	// These ask for a reason in a form of their own, or for a signature, which is their question.
	asksWhy := regexp.MustCompile(`^/(requests|standing|compliance/holds|passkeys)/`)
	known := map[string]bool{}
	for _, route := range s.App.Web.Routes() {
		if route.Method != http.MethodPost || strings.HasPrefix(route.Path, "/v1/") || route.Path == "/auth/backchannel-logout" || route.Path == "/verify" { // which changes nothing
			continue
		}
		rule, path := web.FormRules[route.Path], regexp.MustCompile(`:\w+`).ReplaceAllString(route.Path, "1")
		known[route.Path] = true
		stamp := views.NewStamp(1, "/admin")
		s.Stranger().Submit(path, "drawn", stamp.String(), "comment", "A long thought", "secret", "hunter2").
			Want(http.StatusUnauthorized).WantWords("What you typed", "A long thought")
		if regexp.MustCompile(`remove|revoke|deactivate|release|delete`).MatchString(route.Path) && !asksWhy.MatchString(route.Path) {
			everyone.Submit(path, "drawn", stamp.String()).Want(http.StatusOK).WantWords("No, go back")
		}
		if stamp.Drawn = time.Now().Add(-25 * time.Hour); !rule.Repeatable {
			old := everyone.Submit(path, "drawn", stamp.String(), "comment", "A long thought", "secret", "hunter2").Want(http.StatusConflict)
			if strings.Contains(old.WantWords("more than a day", "A long thought").Words(), "hunter2") {
				t.Errorf("%s shows a secret again", route.Path)
			}
		}
	}
	for path := range web.FormRules {
		if !known[path] {
			t.Errorf("%s has a rule and no route", path)
		}
	}
}

func TestAFormSentTwiceActsOnce(t *testing.T) {
	s, agent := startDesk(t, testkit.NoJobs)
	replica, admin, maker, reviewer := s.Replica(testkit.NoJobs), s.SignIn("admin"), s.SignIn("maker"), s.SignIn("reviewer")
	approved, approvedPage := openRequest(agent, "hold_seat", `{}`)
	reviewer.Approve(approved).Want(http.StatusSeeOther)
	rejected, rejectedPage := openRequest(agent, "cancel_booking", `{}`)
	reviewer.Reject(rejected, "No.").Want(http.StatusSeeOther)
	_, pendingPage := openRequest(agent, "pay", `{}`)
	for _, form := range []struct {
		by         *testkit.Caller
		page, path string
		fields     []string
		acted      string
	}{
		{reviewer, approvedPage, approvedPage + "/revoke", []string{"comment", "Oops."}, `"what":"revoked"`},
		{maker, rejectedPage, rejectedPage + "/appeal", []string{"comment", "Please."}, `"what":"appealed"`},
		{maker, pendingPage, pendingPage + "/cancel", nil, `"what":"cancelled"`},
		{admin, "/compliance/holds/new", "/compliance/holds", []string{"matter", "Case 7", "records", " c-1\r\nc-2"}, `hold_placed`},
		{admin, "/admin/agents/support", "/admin/agents/support/keys", []string{"scope", "gate", "label", " twice "}, `"label":"twice"`},
		{admin, "/admin/policy", "/admin/policy", []string{"action", "publish", "based_on", "1", "source", "default: block"}, `default: block`},
	} {
		fields := append(slices.Clip(form.fields), "drawn", stampOn(t, form.by, form.page))
		var answers [3]testkit.Response
		var clicks sync.WaitGroup
		clicks.Go(func() { answers[0] = form.by.Submit(form.path, fields...) })
		clicks.Go(func() { answers[1] = form.by.On(replica).Submit(form.path, fields...) })
		clicks.Wait()
		answers[2] = form.by.Submit(form.path, fields...)
		for _, answer := range answers {
			if answer.Status >= 400 || answer.Location() != answers[0].Location() || string(answer.Body) != string(answers[0].Body) {
				t.Errorf("%s: %d to %q: %.300s", form.path, answer.Status, answer.Location(), answer.Words())
			}
		}
		if n := gateCount(t, s, "kind <> 'event' AND position($1::bytea IN body) > 0", []byte(form.acted)); n != 1 {
			t.Errorf("%s acted %d times", form.path, n)
		}
	}
	var leaks int
	testkit.Check(t, s.SQL().QueryRow(t.Context(), `SELECT count(*) FROM form_answers WHERE position('status' IN answer) > 0`).Scan(&leaks))
	if leaks > 0 {
		t.Error("answers are kept in the clear")
	}
}

func TestAStaleFormIsRefusedWithWhatChanged(t *testing.T) {
	s, _ := startDesk(t, testkit.NoJobs)
	s.Agent("billing")
	admin := s.SignIn("admin")
	saveRule := func(path, threshold, stamp string) testkit.Response {
		rule := []string{"name", "Mine", "condition", `decision == "BLOCK"`, "threshold", threshold, "window", "5 min"}
		tried := admin.Submit(path, append(rule, "drawn", stamp)...)
		if tried.Status != http.StatusOK {
			return tried
		}
		digest := shown(t, tried, `sha256:\w+`)
		return admin.Submit(path, append(rule, "action", "save", "tried", digest, "drawn", stampIn(t, tried))...)
	}
	saveRule("/admin/alert-rules/new", "3", stampOn(t, admin, "/admin/alert-rules/new")).Want(http.StatusSeeOther)
	var id int64
	testkit.Check(t, s.SQL().QueryRow(t.Context(), "SELECT id FROM alert_rules WHERE name = 'Mine'").Scan(&id))
	page := fmt.Sprint("/admin/alert-rules/", id)
	stale := stampOn(t, admin, page)
	saveRule(page, "2", stampOn(t, admin, page)).Want(http.StatusSeeOther)
	saveRule(page, "9", stale).Want(http.StatusConflict).WantWords("Alert rule changed", "By Administrator", "threshold 2", "What you typed")

	stale = stampOn(t, admin, "/admin/agents/support")
	admin.Submit("/admin/agents/billing/owner", "owner", "other@example.com").Want(http.StatusSeeOther)
	admin.Submit("/admin/agents/support/owner", "owner", " first@example.com ", "drawn", stale).Want(http.StatusSeeOther)
	admin.Submit("/admin/agents/support/owner", "owner", "second@example.com", "drawn", stale).Want(http.StatusConflict).WantWords("owner first@example.com")
	admin.Submit("/admin/agents/support/stop", "action", "stop").Want(http.StatusSeeOther)
	admin.Submit("/admin/agents/support/stop", "action", "stop", "drawn", stale).Want(http.StatusSeeOther)
	admin.Submit("/admin/agents/support/stop", "action", "resume", "drawn", stale).Want(http.StatusConflict)

	admin.Submit(page+"/remove", "drawn", stampOn(t, admin, page)).Want(http.StatusOK).WantWords("Remove this rule?", "Name Mine")
	admin.Get(page).Want(http.StatusOK)

	s.Person("second", "admin")
	admin.Submit("/admin/agents/support/owner", "owner", "third@example.com").Want(http.StatusSeeOther)
	const waiting = `id="waiting-changes"`
	if !strings.Contains(string(admin.Get("/admin/agents/support").Body), waiting) || strings.Contains(string(admin.Get("/admin/agents/billing").Body), waiting) {
		t.Error("the waiting change is not on its own agent's page alone")
	}
}

func TestTheSecondAdminSeesWhatTheFirstSaw(t *testing.T) {
	s, agent := startDesk(t, testkit.NoJobs)
	agent.Ask("s", "get_booking", `{}`)
	admin, second := s.SignIn("admin"), s.Person("second", "admin")
	periods := []string{"lineage_days", "90", "session_days", "30", "confirm", "yes"}
	admin.Submit("/admin/retention", append(periods, "entry_days", "a year")...).Want(http.StatusUnprocessableEntity)
	admin.Submit("/admin/retention", append(periods, "entry_days", "200 days")...).Want(http.StatusSeeOther)
	admin.Submit("/admin/policy", "action", "publish", "based_on", "1", "source", "default: block").Want(http.StatusSeeOther)
	ids := s.AwaitPending(2)
	second.Get("/requests/" + ids[0]).WantWords("would have expired")
	second.Get("/requests/" + ids[1]).WantWords("1 would be decided otherwise")
	second.Get("/admin/policy").WantWords("Waiting for a second admin Publish policy version 2")
	admin.Submit("/admin/agents/support/keys", "label", "x").WantWords("There is a problem", ": Choose what the key may do.")
}

func TestWhatWasTypedSurvives(t *testing.T) {
	s, agent := startDesk(t)
	id := agent.Gate(client.Call{SessionID: "s", Input: testkit.ToolInput("refund", `{"amount":500}`), AcceptsEdits: true}).Request.ID
	page, tab := "/requests/"+id, s.Browser("reviewer")
	wantComment := func(after, want string) {
		t.Helper()
		awaitScript(t, tab, "Comment")
		if got := testkit.Eval[string](tab, `document.getElementById("decision-comment").value`); got != want {
			t.Fatalf("after %s the comment is %q", after, got)
		}
	}
	tab.Open(page)
	awaitScript(t, tab, "Choose a decision")
	tab.Do(chromedp.SendKeys(chromedp.CSS("#decision-comment"), "Too much"))
	tab.Follow("a.back")
	tab.Follow("[data-row]")
	wantComment("leaving", "Too much")

	s.SignIn("admin").Submit("/admin/people/" + s.SignIn("reviewer").ID + "/sign-out").Want(http.StatusSeeOther)
	tab.Click(`.decision [value="reject"]`)
	tab.Follow("#decide")
	wantShown(t, tab, "#kept", "Too much")
	tab.Screenshots("form-signed-out")
	tab.Follow(".error-page .button")
	tab.Follow(`a[href*="login_hint=reviewer"]`)
	wantComment("signing in again", "Too much")

	tab.Follow(testkit.Labelled("Edit, then approve"))
	tab.Fill("value:/amount", "50")
	tab.Follow(testkit.Labelled("Review the change"))
	wantComment("an edit", "Too much")
	tab.Screenshots("request-edit-confirm")
	tab.Click("#decision-confirm")
	tab.Follow("#decide")
	awaitScript(t, tab, "You approved")
	if left := testkit.Eval[string](tab, `Object.keys(sessionStorage).filter(key => key.endsWith("decision-comment")).join()`); left != "" {
		t.Errorf("a draft outlives its form: %s", left)
	}
}
