//go:build bench

package bench

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// rig is the real program on a new database, under benchPolicy.
type rig struct {
	*testkit.Server
	b       *testing.B
	process *testkit.Process // nil with -in-process
	agent   *testkit.Caller  // with every scope
	feeds   atomic.Uint64    // how many generators have been handed out

	profiler string // where the server gives out its profiles, with -profile
}

func newRig(b *testing.B, options ...testkit.Option) *rig {
	r := &rig{Server: testkit.Start(b, options...), b: b}
	r.Publish(benchPolicy())
	r.agent = r.Agent("bench", identity.ScopeGate, identity.ScopeIngest, identity.ScopeRead)
	if !*inProcess {
		r.profiler = testkit.FreeAddress(b)
		b.Setenv("BENCH_PROFILER", r.profiler)
		r.process = r.Spawn()
	}
	var durable bool
	testkit.Check(b, r.SQL().QueryRow(b.Context(),
		"SELECT current_setting('fsync') = 'on' AND current_setting('synchronous_commit') = 'on'").Scan(&durable))
	if !durable {
		b.Fatal("the database is not durable")
	}
	return r
}

// newReleasedRig is the last release on a database of its own. It has no Store.
func newReleasedRig(b *testing.B, policy string, options ...testkit.Option) *rig {
	r := &rig{Server: testkit.Released(b, options...), b: b}
	r.process = r.Spawn("--policy", writeFile(b, "policy.yaml", policy))
	made := r.Exec("keys", "create", "--agent", "bench", "--owner", "maker@example.com")
	if made.Status != 0 {
		b.Fatal(made.Stderr)
	}
	r.agent = r.WithKey(strings.TrimSpace(made.Stdout))
	return r
}

func writeFile(b *testing.B, name, content string) (path string) {
	path = filepath.Join(b.TempDir(), name)
	testkit.Check(b, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// leaveToServer closes the rig's own store, which takes turns on the ledger's lock as a second server would.
func (r *rig) leaveToServer() {
	if r.process != nil && r.Store != nil {
		r.Store.Close()
	}
}

// connection is one client's own keep-alive connection. The load shares its cores
// with the server, and net/http's client would take as much of them as the server does.
type connection struct {
	net.Conn // dialled at the first call, because the server drops a connection that says nothing at first
	host     string
	reader   *bufio.Reader
	head     string
	request  []byte
	answer   bytes.Buffer
}

func (r *rig) connect(as *testkit.Caller) *connection { return connectTo(r.b, r.URL, as) }

// connectTo presents as's key or cookies, and with nil nothing.
func connectTo(b *testing.B, baseURL string, as *testkit.Caller) *connection {
	address, err := url.Parse(baseURL)
	testkit.Check(b, err)
	head := "Host: " + address.Host + "\r\n"
	switch {
	case as == nil:
		head += "Content-Type: application/json\r\n"
	case as.Key != "":
		head += "Authorization: Bearer " + as.Key + "\r\nContent-Type: application/json\r\n"
	default:
		var cookies []string
		for _, cookie := range as.HTTP.Jar.Cookies(address) {
			cookies = append(cookies, cookie.String())
		}
		head += "Cookie: " + strings.Join(cookies, "; ") + "\r\nContent-Type: application/x-www-form-urlencoded\r\n"
	}
	c := &connection{host: address.Host, head: head}
	b.Cleanup(c.hangUp)
	return c
}

func (c *connection) dial() (err error) {
	if c.Conn == nil {
		c.Conn, err = net.Dial("tcp", c.host)
		c.reader = bufio.NewReader(c.Conn)
	}
	return err
}

func (c *connection) hangUp() {
	if c.Conn != nil {
		_ = c.Close()
		c.Conn = nil
	}
}

// call returns the body of an answer with the status want. It is good until the next call.
func (c *connection) call(method, path string, body []byte, want int) ([]byte, error) {
	if err := c.send(method, path, body); err != nil {
		return nil, err
	}
	return c.receive(want)
}

func (c *connection) send(method, path string, body []byte) error {
	if err := c.dial(); err != nil {
		return err
	}
	c.request = fmt.Appendf(c.request[:0], "%s %s HTTP/1.1\r\n%sContent-Length: %d\r\n\r\n%s", method, path, c.head, len(body), body)
	_, err := c.Write(c.request)
	return err
}

func (c *connection) receive(want int) ([]byte, error) {
	response, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	c.answer.Reset()
	if _, err = c.answer.ReadFrom(response.Body); err == nil && response.StatusCode != want {
		err = fmt.Errorf("%.60q answered %d: %.300s", c.request, response.StatusCode, c.answer.Bytes())
	}
	return c.answer.Bytes(), err
}

// load is what one client does over and over. It returns how many things it did.
type load func() (int, error)

// operations counts all that loads have done.
var operations atomic.Int64

// run has the loads go on side by side while more says so, and returns how many things they did.
func (r *rig) run(loads []load, more func() bool) int {
	var group errgroup.Group
	var done atomic.Int64
	for _, once := range loads {
		group.Go(func() error {
			for more() {
				n, err := once()
				if err != nil {
					return err
				}
				done.Add(int64(n))
			}
			return nil
		})
	}
	testkit.Check(r.b, group.Wait())
	operations.Add(done.Load())
	return int(done.Load())
}

// rate returns how many things the loads do in a second.
func (r *rig) rate(loads []load) float64 {
	start := time.Now()
	done := r.run(loads, func() bool { return time.Since(start) < *runTime })
	return float64(done) / time.Since(start).Seconds()
}

// times has the loads run n times between them.
func (r *rig) times(loads []load, n int) {
	var begun atomic.Int64
	r.run(loads, func() bool { return begun.Add(1) <= int64(n) })
}

// clients makes n loads, each with a connection and a generator of its own.
func (r *rig) clients(n int, once func(*connection, *generator) (int, error)) []load {
	loads := make([]load, n)
	for i := range loads {
		c, g := r.connect(r.agent), newGenerator(r.feeds.Add(1))
		loads[i] = func() (int, error) { return once(c, g) }
	}
	return loads
}

// recordClients post batches of size records.
func (r *rig) recordClients(n, size int) []load {
	return r.clients(n, func(c *connection, g *generator) (int, error) {
		_, err := c.call(http.MethodPost, "/v1/records", g.records(size), http.StatusOK)
		return size, err
	})
}

// gateClients make calls that are allowed.
func (r *rig) gateClients(n int) []load {
	return r.clients(n, func(c *connection, g *generator) (int, error) {
		_, err := c.allowed(g.allowedCall())
		return 1, err
	})
}

var allowedAnswer = []byte(`"decision":"ALLOW"`)

// allowed puts a call to the gate, and returns the answer if that allows it.
func (c *connection) allowed(call []byte) ([]byte, error) {
	answer, err := c.call(http.MethodPost, "/v1/gate", call, http.StatusOK)
	if err == nil && !bytes.Contains(answer, allowedAnswer) {
		err = fmt.Errorf("not allowed: %.500s", answer)
	}
	return answer, err
}

// settle waits until the search index and the other followers have nothing left to do,
// which shows in their no longer writing. It returns when they last did.
func (r *rig) settle() time.Time {
	const quiet = 1500 * time.Millisecond
	conn := r.SQL()
	defer conn.Close(r.b.Context())
	var last, now string
	busy := time.Now()
	for first := true; time.Since(busy) < quiet; first = false {
		testkit.Check(r.b, conn.QueryRow(r.b.Context(),
			`SELECT concat((SELECT sum(next_idx) FROM cursors), ' ', (SELECT sum(start + span) FROM search_runs))`).Scan(&now))
		if now != last && !first {
			busy = time.Now()
		}
		last = now
		time.Sleep(20 * time.Millisecond)
	}
	return busy
}
