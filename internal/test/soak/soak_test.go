//go:build soak

package soak

import (
	"flag"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/localpg"
	"github.com/countersign-desk/countersign/internal/test/dbproxy"
	"github.com/countersign-desk/countersign/internal/test/testdb"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

var duration = flag.Duration("duration", 10*time.Minute, "how long the faults go on")

const soakPolicy = `rules:
  - {id: reads, when: 'tool == "read"', effect: allow}
  - {id: hurried, when: 'tool == "hurried"', effect: require_approval, expires_in: 2s}
`

// startDatabase runs a durable PostgreSQL in dir, which restarts when it dies.
func startDatabase(t *testing.T, dir string) (url string) {
	database, err := localpg.Start(t.Context(), dir)
	testkit.Check(t, err)
	t.Cleanup(func() { testkit.Check(t, database.Stop()) })
	return database.URL
}

func startServer(t *testing.T, databaseURL string, options ...testkit.Option) (*testkit.Server, *load) {
	s := testkit.Start(t, append(options, func(c *app.Config) { c.DatabaseURL = databaseURL })...)
	s.Publish(soakPolicy)
	key := s.Agent("soak", identity.ScopeGate, identity.ScopeIngest).Key
	return s, &load{t: t, urls: []string{s.URL}, key: key, reviewer: s.SignIn("reviewer").HTTP}
}

func awaitReady(t *testing.T, s *testkit.Server) {
	testkit.Eventually(t, "the server is ready", func() bool { return s.Stranger().Get("/readyz").Status == http.StatusOK })
}

func TestSoak(t *testing.T) {
	dir := t.TempDir()
	databaseURL := startDatabase(t, dir)
	f := startFleet(t, databaseURL)
	var progress float64
	kill := func(round int) {
		victim := f.replicas[1]
		if progress < 0.2 { // after that, the first one lives on to show any leak
			victim = f.replicas[round%2]
		}
		victim.process.Kill()
		victim.spawn()
	}
	faults := []fault{
		{"lost answers", f.loseAnswers},
		{"kill", kill},
		{"freeze", f.freeze},
		{"clock forward", func(int) { testdb.Advance(t, databaseURL, time.Minute) }},
		{"cut", func(int) { f.eachProxy((*dbproxy.Proxy).Cut) }},
		{"crash", func(round int) { crashDatabase(t, dir, []syscall.Signal{syscall.SIGQUIT, syscall.SIGKILL}[round%2]) }},
		{"dropped packets", f.dropPackets},
		{"clock back", func(int) { testdb.Advance(t, databaseURL, -time.Minute) }},
		{"kill", kill},
	}

	var early, late usage
	for turn, began := 0, time.Now(); progress < 1 && !t.Failed(); turn++ {
		f.suffer(faults[turn%len(faults)], turn/len(faults))
		// However short the run, it has every fault.
		progress = min(time.Since(began).Seconds()/duration.Seconds(), float64(turn+1)/float64(len(faults)))
		if progress >= 0.6 {
			late.sample(f.replicas[0])
		} else if progress >= 0.25 {
			early.sample(f.replicas[0])
		}
	}
	f.finish()
	t.Logf("least use early %+v, late %+v", early, late)
	if early.goroutines == 0 || late.goroutines > early.goroutines+25 || late.heapMB > 1.5*early.heapMB+10 {
		t.Error("memory or goroutines are not flat")
	}
}

// crashDatabase ends PostgreSQL with no shutdown checkpoint, and waits until its socket is dead.
func crashDatabase(t *testing.T, dir string, signal syscall.Signal) {
	file, err := os.ReadFile(filepath.Join(dir, "postgres", "postmaster.pid"))
	testkit.Check(t, err)
	pid, err := strconv.Atoi(strings.SplitN(string(file), "\n", 2)[0])
	testkit.Check(t, err)
	testkit.Check(t, syscall.Kill(pid, signal))
	testkit.Eventually(t, "PostgreSQL has been started again", func() bool {
		now, _ := os.ReadFile(filepath.Join(dir, "postgres", "postmaster.pid"))
		return !strings.HasPrefix(string(now), fmt.Sprintln(pid)) && strings.Contains(string(now), "ready")
	})
}

// usage is the least that a server has been seen to use. A leak raises the floor; load only the peaks.
type usage struct{ goroutines, heapMB float64 }

func (u *usage) sample(r *replica) {
	scraped := r.Stranger().Get("http://" + r.metrics + "/metrics").Want(http.StatusOK).Body
	least := func(have *float64, name string, unit float64) {
		value, _ := strconv.ParseFloat(string(regexp.MustCompile(`\n` + name + ` (.*)`).FindSubmatch(scraped)[1]), 64)
		if value = math.Round(value / unit); *have == 0 || value < *have {
			*have = value
		}
	}
	least(&u.goroutines, "go_goroutines", 1)
	least(&u.heapMB, "go_memstats_heap_alloc_bytes", 1e6)
}

// receiver stands in for Splunk.
type receiver struct {
	file string
	mu   sync.Mutex
	next int64 // every entry before it has arrived
	gap  bool
}

func startReceiver(t *testing.T) *receiver {
	r := &receiver{file: filepath.Join(t.TempDir(), "destinations.yaml")}
	index := regexp.MustCompile(`"type":"[\w.]+","index":(\d+)`)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, match := range index.FindAllSubmatch(body, -1) {
			n, _ := strconv.ParseInt(string(match[1]), 10, 64)
			r.gap, r.next = r.gap || n > r.next && r.next > 0, max(r.next, n+1)
		}
		_, _ = io.WriteString(w, `{"text":"Success","code":0}`)
	}))
	t.Cleanup(server.Close)
	t.Setenv("SOAK_TOKEN", "token")
	testkit.Check(t, os.WriteFile(r.file, fmt.Appendf(nil, "[{name: siem, kind: splunk, url: %q, secret_env: SOAK_TOKEN}]", server.URL), 0o600))
	return r
}

func (r *receiver) reached(t *testing.T) int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.gap {
		t.Fatal("the stream skipped an entry")
	}
	return r.next
}
