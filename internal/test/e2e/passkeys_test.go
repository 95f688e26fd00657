package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/webauthn"
	"github.com/chromedp/chromedp"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/demo/idp"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/passkey"
	"github.com/countersign-desk/countersign/internal/test/passkeytest"
	"github.com/countersign-desk/countersign/internal/test/sinktest"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

const passkeyPolicy = `
rules:
  - {id: refunds, when: 'tool == "refund"', effect: require_approval, editable: [/amount], override: true, standing: {up_to: 1h, uses: 5, same: [tool]}}
  - {id: wires, when: 'tool == "wire"', effect: require_approval, passkey: true, override: true}
  - {id: closings, when: 'tool == "close"', effect: require_approval, fresh_login: 5m}
`

type signing struct {
	*testkit.Server
	agent *testkit.Caller
	asked int
}

func startSigning(t *testing.T) *signing {
	t.Parallel()
	s := testkit.Start(t, testkit.OnLocalhost)
	s.Publish(passkeyPolicy)
	return &signing{Server: s, agent: s.Agent("support")}
}

func (s *signing) ask(tool string) string {
	s.asked++
	return s.agent.Gate(client.Call{SessionID: fmt.Sprint("s", s.asked), AcceptsEdits: true, Input: testkit.ToolInput(tool, refundOfFive)}).Request.ID
}

func addAuthenticator(t *testing.T, tab *testkit.Tab, transport webauthn.AuthenticatorTransport) {
	t.Helper()
	_, err := chromedp.Call(tab.Context, webauthn.Enable, webauthn.EnableParams{})
	testkit.Check(t, err)
	_, err = chromedp.Call(tab.Context, webauthn.AddVirtualAuthenticator, webauthn.AddVirtualAuthenticatorParams{
		Options: &webauthn.VirtualAuthenticatorOptions{
			Protocol: "ctap2", Transport: transport, HasUserVerification: true, IsUserVerified: true, AutomaticPresenceSimulation: true,
		},
	})
	testkit.Check(t, err)
}

// press clicks a button once the page's scripts have run.
func press(tab *testkit.Tab, selector string) {
	testkit.Eval[bool](tab, `document.readyState === "complete" || new Promise(done => addEventListener("load", () => done(true)))`)
	tab.Click(selector)
}

func TestAReviewerEnrolsAndApprovesWithAPasskeyInABrowser(t *testing.T) {
	s := startSigning(t)
	id, tab := s.ask("wire"), s.Browser("reviewer")
	addAuthenticator(t, tab, "internal")
	tab.Open("/requests/" + id)
	tab.Screenshots("passkey-needed")
	tab.Follow(testkit.Labelled("Add a passkey"))
	press(tab, testkit.Labelled("Add passkey"))
	tab.WaitText("Give the passkey a name")
	tab.Fill("name", "Work laptop")
	press(tab, testkit.Labelled("Add passkey"))
	tab.WaitText("From now on you sign each approval")
	tab.Screenshots("passkeys")
	tab.Fill("name", "The same again")
	press(tab, testkit.Labelled("Add passkey"))
	tab.WaitText("already holds one of your passkeys")

	tab.Open("/requests/" + id)
	tab.Click(`label:has([value="approve"])`)
	press(tab, "#decide")
	tab.WaitText("Tick the box")
	tab.Click(testkit.Labelled("I have read the evidence, and approve"))
	press(tab, "#decide")
	tab.WaitText("You approved")
	s.agent.Claim(id, "wire", refundOfFive).Want(http.StatusOK)
	s.SignIn("compliance").Get("/requests/" + id + "/receipt").WantWords("signed with a passkey")

	// With Approve chosen and confirmed, the form's other buttons still decide nothing.
	id = s.ask("refund")
	tab.Open("/requests/" + id)
	tab.Click(`label:has([value="approve"])`)
	tab.Click(testkit.Labelled("I have read the evidence, and approve"))
	press(tab, testkit.Labelled("Edit, then approve"))
	tab.WaitText("Review the change")
	tab.Fill("value:/amount", "4")
	tab.Follow(testkit.Labelled("Review the change"))
	tab.Click(testkit.Labelled("I have compared"))
	downloads := tab.Downloads()
	testkit.Eval[any](tab, `document.querySelector("[name=download]").click() ?? true`)
	testkit.Eventually(t, "the evidence has been downloaded", func() bool {
		files, _ := filepath.Glob(filepath.Join(downloads, "*.json"))
		return len(files) == 1
	})
	press(tab, "#decide")
	tab.WaitText("You approved")

	admin := s.Browser("admin")
	admin.Open("/admin/passkeys")
	admin.WaitText("Work laptop")
	admin.Screenshots("admin-passkeys")
	tab.Open("/passkeys")
	press(tab, testkit.Labelled("Remove"))
	tab.WaitText("The passkey is removed")

	reader := s.Agent("reader", identity.ScopeRead)
	pins, err := passkey.ParseFile(s.SignIn("reviewer").Get("/passkeys/passkeys.json").Body)
	testkit.Check(t, err)
	wantReport(t, verifyWith(t, reader.Export("bundle", "outcome", "approved"), reader.Get("/v1/keys").Body, pins), "pinned passkey: 2 of 2", "")
}

func TestASignatureCountsOnlyForWhatItSigned(t *testing.T) {
	s := startSigning(t)
	reviewer, senior := s.Person("both", identity.Reviewer, identity.Override), s.SignIn("senior")
	key, seniors := passkeytest.Enrol(t, reviewer, s.URL), passkeytest.Enrol(t, senior, s.URL)
	id, other := s.ask("refund"), s.ask("refund")
	path, digest := "/requests/"+id+"/decision", reviewer.EvidenceDigest(id)
	form := []string{"action", "approve", "confirm", "yes", "evidence_digest", digest}
	prompt := passkeytest.Prompt(reviewer, path, form...)
	send := func(signature string, fields ...string) testkit.Response {
		return reviewer.Submit(path, slices.Concat(fields, form, []string{"passkey", signature})...)
	}
	signing := func(statement passkey.Statement, nonce string) string {
		return key.Sign(statement.Prompt(s.URL, nonce, nil))
	}
	elsewhere := *key
	elsewhere.Origin = "http://localhost:1"

	const mismatch = "signed something else"
	for words, answers := range map[string][]testkit.Response{
		mismatch: {
			send(signing(passkey.Approval(other, digest, "approved", "", 0), prompt.Nonce)),
			send(signing(passkey.Approval(id, reviewer.EvidenceDigest(other), "approved", "", 0), prompt.Nonce)),
			send(signing(passkey.Approval(id, digest, "rejected", "", 0), prompt.Nonce)),
			send(signing(passkey.Removal(reviewer.ID, key.ID), prompt.Nonce)),
			send(key.Sign(prompt), "action", "reject", "comment", "No."),
			send(key.Sign(prompt), "standing_uses", "5"),
			send(key.Sign(prompt), "override", "yes", "authority_reference", "INC-1", "reason_code", "outage"),
		},
		"has been used, or has taken too long": {
			send(signing(passkey.Approval(id, digest, "approved", "", 0), "made up")),
			send(key.Sign(passkeytest.Prompt(senior, path, form...))),
		},
		"not one of this person's": {send(seniors.Sign(prompt))},
		"at another address":       {send(elsewhere.Sign(prompt))},
		"cannot be read":           {send("{")},
		"must sign your approval":  {send("")},
	} {
		for _, answer := range answers {
			answer.WantWords(words)
		}
	}
	s.Advance(11 * time.Minute)
	send(key.Sign(prompt)).Want(http.StatusConflict)
	if n := gateCount(t, s.Server, "kind = 'ballot'"); n != 0 {
		t.Fatalf("%d ballots got through", n)
	}

	signature := key.Sign(passkeytest.Prompt(reviewer, path, form...))
	send(signature).Want(http.StatusSeeOther)
	send(signature).Want(http.StatusConflict).WantWords("has been used")
	sent, err := passkey.Parse[passkey.Assertion](signature)
	testkit.Check(t, err)
	r, err := s.Store.Approvals.Request(t.Context(), id)
	if err != nil || !reflect.DeepEqual(r.Ending().Passkey, sent) || gateCount(t, s.Server, "kind = 'ballot'") != 1 {
		t.Errorf("the ballot keeps %+v, %v", r.Ending().Passkey, err)
	}
	reviewer.Reject(other, "No.").Want(http.StatusSeeOther) // the safe direction needs no signature
}

func TestAPasskeyRuleAcceptsNoOtherApproval(t *testing.T) {
	s := startSigning(t)
	id, reviewer := s.ask("wire"), s.SignIn("reviewer")
	reviewer.Approve(id).Want(http.StatusForbidden).WantWords("Only an approval that is signed")
	s.SignIn("override").Decide(id, "approve", "confirm", "yes", "override", "yes", "authority_reference", "INC-1", "reason_code", "outage").Want(http.StatusForbidden)

	earlier := s.ask("close")
	reviewer.Approve(earlier).Want(http.StatusSeeOther)
	s.Publish(strings.Replace(passkeyPolicy, "fresh_login: 5m", "passkey: true", 1))
	s.agent.Claim(earlier, "close", refundOfFive).WantProblem(http.StatusConflict, "blocked")
}

func TestOnlyAWellEnrolledPasskeyCountsAsAFreshSignIn(t *testing.T) {
	s := startSigning(t)
	s.Provider.Put(idp.Account{Subject: "untimed", Groups: []string{identity.Reviewer}, Claims: map[string]any{"auth_time": nil}})
	untimed, id := s.SignIn("untimed"), s.ask("close")
	first, second := passkeytest.Enrol(t, untimed, s.URL), passkeytest.New(t, s.URL)
	untimed.Approve(id).Want(http.StatusForbidden).WantWords("recent sign-in")

	second.Enrol(untimed, nil, "ask_admins", "yes").Follow().WantWords("Waits for the admins")
	second.Approve(untimed, s.ask("wire")).Want(http.StatusForbidden)
	s.SignIn("admin").Submit("/admin/passkeys/approve", "id", second.ID).Follow().WantWords("Counts as a fresh sign-in")
	first.Approve(untimed, id).Want(http.StatusForbidden).WantWords("recent sign-in")
	second.Verifies = false
	second.Approve(untimed, id).Want(http.StatusForbidden).WantWords("recent sign-in")
	second.Verifies = true
	second.Approve(untimed, id).Want(http.StatusSeeOther)
}

func TestAStolenSessionChangesNoPasskeys(t *testing.T) {
	s := startSigning(t)
	reviewer, senior := s.SignIn("reviewer"), s.SignIn("senior")
	first, second, thiefs := passkeytest.Enrol(t, reviewer, s.URL), passkeytest.New(t, s.URL), passkeytest.New(t, s.URL)
	thiefs.Enrol(reviewer, nil).Want(http.StatusForbidden)
	thiefs.Enrol(reviewer, thiefs).Want(http.StatusForbidden)
	reviewer.Submit("/passkeys/remove", "id", first.ID).Want(http.StatusForbidden)
	passkeytest.Enrol(t, senior, s.URL).Submit(senior, "/passkeys/remove", "id", first.ID).Want(http.StatusNotFound)

	second.Enrol(reviewer, first).Want(http.StatusSeeOther)
	second.Submit(reviewer, "/passkeys/remove", "id", first.ID).Want(http.StatusSeeOther)
	first.Approve(reviewer, s.ask("wire")).Want(http.StatusForbidden)
	first.Enrol(reviewer, second).Want(http.StatusConflict)

	wantExit(t, s.Exec("admins", "remove-passkeys", "Reviewer@example.com"), 0, "Passkeys removed: 1")
	reviewer.Approve(s.ask("refund")).Want(http.StatusSeeOther)
	ledgerWantSound(t, s.Server)
}

func TestNorDoesThatOfASoleAdmin(t *testing.T) {
	s := startSigning(t)
	admin := s.SignIn("admin")
	own, thiefs := passkeytest.Enrol(t, admin, s.URL), passkeytest.New(t, s.URL)
	thiefs.Enrol(admin, nil, "ask_admins", "yes").Want(http.StatusSeeOther)
	admin.Submit("/admin/passkeys/approve", "id", thiefs.ID).Want(http.StatusForbidden).WantWords("only with a signature")
	admin.Submit("/admin/passkeys/remove", "id", own.ID).Want(http.StatusForbidden)
	admin.Submit("/admin/passkeys/remove", "id", thiefs.ID).Want(http.StatusSeeOther)
	wantExit(t, s.Exec("admins", "remove-passkeys", "admin"), 0, "Passkeys removed: 1")
}

func TestAPersonIsMailedOfEachChangeToTheirPasskeys(t *testing.T) {
	s, relay := startSending(t), sinktest.Mail(t)
	s.SignIn("senior")
	channel, named := s.channel(relay, ""), s.Replica(testkit.NoJobs, testkit.OnLocalhost)
	reviewer, key := named.SignIn("reviewer"), passkeytest.New(t, named.URL)
	for _, change := range []func(){
		func() { key.Enrol(reviewer, nil).Want(http.StatusSeeOther) },
		func() { key.Submit(reviewer, "/passkeys/remove", "id", key.ID).Want(http.StatusSeeOther) },
	} {
		if got := s.mailFor(relay, channel, change); !maps.Equal(got, map[string]string{"reviewer": "1 change to your passkeys"}) {
			t.Errorf("the mail is %v", got)
		}
	}
	s.wantMessage(relay, "was added", "was removed")
	s.SignIn("reviewer").Get("/passkeys").WantWords("only at a host name")
}
