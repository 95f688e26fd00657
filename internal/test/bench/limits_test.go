//go:build bench

package bench

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// BenchmarkLimits goes just past each limit, and then sends many of the largest bodies at once, under a cap on memory.
func BenchmarkLimits(b *testing.B) {
	const megabytes = 512
	r := newRig(b)
	r.process.CapMemory(megabytes << 20)
	call := func(session, arguments string) string {
		return fmt.Sprintf(`{"session_id": %q, "input": {"tool_name": "get_x", "arguments": {"a": %s}}}`, session, arguments)
	}
	record := func(reason string) string {
		return fmt.Sprintf(`{"timestamp":"2026-01-01T00:00:00Z","hook_type":"PRE_OUTPUT","session_id":"s","decision":"ALLOW","reason":"%s"}`+"\n", reason)
	}
	text := func(size int) string { return strings.Repeat("x", size) }
	zipped := func(line string, times int) string {
		var out bytes.Buffer
		w := gzip.NewWriter(&out)
		for range times {
			_, _ = w.Write([]byte(line))
		}
		testkit.Check(b, w.Close())
		return out.String()
	}
	for _, c := range [][3]string{
		{"a call over 8 MiB", "/v1/gate", call("s", `"`+text(audit.MaxRecordBytes)+`"`)},
		{"nesting over 128", "/v1/gate", call("s", strings.Repeat("[", 4<<20))},
		{"an id over 256 bytes", "/v1/gate", call(text(257), "1")},
		{"a record over 8 MiB", "/v1/records", record(text(audit.MaxRecordBytes))},
		{"a batch over 32 MiB", "/v1/records", strings.Repeat(record(text(1<<20)), 33)},
		{"a gzip of 500 MiB", "/v1/records", zipped(record(text(1<<20)), 500)},
		{"over 50,000 records", "/v1/records", strings.Repeat(record("r"), audit.MaxBatchRecords+1)},
	} {
		start := time.Now()
		if answer := r.agent.Post(c[1], c[2]); answer.Text("code") != "limit_exceeded" {
			b.Fatalf("%s: %d %.300s", c[0], answer.Status, answer.Body)
		}
		timeAtMost("Refusing "+c[0], time.Since(start), time.Second)
	}
	for _, unit := range []string{"token=$", "-u=:$", "password: a", "a://b:c", "eyJ-sk-a-b-", "mysql -h ", "4111 ", "hooks/"} { // each keeps almost being a credential
		start := time.Now()
		r.agent.Post("/v1/records", record(strings.Repeat(unit, 4<<20/len(unit)))).Want(http.StatusOK)
		timeAtMost("Masking 4 MiB of "+unit, time.Since(start), time.Second)
	}
	longest := r.agent.Ask("s", "refund", `{"note": "`+strings.Repeat("<", audit.MaxRecordBytes-200)+`"}`).Request.ID
	reviewer := r.SignIn("reviewer")
	var readers sync.WaitGroup
	for range 8 {
		readers.Go(func() { reviewer.Get("/requests/" + longest).Want(http.StatusOK) })
	}
	readers.Wait()
	memoryAtMost("Eight reviewers open the largest action at once", r.process.PeakMemory(), megabytes)

	r.openRequests(10_000 - 1)
	refund, _ := newGenerator(0).refund()
	start := time.Now()
	if answer := r.agent.Gate(refund); !strings.Contains(answer.Reason, "limit") {
		b.Fatalf("request 10,001: %+v", answer)
	}
	timeAtMost("Refusing pending request 10,001", time.Since(start), time.Second)

	largest := map[string]string{"/v1/gate": call("s", `"`+text(audit.MaxRecordBytes-200)+`"`), "/v1/records": strings.Repeat(record(text(500)), 50_000)}
	var senders sync.WaitGroup
	for path, body := range largest {
		for range 8 {
			senders.Go(func() {
				if answer := r.agent.Post(path, body); answer.Status != http.StatusOK && answer.Text("code") != "overloaded" {
					b.Errorf("%s: %d %.300s", path, answer.Status, answer.Body)
				}
			})
		}
	}
	senders.Wait()
	memoryAtMost("All that, then 16 of the largest bodies at once", r.process.PeakMemory(), megabytes)
}
