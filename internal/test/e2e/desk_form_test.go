package e2e

import (
	"bytes"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/event"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// verifiedEvent downloads a request's event from its receipt, and checks schema and signature as an outsider would.
func verifiedEvent(t *testing.T, viewer *testkit.Caller, page string) testkit.Response {
	t.Helper()
	file := viewer.Get(page + "/event.json").Want(http.StatusOK)
	signature, err := event.ParseSignature(viewer.Get(page + "/signature.json").Want(http.StatusOK).Body)
	testkit.Check(t, err)
	keys, err := event.ParseKeySet(viewer.Get("/v1/keys").Want(http.StatusOK).Body)
	testkit.Check(t, err)
	if report := event.Verify(file.Body, event.Against{Signature: signature, Keys: keys}); !report.Valid || report.KeyID == "" {
		t.Fatalf("the event does not verify: %+v", report)
	}
	return file
}

// wantEventFields takes dotted paths, each followed by its value.
func wantEventFields(t *testing.T, file testkit.Response, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := file.Text(strings.Split(pairs[i], ".")...); got != pairs[i+1] {
			t.Errorf("the event's %s is %q, want %q", pairs[i], got, pairs[i+1])
		}
	}
}

func TestRequestPageShowsExactDigitsUnderTheirOwnDigest(t *testing.T) {
	s, agent := startDesk(t)
	reviewer := s.SignIn("reviewer")
	digests := map[string]bool{}
	for _, account := range []string{"9007199254740993", "9007199254740992"} {
		id, page := openRequest(agent, "pay", `{"account":`+account+`,"password":"hunter2hunter2"}`)
		shown := reviewer.Get(page).WantWords("account "+account, "masked 14 characters")
		if bytes.Contains(shown.Body, []byte("hunter2")) {
			t.Error("the page shows a password")
		}
		digest := reviewer.EvidenceDigest(id)
		if got := canon.Digest(reviewer.Get(page + "/evidence.json").Body); got != digest {
			t.Errorf("the form signs %s, but the evidence is %s", digest, got)
		}
		digests[digest] = true
	}
	if len(digests) != 2 {
		t.Error("two accounts share a digest")
	}
}

func TestALongActionIsShownToItsEnd(t *testing.T) {
	s, agent := startDesk(t)
	const length = 1_100_000
	_, page := openRequest(agent, "pay", `{"note":"`+strings.Repeat("<é", length)+`; reboot"}`)
	shown := s.SignIn("reviewer").Get(page).Want(http.StatusOK).Body
	if !bytes.Contains(shown, []byte(">"+strings.Repeat("&lt;é", length)+"; reboot<")) || !bytes.HasSuffix(shown, []byte("</html>")) {
		t.Errorf("the page has %d bytes, and ends in %q", len(shown), shown[len(shown)-50:])
	}
}

func TestRefusedDecisionKeepsTheInputAndPointsAtTheField(t *testing.T) {
	s, agent := startDesk(t)
	reviewer := s.SignIn("reviewer")
	id, page := openRequest(agent, "cancel_booking", `{}`)
	for _, c := range []struct{ action, comment, field string }{
		{"approve", "Looks <b>right</b>", "confirm"}, {"reject", " ", "comment"}, {"", "Unsure", "action"},
	} {
		refused := reviewer.Decide(id, c.action, "comment", c.comment).Want(http.StatusUnprocessableEntity).WantWords(c.comment)
		for _, markup := range []string{`href="#decision-` + c.field + `"`, `id="decision-` + c.field + `"`} {
			if !bytes.Contains(refused.Body, []byte(markup)) {
				t.Errorf("the refusal of %q lacks %s", c.action, markup)
			}
		}
	}
	stale := reviewer.Submit(page+"/decision", "action", "approve", "confirm", "yes", "evidence_digest", "sha256:old")
	if bytes.Contains(stale.Want(http.StatusConflict).Body, []byte(`autocomplete="off" checked`)) {
		t.Error("a confirmation of other evidence stays ticked")
	}
	reviewer.Reject(id, "bytes \xff and \x00").Want(http.StatusSeeOther)
	reviewer.Get(page).WantWords("U+0000 NUL")
}

func TestDoubleSubmitGivesTheSameReceiptAndALateReviewerSeesWhoDecided(t *testing.T) {
	s, agent := startDesk(t)
	reviewer, senior := s.SignIn("reviewer"), s.SignIn("senior")
	id, page := openRequest(agent, "cancel_booking", `{}`)
	form := []string{"action", "approve", "confirm", "yes", "evidence_digest", reviewer.EvidenceDigest(id), "reviewer", senior.ID}
	for range 2 {
		if next := reviewer.Submit(page+"/decision", form...).Follow(); !bytes.Contains(next.Body, []byte(`href="`+page+`/receipt"`)) {
			t.Errorf("no link to the receipt in: %s", next.Words())
		}
	}
	wantEventFields(t, verifiedEvent(t, reviewer, page), "reviewer.id", reviewer.ID)
	senior.Submit(page+"/decision", append(form, "comment", "I checked the fare")...).
		Want(http.StatusConflict).WantWords("Reviewer approved as reviewer", "I checked the fare")
}

func TestAFormSentAgainSucceedsOnlyWhileItsBallotStands(t *testing.T) {
	s, agent := startDesk(t)
	first, second := s.Person("first", "reviewer", "override"), s.SignIn("reviewer")
	id, page := openRequest(agent, "restart", `{}`)
	form := []string{"action", "approve", "confirm", "yes", "evidence_digest", first.EvidenceDigest(id)}
	for range 2 {
		first.Submit(page+"/decision", form...).Want(http.StatusSeeOther)
	}
	first.Submit(page+"/decision", append(form, "override", "yes")...).Want(http.StatusUnprocessableEntity)
	second.Reject(id, "Not now.").Want(http.StatusSeeOther)
	first.Submit(page+"/decision", form...).Want(http.StatusConflict).WantWords("Not now.")
}

func TestDecidingAfterExpiryKeepsTheComment(t *testing.T) {
	s, agent := startDesk(t, testkit.NoJobs)
	reviewer := s.SignIn("reviewer")
	id, page := openRequest(agent, "hold_seat", `{}`)
	digest := reviewer.EvidenceDigest(id)
	s.Advance(10*time.Minute + time.Second)
	wantListed(t, reviewer, "")
	reviewer.Submit(page+"/decision", "action", "approve", "confirm", "yes", "evidence_digest", digest, "comment", "A long note").
		Want(http.StatusConflict).WantWords("It expired without a decision", "A long note")
	wantEventFields(t, verifiedEvent(t, reviewer, page), "status", "expired")
	var events int
	testkit.Check(t, s.SQL().QueryRow(t.Context(), `SELECT count(*) FROM entries WHERE kind = 'event'`).Scan(&events))
	if events != 1 {
		t.Errorf("%d events, want 1", events)
	}
}

func TestMakerWithEveryRoleIsRefusedByEveryForm(t *testing.T) {
	s, agent := startDesk(t)
	reviewer := s.SignIn("reviewer")
	maker := s.Person("maker", "reviewer", "senior", "admin", "override", "compliance")
	id, page := openRequest(agent, "restart", `{}`)
	refuseAll := func(id string) {
		t.Helper()
		page := "/requests/" + id
		if bytes.Contains(maker.Get(page).Want(http.StatusOK).Body, []byte(page+"/decision")) {
			t.Error("the maker is offered a decision")
		}
		form := []string{"action", "approve", "confirm", "yes", "evidence_digest", canon.Digest(maker.Get(page + "/evidence.json").Body)}
		maker.Submit(page+"/decision", form...).Want(http.StatusForbidden)
		maker.Submit(page+"/decision", append(form, "override", "yes", "authority_reference", "INC-1", "reason_code", "outage")...).Want(http.StatusForbidden)
		maker.Submit(page+"/assign", "assignee", maker.ID).Want(http.StatusForbidden)
	}
	refuseAll(id)
	for _, assignee := range []string{maker.ID, "nobody\x00\xff"} {
		reviewer.Submit(page+"/assign", "assignee", assignee).Want(http.StatusUnprocessableEntity)
	}

	reviewer.Reject(id, "No.").Want(http.StatusSeeOther)
	appeal := maker.Submit(page+"/appeal", "comment", "Please.").Want(http.StatusSeeOther).Location()
	refuseAll(strings.TrimPrefix(appeal, "/requests/"))
}

func TestWhoeverMadeTheKeyThatAppealsCannotDecideTheAppeal(t *testing.T) {
	s, agent := startDesk(t)
	id, _ := openRequest(agent, "cancel_booking", `{}`)
	s.SignIn("reviewer").Reject(id, "No.").Want(http.StatusSeeOther)
	both := s.Person("both", "admin", "reviewer")
	ownKey := s.WithKey(shown(t, both.Submit("/admin/agents/support/keys", "scope", "gate"), `csk_\w+`))
	appeal := ownKey.Post("/v1/requests/"+id+"/appeal", map[string]string{"comment": "Please."}).Want(http.StatusOK).Text("id")

	senior, page := s.SignIn("senior"), "/requests/"+appeal
	senior.Get(page).WantWords("Account both made its key")
	both.Submit(page+"/decision", "action", "approve", "confirm", "yes", "evidence_digest", senior.EvidenceDigest(appeal)).Want(http.StatusForbidden)
	senior.Approve(appeal).Want(http.StatusSeeOther)
}

func TestEveryReasonThatARuleOffersCanBeChosen(t *testing.T) {
	s, agent := startDesk(t)
	s.Publish(`rules: [{id: all, when: "true", effect: require_approval, reason_codes: [Kunde wünscht es]}]`)
	reviewer := s.SignIn("reviewer")
	id, page := openRequest(agent, "refund", `{}`)
	reviewer.Decide(id, "reject", "comment", "No.", "reason_code", "not on the list").Want(http.StatusUnprocessableEntity)
	reviewer.Decide(id, "reject", "comment", "No.", "reason_code", "Kunde wünscht es").Want(http.StatusSeeOther)
	wantEventFields(t, verifiedEvent(t, reviewer, page), "reason_code", "Kunde wünscht es")
}

func TestBreakGlassIsNotClaimedUnderARuleThatForbidsIt(t *testing.T) {
	s, agent := startDesk(t)
	id, _ := openRequest(agent, "restart", `{}`)
	s.SignIn("override").Decide(id, "approve", "confirm", "yes", "override", "yes", "authority_reference", "INC-1", "reason_code", "outage").
		Want(http.StatusSeeOther)
	s.Publish(deskPolicy + "  - {id: strict, when: 'true', effect: require_approval}\n")
	agent.Claim(id, "restart", `{}`).WantProblem(http.StatusConflict, "blocked")
	s.Publish(deskPolicy)
	agent.Claim(id, "restart", `{}`).Want(http.StatusOK)
}

func TestAnEscalationStandsInForItsOwnRuleOnly(t *testing.T) {
	s, agent := startDesk(t)
	const money = "rules:\n  - {id: money, when: 'true', effect: require_approval, role: finance, escalate_to: senior}\n"
	s.Publish(money)
	id, _ := openRequest(agent, "pay", `{}`)
	s.Person("finance", "reviewer", "finance").Decide(id, "escalate", "comment", "Unsure.").Want(http.StatusSeeOther)
	s.SignIn("senior").Approve(id).Want(http.StatusSeeOther)
	s.Publish(money + "  - {id: audit, when: 'true', effect: require_approval, role: finance}\n")
	agent.Claim(id, "pay", `{}`).WantProblem(http.StatusConflict, "blocked")
	s.Publish(money)
	agent.Claim(id, "pay", `{}`).Want(http.StatusOK)
}

func TestARuleSpellsABuiltInRoleAsAGrantDoes(t *testing.T) {
	s, agent := startDesk(t)
	s.Publish(`rules: [{id: all, when: "true", effect: require_approval, role: Reviewer}]`)
	id, _ := openRequest(agent, "pay", `{}`)
	s.SignIn("reviewer").Approve(id).Want(http.StatusSeeOther)
}

func TestOnePersonInTwoTabsCountsOnce(t *testing.T) {
	s, agent := startDesk(t)
	id, page := openRequest(agent, "pay", `{}`)
	first, second := s.SignIn("senior"), s.SignIn("senior")
	digest := first.EvidenceDigest(id)
	var tabs sync.WaitGroup
	for comment, tab := range map[string]*testkit.Caller{"one": first, "two": second} {
		tabs.Go(func() {
			tab.Submit(page+"/decision", "action", "approve", "confirm", "yes", "evidence_digest", digest, "comment", comment)
		})
	}
	tabs.Wait()
	first.Get(page).WantWords("1 of 2 approvals", "Your part is done")
	agent.Claim(id, "pay", `{}`).WantProblem(http.StatusConflict, "not_approved")
}

func TestOpeningARequestsPagesChangesNothing(t *testing.T) {
	s, agent := startDesk(t, testkit.NoJobs)
	viewers := []*testkit.Caller{s.SignIn("reviewer"), s.Stranger()}
	id, page := openRequest(agent, "refund", `{"amount":5}`)
	query := "?action=approve&confirm=yes&evidence_digest=" + viewers[0].EvidenceDigest(id)
	before, err := s.Store.Writer.Head(t.Context())
	testkit.Check(t, err)
	for _, viewer := range viewers {
		for _, suffix := range []string{"", "/receipt", "/edit", "/decision", "/assign", "/cancel", "/revoke", "/appeal"} {
			viewer.Get(page + suffix + query)
			viewer.Do(http.MethodHead, page+suffix+query, nil)
		}
	}
	after, err := s.Store.Writer.Head(t.Context())
	testkit.Check(t, err)
	if after.Size != before.Size {
		t.Errorf("the ledger grew from %d to %d entries", before.Size, after.Size)
	}
}

func TestMakerCancelsFromThePage(t *testing.T) {
	s, agent := startDesk(t)
	_, page := openRequest(agent, "pay", `{}`)
	s.SignIn("reviewer").Submit(page + "/cancel").Want(http.StatusForbidden)
	maker := s.SignIn("maker")
	maker.Submit(page+"/cancel", "comment", "Paid by hand").Follow().WantWords("You cancelled it", "Paid by hand")
	wantEventFields(t, verifiedEvent(t, maker, page), "status", "cancelled")
}

func TestARuleThatAnEditBringsInShortensTheDeadline(t *testing.T) {
	s, agent := startDesk(t, testkit.NoJobs)
	s.Publish(`rules:
  - {id: refunds, when: 'tool == "refund"', effect: require_approval, editable: [/amount]}
  - {id: large, when: 'args.amount > 100', effect: require_approval, role: senior, expires_in: 5m}`)
	id := agent.Gate(client.Call{SessionID: "s", Input: testkit.ToolInput("refund", `{"amount":1}`), AcceptsEdits: true}).Request.ID
	s.Advance(10 * time.Minute)
	s.SignIn("reviewer").ApproveEdited(id, "/amount", "500").Want(http.StatusSeeOther)
	senior := s.SignIn("senior")
	s.Advance(4 * time.Minute)
	wantListed(t, senior, "", id)
	s.Advance(2 * time.Minute)
	senior.Get("/requests").WantWords("Waiting for me Assigned to me") // with no count between
	if status := agent.Get("/v1/requests/" + id).Text("status"); status != "expired" {
		t.Errorf("six minutes after the edit the request is %s", status)
	}
}
