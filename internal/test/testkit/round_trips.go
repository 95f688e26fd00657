package testkit

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/test/dbproxy"
)

// ThroughProxy has a server reach its database through a proxy, which it stores in proxy.
func ThroughProxy(t testing.TB, proxy **dbproxy.Proxy) Option {
	return func(config *app.Config) {
		*proxy = dbproxy.Start(t, config.DatabaseURL)
		config.DatabaseURL = (*proxy).URL
	}
}

// RoundTrips is how often a server waits for its database.
type RoundTrips struct {
	Call     int64 // that is allowed
	Response int64 // to that call
	Approval int64 // asking, opening the page, approving and claiming
}

// CountRoundTrips counts them for one client of a new server. Each count is the least of many,
// which leaves out the preparing of statements and whatever the server's own timers asked meanwhile.
func CountRoundTrips(t testing.TB) RoundTrips {
	t.Helper()
	var proxy *dbproxy.Proxy
	s := Start(t, NoJobs, ThroughProxy(t, &proxy))
	s.Publish(`{sources: {get_order: CONFIDENTIAL}, rules: [{id: reads, when: 'tool == "get_order"', effect: allow}]}`)
	agent, reviewer := s.Agent("counted"), s.SignIn("reviewer")
	proxy.Delay(time.Millisecond) // so that no answer overtakes the rest of what was sent with its question

	count := func(work func()) int64 {
		before := proxy.RoundTrips()
		work()
		return proxy.RoundTrips() - before
	}
	var calls, responses, approvals []int64
	for i := range 30 {
		action, order := "", fmt.Sprintf(`{"order": %d}`, i)
		calls = append(calls, count(func() { action = agent.Ask("s", "get_order", order).ActionID }))
		responses = append(responses, count(func() {
			agent.Gate(fmt.Sprintf(`{"hook_type": "POST_TOOL_RESPONSE", "session_id": "s",
				"input": {"tool_name": "get_order", "action_id": %q, "response": %s}}`, action, order))
		}))
		approvals = append(approvals, count(func() {
			id := agent.Ask("s", "refund", order).Request.ID
			reviewer.Approve(id).Want(http.StatusSeeOther)
			agent.Claim(id, "refund", order).Want(http.StatusOK)
		}))
	}
	return RoundTrips{slices.Min(calls), slices.Min(responses), slices.Min(approvals)}
}
