//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/alert"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/store/delivery"
)

// siem reads each batch and notes its last index. It parses nothing, as a real one runs on cores of its own.
type siem struct {
	next atomic.Int64
}

// benchAdmin names the changes that the benchmarks make through the store.
var benchAdmin = identity.Person{ID: "bench", Groups: []string{identity.Admin}}

func (r *rig) addSIEM(kind sink.Kind, history bool) *siem {
	s := new(siem)
	var mu sync.Mutex
	var batch bytes.Buffer
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		batch.Reset()
		_, _ = io.Copy(&batch, req.Body) // a short batch is sent again
		const mark = `"type":"entry","index":`
		if at := bytes.LastIndex(batch.Bytes(), []byte(mark)); at >= 0 {
			digits, _, _ := bytes.Cut(batch.Bytes()[at+len(mark):], []byte(","))
			index, _ := strconv.ParseInt(string(digits), 10, 64)
			s.next.Store(index + 1)
		}
		if kind == sink.Splunk {
			_, _ = io.WriteString(w, `{"text":"Success","code":0}`)
		} else {
			w.WriteHeader(http.StatusAccepted)
		}
	}))
	r.b.Cleanup(server.Close)

	_, _, err := r.Store.Delivery.AddDestination(r.b.Context(), benchAdmin, delivery.NewDestination{
		Purpose: delivery.ForStream, Name: string(kind), History: history,
		Config: sink.Config{Kind: kind, URL: server.URL, Secret: sink.NewWebhookSecret()},
	})
	testkit.Check(r.b, err)
	return s
}

// await returns when the receiver has the first size entries.
func (s *siem) await(b *testing.B, size int64) time.Time {
	for deadline := time.Now().Add(time.Minute); s.next.Load() < size; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("the receiver has %d entries of %d", s.next.Load(), size)
		}
	}
	return time.Now()
}

func (r *rig) ledgerSize() int64 {
	head, err := r.Store.Writer.Head(r.b.Context())
	testkit.Check(r.b, err)
	return head.Size
}

func BenchmarkStreams(b *testing.B) {
	b.Run("latency", benchmarkStreamLatency)
	b.Run("backlog", benchmarkBacklog)
	b.Run("gate", benchmarkGateWhileStreaming)
}

func benchmarkStreamLatency(b *testing.B) {
	r := newRig(b)
	s := r.addSIEM(sink.Splunk, true)
	s.await(b, r.ledgerSize())
	agent, g := r.connect(r.agent), newGenerator(1)
	var slowest time.Duration
	for i := range 30 {
		time.Sleep(time.Duration(i%10) * 30 * time.Millisecond) // to meet the stream at every point of its cycle
		start := time.Now()
		_, err := agent.call(http.MethodPost, "/v1/gate", g.allowedCall(), http.StatusOK)
		testkit.Check(b, err)
		slowest = max(slowest, s.await(b, r.ledgerSize()).Sub(start))
	}
	timeAtMost("Gate call to destination, slowest of 30", slowest, time.Second)
}

func benchmarkBacklog(b *testing.B) {
	r := newRig(b)
	ingest := r.rate(r.recordClients(4, 500))
	r.settle()
	for _, kind := range []sink.Kind{sink.Splunk, sink.Datadog, sink.Webhook} {
		size, s := r.ledgerSize(), r.addSIEM(kind, true)
		start, first := s.await(b, 1), s.next.Load()
		rate := float64(size-first) / s.await(b, size).Sub(start).Seconds()
		rateAtLeast("A backlog drains to "+kind.Label(), rate, ingest, "batch ingest", 1)
	}
}

// moreAlertRules make ten with those that are shipped. The last two must be asked of every entry.
var moreAlertRules = []string{
	`decision == "BLOCK" && hook == "SECRET_ACCESS"`,
	`decision == "REQUIRE_APPROVAL" && record.input.arguments.amount > 10000`,
	`kind == "refusal"`,
	`taint_after == "RESTRICTED" && taint_before != "RESTRICTED"`,
	`tool.startsWith("delete_") || "no_such_rule" in rules`,
}

// benchmarkGateWhileStreaming takes turns between a server with the followers and one without.
func benchmarkGateWhileStreaming(b *testing.B) {
	bare, r := newRig(b), newRig(b)
	_, err := bare.SQL().Exec(b.Context(), "UPDATE alert_rules SET enabled = false")
	testkit.Check(b, err)
	for i, condition := range moreAlertRules {
		testkit.Check(b, r.Store.Alerts.AddAlertRule(b.Context(), benchAdmin, alert.Rule{
			Name: fmt.Sprint("rule ", i), Condition: condition, Threshold: 5, Window: time.Minute, GroupBy: []string{"agent", "session"},
		}))
	}
	r.addSIEM(sink.Splunk, false)
	r.addSIEM(sink.Webhook, true).await(b, r.ledgerSize())
	compare("Allowed gate calls with 2 destinations and 10 alert rules",
		r.side(r.gateClients(32)), bare.side(bare.gateClients(32)).called("without them").atLeast(0.7))
}
