package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

const restartPolicy = `
rules:
  - id: restarts
    when: tool == "restart"
    effect: require_approval
    title: '"Restart " + args.pod + " in " + args.cluster'
    editable: [/n]
    override: true
    standing: {up_to: 1h, uses: 20, same: [args.cluster]}
`

func restartPod(pod string) string { return `{"cluster":"staging","pod":"` + pod + `"}` }

func TestAStandingApprovalIsListedCountedAndRevoked(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	s.Publish(restartPolicy)
	a, reviewer := s.Agent("ops"), s.SignIn("reviewer")
	id := a.Ask("s", "restart", restartPod("a")).Request.ID
	approveWith(reviewer, id, "standing_for", "soon").WantWords("like 30m or 2h").Want(http.StatusUnprocessableEntity)
	approveWith(reviewer, id, "standing_for", " 30 min", "standing_uses", "500").Want(http.StatusSeeOther)
	a.Claim(id, "restart", restartPod("a")).Want(http.StatusOK)
	if used := wantDecision(t, a.Ask("s", "restart", restartPod("b")), "ALLOW"); used.StandingApproval != id || used.Request != nil {
		t.Fatalf("got %+v", used)
	}
	if events := gateCount(t, s, "kind = 'event'"); events != 1 {
		t.Fatalf("%d events", events)
	}
	s.SignIn("compliance").Get("/compliance/oversight").WantWords("Calls that they allowed restarts 1 1")
	s.Person("stranger").Get("/requests/standing").WantWords("None is in force")

	tab := s.Browser("reviewer")
	tab.Open("/requests/" + id + "/receipt")
	tab.WaitText("In force")
	tab.Screenshots("standing-receipt")
	tab.Open("/requests/standing")
	tab.WaitText("1 of 20")
	tab.Screenshots("standing")
	tab.Follow(`form[action$="/standing/revoke"] button`)
	tab.WaitText("None is in force")
	reviewer.Submit("/requests/" + id + "/standing/revoke").Follow().WantWords("is revoked")
	wantDecision(t, a.Ask("s", "restart", restartPod("c")), "REQUIRE_APPROVAL")
	reviewer.Get("/requests/"+id+"/receipt").WantWords("Ended early", "revoked the standing approval")
	wantNoSimulatedChange(t, s, restartPolicy)
}

func TestAQuorumStandsOnlyAsFarAsItsNarrowestChoice(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	s.Publish(restartPolicy + "    approvals: 2\n")
	a, reviewer, senior := s.Agent("ops"), s.SignIn("reviewer"), s.SignIn("senior")
	for session, c := range map[string]struct {
		second []string
		uses   int
	}{"narrower": {[]string{"standing_uses", "2"}, 2}, "none": {nil, 0}} {
		id := a.Ask(session, "restart", restartPod("a")).Request.ID
		approveWith(reviewer, id, "standing_uses", "9").Want(http.StatusSeeOther)
		wantDecision(t, a.Ask(session, "restart", restartPod("early")), "REQUIRE_APPROVAL")
		approveWith(senior, id, c.second...).Want(http.StatusSeeOther)
		for range c.uses {
			wantDecision(t, a.Ask(session, "restart", restartPod("b")), "ALLOW")
		}
		wantDecision(t, a.Ask(session, "restart", restartPod("b")), "REQUIRE_APPROVAL")
	}
}

func TestNoStandingComesFromAnAppealBreakGlassOrARevokedApproval(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	s.Publish(restartPolicy)
	a, reviewer := s.Agent("ops", "gate", "read"), s.SignIn("reviewer")
	rejected := a.Ask("s", "restart", restartPod("a")).Request.ID
	reviewer.Reject(rejected, "No.")
	appeal := a.Post("/v1/requests/"+rejected+"/appeal", `{"comment":"Look again."}`).Text("id")
	approveWith(s.SignIn("senior"), appeal, "standing_for", "1h").Want(http.StatusUnprocessableEntity).WantWords("this one call only")

	id := a.Ask("s", "restart", restartPod("b")).Request.ID
	approveWith(s.SignIn("override"), id, "standing_for", "1h", "override", "yes", "reason_code", "other", "authority_reference", "INC-1").
		Want(http.StatusUnprocessableEntity).WantWords("this one call only")
	approveWith(reviewer, id, "standing_for", "1h").Want(http.StatusSeeOther)
	reviewer.Submit("/requests/"+id+"/revoke", "comment", "A mistake.").Want(http.StatusSeeOther)
	wantDecision(t, a.Ask("s", "restart", restartPod("c")), "REQUIRE_APPROVAL")
}

func TestARestoreEndsStandingApprovals(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	s.Publish(restartPolicy)
	a := s.Agent("ops")
	id := a.Ask("s", "restart", restartPod("a")).Request.ID
	approveWith(s.SignIn("reviewer"), id, "standing_uses", "1").Want(http.StatusSeeOther)
	a.Claim(id, "restart", restartPod("a")).Want(http.StatusOK)
	file, opener := backUp(t, s)
	wantDecision(t, a.Ask("s", "restart", restartPod("b")), "ALLOW")
	elsewhere := newMachine(t)
	wantExit(t, restoreTo(t, elsewhere, file, "--identity", opener), 0, "The ledger is sound")
	moved := s.Replica(func(c *app.Config) { c.Storage = elsewhere })
	wantDecision(t, a.On(moved).Ask("s", "restart", restartPod("b")), "REQUIRE_APPROVAL")
}

func TestThePagesWarnOfObservingAndAdviseOnRules(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	source := observingPolicy(2) + "\n  - {id: refunds, when: 'tool == \"refund\"', effect: require_approval}\n"
	s.Publish(source)
	s.Agent("trial-1").Ask("s", "lookup", `{"order":7,"note":"MARKER"}`)
	a, reviewer, admin := s.Agent("support"), s.SignIn("reviewer"), s.SignIn("admin")
	reviewer.Approve(a.Ask("s", "refund", `{"amount":1}`).Request.ID)
	reviewer.Reject(a.Ask("s", "refund", `{"amount":2}`).Request.ID, "No.")

	const warning = "Policy is observed, not enforced"
	s.SignIn("compliance").Get("/compliance").WantWords(warning, "trial-*", "Blocked 0")
	admin.Get("/admin/agents/trial-1").WantWords(warning)
	page := admin.Get("/admin/policy").WantWords(warning, "Rules: never The tool", "lookup note", "order", "refunds 2", "50%")
	if strings.Contains(admin.Get("/admin/agents/support").Words(), warning) || strings.Contains(page.Words(), "MARKER") {
		t.Fatal("an agent that is not observed is warned of, or an admin is shown a value")
	}
	tab := s.Browser("admin")
	tab.Open("/admin/policy")
	tab.Screenshots("policy-advice")
}

func TestAnUpgradeNamesTheRulesWhoseMeaningChanged(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	s.Publish("rules: [{id: flag-notes, when: 'tool == \"note\"', effect: warn}]")
	migration, err := os.ReadFile("../../../migrations/171_policy_advice.sql")
	testkit.Check(t, err)
	_, seeds, _ := strings.Cut(string(migration), "(due boolean PRIMARY KEY);")
	_, err = s.SQL().Exec(t.Context(), seeds) // as when it finds a policy in force
	testkit.Check(t, err)
	s.Restart()
	s.Restart()
	admin := s.SignIn("admin")
	testkit.Eventually(t, "the alert is raised", func() bool { return strings.Contains(admin.Get("/compliance/alerts").Words(), "The upgrade changed") })
	admin.Get("/compliance/alerts/1").WantWords("flag-notes", "1 matched", `when: 'tool == "note"', effect: allow}`)
	tab := s.Browser("admin")
	tab.Open("/compliance/alerts/1")
	tab.Screenshots("upgrade-alert")
	if n := gateCount(t, s, "position('policy_meaning_changed' IN body) > 0"); n != 1 {
		t.Fatalf("it was recorded %d times", n)
	}
}

func TestPolicySimulateCountsAFileOfCallsWithNoServer(t *testing.T) {
	t.Parallel()
	file := func(name, content string) string {
		path := filepath.Join(t.TempDir(), name)
		testkit.Check(t, os.WriteFile(path, []byte(content), 0o600))
		return path
	}
	rules := file("policy.yaml", shopPolicy+"    standing: {up_to: 1h, uses: 1, same: [args.order_id]}\n")
	calls := `{"session_id":"s","tool":"get_order","arguments":{},"result":` + openOrder7 + "}\n\n" +
		strings.Repeat(`{"session_id":"s","tool":"refund","arguments":`+refund7+"}\n", 3) +
		`{"session_id":"s","input":{"tool_name":"refund","arguments":{"order_id":"7","amount":51}}}` + "\n"
	clean := testkit.Exec(t, "policy", "simulate", rules, "--calls", file("calls.jsonl", calls))
	for _, want := range []string{"orders 1 0 0 0 1", "refunds 0 0 3 1 4", "No more than was paid 3 1 0", "60.0% of the calls", "cover 1 of the 3"} {
		if !strings.Contains(strings.Join(strings.Fields(clean.Stdout), " "), want) {
			t.Errorf("no %q in %+v", want, clean)
		}
	}
	windows := file("calls.jsonl", "\uFEFF"+strings.ReplaceAll(calls, "\n", "\r\n"))
	array := file("calls.json", "["+strings.Join(strings.Fields(calls), ",\n")+"]")
	for _, same := range []string{windows, array} {
		wantExit(t, testkit.Exec(t, "policy", "simulate", rules, "--calls", same), 0, clean.Stdout)
	}
	wantExit(t, testkit.Exec(t, "policy", "simulate", rules, "--calls", file("calls.jsonl", calls+`{"tool":"t","arguments":[]}`)), 1, "line 7")
	wantExit(t, testkit.Exec(t, "policy", "check", file("bad.yaml", "tests: [{tool: t, expect: allow}]")), 1, "expected ALLOW")
}
