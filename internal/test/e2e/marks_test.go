package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/lineage"
	"github.com/countersign-desk/countersign/internal/test/passkeytest"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

const markedPolicy = `
records: {customer: args.customer}
channels: {email: RESTRICTED}
recipients: {"*": RESTRICTED}
outputs: {mail: {channel: email}}
observe: {agents: [trial], until: %s}
limits: [{id: once, when: 'tool == "pay"', within: 24h, max: 1, effect: block}]
rules:
  - {id: pay, when: 'tool == "pay"', effect: allow}
  - {id: credits, when: 'tool == "credit"', effect: require_approval, editable: [/amount]}
  - {id: own, when: 'tool == "push"', effect: confirm}
  - {id: mail, when: 'tool == "mail"', effect: require_approval, standing: {up_to: 1h, uses: 3, same: [args.customer]}}
  - id: refunds
    when: tool == "refund"
    effect: require_approval
    allow_when_checks_pass: true
    checks: [{label: A small amount, holds: args.amount < 10}]
`

// markedServer has a call with each mark, and returns the index of one for each.
func markedServer(t *testing.T) (*keeping, map[string]int64) {
	k := startKeeping(t)
	k.Publish(fmt.Sprintf(markedPolicy, time.Now().AddDate(0, 0, 7).Format(time.DateOnly)))
	reviewer := k.SignIn("reviewer")
	ask := func(tool, more string) client.Answer { return k.agent.Ask("s", tool, `{"customer":"c-1"`+more+`}`) }
	calls := map[string]int64{
		audit.ChecksPassed: ask("refund", `,"amount":1`).Index, audit.Waived: ask("refund", `,"amount":2`).Index,
		audit.CheckUnknown: ask("refund", "").Index, audit.WithinLimit: ask("pay", "").Index, audit.LimitExceeded: ask("pay", "").Index,
		audit.Observed: k.Agent("trial").Ask("t", "mail", `{"customer":"c-1"}`).Index,
	}
	k.agent.Gate(client.Call{SessionID: "s", Input: testkit.ToolInput("push", `{"customer":"c-1"}`), CanConfirm: true})
	for amount := 50; amount < 53; amount++ {
		held := ask("refund", fmt.Sprint(`,"amount":`, amount))
		opened := regexp.MustCompile(`name="opened"[^>]*value="([^"]+)"`).FindSubmatch(reviewer.Get("/requests/" + held.Request.ID).Body)
		approveWith(reviewer, held.Request.ID, "opened", string(opened[1])).Want(http.StatusSeeOther)
		calls[audit.CheckFailed] = held.Index
	}
	rejected := ask("mail", `,"n":0`)
	reviewer.Reject(rejected.Request.ID, "No.").Want(http.StatusSeeOther)
	k.respond("s", "mail", rejected, "sent")
	standing := ask("mail", `,"n":1`).Request.ID
	approveWith(reviewer, standing, "standing_for", "1h", "standing_uses", "2").Want(http.StatusSeeOther)
	calls[audit.StandingApproval] = ask("mail", `,"n":2`).Index
	testkit.Check(t, k.Store.Access.SetStopped(t.Context(), identity.Command(), "support", true))
	calls[audit.AtClaim] = ledgerCheckpoint(t, k.Server).Size
	k.agent.Claim(standing, "mail", `{"customer":"c-1","n":1}`).WantProblem(http.StatusConflict, "blocked")
	return k, calls
}

func TestEachMarkIsFilteredCountedTracedAndExported(t *testing.T) {
	k, calls := markedServer(t)
	testkit.Check(t, k.Store.Access.SetStopped(t.Context(), identity.Command(), "support", false))
	const credit = `{"customer":"c-1","amount":5}`
	edited := k.agent.Gate(client.Call{SessionID: "s", Input: testkit.ToolInput("credit", credit), AcceptsEdits: true}).Request.ID
	k.SignIn("senior").ApproveEdited(edited, "/amount", "4").Want(http.StatusSeeOther)
	calls[audit.AsEdited] = ledgerCheckpoint(t, k.Server).Size + 1 // after the claim's own entry
	k.agent.Claim(edited, "credit", credit).Want(http.StatusOK)
	k.importLines(logLine("A sender cannot mark its own", `,"metadata":{"marks":["observed"]}`))
	officer, trace := k.SignIn("compliance"), hooked{Caller: k.log}.trace("forward?record_id=c-1")
	for _, mark := range audit.CallMarks {
		var found client.Records
		k.log.Get("/v1/records?mark=" + mark).Want(http.StatusOK).Decode(&found)
		want := max(1, map[string]int{audit.ChecksPassed: 2, audit.Waived: 2, audit.CheckFailed: 3}[mark])
		if len(found.Records) != want || !slices.ContainsFunc(found.Records, func(r client.Record) bool { return r.Index == calls[mark] }) {
			t.Errorf("%s finds %d records, want %d with entry %d", mark, len(found.Records), want, calls[mark])
		}
		if !slices.ContainsFunc(trace.Nodes, func(n *lineage.Node) bool { return slices.Contains(n.Marks, mark) }) {
			t.Errorf("the trace has no %s", mark)
		}
		shown(t, officer.Get("/compliance"), "mark="+mark)
		if rows := regexp.MustCompile(`(?m),"[a-z_, ]*`+mark+`[a-z_, ]*"\r$`).FindAll(k.export("csv", "mark", mark), -1); len(rows) != want {
			t.Errorf("the export of %s has %d such rows, want %d", mark, len(rows), want)
		}
	}
	k.wantTrueFigures(officer, "/compliance")
	k.wantTrueFigures(officer, "/compliance/oversight")
	officer.Get("/compliance/oversight").WantWords("1 reviewer may be", "approved 3 requests over a failed check")
	for filter, want := range map[string]string{
		"mark=approved_over_failed_check&reviewer=reviewer": "3 requests", "mark=check_unknown": "1 request", "mark=standing_approval": "1 request",
		"mark=standing_approval&reviewer=admin": "Nothing matches",
	} {
		officer.Get("/compliance/requests?" + filter).WantWords(want)
	}
	officer.Get("/compliance/records?kind=ballot&mark=check_failed").WantWords("3 entries")
	officer.Get("/compliance/records?decision=BLOCK&decided_by=stop_switch").WantWords("1 record", "An admin has stopped this agent", "Blocked at its claim")
	officer.Get("/compliance/records?kind=unpermitted&tool=mail").WantWords("Ran without permission: mail", "The call, entry")
	k.expireAll()
	k.purge()
	k.wantKept(0, "marks IS NOT NULL")
	ledgerWantSound(t, k.Server)
}

func TestConfirmationsAreFilteredCountedTracedAndExported(t *testing.T) {
	k, _ := markedServer(t)
	officer := k.SignIn("compliance")
	officer.Get("/compliance/records?decision=CONFIRM").WantWords("1 record", "Confirm Tool call push")
	officer.Get("/compliance/oversight").WantWords("Left to its own user: 1")
	officer.Get("/compliance/trace?record_id=c-1").WantWords("User asked about call push")
	wantCounts(t, string(k.export("csv", "decision", "CONFIRM")), map[string]int{"\r\n": 2, `"push","CONFIRM"`: 1, `,"asked",`: 1})
}

func TestABallotsRowSaysHowItWasCast(t *testing.T) {
	k, _ := markedServer(t)
	officer := k.SignIn("compliance")
	wantCounts(t, officer.Get("/compliance/records?kind=ballot").Words(),
		map[string]int{"Approved A check failed Ballot": 3, "Approved Standing approval Ballot": 1, "Rejected Ballot": 1})
	officer.Get(shown(t, officer.Get("/compliance/records?kind=ballot&q=rejected"), `/compliance/records/\d+`)).WantWords("Decision Rejected")
}

func TestOversightsStandingApprovalsLeadToTheirLists(t *testing.T) {
	k := startKeeping(t)
	k.Publish(`rules: [{id: pair, when: 'tool == "mail"', effect: require_approval, approvals: 2, standing: {up_to: 72h, uses: 9, same: [args.customer]}}]`)
	first, second := k.SignIn("reviewer"), k.SignIn("senior")
	halfway, given := k.call("s", "", "mail", "c-1").Request.ID, k.call("s", "", "mail", "c-2").Request.ID
	stand := []string{"standing_for", "72h", "standing_uses", "9"}
	approveWith(first, halfway, stand...).Want(http.StatusSeeOther)
	approveWith(second, halfway).Want(http.StatusSeeOther)
	approveWith(first, given, stand...).Want(http.StatusSeeOther)
	approveWith(second, given, stand...).Want(http.StatusSeeOther)
	use := func(n int) {
		wantGate(t, k.agent.Ask("s", "mail", fmt.Sprintf(`{"customer":"c-2","n":%d}`, n)), "ALLOW", "INTERNAL")
	}
	use(1)
	k.days(2)
	use(2)
	use(3)
	officer := k.SignIn("compliance")
	for path, want := range map[string]string{"/compliance/oversight": "pair 1 3", "/compliance/oversight?window=24h": "pair 0 2"} {
		shown(t, officer.Get(path).WantWords("Calls that they allowed "+want), `records\?decided_by=pair[^"]*mark=standing_approval`)
		k.wantTrueFigures(officer, path)
	}
	shown(t, officer.Get("/compliance/oversight"), `requests\?[^"]*mark=standing_given`)
}

func TestPasskeyBallotsAreFilteredCountedTracedAndExported(t *testing.T) {
	k := startKeeping(t)
	k.Restart(testkit.OnLocalhost)
	reviewer, officer := k.SignIn("reviewer"), k.SignIn("compliance")
	reviewer.Approve(k.call("s", "", "refund", "c-1").Request.ID).Want(http.StatusSeeOther)
	passkeytest.Enrol(t, reviewer, k.URL).Approve(reviewer, k.call("s", "", "refund", "c-2").Request.ID).Want(http.StatusSeeOther)
	officer.Get("/compliance/records?mark=passkey").WantWords("1 entry")
	officer.Get("/compliance/requests?mark=passkey&reviewer=reviewer").WantWords("1 request")
	shown(t, officer.Get("/v1/records?record_id=c-2"), `"passkey":true`)
	shown(t, officer.Get("/compliance/oversight"), "mark=passkey")
	k.wantTrueFigures(officer, "/compliance/oversight")
	wantCounts(t, string(k.export("csv", "of", "requests", "mark", "passkey")), map[string]int{`,"passkey"` + "\r\n": 1})
	officer.Get("/compliance/trace?record_id=c-2").WantWords("Approved Passkey")
	wantCounts(t, string(k.export("csv")), map[string]int{`,"approved, passkey",`: 1, `,"approved",""`: 1})
}

func TestAnOfficerFollowsTheDashboardToItsLists(t *testing.T) {
	k, _ := markedServer(t)
	var lines strings.Builder
	for i := range 12 {
		fmt.Fprintf(&lines, `{"timestamp":%q,"hook_type":"PRE_OUTPUT","session_id":"s","decision":"BLOCK","reason":"r","rules_evaluated":["rule-%02d"]}`+"\n",
			time.Now().AddDate(0, 0, -i).Format(time.RFC3339), i)
	}
	k.importLines(lines.String())
	tab := k.Browser("compliance")
	tab.Open("/compliance/oversight")
	tab.Screenshots("oversight-flagged")
	tab.Follow(testkit.Labelled("over a failed check"))
	tab.WaitText("3 requests")
	tab.Screenshots("requests-flagged")
	tab.Open("/compliance")
	tab.WaitText("Top 8 of 14")
	tab.Follow(testkit.Labelled("Show all"))
	tab.WaitText("rule-11")
	tab.Open("/compliance/requests?outcome=pending&from=2025-03-04T09:01:17.123Z")
	tab.Fill("from", "2025-03-04T09:00")
	tab.Follow(testkit.Labelled("Filter"))
	tab.WaitText("1 request")
}
