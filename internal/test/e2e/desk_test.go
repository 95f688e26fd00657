package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

const deskPolicy = `
sources:
  get_booking: CONFIDENTIAL
records:
  booking: args.booking_id
rules:
  - {id: reads, when: 'tool.startsWith("get_")', effect: allow}
  - id: cancellations
    when: tool == "cancel_booking"
    effect: require_approval
    guidance: Check that the customer asked for this, and that the fare allows it.
    escalate_to: senior
  - {id: urgent, when: 'tool == "hold_seat"', effect: require_approval, expires_in: 10m}
  - {id: large, when: 'tool == "close_account"', effect: require_approval, role: senior}
  - {id: payments, when: 'tool == "pay"', effect: require_approval, approvals: 2}
  - {id: refunds, when: 'tool == "refund"', effect: require_approval, editable: [/amount, /note]}
  - {id: ceiling, when: 'tool == "refund" && args.amount > 1000', effect: block, reason: Refunds are limited to 1000.}
  - {id: timed, when: 'tool == "reroute"', effect: require_approval, escalate_to: senior, escalate_after: 5m}
  - {id: outage, when: 'tool == "restart"', effect: require_approval, approvals: 2, override: true}
  - {id: wires, when: 'tool == "wire"', effect: require_approval, fresh_login: 5m}
`

// startDesk returns a server under deskPolicy, and an agent that the account "maker" owns.
func startDesk(t *testing.T, options ...testkit.Option) (*testkit.Server, *testkit.Caller) {
	t.Parallel()
	s := testkit.Start(t, options...)
	s.Publish(deskPolicy)
	return s, s.Agent("support")
}

func openRequest(agent *testkit.Caller, tool, arguments string) (id, page string) {
	id = agent.Ask("s-1", tool, arguments).Request.ID
	return id, "/requests/" + id
}

var deskRow = regexp.MustCompile(`href="/requests/([^"?]+)[^"]*" data-row`)

func listedIn(page testkit.Response) (ids []string) {
	for _, match := range deskRow.FindAllSubmatch(page.Want(http.StatusOK).Body, -1) {
		ids = append(ids, string(match[1]))
	}
	return ids
}

func wantListed(t *testing.T, viewer *testkit.Caller, query string, want ...string) {
	t.Helper()
	if got := listedIn(viewer.Get("/requests" + query)); !slices.Equal(got, want) {
		t.Errorf("/requests%s lists %v, want %v", query, got, want)
	}
}

func TestDeskShowsEachPersonTheirOwnRequests(t *testing.T) {
	s, agent := startDesk(t)
	reviewer, senior, maker := s.SignIn("reviewer"), s.SignIn("senior"), s.SignIn("maker")
	cancel, _ := openRequest(agent, "cancel_booking", `{}`)
	urgent, _ := openRequest(agent, "hold_seat", `{}`)
	large, largePage := openRequest(agent, "close_account", `{}`)
	outage, _ := openRequest(agent, "restart", `{}`)
	asked := s.Agent("billing").Gate(client.Call{SessionID: "b", RequestedBy: " Clerk@Example.com", Input: testkit.ToolInput("pay", `{}`)}).Request.ID

	wantListed(t, reviewer, "", urgent, cancel, outage, asked)
	wantListed(t, senior, "", urgent, cancel, large, outage, asked)
	wantListed(t, reviewer, "?view=all", asked, outage, urgent, cancel)
	wantListed(t, maker, "")
	wantListed(t, maker, "?view=mine", asked, outage, large, urgent, cancel)
	wantListed(t, s.SignIn("compliance"), "", asked, outage, large, urgent, cancel)
	wantListed(t, s.SignIn("override"), "", outage)
	wantListed(t, s.SignIn("admin"), "?view=all")
	clerk := s.Person("clerk")
	wantListed(t, clerk, "", asked)
	for _, suffix := range []string{"", "/receipt", "/edit", "/evidence.json", "/event.json", "/signature.json"} {
		reviewer.Get(largePage + suffix).Want(http.StatusForbidden)
		clerk.Get(largePage + suffix).Want(http.StatusForbidden)
	}

	reviewer.Reject(cancel, "No.").Want(http.StatusSeeOther)
	reviewer.Approve(asked).Want(http.StatusSeeOther)
	wantListed(t, reviewer, "", urgent, outage)
	wantListed(t, reviewer, "?view=decided", asked, cancel)
	wantListed(t, senior, "?view=decided")
	wantListed(t, senior, "?agent_id=billing", asked)
	wantListed(t, senior, "?rule=large&level=internal", large)
	wantListed(t, senior, "?view=all&outcome=rejected", cancel)
	wantListed(t, senior, "?view=all&tool=pay&agent_id=billing&rule=payments&level=INTERNAL&outcome=pending", asked)
	wantListed(t, senior, "?view=all&tool=pay&agent_id=support")
}

func TestDeskPagesMissNothing(t *testing.T) {
	s, agent := startDesk(t, testkit.NoJobs)
	var want []string
	for i := range 53 {
		id, _ := openRequest(agent, "cancel_booking", fmt.Sprintf(`{"n":%d}`, i))
		want = append(want, id)
		if i == 20 { // so that the first page runs across two spans of the index
			s.Agent("log", "ingest").Post("/v1/records", strings.Repeat(logLine("r", ""), 1<<14)).Want(http.StatusOK)
		}
	}
	reviewer, nextLink := s.SignIn("reviewer"), regexp.MustCompile(`href="([^"]+)" rel="next"`)
	for _, path := range []string{"/requests", "/requests?view=all"} {
		first := reviewer.Get(path)
		second := reviewer.Get(strings.ReplaceAll(string(nextLink.FindSubmatch(first.Body)[1]), "&amp;", "&"))
		if got := append(listedIn(first), listedIn(second)...); !slices.Equal(got, want) || nextLink.Match(second.Body) {
			t.Errorf("the pages of %s list %v, want %v", path, got, want)
		}
		slices.Reverse(want)
	}
}

func TestAnEscalationArrivesOnTheSeniorsDesk(t *testing.T) {
	s, agent := startDesk(t)
	reviewer, senior := s.SignIn("reviewer"), s.SignIn("senior")
	id, _ := openRequest(agent, "cancel_booking", `{}`)
	source := string(regexp.MustCompile(`data-source="([^"]+)"`).FindSubmatch(senior.Get("/requests").Body)[1])
	before := senior.Get(source).Text("arrivals")
	reviewer.Decide(id, "escalate", "role", "senior", "comment", "Unusual.").Want(http.StatusSeeOther)
	if got := before + senior.Get(source).Text("arrivals") + reviewer.Get(source).Text("arrivals"); got != "010" {
		t.Errorf("arrivals before, after, and for the one who escalated are %s, want 010", got)
	}
}

func TestDeskSaysWhyItIsEmpty(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	reviewer := s.SignIn("reviewer")
	reviewer.Get("/requests").WantWords("No agent is connected yet", "countersign keys create")
	s.Agent("support")
	reviewer.Get("/requests").WantWords("All done")
	reviewer.Get("/requests?tool=pay").WantWords("No request matches")
	s.Person("nobody").Get("/requests").Want(http.StatusForbidden).WantWords("You have no role yet")
	for _, query := range []string{"level=secret", "after=1.x", "tool=%00", "colour=red"} {
		page := reviewer.Get("/requests?" + query).Want(http.StatusBadRequest).WantWords("There is a problem")
		if strings.Contains(page.Words(), "All done") {
			t.Errorf("the refusal of %s looks like an empty desk", query)
		}
	}
}

func TestDeskSaysWhoCanDecideAndTellsAdminsWhenNobodyCan(t *testing.T) {
	s, agent := startDesk(t)
	maker, admin := s.SignIn("maker"), s.SignIn("admin")
	_, page := openRequest(agent, "close_account", `{}`)
	const warning = "Requests are waiting that nobody can approve"
	maker.Get(page).WantWords("You cannot decide this", "Too few people can approve this")
	admin.Get("/requests").WantWords(warning, "senior")
	admin.Get("/admin").WantWords(warning, "senior")

	s.SignIn("senior")
	maker.Get(page).WantWords("Who can decide: Senior Reviewer")
	if strings.Contains(admin.Get("/requests").Words(), warning) {
		t.Error("admins are still warned, though a senior has signed in")
	}
	_, page = openRequest(agent, "cancel_booking", `{}`)
	maker.Get(page).WantWords("by your agent, so someone else must decide")
}
