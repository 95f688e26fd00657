package export

import (
	"bytes"
	"encoding/csv"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
)

func entryOf(index int64, kind ledger.Kind, day string, record any) ledger.Entry {
	draft, _ := ledger.SealValue(kind, identity.System(), record)
	return ledger.Entry{Index: index, Leaf: draft.AppendLeaf(nil, day+"T12:00:00.000Z"), Body: draft.Body}
}

func TestInert(t *testing.T) {
	for text, want := range map[string]string{
		"plain, with \"quotes\"": "plain, with \"quotes\"",
		"=1+1":                   "'=1+1",
		"  @SUM(A1)":             "'  @SUM(A1)",
		"＋1":                     "'＋1",
		"\t=1":                   `\u0009=1`,
		"a;=1;b":                 "a;'=1;b",
		"9007199254740993":       "'9007199254740993",
		"007":                    "'007",
		"1234e5":                 "'1234e5",
		"1.10":                   "'1.10",
		"3-4":                    "'3-4",
		"12e5f":                  "12e5f",
		"200":                    "200",
		"":                       "",
	} {
		if got := inert(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestAnyTextMakesOneHarmlessRow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.SampledFrom([]string{"", "=", "-", "\r", " +"}).Draw(t, "start") +
			strings.Repeat(rapid.String().Draw(t, "text"), rapid.SampledFrom([]int{1, 1, 1, 3000}).Draw(t, "times"))
		var out bytes.Buffer
		w := NewCSV(&out, nil)
		if err := w.Add(entryOf(7, ledger.KindAudit, "2026-01-01", map[string]string{"reason": text, "session_id": text})); err != nil || w.Finish(nil) != nil {
			t.Fatal(err)
		}
		rows, err := csv.NewReader(&out).ReadAll()
		if err != nil || len(rows) != 2 {
			t.Fatalf("%d rows, %v", len(rows), err)
		}
		for _, cell := range rows[1] {
			if strings.IndexAny(strings.TrimSpace(cell), "=+-@") == 0 || strings.ContainsAny(cell, "\x00\t\r\n") || len(utf16.Encode([]rune(cell))) > 32767 {
				t.Fatalf("cell %.80q", cell)
			}
		}
	})
}

func TestJSONLKeepsRecordsAndListsPurges(t *testing.T) {
	var days []PurgeDay
	for i, day := range []string{"2026-03-01", "2026-03-01", "2026-03-02"} {
		first := int64(10 * i)
		days, _ = AddPurge(days, entryOf(int64(100+i), ledger.KindPurge, day, ledger.Purge{Ranges: []ledger.Range{{From: first, To: first + 1}}, Count: 2}))
	}
	kept := entryOf(40, ledger.KindAudit, "2026-01-01", map[string]any{"account": uint64(9007199254740993)})
	var out bytes.Buffer
	w := NewJSONL(&out)
	if w.Add(kept) != nil || w.Add(ledger.Entry{Index: 41, Leaf: kept.Leaf}) != nil || w.Finish(days) != nil {
		t.Fatal("it could not be written")
	}
	wants := []string{
		`"content_hash":"` + canon.Digest([]byte(`{"account":9007199254740993}`)) + `","record":{"account":9007199254740993}`,
		`"purged":true`, `"day":"2026-03-01","count":4,"from":0,"to":11`, `"day":"2026-03-02","count":2,"from":20,"to":21`,
	}
	lines := slices.Collect(strings.Lines(out.String()))
	if len(lines) != len(wants) {
		t.Fatal(lines)
	}
	for i, line := range lines {
		var fields map[string]any
		if err := json.Unmarshal([]byte(line), &fields); err != nil || fields["format_version"] != 1.0 || !strings.Contains(line, wants[i]) {
			t.Errorf("got %s (%v), want %s in it", line, err, wants[i])
		}
	}
}

func TestParseSelection(t *testing.T) {
	for query, want := range map[string]string{
		"":                                     OfRecords,
		"record_id=c-1&first_index=4":          OfRecords,
		"kind=any&first_index=4&last_index=9":  "whole",
		"reviewer=r&from=2026-03-01":           OfRequests,
		"of=requests&tool=refund":              OfRequests,
		"took_under=5s":                        OfRequests,
		"of=custody&record_id=c-1&lineage_id=": OfCustody,
		"lineage_id=lin_1":                     OfCustody,
		"hold=hold_1&first_index=4":            OfHold,
		"hold=hold_1&outcome=approved":         OfRequests,
		"of=custody":                           "invalid_filter",
		"of=everything":                        "invalid_filter",
		"first_index=9&last_index=4":           "invalid_filter",
		"first_index=-1":                       "invalid_filter",
		"lineage_id=lin_1&tool=refund":         "unknown_filter",
		"reviewer=r&decision=BLOCK":            "unknown_filter",
		"sesion_id=s":                          "unknown_filter",
	} {
		values, _ := url.ParseQuery(query)
		got := Of(values)
		if s, err := ParseSelection(values); err != nil {
			got = fault.From(err).Code
		} else if s.Whole() {
			got = "whole"
		}
		if got != want {
			t.Errorf("%q: got %s, want %s", query, got, want)
		}
	}
}

func TestTimetableWhenTheClocksChange(t *testing.T) {
	for _, c := range []struct {
		cron, zone, after string
		runs              []string
	}{
		{"30 2 * * *", "Europe/Berlin", "2027-03-27T00:00", []string{"2027-03-27T01:30", "2027-03-28T01:30", "2027-03-29T00:30"}},
		{"30 2 * * *", "Europe/Berlin", "2027-10-30T00:00", []string{"2027-10-30T00:30", "2027-10-31T01:30", "2027-11-01T01:30"}},
		{"30 2 * * *", "America/New_York", "2027-03-13T00:00", []string{"2027-03-13T07:30", "2027-03-14T06:30", "2027-03-15T06:30"}},
		{"30 1 * * *", "America/New_York", "2027-11-06T00:00", []string{"2027-11-06T05:30", "2027-11-07T05:30", "2027-11-08T06:30"}},
		{"0 2 * * 7", "UTC", "2027-01-04T00:00", []string{"2027-01-10T02:00", "2027-01-17T02:00"}},
		{"0 2 * * 2,5-7/2", "UTC", "2027-01-04T00:00", []string{"2027-01-05T02:00", "2027-01-08T02:00", "2027-01-10T02:00"}},
		{"0 2 * * Sat-Sun", "UTC", "2027-01-04T00:00", []string{"2027-01-09T02:00", "2027-01-10T02:00", "2027-01-16T02:00"}},
		{"@hourly", "Europe/Berlin", "2027-10-30T23:30", []string{"2027-10-31T00:00", "2027-10-31T01:00", "2027-10-31T02:00"}},
	} {
		timetable, err := ParseTimetable(c.cron, c.zone)
		if err != nil {
			t.Fatal(err)
		}
		const layout = "2006-01-02T15:04"
		at, _ := time.Parse(layout, c.after)
		for _, want := range c.runs {
			if at = timetable.Next(at); at.UTC().Format(layout) != want {
				t.Errorf("%s in %s: got %s, want %s", c.cron, c.zone, at.UTC().Format(layout), want)
			}
		}
	}
	for _, bad := range [][2]string{{"", "UTC"}, {"0 0 30 2 *", "UTC"}, {"@every 1s", "UTC"}, {"TZ=UTC", "UTC"}, {"@daily", "Mars/Base"}, {"@daily", "Local"}} {
		if _, err := ParseTimetable(bad[0], bad[1]); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}
