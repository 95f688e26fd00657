//go:build conformance

package conformance

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func TestReferenceRecordsImportAndAreFound(t *testing.T) {
	const file = "reference/audit-records.jsonl"
	s := testkit.Start(t)
	log := s.Agent("log", "ingest", "read")
	for _, want := range []string{"4 accepted, 0 duplicates", "0 accepted, 4 duplicates"} {
		if result := log.Exec("import", dataPath(t, file)); result.Status != 0 || !strings.HasPrefix(result.Stdout, want) {
			t.Fatalf("got %+v, want %s", result, want)
		}
	}
	lineOf := map[string]int{} // by digest, so a record that was changed on its way is no line at all
	for line := range bytes.Lines(readData(t, file)) {
		record, err := canon.Canonicalize(line)
		testkit.Check(t, err)
		lineOf[canon.Digest(record)] = len(lineOf) + 1
	}

	officer := s.SignIn("compliance")
	for query, want := range map[string][]int{
		"":                                    {1, 2, 3, 4},
		"from=2025-01-29T10:24:12Z":           {2, 4},
		"to=2025-01-29T11:24:12%2B01:00":      {1, 3},
		"from=2025-01-29&to=2025-01-29":       {1, 2, 3, 4},
		"session_id=sess_456":                 {1, 2, 3, 4},
		"session_id=sess_45":                  nil,
		"tool=salesforce.query_opportunities": {3},
		"hook_type=PRE_OUTPUT":                {1, 2},
		"hook_type=agent_invocation":          {4},
		"decision=BLOCK":                      {2, 4},
		"decision=ALLOW&hook_type=PRE_OUTPUT": {1},
		"rule=no_write_down":                  {1, 2},
		"rule=delegation_depth":               {4},
		"taint=CONFIDENTIAL":                  {2, 3, 4},
		"taint=INTERNAL":                      {1},
		"taint_before=PUBLIC":                 {3},
		"channel=whatsapp":                    {2},
		"q=public+SUMMARY":                    {4},
		"q=lin_789xyz":                        {3},
		"source=gate":                         nil,
		"user_id=owner":                       nil,
	} {
		var page client.Records
		log.Get("/v1/records?" + query).Want(http.StatusOK).Decode(&page)
		listing := officer.Get("/compliance/records?" + query).Want(http.StatusOK)
		var got []int
		for _, found := range page.Records {
			got = append(got, lineOf[found.ContentHash])
			listing.WantWords(canon.Text(canon.Member(found.Record, "reason")))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q finds lines %v, want %v", query, got, want)
		}
	}
}
