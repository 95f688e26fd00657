package e2e

import (
	"fmt"
	"html"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func TestAReadingIsRecordedOnceAnHourForEachReaderAndTarget(t *testing.T) {
	k := startKeeping(t)
	call := k.call("session-4711", "maker", "lookup", "customer-4711")
	k.respond("session-4711", "lookup", call, "text")
	replica := k.Replica(testkit.NoJobs)
	pages := []string{
		fmt.Sprint("/compliance/records/", call.Index), "/compliance/sessions?session_id=session-4711",
		"/compliance/trace?record_id=customer-4711", "/compliance/records?tool=lookup",
	}
	api := []string{
		fmt.Sprint("/v1/ledger/entries/", call.Index), "/v1/records?session_id=session-4711",
		"/v1/trace/forward?record_id=customer-4711", "/v1/records?tool=lookup",
	}
	readAll := func() {
		officer := k.SignIn("compliance")
		var reading sync.WaitGroup
		for i := range pages {
			for _, at := range []*testkit.Server{k.Server, replica} {
				reading.Go(func() { officer.On(at).Get(pages[i]).Want(http.StatusOK) })
				reading.Go(func() { officer.On(at).Get(api[i]).Want(http.StatusOK) })
				reading.Go(func() { k.log.On(at).Get(api[i]).Want(http.StatusOK) })
			}
		}
		reading.Wait()
	}
	for _, c := range []struct {
		after time.Duration
		want  int64
	}{{0, 8}, {55 * time.Minute, 8}, {6 * time.Minute, 16}} {
		k.Advance(c.after)
		readAll()
		k.wantKept(c.want, "kind = 'reading'")
	}

	officer := k.SignIn("compliance")
	for _, page := range pages[:3] {
		link := regexp.MustCompile(`/compliance/records\?correlation_id=\w+&amp;kind=reading`).Find(officer.Get(page).Body)
		officer.Get(html.UnescapeString(string(link))).WantWords("4 entries", "Reader", "log API key", "It showed entry")
	}
	k.wantKept(16, "kind = 'reading'")
	k.wantKept(0, "kind = 'reading' AND (position('4711\"' IN body) > 0 OR num_nonnulls(session_id, record_ids, request_id, lineage_id) > 0)")

	k.days(300)
	readAll()
	k.days(70)
	k.purge()
	k.wantKept(0, "kind IN ('audit', 'lineage')")
	k.wantKept(8, "kind = 'reading'")
	if tables := k.tablesWith("customer-4711"); tables != nil {
		t.Errorf("the id has outlived its records in %v", tables)
	}
}

func TestAnOfficerWhoOpensARequestReadsItsEvidence(t *testing.T) {
	k := startKeeping(t)
	page := "/requests/" + k.call("s", "", "refund", "c-1").Request.ID
	k.SignIn("reviewer").Get(page).Want(http.StatusOK)
	k.wantKept(0, "kind = 'reading'")
	officer := k.SignIn("compliance")
	officer.Get(page).Want(http.StatusOK)
	officer.Get(page).Want(http.StatusOK)
	k.wantKept(1, "kind = 'reading'")
	officer.Get("/compliance/records?kind=reading").WantWords("Who looked", "1 entry")
}

func TestSoDoesAKeyThatIsNotItsAgents(t *testing.T) {
	k := startKeeping(t)
	path := "/v1/requests/" + k.call("s", "", "refund", "c-1").Request.ID
	readings := int64(0)
	for _, part := range []string{"", "/evidence"} {
		k.agent.Get(path + part).Want(http.StatusOK)
		k.SignIn("reviewer").Get(path + "/evidence").Want(http.StatusOK)
		k.wantKept(readings, "kind = 'reading'")
		k.log.Get(path + part).Want(http.StatusOK)
		readings++
		k.wantKept(readings, "kind = 'reading'")
		k.days(1)
	}
	k.log.Get("/v1/requests").Want(http.StatusOK)
	officer := k.SignIn("compliance")
	officer.Get("/compliance/requests").Want(http.StatusOK)
	k.wantKept(readings+2, "kind = 'reading'")
	officer.Get("/compliance/records?kind=reading&q=Compliance@example.com").WantWords("1 entry")

	k.days(1)
	officer = k.SignIn("compliance")
	officer.Get("/requests?view=all").Want(http.StatusOK)
	officer.Get(strings.TrimPrefix(path, "/v1") + "/receipt")
	k.SignIn("admin").Submit("/admin/alert-rules/new", "name", "n", "condition", "has(record.input)", "threshold", "1", "window", "1m").Want(http.StatusOK)
	k.wantKept(readings+5, "kind = 'reading'")
}

func TestRecordsCanBeReadWhileTheLedgerIsHalted(t *testing.T) {
	k := startKeeping(t)
	call, officer := k.call("s", "maker", "lookup", "c-1"), k.SignIn("compliance")
	ledgerTamper(t, k.Server, "UPDATE ledger_head SET halted = 'it was restored'")
	k.log.Post("/v1/records", logLine("r", "")).WantProblem(http.StatusServiceUnavailable, "ledger_halted")
	for _, path := range []string{
		fmt.Sprint("/compliance/records/", call.Index), "/compliance/sessions?session_id=s", "/compliance/trace?record_id=c-1",
		fmt.Sprint("/v1/ledger/entries/", call.Index), "/v1/records", "/v1/trace/forward?record_id=c-1",
	} {
		officer.Get(path).Want(http.StatusOK).WantWords("lookup")
	}
}
