package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/migrations"
)

// anyImport returns a record in one of the spellings that systems send, and the filters that must find it.
func anyImport(t *rapid.T) (record map[string]any, filters url.Values) {
	filters = url.Values{}
	id := func(field string) string {
		text := rapid.StringMatching(`[ ]?[a-zA-Z0-9äÖ語"\\%&+.,@-]{1,12}[ ]?`).Draw(t, field)
		filters.Add(field, text)
		return text
	}
	name := func(field string) any {
		if rapid.Bool().Draw(t, "as a number") {
			number := rapid.Int64Range(0, 1<<50).Draw(t, field)
			filters.Add(field, fmt.Sprint(number))
			return number
		}
		return id(field)
	}
	choice := func(field string, values []string) string {
		value := rapid.SampledFrom(values).Draw(t, field)
		filters.Add(field, value)
		return rapid.SampledFrom([]string{value, strings.ToLower(value)}).Draw(t, "case")
	}
	at := time.Unix(rapid.Int64Range(0, 4e9).Draw(t, "time"), 0).In(time.FixedZone("", 900*rapid.IntRange(-44, 56).Draw(t, "zone")))
	filters.Add("from", at.Format(time.RFC3339))
	filters.Add("to", at.Add(time.Second).Format(time.RFC3339))
	input, metadata := map[string]any{"tool_name": name("tool")}, map[string]any{"decided_by": name("decided_by")}
	record = map[string]any{
		"timestamp": at.Format(time.RFC3339), "reason": id("q"), "session_id": id("session_id"), "user_id": id("user_id"), "agent_id": id("agent_id"),
		"hook_type": choice("hook_type", search.Hook.Choices()), "decision": choice("decision", search.Decision.Choices()),
		"taint_before": choice("taint_before", audit.LevelNames), "taint_after": choice("taint", audit.LevelNames),
		"rules_evaluated": []string{id("rule"), id("rule")}, "input": input, "metadata": metadata,
		"correlation": map[string]any{"correlation_id": id("correlation_id"), "execution_id": id("execution_id")},
	}
	switch rapid.IntRange(0, 2).Draw(t, "channel in") {
	case 0:
		input["target_channel"], metadata["channel"] = nil, name("channel")
	case 1:
		input["target_channel"], metadata["channel"] = name("channel"), rapid.SampledFrom([]any{nil, ""}).Draw(t, "none")
	default:
		input["target_channel"] = name("channel")
	}
	ids := name("record_id")
	if rapid.Bool().Draw(t, "as a list") {
		ids = []any{ids, nil, name("record_id"), map[string]any{"record_id": name("record_id")}}
	}
	rapid.SampledFrom([]map[string]any{metadata, record}).Draw(t, "ids in")["record_ids"] = ids
	return record, filters
}

func TestWhateverAnImportAcceptsIsFoundByEachFilter(t *testing.T) {
	k := startKeeping(t)
	type search struct {
		query string
		index int64
	}
	var searches []search
	wantFound := func(t rapid.TB, s search) {
		var page client.Records
		k.log.Get(fmt.Sprintf("/v1/records?limit=1&after=%d&%s", s.index-1, s.query)).Want(http.StatusOK).Decode(&page)
		if len(page.Records) == 0 || page.Records[0].Index != s.index {
			t.Fatalf("%s does not find entry %d", s.query, s.index)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		record, filters := anyImport(t)
		var stored client.Ingested
		k.log.Post("/v1/records", record).Want(http.StatusOK).Decode(&stored)
		// A search for them all finds it only if each does, and of several values any will do.
		for i := range 3 {
			one := url.Values{}
			for field, values := range filters {
				value := values[i%len(values)]
				if i == 2 && value == strings.TrimSpace(value) {
					value += " " // as it is pasted
				}
				one.Set(field, value)
			}
			searches = append(searches, search{one.Encode(), *stored.FirstIndex})
			wantFound(t, searches[len(searches)-1])
		}
	})
	k.importLines(strings.Repeat(logLine("Routine", ""), 2048))
	for worked := true; worked; {
		var err error
		worked, err = k.Store.Index.IndexStep(t.Context())
		testkit.Check(t, err)
	}
	for _, s := range searches[:min(len(searches), 90)] {
		wantFound(t, s)
	}
	ledgerWantSound(t, k.Server)
}

func TestTheUpgradeMakesStoredImportsFindable(t *testing.T) {
	t.Parallel()
	address := releasedStorage(t).DatabaseURL
	conn := connect(t, address)
	// As the first release stored it: with no columns for these, and with text that PostgreSQL cannot parse.
	const body = `{"record":{"input":{"target_channel":"sms"},"metadata":{"channel":null,"record_ids":[48213]},"reason":"\u0000"},` +
		`"salt":"s","source":{"id":"log","type":"ingest"}}`
	_, err := conn.Exec(t.Context(), "INSERT INTO entries (idx, recorded_at, kind, source_type, leaf, body) VALUES (1e9, now(), 'audit', 'ingest', '', $1)", []byte(body))
	testkit.Check(t, err)
	testkit.Check(t, migrations.Apply(t.Context(), address))
	var found, runs int
	testkit.Check(t, conn.QueryRow(t.Context(),
		"SELECT count(*), (SELECT count(*) FROM search_runs) FROM entries WHERE channel = 'sms' AND record_ids = '{48213}'").Scan(&found, &runs))
	if found != 1 || runs != 0 {
		t.Errorf("%d entries are found, and %d runs of the old index are left", found, runs)
	}
	if _, err := conn.Exec(t.Context(), "UPDATE entries SET channel = 'other' WHERE idx = 1e9"); err == nil {
		t.Error("entries can still be updated")
	}
}

func TestTextCopiedFromARecordsPageFindsIt(t *testing.T) {
	k := startKeeping(t)
	k.importLines(logLine(`He said "no: never"`, `,"input":{"arguments":{"amount":5,"iban":"DE89 3704"}}`) + logLine("Other", ""))
	for _, text := range []string{`"iban": "DE89`, `iban": "de89 3704"`, "\"amount\": 5,\n   \"iban\"", `said "no: never"`, `said \"no: never\"`, "DE89 3704 "} {
		if page := k.log.Get("/v1/records?q=" + url.QueryEscape(text)); page.Text("records", "0", "index") == "" || page.Text("records", "1") != "" {
			t.Errorf("%q finds %s", text, page.Body)
		}
	}
}

func TestALongImportedSessionIsInOrderAcrossPages(t *testing.T) {
	k := startKeeping(t)
	var lines, want []string
	for i := range 450 {
		at := time.Date(2025, 3, 4, 9, 0, i, 0, time.UTC).Format(time.RFC3339)
		want = append(want, fmt.Sprintf("step-%03d", i))
		line, err := json.Marshal(map[string]string{"timestamp": at, "hook_type": "PRE_OUTPUT", "session_id": "long", "decision": "ALLOW", "reason": want[i]})
		testkit.Check(t, err)
		lines = append(lines, string(line))
	}
	slices.Reverse(lines)
	k.importLines(strings.Join(lines, "\n"))
	officer := k.SignIn("compliance")
	var got []string
	for start := ""; ; {
		page := officer.Get("/compliance/sessions?session_id=long+&" + start).Want(http.StatusOK)
		got = append(got, regexp.MustCompile(`step-\d+`).FindAllString(page.Words(), -1)...)
		next := regexp.MustCompile(`start=\d+`).FindAllString(string(page.Body), -1)
		if next = slices.DeleteFunc(next, func(link string) bool { return link == start }); len(next) == 0 {
			break
		}
		start = next[0]
	}
	if !slices.Equal(got, want) {
		t.Errorf("the pages show %v", got)
	}
}

func TestAnImportedLogIsTracedByItsOwnTimes(t *testing.T) {
	k := startKeeping(t)
	line := func(minute int, hook, more string) string {
		return fmt.Sprintf(`{"timestamp":"2025-03-04T09:%02d:00Z","hook_type":%q,"session_id":"s","decision":"ALLOW","reason":"r"%s}`+"\n", minute, hook, more)
	}
	send := func(minute int, to string) string {
		return line(minute, "PRE_OUTPUT", fmt.Sprintf(`,"input":{"target_channel":"whatsapp","recipient":%q}`, to))
	}
	first := *wantIngested(t, k.log.Post("/v1/records", send(3, "+15550100")+send(5, "after-reset")+line(4, "SESSION_RESET", "")+send(1, "before-read")+
		line(2, "POST_TOOL_RESPONSE", `,"input":{"tool_name":"crm"},"metadata":{"record_ids":[48213]}`)), 5, 0).FirstIndex
	officer := k.SignIn("compliance")
	for _, start := range []string{"record_id=48213", "record_id=48213+", fmt.Sprint("index=", first)} {
		page := officer.Get("/compliance/trace?"+start).WantWords("Reads 1", "Left by a channel 1", "whatsapp to +15550100", "crm")
		wantCounts(t, page.Words(), map[string]int{"after-reset": 0, "before-read": 0})
	}
	officer.Get("/compliance/trace?session_id=s&agent_id=any").WantWords("Reads 1", "Left by a channel 3")
}
