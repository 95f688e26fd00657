package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func gzipped(text string) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.Bytes()
}

func wantIngested(t *testing.T, answer testkit.Response, accepted, duplicates int) (got client.Ingested) {
	t.Helper()
	answer.Want(http.StatusOK).Decode(&got)
	if got.Accepted != accepted || got.Duplicates != duplicates || (got.FirstIndex == nil) != (accepted == 0) {
		t.Fatalf("got %s, want %d accepted and %d duplicates", answer.Body, accepted, duplicates)
	}
	return got
}

// reasonsOf pages through a search, and returns the reason of each record.
func reasonsOf(reader *testkit.Caller, query string) (reasons []string) {
	for page := (client.Records{Next: -1, More: true}); page.More; {
		address := fmt.Sprintf("/v1/records?limit=700&after=%d&%s", page.Next, query)
		page = client.Records{}
		reader.Get(address).Want(http.StatusOK).Decode(&page)
		for _, found := range page.Records {
			reasons = append(reasons, canon.Text(canon.Member(found.Record, "reason")))
		}
	}
	return reasons
}

func TestRecordsAreTakenInEveryLayoutAndKeptAsSent(t *testing.T) {
	t.Parallel()
	log := testkit.Start(t).Agent("log", "ingest", "read")
	line := logLine("a", `,"vendor":{"account":9007199254740993,"note":"<a\u0000b>"}`)
	first := wantIngested(t, log.Post("/v1/records", line), 1, 0)
	wantIngested(t, log.Post("/v1/records", "["+line+","+line+"]"), 2, 0)
	wantIngested(t, log.Post("/v1/records", gzipped(line+line), "Content-Encoding", "gzip"), 2, 0)
	wantIngested(t, log.Post("/v1/records", "[]"), 0, 0)

	var page client.Records
	log.Get("/v1/records").Want(http.StatusOK).Decode(&page)
	want, _ := canon.Canonicalize([]byte(line))
	if len(page.Records) != 5 || page.Records[0].Index != *first.FirstIndex || page.More {
		t.Fatalf("got %+v", page)
	}
	for _, found := range page.Records {
		if !bytes.Equal(found.Record, want) || found.ContentHash != canon.Digest(want) || !bytes.Contains(found.Source, []byte(`"ingest"`)) {
			t.Errorf("got %s, %s from %s", found.Record, found.ContentHash, found.Source)
		}
	}
	log.Get("/v1/records?sesion_id=s-1").WantProblem(http.StatusBadRequest, "unknown_filter")
	log.Get("/v1/records?decision=maybe").WantProblem(http.StatusBadRequest, "invalid_filter")
	log.Get("/v1/records?limit=0").WantProblem(http.StatusBadRequest, "invalid_filter")
}

func TestABatchIsAllOrNothing(t *testing.T) {
	t.Parallel()
	log := testkit.Start(t).Agent("log", "ingest", "read")
	zoneless := strings.Replace(logLine("c", ""), "00Z", "00", 1)
	refusal := log.Post("/v1/records", logLine("a", "")+"{\"cut\":\"off\n\n"+zoneless).WantProblem(http.StatusBadRequest, "invalid_json")
	if refusal.Text("errors", "0", "line") != "2" || refusal.Text("errors", "1", "line") != "4" || refusal.Text("errors", "1", "pointer") != "/timestamp" {
		t.Errorf("got %s", refusal.Body)
	}
	log.Post("/v1/records", gzipped(strings.Repeat(" ", 32<<20+1))).WantProblem(http.StatusRequestEntityTooLarge, "limit_exceeded")
	log.Post("/v1/records", logLine("a", ""), client.HeaderOccurrences, "0,0").WantProblem(http.StatusBadRequest, "invalid_header")
	if got := reasonsOf(log, ""); got != nil {
		t.Errorf("refused batches stored %q", got)
	}
}

func TestAnIDIsStoredOncePerSource(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	log, a, b := s.Agent("log", "ingest", "read"), logLine("A", `,"id":"X"`), logLine("B", `,"id":"X"`)
	wantIngested(t, log.Post("/v1/records", a+a), 1, 1)
	for range 2 {
		conflict := log.Post("/v1/records", logLine("new", "")+b).WantProblem(http.StatusConflict, "id_conflict")
		if conflict.Text("line") != "2" {
			t.Errorf("got %s", conflict.Body)
		}
	}
	wantIngested(t, s.Agent("log", "ingest").Post("/v1/records", strings.Replace(a, "ALLOW", "allow", 1)), 0, 1)
	wantIngested(t, s.Agent("other", "ingest").Post("/v1/records", b), 1, 0)

	for range 2 {
		wantIngested(t, log.Post("/v1/records", logLine("C", ""), "Idempotency-Key", "k"), 1, 0)
	}
	log.Post("/v1/records", logLine("D", ""), "Idempotency-Key", "k").Want(http.StatusConflict)
	if got := reasonsOf(log, ""); !slices.Equal(got, []string{"A", "B", "C"}) {
		t.Errorf("the ledger has %q", got)
	}
}

func TestImportedCredentialsAreMaskedAndStillCompared(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	log, line := s.Agent("log", "ingest", "read"), logLine("a", `,"id":"X","input":{"password":"correct horse","badge":"b-77"}`)
	wantIngested(t, log.Post("/v1/records", line), 1, 0)
	if body := log.Get("/v1/records").WantWords("b-77").Words(); strings.Contains(body, "correct horse") {
		t.Errorf("the password was stored: %s", body)
	}
	log.Post("/v1/records", strings.Replace(line, "horse", "house", 1)).WantProblem(http.StatusConflict, "id_conflict")
	s.Publish("masking: {add: [badge]}")
	wantIngested(t, log.Post("/v1/records", line), 0, 1)
}

func TestAPollerMissesNothing(t *testing.T) {
	t.Parallel()
	const writers, batches, size = 4, 6, 200 // enough for the index to overtake the poller
	s := testkit.Start(t)
	log := s.Agent("log", "ingest", "read")
	var writing sync.WaitGroup
	defer writing.Wait()
	for range writers {
		writing.Go(func() {
			for range batches {
				log.Post("/v1/records", logLine("", `,"user_id":"u-1"`)+strings.Repeat(logLine("", ""), size-1))
			}
		})
	}
	var seen []int64
	next := int64(-1)
	testkit.Eventually(t, "the poller has every record", func() bool {
		var page client.Records
		log.Get(fmt.Sprint("/v1/records?user_id=u-1&limit=3&after=", next)).Want(http.StatusOK).Decode(&page)
		for _, found := range page.Records {
			seen = append(seen, found.Index)
		}
		next = page.Next
		return len(seen) >= writers*batches && !page.More
	})
	if !slices.IsSorted(seen) || len(slices.Compact(seen)) != writers*batches {
		t.Errorf("the poller saw %v", seen)
	}
	database := s.SQL()
	testkit.Eventually(t, "the server has indexed two runs by itself", func() (indexed bool) {
		testkit.Check(t, database.QueryRow(t.Context(), "SELECT count(*) = 2 FROM search_runs").Scan(&indexed))
		return indexed
	})
}
