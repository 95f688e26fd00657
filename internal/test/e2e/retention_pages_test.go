package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/retention"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/views"
)

var requestLink = regexp.MustCompile(`href="/requests/(req_\w+)"`)

// awaitedRequest follows a change that must wait for a second admin, and returns its request.
func awaitedRequest(change testkit.Response) string {
	page := change.Want(http.StatusSeeOther).Follow().WantWords("Waiting for a second admin")
	return string(requestLink.FindSubmatch(page.Body)[1])
}

func TestShorteningShowsWhatWouldGoAndNeedsASecondAdmin(t *testing.T) {
	k := startKeeping(t)
	k.importLines(strings.Repeat(logLine("r", `,"user_id":"v"`), 7) + strings.Repeat(logLine("r", `,"user_id":"u"`), 2))
	k.days(25)
	k.hold("users", "u")
	admin, second := k.SignIn("admin"), k.Person("second-admin", identity.Admin)
	wanted := retention.Periods{Entries: 30, Lineage: 120, Sessions: 30}

	admin.Submit("/admin/retention", "entry_days", "1.5", "lineage_days", "77", "session_days", "30").
		Want(http.StatusUnprocessableEntity).WantWords("Ledger entries must be kept for a whole number of days")
	preview := admin.Submit("/admin/retention", periodsForm(wanted)...).Want(http.StatusOK).WantWords("Articles 19 and 26", "A second admin must agree")
	if words := preview.WantWords("Audit record 7 2").Words(); strings.Contains(words, " Key ") {
		t.Errorf("entries that never expire are among what would go: %s", words)
	}
	admin.Submit("/admin/retention", periodsForm(wanted, "previewed", "yes")...).Want(http.StatusUnprocessableEntity).WantWords("Tick the box")

	page := admin.Submit("/admin/retention", periodsForm(wanted, "confirm", "yes")...).Follow()
	request := string(requestLink.FindSubmatch(page.WantWords("The longer periods are saved. The shorter ones wait").Body)[1])
	r, err := k.Store.Purge.Retention(t.Context())
	if testkit.Check(t, err); r.Setting != (retention.Setting{Periods: retention.Periods{Entries: 365, Lineage: 120, Sessions: 30}}) {
		t.Fatalf("before the second admin: %+v", r.Setting)
	}
	second.Approve(request).Want(http.StatusSeeOther)
	admin.Get("/admin/retention").WantWords("Shorter periods are on their way", "from 365 to 30 days")
	k.days(7)
	k.purge()
	k.wantKept(2, auditEntries)
}

func TestOnlyTwoAdminsWithAReasonReleaseAHold(t *testing.T) {
	k := startKeeping(t)
	hold := k.hold("agents", "support")
	admin, second := k.SignIn("admin"), k.Person("second-admin", identity.Admin)
	k.SignIn("compliance").Submit(hold+"/release", "reason", "Settled").Want(http.StatusForbidden)
	admin.Submit(hold+"/release", "reason", " ").Want(http.StatusUnprocessableEntity).WantWords("Say why")

	request := awaitedRequest(admin.Submit(hold+"/release", "reason", "Settled out of court"))
	admin.Get(hold).WantWords("In force")
	second.Approve(request).Want(http.StatusSeeOther)
	admin.Get(hold).WantWords("Data stays until", "Settled out of court")
	admin.Submit(hold+"/release", "reason", "Again").Want(http.StatusConflict)
}

func TestHoldFormShowsItsCoverageAndKeepsBadInput(t *testing.T) {
	k := startKeeping(t)
	k.story("touched", "u", "c", "words")
	k.story("other", "u", "d", "words")
	officer := k.SignIn("compliance")
	covered := fmt.Sprintf("%d entries and 1 request", k.number("SELECT count(*) FROM entries WHERE session_id = 'touched'"))

	officer.Submit("/compliance/holds", "matter", "M", "records", "c", "preview", "yes").Want(http.StatusOK).WantWords(covered)
	officer.Submit("/compliance/holds", "matter", "M", "records", "typo", "preview", "yes").WantWords("Nothing so far")
	officer.Submit("/compliance/holds", "records", "kept-input").Want(http.StatusUnprocessableEntity).WantWords("Name the matter", "kept-input")
	officer.Submit("/compliance/holds", "matter", "M", "from", "March").Want(http.StatusBadRequest).WantWords("is not a time")
	officer.Get("/compliance/holds").WantWords("No legal holds")
	officer.Get(k.hold("records", "c") + "?count=yes").WantWords(covered)
	officer.Get("/compliance/holds/hold_none").Want(http.StatusNotFound)
}

func TestLargeCountsAnswerAtOnceAndExactlyWhenAsked(t *testing.T) {
	k := startKeeping(t)
	k.story("touched", "u", "c", "words")
	k.importLines(strings.Repeat(logLine("r", `,"agent_id":"busy","user_id":"v"`), 7000) + strings.Repeat(logLine("r", `,"agent_id":"calm"`), 1500))
	k.days(25)
	k.importLines(strings.Repeat(logLine("r", `,"agent_id":"busy"`), 1800)) // too new to expire, in a run with older ones
	for worked := true; worked; {
		var err error
		worked, err = k.Store.Index.IndexStep(t.Context())
		testkit.Check(t, err)
	}
	officer, admin := k.SignIn("compliance"), k.SignIn("admin")
	preview := func(effort string, fields ...string) testkit.Response {
		return officer.Submit("/compliance/holds", append(fields, "matter", "M", "preview", effort)...).Want(http.StatusOK)
	}
	preview("yes", "agents", "busy", "users", "v").WantWords("At least 8,800 entries", "what its agents imported", "Count them all")
	preview("all", "agents", "busy", "users", "v").WantWords("8,800 entries and 0 requests")
	preview("yes", "agents", "calm").WantWords("1,500 entries and 0 requests")
	preview("yes", "records", "c").WantWords(fmt.Sprintf("%d entries and 1 request", k.number("SELECT count(*) FROM entries WHERE session_id = 'touched'")))

	shorten := func(more ...string) testkit.Response {
		return admin.Submit("/admin/retention", periodsForm(retention.Periods{Entries: 30, Lineage: 90, Sessions: 30}, more...)...).Want(http.StatusOK)
	}
	old := k.number("SELECT count(*) FROM entries WHERE kind = 'audit'") - 1800
	if words := shorten().WantWords("Audit record " + views.Count(old) + " 0").Words(); strings.Contains(words, "Lineage 0") {
		t.Errorf("lineage is not yet old enough: %s", words)
	}
	k.hold("agents", "calm")
	shorten().WantWords("Audit record " + views.Count(old-1500) + " 1,500")
	hold := k.hold("agents", "busy\ncalm")
	shorten().WantWords("Audit record "+views.Count(old), "include what legal holds keep")
	shorten("count", "all").WantWords("Audit record " + views.Count(old-8500) + " 8,500")

	k.Person("both", identity.Admin, identity.Compliance)
	tab := k.Browser("both")
	tab.Open(hold)
	followSlowly(t, tab, "Count it now", "Counting…")
	tab.WaitText("At least")
	followSlowly(t, tab, "Count them all", "Counting…")
	tab.WaitText("10,300 entries")

	tab.Open("/compliance/holds/new")
	tab.Fill("matter", "M")
	tab.Fill("agents", "busy")
	followSlowly(t, tab, "Show what it covers", "Counting…")
	followSlowly(t, tab, "Count them all", "Counting…")
	tab.WaitText("8,800 entries and 0 requests")

	tab.Open("/admin/retention")
	tab.Fill("entry_days", "30")
	followSlowly(t, tab, "Save periods", "Working…")
	followSlowly(t, tab, "Count what is held", "Counting…")
	tab.WaitText("8,500")
}

func TestAHoldSaysWhichNamesMatchNothing(t *testing.T) {
	k := startKeeping(t)
	k.story("touched", "u", "c", "words")
	k.importLines(logLine("r", `,"agent_id":"elsewhere"`))
	officer := k.SignIn("compliance")

	right := []string{"records", "c", "sessions", "touched", "agents", "support\nlog\nelsewhere", "users", "U\nCompliance@example.com"}
	if words := officer.Get(k.hold(right...)).Words(); strings.Contains(words, "match nothing") {
		t.Errorf("a name that matches is reported: %s", words)
	}
	wrong := []string{"records", "c\nc, d", "sessions", "touched\nTouched", "agents", "support\nhelpdesk", "users", "u\nA Person"}
	const warning = "match nothing yet Users A Person Sessions Touched Agents helpdesk Record ids c, d Check"
	officer.Submit("/compliance/holds", append(wrong, "matter", "M", "preview", "yes")...).WantWords(warning)
	officer.Get(k.hold(wrong...)).WantWords(warning)
}

func TestAHoldsTimesAreInTheZoneThatItsFormNamed(t *testing.T) {
	k := startKeeping(t)
	officer := k.SignIn("compliance")
	times := []string{"matter", "M", "from", "2026-01-10T00:00", "zone", "Asia/Tokyo"}
	officer.Submit("/compliance/holds", append(times, "preview", "yes")...).WantWords("In Asia/Tokyo")
	officer.Submit("/compliance/holds", times...).Follow().WantWords("9 Jan 2026, 15:00:00 UTC")
}

func TestOversightFlagsRubberStampingAndUnpermittedCalls(t *testing.T) {
	k := startKeeping(t)
	k.story("s", "u", "c", "words")
	hasty, officer := k.SignIn("senior"), k.SignIn("compliance")
	stamp := regexp.MustCompile(`name="opened"[^>]*value="([^"]+)"`)
	for i := range 10 {
		officer.Get("/compliance/oversight").WantWords("Nobody is flagged")
		request := k.call("s", "u", "refund", fmt.Sprint(i)).Request.ID
		opened := stamp.FindSubmatch(hasty.Get("/requests/" + request).Body)
		hasty.Decide(request, "approve", "confirm", "yes", "opened", string(opened[1])).Want(http.StatusSeeOther)
	}
	k.SignIn("override").Decide(k.call("s", "u", "refund", "x").Request.ID, "approve",
		"confirm", "yes", "override", "yes", "authority_reference", "INC-1", "reason_code", "outage").Want(http.StatusSeeOther)
	k.call("s", "u", "refund", "waiting")

	officer.Get("/compliance/oversight").WantWords("1 reviewer may be rubber-stamping", "an agent reported the result of a call that was blocked", "1 time")
	officer.Get("/compliance").WantWords("Break-glass overrides 1", "Approved, not claimed 11", "Waiting now 1")
	k.wantTrueFigures(officer, "/compliance")
	k.wantTrueFigures(officer, "/compliance/oversight")
	officer.Get("/compliance?window=week").Want(http.StatusBadRequest).WantWords("7d")
}

func TestDashboardFiguresHoldForOddRecords(t *testing.T) {
	k := startKeeping(t)
	for _, at := range []string{"0001-01-01T00:00:00Z", "0001-06-01T00:00:00Z", "1969-12-31T23:59:59.9999999Z", "9999-12-31T23:59:59Z"} {
		line := logLine("r", `,"agent_id":"<b>a&b=c</b>","rules_evaluated":[" spaced "],"input":{"target_channel":"\u202echat"}`)
		k.importLines(strings.NewReplacer("2025-01-29T10:00:00Z", at, "ALLOW", "BLOCK").Replace(line))
	}
	k.importLines(strings.Replace(logLine("r", `,"rules_evaluated":["a\nb`+strings.Repeat("x", 2000)+`"]`), "ALLOW", "BLOCK", 1))
	officer := k.SignIn("compliance")
	for range 2 { // read from the ledger, and then from the stored counts
		k.wantTrueFigures(officer, "/compliance?window=all")
		k.wantTrueFigures(officer, "/compliance?window=24h")
		testkit.Check(t, k.Store.Dashboard.Tally(t.Context()))
	}
	if page := string(officer.Get("/compliance?window=all").Body); strings.Contains(page, "<b>a") || strings.Contains(page, "\u202e") {
		t.Error("a name is not shown as text")
	}
}

func TestDashboardShowsLedgerAndDeliveryHealth(t *testing.T) {
	k := startKeeping(t)
	k.importLines(logLine("r", ""))
	k.SignIn("admin").Submit("/admin/destinations", "name", "siem", "kind", "splunk", "url", k.URL, "secret", "token").Want(http.StatusSeeOther)
	officer := k.SignIn("compliance")
	officer.Get("/compliance").WantWords("Not yet run", "siem", "Nothing sent yet")

	_, err := k.sql.Exec(t.Context(), `SET session_replication_role = replica;
		UPDATE entries SET decision = 'BLOCK' WHERE kind = 'audit'; UPDATE destinations SET state = 'failing'`)
	testkit.Check(t, err)
	testkit.Check(t, k.Store.Integrity.CheckLedgerIfDue(t.Context()))
	damaged := fmt.Sprintf("entry %d:", k.number("SELECT idx FROM entries WHERE kind = 'audit'"))
	officer.Get("/compliance").WantWords("The ledger check failed", damaged, "Entries are not reaching", "Failing")
}
