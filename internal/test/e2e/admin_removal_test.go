package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/demo/idp"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/store/writer"
)

const aWeek = 7 * 24 * time.Hour

// proposal submits a form that must wait for a second admin, and returns its request.
func proposal(t *testing.T, by *testkit.Caller, path string, fields ...string) string {
	t.Helper()
	return shown(t, by.Submit(path, fields...).Follow().WantWords("Waiting for a second admin"), `req_\w+`)
}

func deactivation(of *testkit.Caller) string { return "/admin/people/" + of.ID + "/deactivate" }

var someGrant = []string{"role", "senior", "kind", "group", "value", "leads"}

func TestAnAdminCannotVetoTheirOwnRemoval(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	first, second := s.SignIn("admin"), s.Person("second", "admin")
	removal := proposal(t, first, deactivation(second))
	raiseAlerts(t, s)
	second.Get("/compliance/alerts").WantWords("An admin is being removed")
	second.Reject(removal, "I stay.").Want(http.StatusForbidden).WantWords("cannot reject your own removal")
	second.Submit("/requests/"+removal+"/cancel", "comment", "I stay.").Want(http.StatusForbidden)
	revenge := proposal(t, second, deactivation(first))

	s.Advance(aWeek - time.Minute)
	testkit.Check(t, s.Store.Approvals.CarryOutRemovals(t.Context()))
	s.SignIn("second").Get("/admin").Want(http.StatusOK)
	s.Advance(2 * time.Minute)
	testkit.Check(t, s.Store.Approvals.CarryOutRemovals(t.Context()))
	refused := s.Stranger()
	refused.Get(refused.Authorize("second")).Want(http.StatusForbidden).WantWords("deactivated")
	first = s.SignIn("admin")
	first.Get("/requests/" + removal + "/receipt").WantWords("The change was made")
	first.Get("/requests/" + revenge + "/receipt").WantWords("Nothing was changed")

	// Being the only one left is no way round the rule.
	s.Restart()
	proposal(t, first, "/admin/people/grants", someGrant...)
	first.Get("/requests").WantWords("countersign admins lift")
	wantExit(t, s.Exec("admins", "lift"), 0, "does not hold")
	first.Submit("/admin/people/grants", someGrant...).Follow().WantWords("Granted")
	raiseAlerts(t, s)
	first.Get("/compliance/alerts").WantWords("The two-admin rule was lifted")
	ledgerWantSound(t, s)
}

func TestNorCanOneWhoFirstSignsInAfterItWasProposed(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	first, grant := s.SignIn("admin"), []string{"role", "admin", "kind", "group", "value", "ops"}
	first.Submit("/admin/people/grants", grant...).Want(http.StatusSeeOther)
	s.Person("second", "admin")
	removal := proposal(t, first, "/admin/people/grants/remove", grant...)
	s.Person("late", "ops").Reject(removal, "I stay.").Want(http.StatusForbidden).WantWords("cannot reject your own removal")
	s.Person("both", "ops", "admin").Reject(removal, "They stay.").Want(http.StatusSeeOther)
}

func TestAThirdAdminCanObjectToARemoval(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	first, second, third := s.SignIn("admin"), s.Person("second", "admin"), s.Person("third", "admin")
	third.Reject(proposal(t, first, deactivation(second)), "They stay.").Want(http.StatusSeeOther)
	s.Advance(aWeek + time.Minute)
	testkit.Check(t, s.Store.Approvals.CarryOutRemovals(t.Context()))
	s.SignIn("second").Get("/admin").Want(http.StatusOK)

	wantExit(t, s.Exec("admins", "lift"), 1, "still 3 admins")
	wantExit(t, s.Exec("admins", "remove", "Third@example.com"), 0, "rule holds")
	wantExit(t, s.Exec("admins", "remove", "third"), 1, "no such admin")
	if listed := s.Exec("admins", "list").Stdout; !strings.Contains(listed, second.ID) || strings.Contains(listed, third.ID) {
		t.Errorf("the admins are:\n%s", listed)
	}
}

func TestNoAdminLocksEveryoneOut(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	only := s.SignIn("admin")
	only.Submit("/admin/people/grants", "role", "admin", "kind", "email", "value", "mistyped@example.com").Follow().WantWords("Granted")
	only.Submit("/admin/people/grants/remove", "role", "admin", "kind", "group", "value", "admin").Want(http.StatusConflict).WantWords("another admin sign in")
	only.Submit(deactivation(only)).Want(http.StatusConflict).WantWords("last admin")
	wantExit(t, s.Exec("admins", "remove", "admin"), 1, "last admin")
}

func TestAProposalIsVoidOnceItsProposerIsNoAdmin(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	first, second, third := s.SignIn("admin"), s.Person("second", "admin"), s.Person("third", "admin")
	bySecond, byThird := proposal(t, second, "/admin/people/grants", someGrant...), proposal(t, third, "/admin/people/grants", someGrant...)
	digest := first.EvidenceDigest(bySecond)
	s.Person("second") // the provider has taken them out of the group
	s.Person("second", "admin")
	first.ApproveEvidence(bySecond, digest).Want(http.StatusConflict).WantWords("has lost the right")
	third.Approve(proposal(t, first, deactivation(third))).Want(http.StatusSeeOther)
	first.Get("/requests/" + byThird).WantWords("has lost the right")
}

func TestAReadKeyWorksOnlyOnceApproved(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	s.Agent("support")
	first, second := s.SignIn("admin"), s.Person("second", "admin")
	made := first.Submit("/admin/agents/support/keys", "scope", "read").WantWords("Waiting for a second admin")
	reader := s.WithKey(shown(t, made, `csk_\w+`))
	reader.Get("/v1/records").WantProblem(http.StatusUnauthorized, "invalid_key")
	second.Approve(shown(t, made, `req_\w+`)).Want(http.StatusSeeOther)
	reader.Get("/v1/records").Want(http.StatusOK)
}

func TestTheOnlyAdminDoesNotWaitForHerAccountAtTheOldProvider(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	s.SignIn("admin")
	provider, err := idp.Start(0, idp.Accounts...)
	testkit.Check(t, err)
	defer provider.Close()
	s.Restart(func(c *app.Config) { c.OIDC.Issuer = provider.Issuer })
	s.SignIn("admin").Submit("/admin/people/grants", someGrant...).Follow().WantWords("Granted", "earlier identity provider")
}

func TestAProposalOfAnUnknownKindIsVoidAtTheNextStart(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	first, second := s.SignIn("admin"), s.Person("second", "admin")
	id := proposal(t, first, "/admin/people/grants", someGrant...)
	ledgerTamper(t, s, `UPDATE requests SET state = convert_to(replace(convert_from(state, 'UTF8'), 'grant_role', 'from_a_later_version'), 'UTF8')`)
	s.Stop()
	ledgerTamper(t, s, "UPDATE ledger_head SET seal = NULL; UPDATE requests SET seal = NULL") // as an upgrade finds it
	testkit.Check(t, writer.AllowTakeOver(s.Config.DataDir))
	s.Restart()
	second.Get("/requests/" + id).WantWords("This change is void")
}

func TestAReactivationIsVoidOnceItWouldGiveOtherRoles(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	first, second, leaver := s.SignIn("admin"), s.Person("second", "admin"), s.SignIn("reviewer")
	first.Submit(deactivation(leaver)).Want(http.StatusSeeOther)
	reactivation := proposal(t, first, "/admin/people/"+leaver.ID+"/reactivate")
	digest := second.EvidenceDigest(reactivation)
	second.Approve(proposal(t, first, "/admin/people/grants", "role", "admin", "kind", "subject", "value", "reviewer")).Want(http.StatusSeeOther)
	second.ApproveEvidence(reactivation, digest).Want(http.StatusConflict)
}
