package e2e

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/bundle"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/event"
	"github.com/countersign-desk/countersign/internal/test/bundletest"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func sessionRecords(session, reason string, n int) string {
	const line = `{"timestamp":"2026-03-01T10:00:00Z","hook_type":"PRE_TOOL_CALL","session_id":%q,"decision":"ALLOW","reason":%q}` + "\n"
	return strings.Repeat(fmt.Sprintf(line, session, reason), n)
}

// export makes an export with no background job to wait for.
func (k *keeping) export(format string, filter ...string) []byte {
	k.t.Helper()
	path := k.log.StartExport(format, filter...)
	k.runExports()
	return k.log.Get(path + "/download").Want(http.StatusOK).Body
}

func (k *keeping) runExports() {
	k.t.Helper()
	for ran := true; ran; {
		var err error
		ran, err = k.Store.Exports.RunExport(k.t.Context())
		testkit.Check(k.t, err)
	}
}

func (k *keeping) verify(file, since []byte) event.Report {
	k.t.Helper()
	keys, err := event.ParseKeySet(k.log.Get("/v1/keys").Body)
	testkit.Check(k.t, err)
	return bundle.Verify(bytes.NewReader(file), int64(len(file)), bundle.Against{Keys: keys, Since: since})
}

// entriesOf verifies a bundle, and returns its entries.jsonl.
func (k *keeping) entriesOf(file []byte) string {
	k.t.Helper()
	if report := k.verify(file, nil); !report.Valid {
		k.t.Fatalf("the bundle fails: %+v", report.Failures)
	}
	return string(bundletest.Unzip(k.t, file)["entries.jsonl"])
}

func TestAnExportHasExactlyWhatTheListHas(t *testing.T) {
	k := startKeeping(t)
	for _, n := range []int{0, 1, 101, 2049, 10_001} {
		session := strconv.Itoa(n)
		if n > 0 {
			k.importLines(sessionRecords(session, "=1+1", n))
		}
		var listed []string
		for page := (client.Records{Next: -1, More: true}); page.More; {
			k.log.Get(fmt.Sprintf("/v1/records?limit=10000&session_id=%s&after=%d", session, page.Next)).Decode(&page)
			for _, record := range page.Records {
				listed = append(listed, fmt.Sprint(record.Index, record.ContentHash))
			}
		}
		var lines, rows []string
		for line := range bytes.Lines(k.export("jsonl", "session_id", session)) {
			lines = append(lines, string(canon.Member(line, "index"))+canon.Text(canon.Member(line, "content_hash")))
		}
		table, err := csv.NewReader(bytes.NewReader(k.export("CSV", "session_id", session))).ReadAll()
		testkit.Check(t, err)
		for _, row := range table[1:] {
			rows = append(rows, row[0]+row[slices.Index(table[0], "content_hash")])
		}
		bundled := strings.Count(k.entriesOf(k.export("bundle", "session_id", session)), "\n")
		if len(listed) != n || !slices.Equal(lines, listed) || !slices.Equal(rows, listed) || bundled != n {
			t.Errorf("of %d records: %d listed, %d lines, %d rows, %d bundled", n, len(listed), len(lines), len(rows), bundled)
		}
	}
	size := k.number("SELECT size FROM ledger_head")
	wantCounts(t, k.entriesOf(k.export("bundle", "kind", "any")), map[string]int{"\n": int(size)})
}

func TestAnExportStopsAtItsTreeAndCrossesAKeyRotation(t *testing.T) {
	k := startKeeping(t)
	k.importLines(sessionRecords("s", "before", 2))
	since := k.log.Get("/v1/ledger/checkpoint").Body
	testkit.Check(t, k.Store.Writer.RotateKeys(t.Context()))
	k.importLines(sessionRecords("s", "between", 3))
	path := k.log.StartExport("bundle")
	k.log.Get(path+"/download").WantProblem(http.StatusConflict, "export_running")
	testkit.Check(t, k.Store.Writer.RotateKeys(t.Context()))
	k.importLines(sessionRecords("s", "after", 4))
	k.runExports()

	elsewhere := k.log.On(k.Replica(testkit.NoJobs))
	file := elsewhere.Get(path + "/download").Want(http.StatusOK).Body
	wantCounts(t, k.entriesOf(file), map[string]int{`"before"`: 2, `"between"`: 3, `"after"`: 0})
	if report := k.verify(file, since); !report.Valid {
		t.Errorf("since a checkpoint under the old key: %+v", report.Failures)
	}
	if tail := elsewhere.Get(path+"/download", "Range", "bytes=100-").Want(http.StatusPartialContent); !bytes.Equal(tail.Body, file[100:]) {
		t.Error("a range of the file differs")
	}
	wantCounts(t, string(k.log.Get("/v1/records?kind=export").Body), map[string]int{`"started"`: 1, `"done"`: 1, `"downloaded"`: 2, canon.Digest(file): 3})
}

func TestExportsOfRequestsHoldsAndCustody(t *testing.T) {
	k := startKeeping(t)
	for _, customer := range []string{"c-1", "c-2"} {
		session := "about-" + customer
		k.respond(session, "lookup", k.call(session, "maker@example.com", "lookup", customer), "the file")
		k.SignIn("reviewer").Approve(k.agent.Ask(session, "refund", `{"amount": 20}`).Request.ID).Want(http.StatusSeeOther)
		k.SignIn("senior").Reject(k.agent.Ask(session, "refund", `{"amount": 900}`).Request.ID, "Too much").Want(http.StatusSeeOther)
	}
	k.agent.Gate(`{"hook_type": "AGENT_INVOCATION", "session_id": "about-c-1", "input": {"callee_agent_id": "billing", "task": "Pay", "callee_session_id": "handed-on"}}`)

	approved := k.entriesOf(k.export("bundle", "reviewer", "reviewer@example.com", "outcome", "approved"))
	wantCounts(t, approved, map[string]int{`"kind":"evidence"`: 2, `"kind":"ballot"`: 2, `"kind":"event"`: 2, "Too much": 0})
	wantCounts(t, string(k.export("csv", "outcome", "rejected")), map[string]int{`"rejected","Too much"`: 2})

	lineageID := k.log.Get("/v1/records?kind=lineage&record_id=c-1").Text("records", "0", "record", "lineage_id")
	for _, filter := range [][]string{
		{"of", "custody", "record_id", "c-1"},
		{"lineage_id", lineageID},
		{"hold", filepath.Base(k.hold("records", "c-1"))},
	} {
		entries := k.entriesOf(k.export("bundle", filter...))
		wantCounts(t, entries, map[string]int{`"kind":"evidence"`: 2, `"kind":"ballot"`: 2, `"kind":"event"`: 2, `"AGENT_INVOCATION"`: 1, "about-c-2": 0})
		if !strings.Contains(entries, `"kind":"lineage"`) || !strings.Contains(entries, `"taint_after":"CONFIDENTIAL","taint_before":"PUBLIC"`) {
			t.Errorf("%v lacks the lineage or the change of taint", filter)
		}
	}
}

func TestAnExportListsWhatWasPurgedAndItselfExpires(t *testing.T) {
	k := startKeeping(t)
	const marker = "marker-7f3a9c"
	k.importLines(sessionRecords("old", marker, 3))
	k.days(360)
	path := k.log.StartExport("jsonl", "session_id", "old")
	k.runExports()
	k.days(6)
	k.purge()
	testkit.Check(t, k.Store.Exports.SweepExports(t.Context()))
	wantCounts(t, string(k.log.Get(path+"/download").Want(http.StatusOK).Body), map[string]int{marker: 3})

	purged := k.number("SELECT count(*) FROM entries WHERE body IS NULL")
	wantCounts(t, string(k.export("jsonl", "session_id", "old")), map[string]int{"\n": 1, `"purge_summary"`: 1, fmt.Sprintf(`"count":%d,`, purged): 1})
	whole := k.entriesOf(k.export("bundle", "kind", "any"))
	wantCounts(t, whole, map[string]int{`"v":1}}`: int(purged)})

	k.days(1)
	k.log.Get(path+"/download").WantProblem(http.StatusGone, "export_expired")
	testkit.Check(t, k.Store.Exports.SweepExports(t.Context()))
	if tables := k.tablesWith(marker); tables != nil {
		t.Errorf("the marker is in %v", tables)
	}
}

func TestAnInterruptedExportIsTakenOverOrFailsCleanly(t *testing.T) {
	k := startKeeping(t)
	k.importLines(sessionRecords("s", "r", 5))
	// What a server leaves behind when it dies in its nth attempt.
	die := func(attempt int) string {
		path := k.log.StartExport("bundle")
		k.number(`WITH held AS (UPDATE exports SET attempt = $1 WHERE status = 'running' RETURNING id),
			leased AS (INSERT INTO leases SELECT 'export ' || id, 'dead', db_now() + '20s' FROM held)
			INSERT INTO export_chunks SELECT id, 0, 'half a file' FROM held RETURNING n`, attempt)
		if k.runExports(); k.log.Get(path).Text("status") != "running" {
			t.Error("it was taken from a server that may be alive")
		}
		k.Advance(21 * time.Second)
		return path
	}
	path := die(1)
	k.runExports()
	wantCounts(t, k.entriesOf(k.log.Get(path+"/download").Body), map[string]int{"\n": 5})

	fails := func(path, why string) {
		if _, err := k.Store.Exports.RunExport(t.Context()); err == nil {
			t.Error("no failure was reported")
		}
		k.log.Get(path+"/download").WantProblem(http.StatusConflict, "export_failed").WantWords(why)
	}
	fails(die(5), "interrupted 5 times")
	ledgerTamper(t, k.Server, `UPDATE entries SET body = overlay(body PLACING 'BLOCK' FROM position('ALLOW' IN body)) WHERE kind = 'audit'`)
	fails(k.log.StartExport("csv"), "not as it was recorded")
	testkit.Check(t, k.Store.Exports.SweepExports(t.Context()))
	if chunks := k.number("SELECT count(*) FROM export_chunks"); chunks != 1 {
		t.Errorf("%d chunks are kept, want only that of the finished export", chunks)
	}
}

func TestExportRefusals(t *testing.T) {
	k := startKeeping(t)
	for body, code := range map[string]string{
		`{"format": "pdf"}`:                                       "invalid_field",
		`{"format": "csv", "filters": {}}`:                        "unknown_field",
		`{"format": "csv", "filter": {"sesion_id": "s"}}`:         "unknown_filter",
		`{"format": "csv", "filter": {"decision": "MAYBE"}}`:      "invalid_filter",
		`{"format": "csv", "filter": {"record_id": ""}}`:          "invalid_filter",
		`{"format": "csv", "filter": {"q": " "}}`:                 "invalid_filter",
		`{"format": "csv", "filter": {"record_id": []}}`:          "invalid_filter",
		`{"format": "csv", "filter": {"record_id": null}}`:        "invalid_filter",
		`{"format": "csv", "filter": {"first_index": 999999}}`:    "invalid_filter",
		`{"format": "bundle", "filter": {}, "since_size": 99999}`: "invalid_size",
	} {
		k.log.Post("/v1/exports", body).WantProblem(http.StatusBadRequest, code)
	}
	k.log.Post("/v1/exports", `{"format": "csv", "filter": {"hold": "hold_none"}}`).WantProblem(http.StatusNotFound, "not_found")
	hold := k.hold("records", "c")
	k.release(hold)
	k.days(30)
	k.log.Post("/v1/exports", `{"format": "csv", "filter": {"hold": "`+filepath.Base(hold)+`"}}`).WantProblem(http.StatusConflict, "hold_lapsed")
	k.log.Get("/v1/exports/exp_none").WantProblem(http.StatusNotFound, "not_found")
	k.SignIn("compliance").Submit("/compliance/exports", "format", "csv", "of", "custody", "record_id", "").Want(http.StatusBadRequest).WantWords("exactly one")
}

func TestExportCommandAndSince(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	reader := s.Agent("log", "ingest", "read")
	reader.Post("/v1/records", sessionRecords("wanted", "r", 3)+sessionRecords("other", "r", 9)).Want(http.StatusOK)
	checkpoint, keys := reader.Save("/v1/ledger/checkpoint"), reader.Save("/v1/keys")
	// This many later entries put the checkpoint beyond what a bundle shows unasked.
	reader.Post("/v1/records", sessionRecords("other", "r", 33_000)).Want(http.StatusOK)

	dir := t.TempDir()
	first, second := filepath.Join(dir, "first.zip"), filepath.Join(dir, "second.zip")
	wantExit(t, reader.Exec("export", "--format", "bundle", "--out", first, "--filter", "session_id=wanted"), 0, "Exported 3 entries")
	wantExit(t, testkit.Exec(t, "verify", first), 2, "give --keys")
	unprovable := testkit.Exec(t, "verify", first, "--keys", keys, "--since", checkpoint)
	wantExit(t, unprovable, 1, bundle.Unprovable)
	proof := reader.Save(regexp.MustCompile(`/v1/ledger/consistency\S+`).FindString(unprovable.Stdout))
	wantExit(t, testkit.Exec(t, "verify", first, "--keys", keys, "--since", checkpoint, "--consistency", proof), 0, "only grown")

	wantExit(t, reader.Exec("export", "--out", second, "--filter", "session_id=wanted", "--since", checkpoint), 0, "Exported 3 entries")
	for _, since := range []string{checkpoint, first} {
		wantExit(t, testkit.Exec(t, "verify", second, "--keys", keys, "--since", since), 0, "only grown")
	}
	sheet := filepath.Join(dir, "sheet.CSV")
	wantExit(t, reader.Exec("export", "--out", sheet, "--filter", "session_id=wanted"), 0, "Exported 3 entries")
	if saved, _ := os.ReadFile(sheet); !bytes.HasPrefix(saved, []byte("\uFEFFindex,")) {
		t.Errorf("%s is not CSV: %.20q", sheet, saved)
	}
	wantExit(t, reader.Exec("export", "--out", dir), 2, "is a folder")
	wantExit(t, reader.Exec("export", "--format", "csv", "--out", first, "--filter", "sesion_id=s"), 1, "is not a filter")
	if kept, _ := os.ReadFile(first); !bytes.HasPrefix(kept, []byte("PK")) {
		t.Error("a refused export replaced the file")
	}
}
