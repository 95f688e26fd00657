package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// A session whose records arrive out of the order of time.
const shuffledSession = `
{"timestamp":"2025-03-04T09:02:00Z","hook_type":"PRE_OUTPUT","session_id":"case-7","agent_id":"support","decision":"BLOCK","reason":"The session has read more than a public channel may carry","input":{"target_channel":"sms","recipient":"<b>x</b>"},"rules_evaluated":["no_write_down"],"taint_before":"CONFIDENTIAL","taint_after":"CONFIDENTIAL"}
{"timestamp":"2025-03-04T09:00:00Z","hook_type":"PRE_TOOL_CALL","session_id":"case-7","agent_id":"support","decision":"ALLOW","reason":"Reading is allowed","input":{"tool_name":"find_order"},"taint_before":"PUBLIC","taint_after":"INTERNAL"}
{"timestamp":"2025-03-04T09:01:00Z","hook_type":"POST_TOOL_RESPONSE","session_id":"case-7","agent_id":"support","decision":"ALLOW","reason":"The response names a customer","input":{"tool_name":"find_order"},"metadata":{"record_ids":["customer-12"]},"taint_before":"INTERNAL","taint_after":"CONFIDENTIAL"}
`

func TestAnOfficerGoesFromASearchToAProofAndATimeline(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	tab := s.Browser("compliance")
	tab.Open("/compliance/records")
	tab.WaitText("countersign import")
	s.Agent("log", "ingest").Post("/v1/records", strings.Repeat(logLine("Routine", ""), 60)+shuffledSession).Want(http.StatusOK)

	tab.Open("/compliance/records")
	tab.WaitText("63 records")
	tab.Screenshots("records")
	tab.Fill("decision", "BLOCK")
	tab.Fill("from", "2025-03-01T00:00")
	tab.Follow(testkit.Labelled("Filter"))
	tab.WaitText("1 record")
	tab.Follow("tbody th a")
	tab.WaitText("In the signed ledger")
	tab.WaitText("<b>x</b>")
	tab.Screenshots("record")

	tab.Follow(testkit.Labelled("Session timeline"))
	tab.Screenshots("session")
	text := tab.Text()
	read, named, blocked := strings.Index(text, "Reading is"), strings.Index(text, "names a customer"), strings.Index(text, "public channel")
	if read < 0 || named < read || blocked < named {
		t.Errorf("the timeline is not in the order of time:\n%s", text)
	}
}

func TestTheRecordsPageKeepsItsFilterInItsAddress(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	officer := s.SignIn("compliance")
	stored := wantIngested(t, s.Agent("log", "ingest").Post("/v1/records", shuffledSession+strings.Repeat(logLine("Routine", ""), 50)), 53, 0)

	older := fmt.Sprint("before=", *stored.FirstIndex+3)
	if first := officer.Get("/compliance/records").WantWords("53 records"); !strings.Contains(string(first.Body), older) {
		t.Errorf("the first page does not lead to %s", older)
	}
	officer.Get("/compliance/records?"+older).WantWords("53 records", "Reading is allowed", "First page")
	officer.Get("/compliance/records?record_id=customer-12").WantWords("1 record", "names a customer")
	officer.Get("/compliance/records?q=PUBLIC+CHANNEL").WantWords("1 record")
	officer.Get("/compliance/records?tool=none").WantWords("Nothing matches")
	officer.Get("/compliance/records?decision=maybe").Want(http.StatusBadRequest).WantWords("There is a problem", "maybe")
	officer.Get("/compliance/records?kind=key").WantWords("entr")
	officer.Get("/compliance/sessions?session_id=none").WantWords("Nothing is recorded")
	officer.Get("/compliance/records/99999").Want(http.StatusNotFound)

	moved := officer.Get("/compliance/records?from=2025-03-04T10:01&tool=", "Cookie", "zone=Europe/Berlin")
	if want := "/compliance/records?from=2025-03-04T09%3A01%3A00Z"; moved.Location() != want {
		t.Errorf("a time in the viewer's zone led to %q, want %q", moved.Location(), want)
	}
}

func TestAFiltersTimesAreInTheZoneThatItsFormNamed(t *testing.T) {
	t.Parallel()
	officer := testkit.Start(t).SignIn("compliance")
	for _, list := range []string{"/compliance/records", "/compliance/requests"} {
		address := list + "?from=2025-03-04T09%3A01%3A00Z"
		form := string(officer.Get(address, "Cookie", "zone=Europe/Berlin").Body)
		if !strings.Contains(form, `value="2025-03-04T10:01:00"`) || !strings.Contains(form, `name="zone" value="Europe/Berlin"`) {
			t.Errorf("%s does not show the time in a zone that it names", list)
		}
		if moved := officer.Get(list+"?from=2025-03-04T10:01:00&zone=Europe/Berlin", "Cookie", "zone=UTC"); moved.Location() != address {
			t.Errorf("after the viewer chose UTC elsewhere, the form led to %q", moved.Location())
		}
		for _, twice := range []string{"2025-10-26T00%3A30%3A00Z", "2025-10-26T01%3A30%3A00Z"} { // both are 02:30 in Berlin
			page := officer.Get(list+"?from="+twice, "Cookie", "zone=Europe/Berlin")
			from, zone := shown(t, page, `2025-10-26T\d\d:30:00"`), shown(t, page, `name="zone" value="(UTC|Europe/Berlin)`)
			again := officer.Get(list + "?from=" + strings.TrimSuffix(from, `"`) + "&zone=" + zone[strings.LastIndexByte(zone, '"')+1:])
			if again.Location() != list+"?from="+twice {
				t.Errorf("sending the form for %s again led to %q", twice, again.Location())
			}
		}
		officer.Get(list + "?from=2025-03-04T10:01:00&zone=Berlin").Want(http.StatusBadRequest).WantWords("is not a time zone")
	}
	officer.Submit("/compliance/holds", "matter", "M", "from", "2025-03-04T10:01", "zone", "Berlin").Want(http.StatusBadRequest).WantWords("is not a time zone")
}

func TestTheRecordPageDoesNotVouchForAChangedEntry(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	officer := s.SignIn("compliance")
	first := *wantIngested(t, s.Agent("log", "ingest").Post("/v1/records", shuffledSession), 3, 0).FirstIndex
	for i, c := range []struct{ change, says string }{
		{"body = convert_to(replace(convert_from(body, 'UTF8'), 'BLOCK', 'ALLOW'), 'UTF8')", "not what was recorded"},
		{"body = NULL, purged_by = idx + 1", "no purge accounts"},
		{"leaf = leaf || ' '", "does not lead to the signed checkpoint"},
	} {
		index := first + int64(i)
		ledgerTamper(t, s, fmt.Sprintf("UPDATE entries SET %s WHERE idx = %d", c.change, index))
		officer.Get(fmt.Sprint("/compliance/records/", index)).WantWords("fails its proof", c.says)
	}
}

func TestTheRecordPageOffersALargeRecordAsAFile(t *testing.T) {
	k := startKeeping(t)
	index := ledgerCheckpoint(t, k.Server).Size
	large := strings.Repeat("<", 2<<20)
	k.importLines(logLine(large, ""))
	officer := k.SignIn("compliance")
	page := officer.Get(fmt.Sprint("/compliance/records/", index)).WantWords("At 2.1 MB", "In the signed ledger")
	file := fmt.Sprint("/v1/ledger/entries/", index)
	if len(page.Body) > 50_000 || !strings.Contains(string(page.Body), `href="`+file+`" download`) {
		t.Errorf("the page has %d bytes, or no link to the file", len(page.Body))
	}
	if !strings.Contains(string(officer.Get(file).Body), large) {
		t.Error("the file lacks the content")
	}
}
