//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/test/testkit"
)

const (
	tracedNodes    = 100_000
	sessionLength  = 10_000
	simulatedCalls = 100_000
)

func init() {
	pages = append(pages, func(l *large) []page {
		session := fmt.Sprint("traced-", l.feeds.Add(1))
		output := l.readAndSend(session, 40)
		return []page{
			{name: "Trace, forward", as: "compliance", path: "/compliance/trace?record_id=" + session},
			{name: "Trace, backward", as: "compliance", path: "/compliance/trace?lineage_id=" + output},
			{name: "Trace, classification", as: "compliance", path: "/compliance/trace?ask=classification&lineage_id=" + output},
			{name: "Trace API, backward", path: "/v1/trace/backward?lineage_id=" + output},
			{name: "Trace API, classification", path: "/v1/trace/classification?lineage_id=" + output},
			{name: "Policy editor", as: "admin", path: "/admin/policy"},
		}
	})
}

func BenchmarkLineage(b *testing.B) {
	b.Run("session", benchmarkLongSession)
	b.Run("simulate", benchmarkSimulate)
}

// benchmarkGraph traces through the deepest and through a wide graph.
func benchmarkGraph(b *testing.B) {
	r := newRig(b)
	trace := func(work, question string) {
		took := r.timeTrace(question, tracedNodes)
		rateAtLeast(work+" of 100,000 nodes, in "+short(took), tracedNodes/took.Seconds(), r.insertRate(), "INSERT", 4)
	}
	for shape, parent := range map[string]func(int) int{"chain": func(i int) int { return i - 1 }, "tree": func(i int) int { return (i - 1) / 10 }} {
		var lines []byte
		for i := range tracedNodes {
			lines = fmt.Appendf(lines, `{"lineage_id":"%s-%d","origin":{"source_name":"warehouse"},"classification":{"level":"INTERNAL"},`+
				`"transformations":[{"type":"summary","input_lineage_ids":["%[1]s-%[3]d"]}]}`+"\n", shape, i, max(parent(i), 0))
			if (i+1)%10_000 == 0 {
				r.agent.Post("/v1/lineage", lines).Want(http.StatusOK)
				lines = nil
			}
		}
		r.settle()
		trace("Forward trace through a "+shape, "forward?lineage_id="+shape+"-0")
	}
	trace("Backward trace through a chain", fmt.Sprint("backward?lineage_id=chain-", tracedNodes-1))
}

// timeTrace returns the middle time of three for a whole trace of at least so many nodes.
func (r *rig) timeTrace(question string, nodes int) time.Duration {
	c, times := r.connect(r.agent), []time.Duration(nil)
	for range 3 {
		start := time.Now()
		answer, err := c.call(http.MethodGet, "/v1/trace/"+question, nil, http.StatusOK)
		times = append(times, time.Since(start))
		testkit.Check(r.b, err)
		if found := bytes.Count(answer, []byte(`{"id":`)); found < nodes || !bytes.Contains(answer, []byte(`"truncated":false`)) {
			r.b.Fatalf("%s has %d nodes, want %d", question, found, nodes)
		}
	}
	return quantile(times, 0.5)
}

// readAndSend has a session read the record of its own name and send something, n calls in all. It returns the last output.
func (r *rig) readAndSend(session string, n int) (lineageID string) {
	read := fmt.Appendf(nil, `{"hook_type":"PRE_CONTEXT_INJECTION","session_id":%q,"input":{"source":"crm","content":"text","records":[%[1]q]}}`, session)
	send := fmt.Appendf(nil, `{"hook_type":"PRE_OUTPUT","session_id":%q,"input":{"target_channel":"chat","recipient":"a","content":"text"}}`, session)
	var calls atomic.Int64
	r.times(r.clients(8, func(c *connection, _ *generator) (int, error) {
		_, err := c.call(http.MethodPost, "/v1/gate", [][]byte{send, read}[calls.Add(1)%2], http.StatusOK)
		return 1, err
	}), n-1)
	return r.agent.Gate(send).LineageID
}

// benchmarkLongSession compares a session with one a tenth as long. In proportion, each figure is ten times as large.
func benchmarkLongSession(b *testing.B) {
	r := newRig(b)
	stored := func() (size float64) {
		testkit.Check(b, r.SQL().QueryRow(b.Context(), `SELECT (SELECT sum(pg_column_size(e)) FROM entries e)
			+ (SELECT coalesce(sum(pg_column_size(n)), 0) FROM lineage_nodes n) + (SELECT count(*) * 32 FROM lineage_links)`).Scan(&size))
		return size
	}
	measure := func(length int) [3]float64 {
		session, before, start := fmt.Sprint("long-", length), stored(), time.Now()
		r.readAndSend(session, length)
		writing := time.Since(start)
		r.settle()
		return [3]float64{writing.Seconds() * 1000, (stored() - before) / 1000, r.timeTrace("forward?record_id="+session, length*9/10).Seconds() * 1000}
	}
	small, whole := measure(sessionLength/10), measure(sessionLength)
	for i, what := range [][2]string{{"writing", "ms"}, {"space", "kB"}, {"forward trace", "ms"}} {
		growth := whole[i] / small[i]
		add(figure{
			"A session of 10,000 reads and outputs, " + what[0], fmt.Sprintf("%.0f %s", whole[i], what[1]),
			fmt.Sprintf("%.1f × that of 1,000", growth), "≤ 20 ×", growth > 20,
		})
	}
}

func benchmarkSimulate(b *testing.B) {
	r := newRig(b)
	r.times(r.gateClients(32), simulatedCalls)
	r.settle()
	admin := r.SignIn("admin")
	draft := benchPolicy() + "\n  - {id: draft, effect: require_approval}\n"
	start := time.Now()
	path := admin.Submit("/admin/policy", "action", "simulate", "source", draft).Want(http.StatusSeeOther).Location()
	steps := map[string]bool{}
	for page := admin.Get(path); bytes.Contains(page.Body, []byte("<progress")); page = admin.Get(path) {
		steps[page.Words()] = true
		time.Sleep(100 * time.Millisecond)
	}
	timeAtMost("Simulating a draft over 100,000 calls", time.Since(start), 10*time.Second)
	note("Simulating, steps of progress seen", "%d", len(steps))
	admin.Get(path).WantWords("Decisions that would change 100,000")
}
