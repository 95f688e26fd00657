package e2e

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/internal/test/sinktest"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/delivery"
)

func TestStreamsCarryWhatAReceiverNeedsToVerifyTheLedger(t *testing.T) {
	s := startSending(t)
	s.agent.Ask("s-1", "refund", `{"amount": 9007199254740993}`)
	receivers := []*sinktest.Receiver{sinktest.Splunk(t), sinktest.Datadog(t), sinktest.Syslog(t), sinktest.Webhook(t)}
	var ids []string
	for _, r := range receivers {
		ids = append(ids, s.stream(string(r.Config.Kind), r.Config))
	}
	size := s.drain(ids...)
	for _, r := range receivers {
		var tree ledger.Tree
		for _, it := range r.Items(sink.TypeEntry) {
			tree.Append(ledger.LeafHash(it.Leaf))
			if it.Kind == "evidence" && (it.Body != nil || it.Omitted != "evidence") {
				t.Errorf("%s was sent evidence", r.Config.Kind)
			} else if it.Kind != "evidence" && !bytes.Contains(it.Leaf, fmt.Appendf(nil, "%x", sha256.Sum256(it.Body))) {
				t.Errorf("%s: the body of entry %d does not match its leaf", r.Config.Kind, it.Index)
			}
		}
		testkit.Eventually(t, "a checkpoint covers the entries", func() bool {
			return slices.ContainsFunc(r.Items(sink.TypeCheckpoint), func(it sinktest.Item) bool {
				c, err := ledger.ParseCheckpoint([]byte(it.Checkpoint))
				return err == nil && c.Size == size && c.Root == tree.Root()
			})
		})
	}
}

func TestStreamSurvivesARandomlyFailingReceiverAndAKilledServer(t *testing.T) {
	const entries = 100_000
	s, r := startSending(t, testkit.NoJobs), sinktest.Splunk(t)
	for range entries / 25_000 {
		s.importRecords(25_000, "s", lastYear)
	}
	id := s.stream("siem", r.Config)
	midway, killed := make(chan struct{}), make(chan struct{})
	var posts atomic.Uint64
	r.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		n := posts.Add(1)
		if n == 50 {
			close(midway)
			<-killed
		}
		switch rand.New(rand.NewPCG(7, n)).IntN(12) {
		case 0:
			w.WriteHeader(http.StatusServiceUnavailable)
			return true
		case 1:
			panic(http.ErrAbortHandler)
		}
		return false
	})

	first := s.Spawn()
	<-midway
	first.Kill()
	close(killed)
	if d := s.destination(id); d.Next == 0 || d.Lag == 0 {
		t.Fatalf("killed at entry %d with %d to go, which is not midway", d.Next, d.Lag)
	}
	s.Advance(database.LeaseTerm)
	s.Spawn()
	repeats := wantFirstDeliveriesInOrder(t, r, max(s.drain(id), entries))
	t.Logf("%d posts, %d repeats", posts.Load(), repeats)
}

func TestOnlyOneReplicaSendsAndTheOtherTakesOver(t *testing.T) {
	s, r := startSending(t), sinktest.Webhook(t)
	other := s
	other.Server = s.Replica()
	other.agent = s.agent.On(other.Server)
	id := s.stream("siem", r.Config)
	for range 10 {
		s.importRecords(50, "a", lastYear)
		other.importRecords(50, "b", lastYear)
		time.Sleep(150 * time.Millisecond) // so that both replicas ask for the lease meanwhile
	}
	s.drain(id)
	s.Stop()
	other.importRecords(50, "b", lastYear)
	other.drain(id)
	s.Restart()
	other.Stop()
	s.importRecords(50, "a", lastYear)
	if repeats := wantFirstDeliveriesInOrder(t, r, s.drain(id)); repeats > 0 {
		t.Errorf("%d entries were sent twice", repeats)
	}
}

func TestStreamGetsAWriteThatCommitsLate(t *testing.T) {
	s, r := startSending(t), sinktest.Webhook(t)
	id, onReplica := s.stream("siem", r.Config), s
	onReplica.agent = s.agent.On(s.Replica())
	s.drain(id)

	// The trigger holds the first writer between writing its entry and committing.
	conn := s.SQL()
	_, err := conn.Exec(t.Context(), `
		CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(1.5); RETURN NULL; END';
		CREATE TRIGGER linger AFTER INSERT ON entries FOR EACH ROW WHEN (NEW.session_id = 'late') EXECUTE FUNCTION linger()`)
	testkit.Check(t, err)
	late := make(chan struct{})
	go func() {
		defer close(late)
		s.importRecords(1, "late", lastYear)
	}()
	testkit.Eventually(t, "the late writer has begun", func() (begun bool) {
		testkit.Check(t, conn.QueryRow(t.Context(),
			"SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep' UNION SELECT FROM entries WHERE session_id = 'late')").Scan(&begun))
		return begun
	})
	onReplica.importRecords(1, "prompt", lastYear)
	<-late
	wantFirstDeliveriesInOrder(t, r, s.drain(id))
}

func TestSilentDestinationsHoldUpNothing(t *testing.T) {
	s, r := startSending(t), sinktest.Webhook(t)
	var waiting atomic.Int32
	const silent = 12 // more than a server has database connections to spare
	for i := range silent {
		hangs := sinktest.Splunk(t)
		hangs.Intercept(func(_ http.ResponseWriter, req *http.Request) bool {
			waiting.Add(1)
			<-req.Context().Done()
			return true
		})
		s.stream(fmt.Sprint("silent-", i), hangs.Config)
	}
	s.stream("silent-syslog", sink.Config{Kind: sink.Syslog, URL: sinktest.Silent(t)})
	testkit.Eventually(t, "all are being waited for", func() bool { return waiting.Load() >= silent })

	id := s.stream("siem", r.Config)
	s.SignIn("reviewer").Approve(s.agent.Ask("s-1", "refund", `{}`).Request.ID).Want(http.StatusSeeOther)
	wantFirstDeliveriesInOrder(t, r, s.drain(id))
	all, err := s.Store.Delivery.Destinations(t.Context(), delivery.ForStream)
	if err != nil || slices.ContainsFunc(all, func(d delivery.Destination) bool { return d.LastError != "" }) {
		t.Errorf("the rest carried on only once a silent one had timed out: %v", err)
	}
}
