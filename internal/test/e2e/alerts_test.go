package e2e

import (
	"fmt"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/test/sinktest"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/store/alerts"
)

// alerts waits until the rules have seen all that is in the ledger now, and returns every alert.
func (s sending) alerts() []alerts.Alert {
	s.t.Helper()
	size := s.size()
	testkit.Eventually(s.t, "the alert rules have caught up", func() bool {
		var next int64
		err := s.Store.DB.Quick.QueryRow(s.t.Context(), "SELECT next_idx FROM cursors WHERE name = 'alert rules'").Scan(&next)
		return err == nil && next >= size
	})
	alerts, err := s.Store.Alerts.Alerts(s.t.Context(), false, math.MaxInt64, 100)
	testkit.Check(s.t, err)
	return alerts
}

func (s sending) awaitAlert(rule string) {
	s.t.Helper()
	testkit.Eventually(s.t, "there is an alert for "+rule, func() bool {
		return slices.ContainsFunc(s.alerts(), func(a alerts.Alert) bool { return a.Alert.RuleName == rule && a.Alert.Idx != nil })
	})
}

// writeDown has the session read internal data and try to send it outside.
func (s sending) writeDown(session string) int64 {
	s.t.Helper()
	s.agent.Gate(client.Call{HookType: "PRE_CONTEXT_INJECTION", SessionID: session, Input: []byte(`{"source":"crm","content":"x"}`)})
	answer := s.agent.Gate(client.Call{HookType: "PRE_OUTPUT", SessionID: session, Input: []byte(`{"target_channel":"sms","recipient":"anyone","content":"x"}`)})
	if answer.Decision != "BLOCK" {
		s.t.Fatalf("the output got %s", answer.Decision)
	}
	return answer.Index
}

func TestThreeWriteDownsRaiseOneAlertAcrossRestarts(t *testing.T) {
	s := startSending(t)
	s.writeDown("s-1")
	s.Advance(6 * time.Minute) // too long ago to count
	want := []int64{s.writeDown("s-1"), s.writeDown("s-1")}
	s.writeDown("another session")
	if alerts := s.alerts(); len(alerts) > 0 {
		t.Fatalf("raised too soon: %+v", alerts)
	}
	s.Restart()
	want = append(want, s.writeDown("s-1"))
	s.awaitAlert("Repeated blocked write-downs")
	s.Restart()
	s.agent.Ask("s-2", "search", `{}`)
	alerts := s.alerts()
	if len(alerts) != 1 || !slices.Equal(alerts[0].Alert.Links, want) {
		t.Fatalf("got %+v, want one alert for %v", alerts, want)
	}

	officer, page := s.SignIn("compliance"), fmt.Sprint("/compliance/alerts/", alerts[0].Alert.ID)
	links := regexp.MustCompile(`/compliance/records/\d+`).FindAllString(string(officer.Get(page).Body), -1)
	for i, index := range want {
		if officer.Get(links[i]).Want(http.StatusOK); links[i] != fmt.Sprint("/compliance/records/", index) {
			t.Errorf("the page links to %v, want %v", links, want)
		}
	}
	officer.Submit(page+"/acknowledge", "comment", "Looked into\x00it: "+pastedToken).Follow().WantWords("No alert is waiting")
	if gateCount(t, s.Server, "position($1 IN body) > 0", []byte(pastedToken)) > 0 {
		t.Error("a credential in the note is in the ledger")
	}
	s.admin.Submit(page+"/acknowledge", "comment", "late note").Want(http.StatusConflict).WantWords("Acknowledged by", "Looked into", "late note")

	s.importRecords(500, "s-1", time.Now().Add(6*time.Minute)) // no agent_id, so a group of its own
	for range 3 {
		s.writeDown("s-1")
	}
	if alerts := s.alerts(); len(alerts) != 2 || alerts[0].Alert.Matches != 500 || alerts[1].Alert.Matches != 6 {
		t.Errorf("a storm gave %+v", alerts)
	}
}

func TestImportingLastYearsLogPagesNobody(t *testing.T) {
	s, room := startSending(t), sinktest.Webhook(t)
	id := s.add("/admin/notifications", "pager", room.Config, "alerts", "yes")
	s.importRecords(300, "old", lastYear)
	alerts := s.alerts()
	if s.drain(id); len(alerts) > 0 || len(room.Messages()) > 0 {
		t.Fatalf("history raised %+v and sent %v", alerts, room.Messages())
	}
	s.importRecords(3, "live", time.Now().Add(-50*time.Minute))
	s.importRecords(300, "old", lastYear) // the rules may meet both in one step
	s.wantMessage(room, "Repeated blocked write-downs", "/compliance/alerts/1", "admin@example.com")
	if raised := s.alerts()[0].Alert.RaisedAt; time.Since(raised) > 10*time.Minute {
		t.Errorf("the alert is dated %s, by its records", raised)
	}
}

func TestShippedRulesSeeBreakGlassUnpermittedCallsAndAFailedCheck(t *testing.T) {
	s := startSending(t)
	s.SignIn("reviewer").Approve(s.agent.Ask("s-0", "refund", `{}`).Request.ID).Want(http.StatusSeeOther)
	s.Exec("ledger", "check")
	if alerts := s.alerts(); len(alerts) > 0 {
		t.Fatalf("an ordinary approval and a sound ledger raised %+v", alerts)
	}

	s.SignIn("override").Decide(s.agent.Ask("s-1", "refund", `{}`).Request.ID, "approve",
		"confirm", "yes", "override", "yes", "authority_reference", "INC-7", "reason_code", "emergency").Want(http.StatusSeeOther)
	s.awaitAlert("Break-glass used")

	asked := s.agent.Ask("s-2", "refund", `{}`)
	s.agent.Gate(client.Call{HookType: "POST_TOOL_RESPONSE", SessionID: "s-2", Input: fmt.Appendf(nil, `{"tool_name":"refund","response":"done","action_id":%q}`, asked.ActionID)})
	s.awaitAlert("A call ran without permission")

	ledgerTamper(t, s.Server, "UPDATE entries SET session_id = 'changed' WHERE session_id = 's-0'")
	s.Exec("ledger", "check")
	s.awaitAlert("Ledger check failed")
}

func TestARuleIsSavedOnlyAsItWasTestedAndChangedOnlyByTwoAdmins(t *testing.T) {
	s := startSending(t)
	for _, amount := range []string{"500", "5", "900", `"no number"`} {
		s.agent.Ask("s-1", "pay", `{"amount":`+amount+`}`)
	}
	const path = "/admin/alert-rules/new"
	rule := func(condition string, more ...string) []string {
		return append(more, "name", "Large payments", "condition", condition, "threshold", "2", "window", "10 M", "group_by", "agent")
	}
	const condition = `tool == "pay" && record.input.arguments.amount > 100`
	s.admin.Submit(path, rule("tool = 1")...).Want(http.StatusUnprocessableEntity).WantWords("Line 1, column 6")
	trial := s.admin.Submit(path, rule(condition, "action", "save")...).Want(http.StatusOK).
		WantWords("It would have raised 1 alert", "2 of the latest", "On 1 entry the condition could not be evaluated")
	tried := regexp.MustCompile(`name="tried" value="([^"]+)"`).FindStringSubmatch(string(trial.Body))[1]
	s.admin.Submit(path, rule("true", "action", "save", "tried", tried)...).Want(http.StatusOK).WantWords("Nothing is saved yet")
	s.alerts()
	s.admin.Submit(path, rule(condition, "action", "save", "tried", tried)...).Follow().WantWords("Large payments", "2 within 10 min, by agent")

	s.Person("second-admin", identity.Admin)
	rules, err := s.Store.Alerts.AlertRules(t.Context())
	testkit.Check(t, err)
	s.admin.Submit(fmt.Sprintf("/admin/alert-rules/%d/switch", rules[len(rules)-1].ID), "on", "no").Follow().WantWords("Waiting for a second admin")
	s.admin.Submit("/admin/alert-rules/2/remove").Want(http.StatusForbidden).WantWords("always on")
	s.agent.Ask("s-1", "pay", `{"amount":200}`)
	s.agent.Ask("s-2", "pay", `{"amount":300}`)
	if alerts := s.alerts(); len(alerts) != 1 || alerts[0].Alert.Matches != 2 {
		t.Errorf("got %+v", alerts)
	}
}

func TestATrialReadsMoreHistoryWhenAsked(t *testing.T) {
	k := startKeeping(t)
	k.importLines(logLine("r", `,"agent_id":"early"`) + strings.Repeat(logLine("r", ""), 20_000))
	tab := k.Browser("admin")
	tab.Open("/admin/alert-rules/new")
	tab.Fill("name", "Early")
	tab.Fill("condition", `agent == "early"`)
	tab.Follow(testkit.Labelled("Test against history"))
	tab.WaitText("0 of the latest 20,000 entries")
	followSlowly(t, tab, "Test against more history", "Testing…")
	tab.WaitText("It would have raised 1 alert")
}

func TestAnAdminSetsUpDeliveryAndAlertsInTheBrowser(t *testing.T) {
	s, siem := startSending(t), sinktest.Splunk(t)
	siem.Refuse(func(it sinktest.Item) bool { return it.Index == 2 })
	down := sinktest.Datadog(t)
	down.Answer(http.StatusForbidden)
	paused := s.stream("Datadog EU", down.Config)
	s.add("/admin/notifications", "Support approvals", sinktest.Slack(t).Config, "roles", "reviewer")
	for range 3 {
		s.writeDown("s-41")
	}
	s.Person("admin", identity.Admin, identity.Compliance)
	tab := s.Browser("admin")

	tab.Open("/admin/destinations")
	tab.Fill("name", "Security team")
	tab.Fill("url", siem.Config.URL)
	tab.Fill("secret", siem.Config.Secret)
	tab.Follow(testkit.Labelled("Add"))
	tab.Follow(testkit.Labelled("Send a test"))
	tab.WaitText("The receiver took the test")
	testkit.Eventually(t, "the ledger arrives", func() bool { return len(siem.Indexes()) > 5 })
	stream := tab.Path()

	tab.Open("/admin/alert-rules/new")
	tab.Fill("name", "Any block")
	tab.Fill("condition", `decision == "BLOCK"`)
	tab.Follow(testkit.Labelled("Test against history"))
	tab.WaitText("It would have raised 1 alert")
	tab.Screenshots("alert-rule")
	tab.Follow(testkit.Labelled("Save the rule"))
	tab.WaitText("The rule is saved")

	s.awaitAlert("Destination stalled")
	for name, path := range map[string]string{
		"destinations": "/admin/destinations", "destination": stream, "destination-paused": "/admin/destinations/" + paused,
		"notifications": "/admin/notifications", "alert-rules": "/admin/alert-rules", "alerts": "/compliance/alerts",
	} {
		tab.Open(path)
		tab.Screenshots(name)
	}
	tab.Open("/compliance/alerts")
	tab.Follow(testkit.Labelled("Repeated blocked write-downs"))
	tab.Screenshots("alert")
	tab.Follow(testkit.Labelled("Acknowledge"))
	tab.WaitText("Acknowledged.")
}

func TestAnAcknowledgedStallDoesNotHideAnotherDestinations(t *testing.T) {
	s, r := startSending(t), sinktest.Webhook(t)
	r.Answer(http.StatusForbidden)
	s.stream("first", r.Config)
	s.awaitAlert("Destination stalled")
	s.admin.Submit("/compliance/alerts/1/acknowledge").Want(http.StatusSeeOther)
	s.stream("second", r.Config)
	testkit.Eventually(t, "the second stall has its own alert", func() bool { return len(s.alerts()) == 2 })
	s.admin.Get("/compliance/alerts/2").WantWords("Stall second")
}

func TestAStreamAndAChannelOfOneNameAlertApart(t *testing.T) {
	s := startSending(t)
	for _, purpose := range []string{"stream", "channel", "stream"} {
		_, err := s.Store.Writer.Record(t.Context(), ledger.KindStall, identity.System(), ledger.Stall{Destination: "sec", Purpose: purpose})
		testkit.Check(t, err)
	}
	if n := len(s.alerts()); n != 2 {
		t.Errorf("there are %d alerts", n)
	}
}

func TestARuleThatCannotWorkSaysSoToAnOfficerWhoCanAddAnother(t *testing.T) {
	s := startSending(t)
	officer := s.SignIn("compliance")
	rule := []string{"name", "Large refunds", "threshold", "1", "window", "5m", "condition"}
	officer.Submit("/admin/alert-rules/new", append(rule, `kind == "Ballot"`)...).Want(http.StatusUnprocessableEntity).WantWords(`Line 1, column 9: kind is never "Ballot"`)
	rule = append(rule, `kind == "audit" && record.amount > 5`)
	tried := shown(t, officer.Submit("/admin/alert-rules/new", rule...).Want(http.StatusOK), `sha256:\w{64}`)
	officer.Submit("/admin/alert-rules/new", append(rule, "action", "save", "tried", tried)...).Want(http.StatusSeeOther)
	officer.Submit("/admin/alert-rules/1", rule...).Want(http.StatusForbidden)

	_, err := s.SQL().Exec(t.Context(), `INSERT INTO alert_rules (name, condition, threshold, window_seconds, group_by)
		VALUES ('Saved before the check', 'kind in ["Ballot", "audit"]', 1, 60, '{}')`)
	testkit.Check(t, err)
	s.agent.Ask("s", "search", "{}")
	s.awaitAlert("Saved before the check")
	officer.Get("/compliance/alerts").WantWords("A rule may be missing what it watches for")
	officer.Get("/admin/alert-rules").WantWords("could not be evaluated on 1 entry", `kind is never "Ballot"`, "On, with errors")
}
