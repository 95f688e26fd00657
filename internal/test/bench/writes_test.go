//go:build bench

package bench

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func BenchmarkWrites(b *testing.B) {
	b.Run("single", func(b *testing.B) {
		r := newRig(b)
		r.compare("Single records, 32 clients", r.recordClients(32, 1), r.insertRate, "INSERT", 0.8)
	})
	b.Run("batches", func(b *testing.B) {
		r := newRig(b)
		r.compare("Batches of 500, 4 clients", r.recordClients(4, 500), r.copyRate, "COPY", 0.4)
	})
	b.Run("gate", func(b *testing.B) {
		r := newRig(b)
		r.compare("Allowed gate calls, 32 clients, 50 rules", r.gateClients(32), r.insertRate, "INSERT", 0.35)
	})
	b.Run("approvals", func(b *testing.B) {
		r := newRig(b)
		r.compare("Ask, open the page, approve, claim; 32 clients", r.approvalClients(32), r.insertRate, "INSERT", 0.02)
	})
	b.Run("wake", benchmarkWake)
}

// compare takes turns between the baseline and the loads seven times, so that both
// meet the same noise, and reports the middle pair. The followers run all the while.
func (r *rig) compare(work string, loads []load, baseline func() float64, of string, share float64) {
	r.leaveToServer()
	r.times(loads, 4*len(loads))
	var ratios []float64
	rates := map[float64][2]float64{}
	for turn := range 7 {
		if turn > 0 {
			r.settle()
		}
		base, rate := baseline(), r.rate(loads)
		ratios, rates[rate/base] = append(ratios, rate/base), [2]float64{rate, base}
	}
	middle := rates[quantile(ratios, 0.5)]
	rateAtLeast(work, middle[0], middle[1], of, share)
	note(work+", the turns' range", "%.3g–%.3g × %s", slices.Min(ratios), slices.Max(ratios), of)
}

var (
	requestID   = regexp.MustCompile(`"id":"(req_\w+)"`)
	digestField = []byte(`name="evidence_digest" value="`)
)

func ask(agent *connection, call []byte) (id string, err error) {
	answer, err := agent.call(http.MethodPost, "/v1/gate", call, http.StatusOK)
	if match := requestID.FindSubmatch(answer); match != nil {
		return string(match[1]), nil
	}
	return "", cmp.Or(err, fmt.Errorf("no request in %s", answer))
}

// openPage returns the form that approves the request.
func openPage(reviewer *connection, id string) ([]byte, error) {
	page, err := reviewer.call(http.MethodGet, "/requests/"+id, nil, http.StatusOK)
	_, rest, _ := bytes.Cut(page, digestField)
	digest, _, _ := bytes.Cut(rest, []byte(`"`))
	return fmt.Appendf(nil, "action=approve&confirm=yes&evidence_digest=%s", digest), err
}

func (r *rig) approvalClients(n int) []load {
	person := r.SignIn("reviewer")
	loads := make([]load, n)
	for i := range loads {
		agent, reviewer, g := r.connect(r.agent), r.connect(person), newGenerator(r.feeds.Add(1))
		loads[i] = func() (int, error) {
			call, claim := g.refund()
			id, err := ask(agent, call)
			if err != nil {
				return 0, err
			}
			form, err := openPage(reviewer, id)
			if err == nil {
				_, err = reviewer.call(http.MethodPost, "/requests/"+id+"/decision", form, http.StatusSeeOther)
			}
			if err == nil {
				_, err = agent.call(http.MethodPost, "/v1/requests/"+id+"/claim", claim, http.StatusOK)
			}
			return 1, err
		}
	}
	return loads
}

// benchmarkWake times from the posting of a decision to the waiting agent's answer.
func benchmarkWake(b *testing.B) {
	r := newRig(b)
	agent, reviewer, g := r.connect(r.agent), r.connect(r.SignIn("reviewer")), newGenerator(1)
	insert := r.insertRate()
	var waits []time.Duration
	for range 100 {
		call, _ := g.refund()
		id, err := ask(agent, call)
		testkit.Check(b, err)
		testkit.Check(b, agent.send(http.MethodGet, "/v1/requests/"+id+"?wait=30", nil))
		form, err := openPage(reviewer, id)
		testkit.Check(b, err)
		time.Sleep(10 * time.Millisecond) // the agent is now waiting

		start := time.Now()
		testkit.Check(b, reviewer.send(http.MethodPost, "/requests/"+id+"/decision", form))
		answer, err := agent.receive(http.StatusOK)
		waits = append(waits, time.Since(start))
		if err != nil || !bytes.Contains(answer, []byte(`"decision":"approved"`)) {
			b.Fatalf("%s: %v", answer, err)
		}
		_, err = reviewer.receive(http.StatusSeeOther)
		testkit.Check(b, err)
	}
	median := quantile(waits, 0.5)
	inserts := median.Seconds() * insert
	add(figure{"Decision to waiting agent, median", short(median), fmt.Sprintf("%.0f INSERTs", inserts), "≤ 140", inserts > 140})
}

// BenchmarkWaiting has 10,000 agents wait at once.
func BenchmarkWaiting(b *testing.B) {
	const agents = 10_000
	r := newRig(b)
	ids, calls := r.openRequests(agents), r.gateClients(32)
	usual := r.rate(calls)
	waiting := make([]*connection, agents)
	for i, id := range ids {
		waiting[i] = r.connect(r.agent)
		testkit.Check(b, waiting[i].send(http.MethodGet, "/v1/requests/"+id+"?wait=60", nil))
	}
	// The last to arrive is answered only once the server has taken up all before it.
	r.SignIn("reviewer").Approve(ids[agents-1]).Want(http.StatusSeeOther)
	_, err := waiting[agents-1].receive(http.StatusOK)
	testkit.Check(b, err)
	time.Sleep(2 * time.Second)

	var connections int
	testkit.Check(b, r.SQL().QueryRow(b.Context(), "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()").Scan(&connections))
	note("10,000 waiting agents, gate calls meanwhile", "%.2f × the usual", r.rate(calls)/usual)
	memoryAtMost("10,000 waiting agents", r.process.PeakMemory(), 500)
	note("10,000 waiting agents, database connections", "%d", connections)
}

// openRequests leaves n more requests pending, and returns their ids.
func (r *rig) openRequests(n int) []string {
	opened := make(chan string, n)
	r.times(r.clients(16, func(c *connection, g *generator) (int, error) {
		call, _ := g.refund()
		id, err := ask(c, call)
		opened <- id
		return 1, err
	}), n)
	ids := make([]string, n)
	for i := range ids {
		ids[i] = <-opened
	}
	return ids
}
