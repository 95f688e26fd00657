//go:build bench

package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/test/dbproxy"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

const awayWords = "; the database 1 ms away"

// away puts a millisecond between a server and its database.
func away(b *testing.B) testkit.Option {
	return func(config *app.Config) {
		proxy := dbproxy.Start(b, config.DatabaseURL)
		proxy.Delay(time.Millisecond)
		config.DatabaseURL = proxy.URL
	}
}

func BenchmarkAway(b *testing.B) {
	b.Run("gate", func(b *testing.B) {
		r, near := newRig(b, away(b)), newRig(b)
		conn, trips := r.SQL(), make([]time.Duration, 100)
		for i := range trips {
			start := time.Now()
			testkit.Check(b, conn.Ping(b.Context()))
			trips[i] = time.Since(start)
		}
		note("A round trip to that database, median", "%s", short(quantile(trips, 0.5)))
		compare(allowedWork+awayWords, r.side(r.gateClients(32)), near.side(near.gateClients(32)).called("next door"))
	})
	b.Run("approvals", func(b *testing.B) {
		r := newRig(b, away(b))
		compare(approvalWork+awayWords, r.side(r.approvalClients(32)), r.dbos(32, away(b)))
	})
	b.Run("airline", func(b *testing.B) { comparePairs(b, airlineReads(b), awayWords, 0, away(b)) })
	b.Run("source", func(b *testing.B) { comparePairs(b, sourceReads(b, 20_000), awayWords, 0, away(b)) })
}

// benchmarkReplicas gives the lone server a database of its own, since even an idle replica would take turns with it.
func benchmarkReplicas(b *testing.B) {
	const clients = 256
	lone, first := newRig(b, away(b)), newRig(b, away(b))
	second := &rig{Server: first.Replica(), b: b, agent: first.agent}
	second.process = second.Spawn()
	second.leaveToServer()
	second.feeds.Store(clients) // sessions of its own
	compare("Allowed gate calls, two replicas, 256 clients"+awayWords,
		first.side(append(first.gateClients(clients/2), second.gateClients(clients/2)...)),
		lone.side(lone.gateClients(clients)).called("one").atLeast(0.9))
}

func benchmarkRoundTrips(b *testing.B) {
	report := func(work string, trips, most int64) {
		add(figure{work: "Database round trips, " + work, measured: fmt.Sprint(trips), target: fmt.Sprint("≤ ", most), missed: trips > most})
	}
	trips := testkit.CountRoundTrips(b)
	report("an allowed call", trips.Call, 2)
	report("its response", trips.Response, 2)
	report("ask, open the page, approve, claim", trips.Approval, 10)
}
