//go:build bench

package bench

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

const costlyRule = `  - {id: costly, when: 'tool == "get_pairs" && args.items.exists(a, args.items.exists(b, a + b < 0.0))', effect: block}` + "\n"

// benchmarkFairness times a quiet agent and a reviewer alone and beside each flood, by turns. A refusal of either fails it.
func benchmarkFairness(b *testing.B) {
	r := newRig(b)
	r.Publish(benchPolicy() + costlyRule)
	quiet := newQuietPair(r)
	r.leaveToServer()

	b.Run("uploads", func(b *testing.B) {
		quiet.beside(b, "16 stalled uploads", func() func() { return r.stallUploads(16) })
	})
	b.Run("responses", func(b *testing.B) {
		loads := r.pairClients(256, sourceReads(b, 50_000))
		quiet.beside(b, "50 kB responses from 256 clients", func() func() { return flood(b, loads) })
	})
	b.Run("conditions", func(b *testing.B) {
		call, took := r.costlyCall(50 * time.Millisecond)
		loads := r.clients(64, func(c *connection, _ *generator) (int, error) {
			_, err := c.allowed(call)
			return 1, err
		})
		quiet.beside(b, "a condition of "+short(took)+" from 64 clients", func() func() { return flood(b, loads) })
	})
}

// flood runs loads until stop is called. They may be refused as too many, and then go on.
func flood(b *testing.B, loads []load) (stop func()) {
	var group errgroup.Group
	var stopping atomic.Bool
	for _, once := range loads {
		group.Go(func() error {
			for !stopping.Load() {
				if _, err := once(); err != nil && !strings.Contains(err.Error(), `"overloaded"`) {
					return err
				}
			}
			return nil
		})
	}
	return func() {
		stopping.Store(true)
		testkit.Check(b, group.Wait())
	}
}

// stallUploads announces n bodies of middle size and n of the largest, and sends none.
func (r *rig) stallUploads(n int) (stop func()) {
	var stalled []*connection
	for _, size := range slices.Repeat([]int{1 << 20, audit.MaxRecordBytes}, n) {
		c := r.connect(r.agent)
		testkit.Check(r.b, c.dial())
		_, err := fmt.Fprintf(c, "POST /v1/gate HTTP/1.1\r\n%sContent-Length: %d\r\n\r\n{", c.head, size)
		testkit.Check(r.b, err)
		stalled = append(stalled, c)
	}
	return func() {
		for _, c := range stalled {
			c.hangUp()
		}
	}
}

// costlyCall finds a call that costlyRule takes about so long over, or as near as the limit on a condition's cost allows.
func (r *rig) costlyCall(want time.Duration) (call []byte, took time.Duration) {
	c := r.connect(r.agent)
	for items := 50; took < want; items += items / 10 {
		longer := fmt.Appendf(nil, `{"session_id": "costly", "input": {"tool_name": "get_pairs", "arguments": {"items": [%s1]}}}`, strings.Repeat("1,", items))
		var times []time.Duration
		for range 3 {
			start := time.Now()
			if _, err := c.allowed(longer); err != nil && call != nil {
				return call, took
			} else if err != nil {
				r.b.Fatal(err)
			}
			times = append(times, time.Since(start))
		}
		call, took = longer, slices.Min(times)
	}
	return call, took
}

// quietPair is an agent with a key of its own and a reviewer, who do one thing at a time.
type quietPair struct {
	agent, reviewer *connection
	g               *generator
	code            sourceCode
}

func newQuietPair(r *rig) *quietPair {
	return &quietPair{r.connect(r.Agent("quiet")), r.connect(r.SignIn("reviewer")), newGenerator(r.feeds.Add(1)), readSourceCode(r.b)}
}

var quietWork = [...]string{"a quiet agent's call", "its response of 100 kB", "a reviewer's page and decision"}

type quietTimes [len(quietWork)][]time.Duration

// work adds to times for the length of a turn.
func (q *quietPair) work(b *testing.B, times *quietTimes) {
	timed := func(which int, do func() error) {
		time.Sleep(2 * time.Millisecond)
		start := time.Now()
		testkit.Check(b, do())
		times[which] = append(times[which], time.Since(start))
	}
	for start := time.Now(); time.Since(start) < *runTime; {
		var answer []byte
		p, session := pair{"get_file", []byte(`"input": {"tool_name": "get_file", "arguments": {}}`), q.code.excerpt(q.g, 100_000)}, q.g.session()
		timed(0, func() (err error) { answer, err = q.agent.allowed(p.asked(q.g, session)); return err })
		timed(1, func() (err error) { _, err = q.agent.allowed(p.reported(q.g, session, answer)); return err })
		call, _ := q.g.refund()
		id, err := ask(q.agent, call)
		testkit.Check(b, err)
		timed(2, func() error { return approve(q.reviewer, id) })
	}
}

func (q *quietPair) beside(b *testing.B, what string, begin func() (stop func())) {
	var alone, beside quietTimes
	q.work(b, &quietTimes{})
	for range min(*turns, 3) {
		awaitQuiet()
		q.work(b, &alone)
		func() {
			defer begin()()
			time.Sleep(100 * time.Millisecond) // the flood has arrived
			q.work(b, &beside)
		}()
	}
	for i, work := range quietWork {
		usual, slowed := quantile(alone[i], 0.95), quantile(beside[i], 0.95)
		ratio := slowed.Seconds() / usual.Seconds()
		add(figure{"Beside " + what + ": " + work + ", p95", short(slowed), fmt.Sprintf("%.1f × alone (%s)", ratio, short(usual)), "≤ 10 ×", ratio > 10})
	}
}
