//go:build bench

package bench

import (
	"fmt"
	"time"

	"github.com/countersign-desk/countersign/internal/retention"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func init() {
	pages = append(pages, func(l *large) []page {
		for i := range 3 {
			l.agent.For(l.b).Gate(fmt.Sprintf(`{"session_id":"held-%d","requested_by":"held","input":{"tool_name":"get_order","arguments":{"customer_id":"held"}}}`, i))
		}
		return []page{
			{name: "Dashboard", as: "compliance", path: "/compliance"},
			{name: "Dashboard, all time", as: "compliance", path: "/compliance?window=all"},
			{name: "Oversight", as: "compliance", path: "/compliance/oversight"},
			{name: "Legal holds", as: "compliance", path: "/compliance/holds"},
			{name: "Retention", as: "admin", path: "/admin/retention"},
			{name: "What shorter retention would remove", as: "admin", path: "/admin/retention", form: "entry_days=1&lineage_days=1&session_days=1"},
			holdPreview("a session", "sessions=sess_1_40", 0),
			holdPreview("a record id in three sessions", "records=held", 0),
			holdPreview("a user of three sessions", "users=held", 0),
			holdPreview("most of the ledger", "agents=agent_0", 0),
			holdPreview("a quarter of the ledger", "agents=agent_1", 0),
			holdPreview("every request", "agents=bench", 0),
			// The whole ledger has several times as many sessions with these names, so there is more to count.
			holdPreview("a recurring record id", "records=cust_7", 100*time.Millisecond),
			holdPreview("a recurring user", "users=user_7919", 100*time.Millisecond),
		}
	})
	largeJobs = append(largeJobs, largeJob{name: "purge", order: 100, run: timePurge})
}

func holdPreview(of, names string, limit time.Duration) page {
	return page{name: "What a hold on " + of + " covers", as: "compliance", path: "/compliance/holds", form: "matter=Bench&preview=yes&" + names, limit: limit}
}

// timePurge compares the gate's rate while a million entries are purged, under two holds, with its rate before.
func timePurge(l *large) {
	ctx, conn, goal := l.b.Context(), l.SQL(), int64(scaled(1_000_000))
	officer := l.SignIn("compliance")
	post(officer, "/compliance/holds", "matter", "A", "records", "cust_7")
	post(officer, "/compliance/holds", "matter", "B", "users", "user_7919")
	_, err := conn.Exec(ctx, "UPDATE ledger_check SET due_at = 'infinity'; UPDATE switches SET purges_stopped = true")
	testkit.Check(l.b, err)
	l.Advance(366 * retention.Day)
	l.settle() // the pending requests expire
	loads := l.gateClients(32)
	l.times(loads, 1000)
	usual := l.rate(loads)

	// A server purges when it starts.
	_, err = conn.Exec(ctx, "UPDATE switches SET purges_stopped = false")
	testkit.Check(l.b, err)
	if l.process == nil {
		l.Restart()
	} else {
		l.process.Kill()
		l.process = l.Spawn()
	}
	removed := func() int64 {
		state, err := l.Store.Purge.Retention(ctx)
		testkit.Check(l.b, err)
		return state.Removed
	}
	testkit.Eventually(l.b, "the purge has begun", func() bool { return removed() > 0 })

	loads = l.gateClients(32)
	start, first := time.Now(), removed()
	var sum, turns float64
	for ; removed()-first < goal; turns++ {
		sum += l.rate(loads)
	}
	purged := removed() - first
	rateAtLeast(fmt.Sprintf("Allowed gate calls while %d entries are purged", purged), sum/turns, usual, "the usual", 0.5)
	note("Purging meanwhile", "%.0f/s", float64(purged)/time.Since(start).Seconds())
}
