//go:build soak

package soak

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// load is agents and a reviewer who retry as the docs say, and remember what they were told.
type load struct {
	t        *testing.T
	urls     []string
	key      string
	reviewer *http.Client

	acknowledged sync.Map // what must be in the entry, by index
	records      atomic.Int64
	calls        atomic.Int64
	claims       atomic.Int64
	retries      atomic.Int64
}

// send repeats a call, at any replica, until one gives an answer that is not "try again".
func (l *load) send(client *http.Client, method, path string, body []byte, headers ...string) (int, []byte) {
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		request, _ := http.NewRequest(method, l.urls[mathrand.IntN(len(l.urls))]+path, bytes.NewReader(body))
		for i := 0; i < len(headers); i += 2 {
			request.Header.Set(headers[i], headers[i+1])
		}
		if response, err := client.Do(request); err == nil {
			answer, err := io.ReadAll(response.Body)
			_ = response.Body.Close()
			if err == nil && response.StatusCode != http.StatusServiceUnavailable {
				return response.StatusCode, answer
			}
		}
		l.retries.Add(1)
	}
	return 0, []byte("no server answered for two minutes")
}

var agentClient = &http.Client{Timeout: 45 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: 32}}

func (l *load) asAgent(method, path, body string) (int, []byte) {
	return l.send(agentClient, method, path, []byte(body), "Authorization", "Bearer "+l.key, "Idempotency-Key", rand.Text())
}

func (l *load) must(method, path, body string) []byte {
	status, answer := l.asAgent(method, path, body)
	if status != http.StatusOK {
		l.t.Errorf("%s %s: %d %s", method, path, status, answer)
	}
	return answer
}

// newMarker is text to find a write by. Without the prefix, one in 200,000 begins like an AWS key and is masked.
func newMarker() string { return "m" + rand.Text() }

func (l *load) ingest(int) {
	var batch bytes.Buffer
	marker, size := newMarker(), 1+mathrand.IntN(10)
	for range size {
		fmt.Fprintf(&batch, `{"timestamp":"2026-01-01T00:00:00Z","hook_type":"PRE_OUTPUT","session_id":"log","decision":"ALLOW","reason":%q}`+"\n", marker)
	}
	l.acknowledge(l.must(http.MethodPost, "/v1/records", batch.String()), "last_index", marker)
	l.records.Add(int64(size))
}

// ingestByID relies on the records' ids, in a burst at one server.
func (l *load) ingestByID(int) {
	steady := &load{urls: l.urls[:1]}
	for range 20 {
		record := fmt.Appendf(nil, `{"id":%q,"timestamp":"2026-01-01T00:00:00Z","hook_type":"PRE_OUTPUT","session_id":"log","decision":"ALLOW","reason":"r"}`, rand.Text())
		if status, answer := steady.send(agentClient, http.MethodPost, "/v1/records", record, "Authorization", "Bearer "+l.key); status != http.StatusOK {
			l.t.Errorf("a record with an id: %d %s", status, answer)
		}
		l.records.Add(1)
	}
	l.retries.Add(steady.retries.Load())
}

func (l *load) acknowledge(answer []byte, field, marker string) {
	if _, twice := l.acknowledged.LoadOrStore(string(canon.Member(answer, field)), marker); twice {
		l.t.Errorf("two writes were given the index of %s", answer)
	}
}

func (l *load) ask(n int, tool string) (answer []byte, input string) {
	marker := newMarker()
	input = string(testkit.ToolInput(tool, fmt.Sprintf(`{"order": %q}`, marker)))
	answer = l.must(http.MethodPost, "/v1/gate", fmt.Sprintf(`{"session_id": "%s-%d", "input": %s}`, tool, n/10, input))
	l.acknowledge(answer, "index", marker)
	l.calls.Add(1)
	return answer, input
}

// awaitWrite fails unless the server at url acknowledges a write within limit of since. It returns how long that took.
func (l *load) awaitWrite(url string, since time.Time, limit time.Duration) time.Duration {
	one, marker := &load{urls: []string{url}}, newMarker()
	call := fmt.Appendf(nil, `{"session_id": "probe", "input": %s}`, testkit.ToolInput("read", fmt.Sprintf(`{"order": %q}`, marker)))
	status, answer := one.send(agentClient, http.MethodPost, "/v1/gate", call, "Authorization", "Bearer "+l.key, "Idempotency-Key", marker)
	took := time.Since(since)
	if status != http.StatusOK || took > limit {
		l.t.Fatalf("after %s, of at most %s: %d %s", took, limit, status, answer)
	}
	l.acknowledge(answer, "index", marker)
	l.calls.Add(1)
	return took
}

func (l *load) read(n int) { l.ask(n, "read") }

func (l *load) abandon(n int) { l.ask(n, "hurried") }

// approve has three copies of an agent race for one approval.
func (l *load) approve(n int) {
	answer, input := l.ask(n, "refund")
	path := "/requests/" + canon.Text(canon.Member(answer, "request", "id"))
	var agents sync.WaitGroup
	var won atomic.Int64
	for range 3 {
		agents.Go(func() {
			for status := "pending"; status == "pending"; {
				status = canon.Text(canon.Member(l.must(http.MethodGet, "/v1"+path+"?wait=20", ""), "status"))
			}
			switch status, claim := l.asAgent(http.MethodPost, "/v1"+path+"/claim", `{"input": `+input+`}`); {
			case status == http.StatusOK:
				won.Add(1)
			case canon.Text(canon.Member(claim, "code")) != "already_claimed":
				l.t.Errorf("claim %s: %d %s", path, status, claim)
			}
		})
	}
	form := url.Values{"action": {"approve"}, "confirm": {"yes"}, "evidence_digest": {canon.Digest(l.must(http.MethodGet, "/v1"+path+"/evidence", ""))}}
	status, page := l.send(l.reviewer, http.MethodPost, path+"/decision", []byte(form.Encode()), "Content-Type", "application/x-www-form-urlencoded")
	if status != http.StatusSeeOther {
		l.t.Errorf("approve %s: %d %.300s", path, status, page)
	}
	if agents.Wait(); won.Load() != 1 {
		l.t.Errorf("%s was claimed %d times", path, won.Load())
	}
	l.claims.Add(1)
}

// start runs the load, at a pace that leaves the machine room for the faults, until stop is called.
func (l *load) start() (stop func()) {
	var workers sync.WaitGroup
	var stopping atomic.Bool
	var turn atomic.Int64
	for _, work := range []func(int){l.ingest, l.ingest, l.ingestByID, l.read, l.read, l.read, l.read, l.approve, l.approve, l.abandon} {
		workers.Go(func() {
			for !stopping.Load() && !l.t.Failed() {
				work(int(turn.Add(1)))
				time.Sleep(40 * time.Millisecond)
			}
		})
	}
	return func() {
		stopping.Store(true)
		workers.Wait()
	}
}

// verify holds the database to all that the load was told.
func (l *load) verify(s *testkit.Server) {
	t, conn := l.t, s.SQL()
	count := func(sql string) (n int64) {
		testkit.Check(t, conn.QueryRow(t.Context(), sql).Scan(&n))
		return n
	}
	testkit.Eventually(t, "every request has ended", func() bool { return count("SELECT count(*) FROM requests WHERE status = 'pending'") == 0 })
	for sql, want := range map[string]int64{
		"SELECT count(*) FROM entries WHERE kind = 'audit' AND source_type = 'ingest'":                                         l.records.Load(),
		"SELECT count(*) FROM entries WHERE kind = 'audit' AND source_type = 'gate'":                                           l.calls.Load(),
		"SELECT count(*) FROM entries WHERE kind = 'claim'":                                                                    l.claims.Load(),
		"SELECT count(*) FROM entries WHERE kind = 'ballot'":                                                                   l.claims.Load(),
		"SELECT count(*) - count(DISTINCT request_id) FROM entries WHERE kind = 'claim'":                                       0,
		"SELECT count(*) FROM (SELECT recorded_at < lag(recorded_at) OVER (ORDER BY idx) AS back FROM entries) e WHERE back":   0,
		"SELECT sum(pending) FROM agents":                                                                                      0,
		"SELECT count(*) FROM requests r WHERE 1 <> (SELECT count(*) FROM entries WHERE kind = 'event' AND request_id = r.id)": 0,
	} {
		if got := count(sql); got != want {
			t.Errorf("%s gives %d, want %d", sql, got, want)
		}
	}
	wrong := 0
	l.acknowledged.Range(func(index, marker any) bool {
		var body []byte
		testkit.Check(t, conn.QueryRow(t.Context(), fmt.Sprintf("SELECT (SELECT body FROM entries WHERE idx = %s)", index)).Scan(&body))
		if !bytes.Contains(body, []byte(marker.(string))) {
			elsewhere := count(fmt.Sprintf("SELECT coalesce(max(idx), -1) FROM entries WHERE kind = 'audit' AND position('%s' IN body) > 0", marker))
			t.Errorf("%s was acknowledged as entry %s, and is last in %d. That entry is %s", marker, index, elsewhere, body)
			wrong++
		}
		return wrong < 10
	})
	if result := s.Exec("ledger", "check"); result.Status != 0 {
		t.Errorf("%+v", result)
	}
	t.Logf("%d records, %d gate calls, %d approvals claimed, %d retries", l.records.Load(), l.calls.Load(), l.claims.Load(), l.retries.Load())
}
