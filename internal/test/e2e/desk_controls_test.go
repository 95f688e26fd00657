package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/demo/idp"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/retention"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/store/access"
)

// loosening is a change on an admin page, and a way to see whether it has been made.
type loosening struct {
	name    string
	propose func(admin *testkit.Caller) testkit.Response
	made    func() bool
}

func loosenings(t *testing.T, s *testkit.Server, agent *testkit.Caller) []loosening {
	hold := s.SignIn("compliance").Submit("/compliance/holds", "matter", "Inquiry", "agents", "support").Want(http.StatusSeeOther).Location()
	recorded := func(change string) func() bool {
		return func() (found bool) {
			const query = `SELECT EXISTS (SELECT FROM entries WHERE kind = 'change' AND position($1::bytea IN body) > 0)`
			testkit.Check(t, s.SQL().QueryRow(t.Context(), query, []byte(`"change":"`+change+`"`)).Scan(&found))
			return found
		}
	}
	post := func(path string, fields ...string) func(*testkit.Caller) testkit.Response {
		return func(admin *testkit.Caller) testkit.Response { return admin.Submit(path, fields...) }
	}
	return []loosening{
		{
			"publish a policy",
			post("/admin/policy", "action", "publish", "based_on", "1", "source", "default: allow"+deskPolicy),
			func() bool { return agent.Ask("s-1", "unlisted_tool", `{}`).Decision == "ALLOW" },
		},
		{"release a hold", post(hold+"/release", "reason", "Closed."), recorded("hold_released")},
		{
			"shorten retention",
			post("/admin/retention", "entry_days", "200", "lineage_days", "90", "session_days", "30", "confirm", "yes"),
			recorded("retention_set"),
		},
		{"give oneself a role", post("/admin/people/grants", "role", "compliance", "kind", "subject", "value", "admin"), func() bool {
			return s.SignIn("admin").Get("/compliance/records").Status == http.StatusOK
		}},
	}
}

func TestWithTwoAdminsNeitherLoosensAControlAlone(t *testing.T) {
	s, agent := startDesk(t)
	first, second, reviewer := s.SignIn("admin"), s.Person("second-admin", identity.Admin), s.SignIn("senior")
	for _, change := range loosenings(t, s, agent) {
		change.propose(first).Follow().WantWords("Waiting for a second admin")
		waiting := listedIn(second.Get("/requests"))
		if len(waiting) != 1 || len(listedIn(first.Get("/requests"))) != 0 {
			t.Fatalf("%s: want one request, on the second admin's desk alone; that has %v", change.name, waiting)
		}
		page := "/requests/" + waiting[0]
		for _, outsider := range []*testkit.Caller{first, reviewer} {
			outsider.Submit(page+"/decision", "action", "approve", "confirm", "yes", "evidence_digest", second.EvidenceDigest(waiting[0])).Want(http.StatusForbidden)
		}
		if change.made() {
			t.Errorf("one admin could %s alone", change.name)
		}
		second.Approve(waiting[0]).Want(http.StatusSeeOther)
		if !change.made() {
			t.Errorf("two admins could not %s", change.name)
		}
		wantEventFields(t, verifiedEvent(t, second, page), "decision", "approved", "required_role", "admin")
	}
}

func TestWithOneAdminNothingIsStuck(t *testing.T) {
	s, agent := startDesk(t)
	admin := s.SignIn("admin")
	for _, change := range loosenings(t, s, agent) {
		before := change.made()
		if change.propose(admin).Want(http.StatusSeeOther); before || !change.made() {
			t.Errorf("the only admin could not %s (made before: %v)", change.name, before)
		}
	}
}

func TestAnAdminCannotApproveTheirOwnNewRole(t *testing.T) {
	s, _ := startDesk(t)
	first, second := s.SignIn("admin"), s.Person("second-admin", identity.Admin)
	first.Submit("/admin/people/grants", "role", "override", "kind", "group", "value", "admin").Want(http.StatusSeeOther)
	wantListed(t, second, "")
	second.Get("/requests").WantWords("Waiting for me Assigned to me") // with no count between
	page := "/requests/" + listedIn(second.Get("/requests?view=all"))[0]
	second.Get(page).WantWords("or would gain from it, so another admin must decide", "Too few people can approve this", "--grant")
	digest := canon.Digest(second.Get(page + "/evidence.json").Body)
	second.Submit(page+"/decision", "action", "approve", "confirm", "yes", "evidence_digest", digest).Want(http.StatusForbidden)
}

func TestAnAdminCannotApproveARoleForAnAddressThatTheyHaveHad(t *testing.T) {
	s, _ := startDesk(t)
	first := s.SignIn("admin")
	s.Person("second", identity.Admin)
	s.Provider.Put(idp.Account{Subject: "second", Groups: []string{identity.Admin}, Claims: map[string]any{"email": "new@example.com"}})
	second, third := s.SignIn("second"), s.Person("third", identity.Admin)
	first.Submit("/admin/people/grants", "role", "override", "kind", "email", "value", "second@example.com").Want(http.StatusSeeOther)
	id := listedIn(third.Get("/requests"))[0]
	second.ApproveEvidence(id, third.EvidenceDigest(id)).Want(http.StatusForbidden)
	third.Approve(id).Want(http.StatusSeeOther)
}

func TestAProposalStaysVoidWhenWhatOvertookItIsUndone(t *testing.T) {
	s, _ := startDesk(t)
	first, second := s.SignIn("admin"), s.Person("second-admin", identity.Admin)
	setOwner := func(owner string) {
		_, err := s.Store.Access.CreateKeyByCommand(t.Context(), access.NewKey{Agent: "support"}, owner)
		testkit.Check(t, err)
	}
	keepFor := func(days int) testkit.Response {
		return first.Submit("/admin/retention", periodsForm(retention.Periods{Entries: days, Lineage: 90, Sessions: 30}, "confirm", "yes")...)
	}
	grant := []string{"role", "senior", "kind", "subject", "value", "maker"}
	for name, change := range map[string]struct {
		propose func() testkit.Response
		andBack func()
	}{
		"owner": {
			func() testkit.Response {
				return first.Submit("/admin/agents/support/owner", "owner", "new@example.com")
			},
			func() { setOwner("other@example.com"); setOwner("maker@example.com") },
		},
		"retention": {
			func() testkit.Response { return keepFor(200) },
			func() { keepFor(400); second.Approve(awaitedRequest(keepFor(365))).Want(http.StatusSeeOther) },
		},
		"grant": {
			func() testkit.Response { return first.Submit("/admin/people/grants", grant...) },
			func() {
				second.Approve(awaitedRequest(first.Submit("/admin/people/grants", grant...))).Want(http.StatusSeeOther)
				first.Submit("/admin/people/grants/remove", grant...).Want(http.StatusSeeOther)
			},
		},
	} {
		id := awaitedRequest(change.propose())
		digest := second.EvidenceDigest(id)
		change.andBack()
		if waiting := listedIn(second.Get("/requests")); len(waiting) > 0 {
			t.Errorf("%s: %v still waits", name, waiting)
		}
		second.ApproveEvidence(id, digest).
			Want(http.StatusConflict).WantWords("There is a problem This change is void")
	}
}

func TestFourEyesInTheBrowser(t *testing.T) {
	s, _ := startDesk(t)
	tab, proposer := s.Browser("admin"), s.Person("second-admin", identity.Admin)
	for _, owner := range []string{"one@example.com", "other@example.com"} {
		proposer.Submit("/admin/agents/support/owner", "owner", owner).Want(http.StatusSeeOther)
	}
	ids := listedIn(proposer.Get("/requests?view=all"))
	slices.Reverse(ids)
	tab.Open("/requests")
	tab.Follow("[data-row]")
	tab.WaitText("one@example.com")
	tab.Screenshots("request-control")
	approveInTab(tab)
	tab.WaitText("All done") // the first has overtaken the other

	wantTimeline(t, tab, "/requests/"+ids[0], "Account second-admin proposed", "You approved as admin")
	wantTimeline(t, tab, "/requests/"+ids[1], "This change is void")
	wantEventFields(t, verifiedEvent(t, proposer, "/requests/"+ids[0]), "decision", "approved")
	wantEventFields(t, verifiedEvent(t, proposer, "/requests/"+ids[1]), "status", "cancelled")
	if owners := proposer.Get("/admin/agents").WantWords("one@example.com").Words(); strings.Contains(owners, "other@example.com") {
		t.Error("the void change was made")
	}
}

func TestStopSwitchInTheBrowser(t *testing.T) {
	s, agent := startDesk(t)
	id, page := openRequest(agent, "cancel_booking", `{}`)
	reviewer := s.SignIn("reviewer")
	reviewer.Approve(id).Want(http.StatusSeeOther)
	tab := s.Browser("admin")
	tab.Open("/admin/agents/support")
	tab.Follow(testkit.Labelled("Stop this agent"))
	agent.Claim(id, "cancel_booking", `{}`).WantProblem(http.StatusConflict, "blocked")
	reviewer.Get(page+"/receipt").WantWords("This agent is stopped", "The agent tried to collect the approval, which was refused")

	tab.Follow(testkit.Labelled("Resume this agent"))
	agent.Claim(id, "cancel_booking", `{}`).Want(http.StatusOK)
	wantEventFields(t, verifiedEvent(t, reviewer, page), "decision", "approved")
}
