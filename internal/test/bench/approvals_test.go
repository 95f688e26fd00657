//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"net/http"
	"regexp"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/test/testkit"
)

var (
	requestID   = regexp.MustCompile(`"id":"(req_\w+)"`)
	digestField = []byte(`name="evidence_digest" value="`)
)

func ask(agent *connection, call []byte) (id string, err error) {
	answer, err := agent.call(http.MethodPost, "/v1/gate", call, http.StatusOK)
	if err != nil {
		return "", err
	}
	return requestIn(answer)
}

func requestIn(answer []byte) (id string, err error) {
	if match := requestID.FindSubmatch(answer); match != nil {
		return string(match[1]), nil
	}
	return "", fmt.Errorf("no request in %s", answer)
}

func approve(reviewer *connection, id string) error {
	form, err := openPage(reviewer, id)
	if err == nil {
		_, err = reviewer.call(http.MethodPost, "/requests/"+id+"/decision", form, http.StatusSeeOther)
	}
	return err
}

// approveAndClaim sees to the request in the gate's answer.
func approveAndClaim(agent, reviewer *connection, answer, claim []byte) error {
	id, err := requestIn(answer)
	if err == nil {
		err = approve(reviewer, id)
	}
	if err == nil {
		_, err = agent.call(http.MethodPost, "/v1/requests/"+id+"/claim", claim, http.StatusOK)
	}
	return err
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
			answer, err := agent.call(http.MethodPost, "/v1/gate", call, http.StatusOK)
			if err != nil {
				return 0, err
			}
			return 1, approveAndClaim(agent, reviewer, answer, claim)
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
