package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/test/dbproxy"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// These tests show that a server recovers. How soon it does is held to a limit in the soak test.

const plainCall = `{"session_id": "s", "input": {"tool_name": "read", "arguments": {}}}`

// wantOutage wants a server to say that it cannot write, to its callers and to its load balancer.
func wantOutage(agent *testkit.Caller) {
	agent.Get("/readyz").Want(http.StatusServiceUnavailable)
	agent.Get("/healthz").Want(http.StatusOK)
	agent.Post("/v1/gate", plainCall).WantProblem(http.StatusServiceUnavailable, "unavailable")
}

func awaitRecovery(t *testing.T, agent *testkit.Caller) {
	t.Helper()
	testkit.Eventually(t, "the server is ready", func() bool { return agent.Get("/readyz").Status == http.StatusOK })
	agent.Gate(plainCall)
}

func TestAReplicaThatStopsInTheMiddleOfACommitHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	for name, stall := range map[string]func(*testkit.Process, *dbproxy.Proxy) (end func()){
		"frozen":  func(p *testkit.Process, _ *dbproxy.Proxy) func() { return p.Freeze() },
		"cut off": func(_ *testkit.Process, p *dbproxy.Proxy) func() { p.Drop(); return p.Mend },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := testkit.Start(t, testkit.NoJobs)
			s.Publish("default: allow")
			agent := s.Agent("support", identity.ScopeGate, identity.ScopeIngest)
			var proxy *dbproxy.Proxy
			victim := s.Replica(testkit.ThroughProxy(t, &proxy))
			process, stalled := victim.Spawn(), make(chan func(), 1)
			victim.Store.Close()
			once := sync.OnceFunc(func() { stalled <- stall(process, proxy) })
			proxy.Watch(func(p dbproxy.Packet) {
				if p.Link.Unanswered() > 256<<10 {
					once()
				}
			})

			// The batch is more than the sockets' buffers take.
			const records = 16
			record := fmt.Sprintf(`{"timestamp":"2026-01-01T00:00:00Z","hook_type":"PRE_OUTPUT","session_id":"s","decision":"ALLOW","reason":%q}`+"\n", strings.Repeat("x ", 400_000))
			send := func() testkit.Response {
				return agent.On(victim).Post("/v1/records", strings.Repeat(record, records), "Idempotency-Key", "batch")
			}
			answered := make(chan testkit.Response, 1)
			go func() { answered <- send() }()
			testkit.Eventually(t, "the commit is under way", func() bool { return len(stalled) > 0 })

			agent.Get("/readyz").Want(http.StatusServiceUnavailable)
			testkit.Eventually(t, "the other server writes", func() bool {
				answer := agent.Post("/v1/gate", plainCall)
				if answer.Status != http.StatusOK {
					answer.WantProblem(http.StatusServiceUnavailable, "unavailable")
				}
				return answer.Status == http.StatusOK
			})
			agent.Get("/readyz").Want(http.StatusOK)

			(<-stalled)()
			(<-answered).WantProblem(http.StatusServiceUnavailable, "unavailable")
			awaitRecovery(t, agent.On(victim))
			send().Want(http.StatusOK)
			var stored int
			testkit.Check(t, s.SQL().QueryRow(t.Context(), "SELECT count(*) FROM entries WHERE source_type = 'ingest'").Scan(&stored))
			if stored != records {
				t.Errorf("%d records are stored, want %d", stored, records)
			}
			wantExit(t, s.Exec("ledger", "check"), 0, "The ledger is sound")
		})
	}
}

func TestAServerOutlivesTheTroublesOfAStandby(t *testing.T) {
	t.Parallel()
	primary := testkit.StartCluster(t)
	standby, proxy := primary.Standby(), dbproxy.Start(t, primary.URL)
	s := testkit.Start(t, func(c *app.Config) { c.DatabaseURL = proxy.URL })
	s.Publish("default: allow")
	agent := s.Agent("support", identity.ScopeGate, identity.ScopeRead)

	t.Log("The read replica is down at the start.")
	s.Spawn("--read-database-url", standby.URL).Await(`(until the read replica is up)`)
	s.Store.Close()
	awaitRecovery(t, agent)
	agent.Get("/v1/records").WantProblem(http.StatusServiceUnavailable, "unavailable")
	standby.Start()
	testkit.Eventually(t, "searches work", func() bool { return agent.Get("/v1/records").Status == http.StatusOK })

	t.Log("The database's name leads to the standby for a while.")
	proxy.LeadTo(standby.URL)
	proxy.Cut()
	wantOutage(agent)
	proxy.LeadTo(primary.URL)
	awaitRecovery(t, agent)

	t.Log("The primary turns read-only, with its connections open.")
	primary.Set("default_transaction_read_only", "on")
	testkit.Eventually(t, "the server is not ready", func() bool { return agent.Get("/readyz").Status != http.StatusOK })
	wantOutage(agent)
	primary.Set("default_transaction_read_only", "off")
	awaitRecovery(t, agent)
}

func TestAServerLetsGoOfConnectionsThatLeadNowhere(t *testing.T) {
	t.Parallel()
	var proxy *dbproxy.Proxy
	s := testkit.Start(t, testkit.ThroughProxy(t, &proxy))
	s.Publish(`rules: [{id: brief, when: 'tool == "refund"', effect: require_approval, expires_in: 1s}]`)
	agent := s.Agent("support")
	path := "/v1/requests/" + agent.Ask("s", "other", `{}`).Request.ID
	agent.HTTP.Timeout = time.Minute

	proxy.Strand()
	if answer := agent.Get(path); answer.Status != http.StatusOK { // a pool checks those that have been idle for a second
		answer.WantProblem(http.StatusServiceUnavailable, "unavailable")
	}
	testkit.Eventually(t, "the server is ready", func() bool { return agent.Get("/readyz").Status == http.StatusOK })
	id, conn := agent.Ask("s", "refund", `{}`).Request.ID, s.SQL()
	testkit.Eventually(t, "the background jobs run again", func() (expired bool) {
		testkit.Check(t, conn.QueryRow(t.Context(), "SELECT status <> 'pending' FROM requests WHERE id = $1", id).Scan(&expired))
		return expired
	})
}
