//go:build soak

package soak

import (
	"bytes"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/test/dbproxy"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// resumeWithin is how soon writes must be acknowledged again.
const resumeWithin = 15 * time.Second

// replica is a server with a network of its own to the database.
type replica struct {
	*testkit.Server
	proxy        *dbproxy.Proxy
	process      *testkit.Process
	destinations string   // a file
	metrics      string   // an address
	writers      sync.Map // the links that have copied entries in
}

func (r *replica) spawn() {
	r.process = r.Spawn("--destinations", r.destinations, "--metrics-listen", r.metrics)
}

// watchWriter shows see what the database answers the ledger's writer.
func (r *replica) watchWriter(see func(dbproxy.Packet)) {
	r.proxy.Watch(func(p dbproxy.Packet) {
		if p.ToDatabase {
			return
		}
		if bytes.Contains(p.Data, []byte("COPY 1\x00")) {
			r.writers.Store(p.Link, nil)
		}
		if _, writer := r.writers.Load(p.Link); writer {
			see(p)
		}
	})
}

// fleet is two servers under load, which stream the ledger to a receiver.
type fleet struct {
	t        *testing.T
	replicas [2]*replica
	load     *load
	stopLoad func()
	stream   *receiver
	random   *rand.Rand
	suffered map[string]int
	slowest  map[string]time.Duration // until writes resumed
	fault    string                   // the present one
}

func startFleet(t *testing.T, databaseURL string) *fleet {
	f := &fleet{t: t, stream: startReceiver(t), random: rand.New(rand.NewPCG(1, 2)), suffered: map[string]int{}, slowest: map[string]time.Duration{}}
	for i := range f.replicas {
		r := &replica{proxy: dbproxy.Start(t, databaseURL), destinations: f.stream.file, metrics: testkit.FreeAddress(t)}
		if i == 0 {
			r.Server, f.load = startServer(t, r.proxy.URL)
		} else {
			r.Server = f.replicas[0].Replica(func(c *app.Config) { c.DatabaseURL = r.proxy.URL })
			f.load.urls = append(f.load.urls, r.URL)
		}
		r.spawn()
		r.Store.Close() // the test's own, which would be a third server
		f.replicas[i] = r
	}
	f.stopLoad = f.load.start()
	t.Cleanup(func() { // before the servers go, also when the test ends early
		f.eachProxy((*dbproxy.Proxy).Mend)
		f.stopLoad()
	})
	return f
}

// fault is something that goes wrong. It returns once that is over. round counts the times that it has been before.
type fault struct {
	name  string
	cause func(round int)
}

// suffer causes a fault, after which both servers must write again in time.
func (f *fleet) suffer(next fault, round int) {
	f.fault = next.name
	f.suffered[f.fault]++
	f.t.Log(f.fault)
	next.cause(round)
	f.awaitWrites(time.Now(), resumeWithin, f.replicas[:]...)
	time.Sleep(time.Duration(500+f.random.IntN(2000)) * time.Millisecond)
}

func (f *fleet) awaitWrites(since time.Time, limit time.Duration, at ...*replica) {
	for _, r := range at {
		f.slowest[f.fault] = max(f.slowest[f.fault], f.load.awaitWrite(r.URL, since, limit).Round(100*time.Millisecond))
	}
}

func (f *fleet) eachProxy(do func(*dbproxy.Proxy)) {
	for _, r := range f.replicas {
		do(r.proxy)
	}
}

// loseAnswers cuts the connection where the database confirms a commit.
func (f *fleet) loseAnswers(int) {
	var lost atomic.Int64
	for _, r := range f.replicas {
		r.watchWriter(func(p dbproxy.Packet) {
			if bytes.Contains(p.Data, []byte("COMMIT\x00")) && lost.Add(1) <= 10 {
				p.Link.Cut()
			}
		})
		defer r.proxy.Watch(nil)
	}
	testkit.Eventually(f.t, "ten commits have lost their answer", func() bool { return lost.Load() >= 10 || f.t.Failed() })
}

func (f *fleet) freeze(round int) {
	f.stallWithLock(round, func(r *replica) func() { return r.process.Freeze() })
}

func (f *fleet) dropPackets(round int) {
	f.stallWithLock(round+1, func(r *replica) func() {
		r.proxy.Drop()
		return r.proxy.Mend
	})
}

// stallWithLock stalls one server when it has just been given the ledger's lock, until the other has written without it.
func (f *fleet) stallWithLock(round int, stall func(*replica) (end func())) {
	const inTransaction = "Z\x00\x00\x00\x05T" // how PostgreSQL ends an answer there
	victim, other := f.replicas[round%2], f.replicas[1-round%2]
	stalled := make(chan func(), 1)
	once := sync.OnceFunc(func() { stalled <- stall(victim) })
	victim.watchWriter(func(p dbproxy.Packet) {
		if bytes.HasSuffix(p.Data, []byte(inTransaction)) {
			once()
		}
	})
	defer victim.proxy.Watch(nil)
	testkit.Eventually(f.t, "the server has taken the lock", func() bool { return len(stalled) > 0 })
	defer (<-stalled)()
	since := time.Now()
	other.Stranger().Get("/readyz").Want(http.StatusServiceUnavailable)
	f.awaitWrites(since, resumeWithin, other)
	time.Sleep(time.Duration(round%3) * 4 * time.Second) // at times, until its leases have passed to the other
}

// finish stops the load, and holds the database and the stream to all that was acknowledged.
func (f *fleet) finish() {
	f.stopLoad()
	f.t.Logf("faults: %v; longest until writes resumed: %v", f.suffered, f.slowest)
	s := f.replicas[0].Server
	f.load.verify(s)
	var size int64
	testkit.Check(f.t, s.SQL().QueryRow(f.t.Context(), "SELECT size FROM ledger_head").Scan(&size))
	testkit.Eventually(f.t, "the stream is complete", func() bool { return f.stream.reached(f.t) >= size })
	testkit.Eventually(f.t, "the dashboard and the alerts have followed", func() bool {
		conn, behind := s.SQL(), 0
		defer conn.Close(f.t.Context())
		testkit.Check(f.t, conn.QueryRow(f.t.Context(), "SELECT count(*) FROM cursors WHERE next_idx < $1", size).Scan(&behind))
		return behind == 0
	})
	f.t.Logf("%d entries streamed", size)
}
