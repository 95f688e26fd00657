package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func approveInTab(tab *testkit.Tab) {
	tab.Click(`.decision [value="approve"]`)
	tab.Click("#decision-confirm")
	tab.Follow("#decide")
}

// submitInTab opens one of a request's further forms, fills fields from names and values, and sends it.
func submitInTab(tab *testkit.Tab, form string, fields ...string) {
	tab.Click("#" + form + " summary")
	for i := 0; i < len(fields); i += 2 {
		tab.Do(chromedp.SetValue(chromedp.CSS("#"+form+"-"+fields[i]), fields[i+1]))
	}
	tab.Follow("#" + form + " .button")
}

func wantTimeline(t *testing.T, tab *testkit.Tab, page string, steps ...string) {
	t.Helper()
	tab.Open(page)
	timeline := testkit.Eval[string](tab, `document.getElementById("timeline").innerText`)
	rest := timeline
	for _, step := range steps {
		var found bool
		if _, rest, found = strings.Cut(rest, step); !found {
			t.Fatalf("%q is missing, or out of order, in the timeline: %s", step, timeline)
		}
	}
}

func TestQuorumInTheBrowser(t *testing.T) {
	s, agent := startDesk(t)
	id, page := openRequest(agent, "pay", `{"amount":900}`)
	senior := s.SignIn("senior")
	senior.Approve(id).Follow().WantWords("It waits for someone else too")
	tab := s.Browser("reviewer")
	tab.Open(page)
	tab.WaitText("Approved by Senior Reviewer")
	tab.Screenshots("request-quorum")
	approveInTab(tab)
	wantTimeline(t, tab, page, "Senior Reviewer approved as reviewer", "You approved as reviewer")
	wantEventFields(t, verifiedEvent(t, senior, page), "decision", "approved", "reviewer.display_name", "Reviewer")
}

func TestAssignAndReassignInTheBrowser(t *testing.T) {
	s, agent := startDesk(t)
	id, page := openRequest(agent, "cancel_booking", `{}`)
	senior, colleague := s.SignIn("senior"), s.Person("colleague", "reviewer")
	tab := s.Browser("reviewer")
	tab.Open(page)
	submitInTab(tab, "assign", "assignee", senior.ID, "comment", "You know this customer.")
	wantListed(t, senior, "?view=assigned", id)
	submitInTab(tab, "assign", "assignee", colleague.ID)
	wantListed(t, senior, "?view=assigned")
	wantListed(t, colleague, "?view=assigned", id)
	colleague.Approve(id).Want(http.StatusSeeOther)
	wantTimeline(t, tab, page, "You assigned it to Senior Reviewer", "You know this customer.", "You assigned it to Account colleague", "Account colleague approved")
	wantEventFields(t, verifiedEvent(t, senior, page), "reassigned_from.id", senior.ID, "reviewer.id", colleague.ID)
}

func TestEscalationByHandAndByTimerInTheBrowser(t *testing.T) {
	s, agent := startDesk(t)
	byHand, handPage := openRequest(agent, "cancel_booking", `{}`)
	byTimer, timerPage := openRequest(agent, "reroute", `{}`)
	senior, tab := s.SignIn("senior"), s.Browser("reviewer")
	tab.Open(handPage)
	tab.Click(`.decision [value="escalate"]`)
	tab.Fill("role", "senior")
	tab.Fill("comment", "Above my limit.")
	tab.Follow("#decide")
	s.Advance(6 * time.Minute)
	tab.Open(timerPage)
	tab.WaitText("Who can decide: Senior Reviewer")

	senior.Approve(byHand).Want(http.StatusSeeOther)
	senior.Approve(byTimer).Want(http.StatusSeeOther)
	wantTimeline(t, tab, handPage, "You escalated to senior", "Above my limit.", "Senior Reviewer approved as senior")
	wantTimeline(t, tab, timerPage, "Nobody decided in time, so it was escalated to senior", "Senior Reviewer approved as senior")
	wantEventFields(t, verifiedEvent(t, senior, handPage), "required_role", "senior")
	wantEventFields(t, verifiedEvent(t, senior, timerPage), "required_role", "senior")
}

func TestEditThenApproveInTheBrowser(t *testing.T) {
	s, agent := startDesk(t)
	const arguments = `{"amount":500,"note":"line one\nline two","to":"u-7"}`
	call := client.Call{SessionID: "s-1", Input: testkit.ToolInput("refund", arguments), AcceptsEdits: true}
	id := agent.Gate(call).Request.ID
	page, tab := "/requests/"+id, s.Browser("reviewer")
	tab.Open(page)
	tab.Follow(testkit.Labelled("Edit, then approve"))
	for _, refused := range [][2]string{{"500", "No value has changed"}, {"fifty", "amount must be a number"}, {"5000", "Refunds are limited to 1000."}} {
		tab.Fill("value:/amount", refused[0])
		tab.Follow(testkit.Labelled("Review the change"))
		tab.WaitText(refused[1])
	}
	tab.Screenshots("request-edit")
	tab.Fill("value:/amount", "50")
	tab.Follow(testkit.Labelled("Review the change"))
	tab.Screenshots("request-edit-confirm")
	confirmed := testkit.Eval[string](tab, `document.querySelector("[name=evidence_digest]").value`)
	tab.Follow("#decide")
	tab.WaitText("Tick the box")
	tab.Click("#decision-confirm")
	tab.Follow("#decide")

	wantTimeline(t, tab, page, "You edited the action", "BEFORE", "500", "AFTER", "50", "You approved")
	wantEventFields(t, verifiedEvent(t, s.SignIn("reviewer"), page), "decision", "approved", "presented_evidence_digest", confirmed)
	if again := agent.Gate(call); again.Request.ID == id {
		t.Error("asking for 500 again rides on the approval of 50")
	}
	const want = `{"amount":50,"note":"line one\nline two","to":"u-7"}`
	if got := agent.Claim(id, "refund", arguments).Want(http.StatusOK).Text("input", "arguments"); got != want {
		t.Errorf("the agent is to run %s, want %s", got, want)
	}
}

func TestBreakGlassInTheBrowser(t *testing.T) {
	s, agent := startDesk(t)
	_, page := openRequest(agent, "restart", `{"service":"payments"}`)
	tab := s.Browser("override")
	tab.Open(page)
	submitInTab(tab, "override", "reason_code", "outage", "authority_reference", "INC-4411")
	tab.WaitText("There is a problem")
	tab.Screenshots("request-break-glass")
	tab.Click(`#override [value="approve"]`)
	tab.Click("#override-confirm")
	tab.Follow("#override .button")
	wantTimeline(t, tab, page, "You approved by break-glass", "INC-4411")
	wantEventFields(t, verifiedEvent(t, s.SignIn("override"), page),
		"decision", "approved", "override.authority_reference", "INC-4411", "override.reason_code", "outage")
}

func TestAppealInTheBrowser(t *testing.T) {
	s, agent := startDesk(t)
	id, page := openRequest(agent, "cancel_booking", `{}`)
	reviewer, senior := s.SignIn("reviewer"), s.SignIn("senior")
	reviewer.Reject(id, "The fare forbids it.").Want(http.StatusSeeOther)
	first := verifiedEvent(t, reviewer, page)
	tab := s.Browser("maker")
	tab.Open(page)
	submitInTab(tab, "appeal", "comment", "They have insurance.")
	appealPage := tab.Path()
	tab.Screenshots("request-appeal")

	reviewer.Get(appealPage).WantWords("You cannot decide this", "The fare forbids it.", "They have insurance.")
	senior.Approve(strings.TrimPrefix(appealPage, "/requests/")).Want(http.StatusSeeOther)
	wantTimeline(t, tab, page, "Reviewer rejected", "You appealed it")
	wantTimeline(t, tab, appealPage, "You appealed a rejection", "Senior Reviewer approved")
	wantEventFields(t, verifiedEvent(t, senior, appealPage),
		"appeal.status", "overturned", "appeal.reference", id, "correlation.parent_event_id", first.Text("approval_event_id"))
	if now := verifiedEvent(t, reviewer, page); string(now.Body) != string(first.Body) {
		t.Errorf("the first event changed to %s", now.Body)
	}
}

func TestRevokeInTheBrowser(t *testing.T) {
	s, agent := startDesk(t)
	id, page := openRequest(agent, "cancel_booking", `{}`)
	tab := s.Browser("reviewer")
	tab.Open(page)
	approveInTab(tab)
	tab.Follow(testkit.Labelled("See the receipt"))
	submitInTab(tab, "revoke", "comment", "Wrong booking.")
	tab.WaitText("revoked before the agent collected it")
	agent.Claim(id, "cancel_booking", `{}`).WantProblem(http.StatusConflict, "revoked")
	wantTimeline(t, tab, page, "You approved", "You revoked it", "Wrong booking.")
	wantEventFields(t, verifiedEvent(t, s.SignIn("reviewer"), page), "decision", "approved")
}

func TestFreshLoginInTheBrowser(t *testing.T) {
	s, agent := startDesk(t)
	_, page := openRequest(agent, "wire", `{"amount":70000}`)
	tab := s.Browser("reviewer")
	s.Advance(6 * time.Minute)
	tab.Open(page)
	approveInTab(tab)
	tab.WaitText("Approving this needs a recent sign-in")
	tab.Follow(`.decision a[href*="fresh=1"]`)
	tab.Follow(`a[href*="login_hint=reviewer"]`)
	approveInTab(tab)
	wantTimeline(t, tab, page, "You approved as reviewer")
	wantEventFields(t, verifiedEvent(t, s.SignIn("reviewer"), page), "decision", "approved")
}

func TestTheSecondApproverIsToldThatTheFirstHasLeft(t *testing.T) {
	s, agent := gateStart(t)
	s.Publish(`rules: [{id: all, effect: require_approval, approvals: 2}]`)
	id, first, second := agent.Ask("s", "refund", `{}`).Request.ID, s.SignIn("reviewer"), s.SignIn("senior")
	first.Approve(id).Want(http.StatusSeeOther)
	const warning = "has since lost the role"
	if strings.Contains(second.Get("/requests/"+id).Words(), warning) {
		t.Error("the page warns of an approver who is still there")
	}
	s.SignIn("admin").Submit(deactivation(first)).Want(http.StatusSeeOther)
	second.Get("/requests/" + id).WantWords(warning)
}
