//go:build soak

package soak

import (
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/test/dbproxy"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// TestFailover goes from primary to synchronous standby, again and again, for a fifth of the duration.
func TestFailover(t *testing.T) {
	primary := testkit.StartCluster(t)
	f := startFleet(t, primary.URL)
	var standby *testkit.Cluster
	leadTo := func(c *testkit.Cluster) { f.eachProxy(func(p *dbproxy.Proxy) { p.LeadTo(c.URL) }) }
	failOver := func(int) {
		primary.Crash()
		leadTo(standby) // too early, as a name may be
		time.Sleep(time.Second)
		standby.Set("synchronous_standby_names", "")
		if !standby.Holds("SELECT pg_promote()") {
			t.Fatal("the standby was not promoted")
		}
		primary, standby = standby, nil
	}
	faults := []fault{
		{"a detour to the standby", func(int) {
			leadTo(standby)
			f.eachProxy((*dbproxy.Proxy).Cut)
			time.Sleep(3 * time.Second)
			leadTo(primary)
			f.awaitWrites(time.Now(), 5*time.Second, f.replicas[:]...)
		}},
		{"failover", failOver},
		{"failover with no connection closed", func(round int) {
			f.eachProxy((*dbproxy.Proxy).Strand)
			failOver(round)
		}},
	}
	for turn, began := 0, time.Now(); (turn < len(faults) || time.Since(began) < *duration/5) && !t.Failed(); turn++ {
		if standby == nil {
			standby = startSynchronous(t, primary)
		}
		f.suffer(faults[turn%len(faults)], turn/len(faults))
	}
	f.finish()
}

// startSynchronous returns a standby that has every commit which primary has confirmed.
func startSynchronous(t *testing.T, primary *testkit.Cluster) *testkit.Cluster {
	standby := primary.Standby()
	standby.Start()
	primary.Set("synchronous_standby_names", "*")
	testkit.Eventually(t, "the standby has caught up", func() bool {
		return primary.Holds("SELECT count(*) > 0 FROM pg_stat_replication WHERE sync_state = 'sync' AND flush_lsn >= pg_current_wal_flush_lsn()")
	})
	return standby
}
