package e2e

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/demo/idp"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// startTeam is a server whose agent "coder" is open to the group "developers".
func startTeam(t *testing.T) *testkit.Server {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	s.Publish(`
rules:
  - {id: reads, when: 'tool == "read"', effect: allow}
  - {id: on-call, when: 'tool == "restart" && "sre" in groups', effect: allow}
  - {id: interns, when: 'tool == "deploy" && "interns" in groups', effect: block}
`)
	s.OpenAgent("coder", "developers")
	return s
}

func wantOAuthError(t *testing.T, answer testkit.Response, code string) {
	t.Helper()
	if got := answer.Want(http.StatusBadRequest).Text("error"); got != code {
		t.Fatalf("got %s, want %s", answer.Body, code)
	}
}

func TestACallWithALoginIsItsHoldersWhateverItClaims(t *testing.T) {
	s := startTeam(t)
	developer := s.Member("developer", "developers", "reviewer", "sre")
	own, colleague := developer.Login("coder"), s.Member("colleague", "developers").Login("coder")
	asked := own.Gate(client.Call{SessionID: "s", RequestedBy: "colleague@example.com", Input: testkit.ToolInput("deploy", "{}")})
	request := "/v1/requests/" + asked.Request.ID
	if got := own.Get(request + "/evidence").Text("user_id"); got != "developer@example.com" {
		t.Errorf("it was asked for by %q", got)
	}
	reviewer := s.SignIn("reviewer")
	developer.ApproveEvidence(asked.Request.ID, reviewer.EvidenceDigest(asked.Request.ID)).Want(http.StatusForbidden)
	reviewer.Approve(asked.Request.ID).Want(http.StatusSeeOther)

	colleague.Get(request).Want(http.StatusNotFound)
	colleague.Get(request + "/evidence").Want(http.StatusNotFound)
	colleague.Post(request+"/cancel", nil).Want(http.StatusNotFound)
	colleague.Claim(asked.Request.ID, "deploy", "{}").Want(http.StatusNotFound)
	colleague.Post("/v1/gate", anyCall).WantProblem(http.StatusForbidden, "session_taken")
	colleague.Post("/v1/gate", `{"session_id": "mine", "hook_type": "AGENT_INVOCATION", "input": {"callee_agent_id": "coder", "callee_session_id": "s", "task": "t"}}`).
		WantProblem(http.StatusForbidden, "session_taken")
	developer.Login("coder").Claim(asked.Request.ID, "deploy", "{}").Want(http.StatusOK) // from their other machine

	restart := func(agent *testkit.Caller, session string) string {
		return agent.Post("/v1/gate", client.Call{SessionID: session, Input: testkit.ToolInput("restart", "{}")}, "Idempotency-Key", "same").Text("decision")
	}
	if member, other := restart(own, "s"), restart(colleague, "mine"); member != "ALLOW" || other != "REQUIRE_APPROVAL" {
		t.Errorf("a member of sre gets %s, and someone else %s", member, other)
	}
	ledgerWantSound(t, s)
}

func TestAChangeOfGroupsCountsAtTheNextCallOrClaimOnEveryReplica(t *testing.T) {
	s := startTeam(t)
	agent := s.Member("developer", "developers").Login("coder").On(s.Replica(testkit.NoJobs))
	id := agent.Ask("s", "deploy", "{}").Request.ID
	s.SignIn("reviewer").Approve(id).Want(http.StatusSeeOther)
	s.Member("developer", "developers", "interns")
	agent.Claim(id, "deploy", "{}").WantProblem(http.StatusConflict, "blocked")
}

func TestACredentialEndsForGood(t *testing.T) {
	s := startTeam(t)
	admin, replica := s.SignIn("admin"), s.Replica(testkit.NoJobs)
	for _, c := range []struct {
		how string
		end func(person *testkit.Caller, keyID string)
	}{
		{"holder", func(person *testkit.Caller, id string) {
			s.SignIn("reviewer").Submit("/credentials/" + id + "/revoke").Want(http.StatusNotFound)
			person.Submit("/credentials/" + id + "/revoke").Want(http.StatusSeeOther)
		}},
		{"agent-page", func(_ *testkit.Caller, id string) { admin.Submit("/admin/agents/coder/keys/" + id + "/revoke") }},
		{"command", func(_ *testkit.Caller, id string) { wantExit(t, s.Exec("keys", "revoke", id), 0, "Revoked") }},
		{"sign-out", func(person *testkit.Caller, _ string) { admin.Submit("/admin/people/" + person.ID + "/sign-out") }},
		{"deactivation", func(person *testkit.Caller, _ string) {
			admin.Submit(deactivation(person)).Want(http.StatusSeeOther)
			admin.Submit("/admin/people/" + person.ID + "/reactivate").Want(http.StatusSeeOther)
			person.Get("/credentials").Want(http.StatusSeeOther)
		}},
		{"left-group", func(*testkit.Caller, string) {
			s.Member("left-group")
			s.Member("left-group", "developers")
		}},
		{"closing", func(*testkit.Caller, string) {
			admin.Submit("/admin/agents/coder/groups/remove", "group", "developers").Want(http.StatusSeeOther)
			admin.Submit("/admin/agents/coder/groups", "group", "developers").Want(http.StatusSeeOther)
		}},
		{"restore", func(*testkit.Caller, string) {
			_, err := s.Store.Integrity.SettleRestore(t.Context(), canon.At(time.Now()))
			testkit.Check(t, err)
		}},
		{"age", func(*testkit.Caller, string) { s.Advance(aWeek) }},
	} {
		person := s.Member(c.how, "developers")
		agent := person.Login("coder").On(replica)
		agent.Ask(c.how, "read", "{}")
		c.end(person, agent.Get("/v1/whoami").Text("key_id"))
		if answer := agent.Post("/v1/gate", anyCall); answer.Status != http.StatusUnauthorized {
			t.Errorf("%s: the next call gets %d", c.how, answer.Status)
		}
	}
}

func TestAResponseReportedWithALoginWaivesNoApproval(t *testing.T) {
	s := startTeam(t)
	s.Publish(`
facts: {order: {from: get_order, key: response.id, max_age: 10m}}
rules:
  - {id: reads, when: 'tool == "get_order"', effect: allow}
  - id: refunds
    when: tool == "refund"
    effect: require_approval
    allow_when_checks_pass: true
    checks: [{label: Not shipped, holds: 'facts.order[args.id].status != "shipped"'}]
`)
	for agent, want := range map[*testkit.Caller]string{s.Agent("support"): "ALLOW", s.Member("developer", "developers").Login("coder"): "REQUIRE_APPROVAL"} {
		read := agent.Ask("s", "get_order", "{}").ActionID
		agent.Gate(`{"hook_type": "POST_TOOL_RESPONSE", "session_id": "s",
			"input": {"tool_name": "get_order", "action_id": "` + read + `", "response": {"id": "7", "status": "open"}}}`)
		if got := agent.Ask("s", "refund", `{"id": "7"}`).Decision; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestDeactivationEndsStandingApprovalsGivenAndReceived(t *testing.T) {
	s := startTeam(t)
	s.Publish(`rules: [{id: pushes, effect: require_approval, standing: {up_to: 1h, uses: 20, same: [args.to]}}]`)
	admin := s.SignIn("admin")
	for _, leaver := range []string{"reviewer", "developer"} {
		accounts := map[string]*testkit.Caller{"reviewer": s.SignIn("reviewer"), "developer": s.Member("developer", "developers")}
		agent := accounts["developer"].Login("coder")
		push := func(n int) client.Answer {
			return agent.Ask(leaver, "push", fmt.Sprintf(`{"to": "origin", "n": %d}`, n))
		}
		accounts["reviewer"].Decide(push(1).Request.ID, "approve", "confirm", "yes", "standing_for", "1h").Want(http.StatusSeeOther)
		before := push(2).Decision
		admin.Submit(deactivation(accounts[leaver])).Want(http.StatusSeeOther)
		admin.Submit("/admin/people/" + accounts[leaver].ID + "/reactivate").Want(http.StatusSeeOther)
		agent = s.SignIn("developer").Login("coder")
		if after := push(3).Decision; before != "ALLOW" || after != "REQUIRE_APPROVAL" {
			t.Errorf("the %s leaves: the like was %s, and is now %s", leaver, before, after)
		}
	}
}

func TestAnAgentThatIsOpenToAGroupTakesSharedKeysOnlyIfAllowed(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	admin, shared := s.SignIn("admin"), s.Agent("coder", "gate", "read").On(s.Replica(testkit.NoJobs))
	shared.Ask("before", "read", "{}")
	admin.Submit("/admin/agents/coder/groups", "group", "developers").Follow().WantWords("Refused at the gate")
	shared.Post("/v1/gate", anyCall).WantProblem(http.StatusForbidden, "login_required")
	shared.Get("/v1/whoami").WantProblem(http.StatusForbidden, "login_required")
	shared.Get("/v1/records").Want(http.StatusOK)
	wantExit(t, s.Exec("keys", "create", "--agent", "coder"), 2, "only logins")

	own := s.Member("developer", "developers").Login("coder")
	own.Gate(anyCall)
	admin.Submit("/admin/agents/coder/shared-keys", "action", "allow").Want(http.StatusSeeOther)
	shared.Post("/v1/gate", anyCall).WantProblem(http.StatusForbidden, "session_taken")
	shared.Ask("shared", "read", "{}")
	own.Post("/v1/gate", `{"session_id": "shared", "input": {"tool_name": "read"}}`).WantProblem(http.StatusForbidden, "session_taken")
	shared.Post("/v1/logout", nil).WantProblem(http.StatusConflict, "not_a_login")
}

func TestALoginNeedsItsCodeAndAMemberAndCountsOnce(t *testing.T) {
	s := startTeam(t)
	developer, outsider, machine := s.Member("developer", "developers"), s.Member("outsider", "sales"), s.Stranger()

	login := machine.StartLogin("coder")
	outsider.Get(login.Page).WantWords("not open to you", "sales")
	outsider.Submit(login.Page, "code", login.Code).Want(http.StatusForbidden)
	developer.Get(login.Page).WantWords("Agent coder", "Machine laptop", "127.0.0.1")
	developer.Submit(login.Page, "code", "BBBB-BBBB").Want(http.StatusUnprocessableEntity).WantWords("Tries left: 4")
	wantOAuthError(t, login.Poll(), "authorization_pending")
	for range 2 {
		developer.Submit(login.Page, "code", " "+strings.ToLower(strings.ReplaceAll(login.Code, "-", " "))).Follow().WantWords("You are logged in")
	}
	s.Member("colleague", "developers").Submit(login.Page, "code", login.Code).Want(http.StatusNotFound)
	login.Poll().Want(http.StatusOK)
	wantOAuthError(t, login.Poll(), "expired_token")

	login = machine.StartLogin("coder")
	for range 5 {
		developer.Submit(login.Page, "code", "wrong").Want(http.StatusUnprocessableEntity)
	}
	developer.Submit(login.Page, "code", login.Code).Want(http.StatusNotFound)
	wantOAuthError(t, login.Poll(), "access_denied")

	login = machine.StartLogin("coder")
	developer.Submit(login.Page, "code", login.Code).Want(http.StatusSeeOther)
	outsider.Submit(login.Page, "action", "deny").Want(http.StatusNotFound)
	developer.Submit(login.Page, "action", "deny").Want(http.StatusSeeOther)
	wantOAuthError(t, login.Poll(), "access_denied")

	login = machine.StartLogin("coder")
	ledgerTamper(t, s, "UPDATE logins SET seal = gen_random_uuid(), person_id = '"+developer.ID+"'")
	wantOAuthError(t, login.Poll(), "access_denied")

	login = machine.StartLogin("")
	developer.Submit(login.Page, "code", login.Code, "agent", "coder").Want(http.StatusSeeOther)
	s.Member("developer") // the provider has taken them out of the group
	wantOAuthError(t, login.Poll(), "access_denied")

	login = machine.StartLogin("coder")
	s.Advance(11 * time.Minute)
	wantOAuthError(t, login.Poll(), "expired_token")
	wantOAuthError(t, machine.Submit("/v1/login/device", "machine", "a\x00b"), "invalid_request")
}

func TestALogoutAtTheProviderEndsWhatCameOfThatSession(t *testing.T) {
	s := startTeam(t)
	signIn := func(sid string) (browser, agent *testkit.Caller) {
		s.Provider.Put(idp.Account{Subject: "developer", Groups: []string{"developers"}, Claims: map[string]any{"sid": sid}})
		browser = s.SignIn("developer")
		return browser, browser.Login("coder")
	}
	logOut := func(status int, claims identity.Claims) {
		t.Helper()
		claims.Fill(identity.Claims{
			"iss": s.Provider.Issuer, "aud": idp.ClientID, "jti": rand.Text(), "exp": time.Now().Add(time.Minute).Unix(),
			"events": map[string]any{"http://schemas.openid.net/event/backchannel-logout": struct{}{}},
		})
		token, err := s.Provider.Sign(claims)
		testkit.Check(t, err)
		s.Stranger().Submit("/auth/backchannel-logout", "logout_token", token).Want(status)
	}
	wantIn := func(in bool, browser, agent *testkit.Caller) {
		t.Helper()
		if page, call := browser.Get("/credentials").Status, agent.Get("/v1/whoami").Status; (page == http.StatusOK) != in || (call == http.StatusOK) != in {
			t.Fatalf("the browser gets %d, and the agent %d", page, call)
		}
	}
	office, officeAgent := signIn("office")
	home, homeAgent := signIn("home")
	colleague := s.Member("colleague", "developers")
	colleagueAgent := colleague.Login("coder")
	for _, wrong := range []identity.Claims{{"aud": "other"}, {"iss": "other"}, {"nonce": "n"}, {"events": nil}, {"exp": 1}} {
		wrong["sub"] = "developer"
		logOut(http.StatusBadRequest, wrong)
	}
	logOut(http.StatusOK, identity.Claims{"sid": "office"})
	wantIn(false, office, officeAgent)
	wantIn(true, home, homeAgent)
	logOut(http.StatusOK, identity.Claims{"sub": "developer", "jti": "once"})
	wantIn(false, home, homeAgent)
	wantIn(true, colleague, colleagueAgent)
	later, laterAgent := signIn("later")
	logOut(http.StatusOK, identity.Claims{"sub": "developer", "jti": "once"})
	wantIn(true, later, laterAgent)
}

func TestKeysShowTheirLabelAndLastUseAndConnectTellsTheTruth(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	admin := s.SignIn("admin")
	s.Agent("support", "ingest")
	s.Agent("newer", "read")
	toDo := func() int { return strings.Count(admin.Get("/admin").Words(), "To do") }
	before := toDo()
	admin.Get("/admin/connect?agent=support").WantWords("support cannot ask")
	made := admin.Submit("/admin/agents/support/keys", "scope", "gate", "label", "Help desk, EU")
	if toDo() != before-1 {
		t.Error("the set-up counted an agent that could not ask")
	}
	wantExit(t, s.Exec("keys", "list", "--agent", "support"), 0, "active  never      never    -       Help desk, EU")
	s.WithKey(shown(t, made, `csk_\w+`)).Gate(anyCall)
	admin.Get("/admin/agents/support").WantWords("Help desk, EU")
	if listed := s.Exec("keys", "list").Stdout; !regexp.MustCompile(`active +20\S+Z +never +- +Help desk`).MatchString(listed) {
		t.Errorf("after a call the keys are:\n%s", listed)
	}
	connect := shown(t, made, `/admin/connect\?[^"]+`)
	admin.Get(connect).WantWords("support is connected")
	admin.Submit("/admin/agents/support/stop").Want(http.StatusSeeOther)
	if words := admin.Get(connect).WantWords("support is stopped").Words(); strings.Contains(words, "is connected") {
		t.Error("a stopped agent is called connected")
	}
	wantExit(t, s.Exec("keys", "revoke", "key_unknown"), 1, "no such key")
}

func TestRequestsCanBeListedWithTheFiltersOfThePage(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	agent := s.Agent("support", "gate", "read")
	var ids []string
	for _, tool := range []string{"refund", "wire", "refund", "refund"} {
		ids = append(ids, agent.Ask(fmt.Sprint(len(ids)), tool, "{}").Request.ID)
	}
	s.SignIn("reviewer").Reject(ids[2], "No.").Want(http.StatusSeeOther)
	for query, want := range map[string][]string{
		"": ids, "tool=refund&outcome=pending": {ids[0], ids[3]}, "reviewer=reviewer@example.com": {ids[2]}, "agent_id=other": nil,
	} {
		var got []string
		for after, more := "-1", true; more; {
			page := agent.Get("/v1/requests?limit=1&after=" + after + "&" + query).Want(http.StatusOK)
			got, after, more = append(got, page.Text("requests", "0", "id")), page.Text("next"), page.Text("more") == "true"
		}
		if strings.Join(got, " ") != strings.Join(want, " ") {
			t.Errorf("%s lists %v, want %v", query, got, want)
		}
	}
	agent.Get("/v1/requests?outcome=maybe").Want(http.StatusBadRequest)
}
