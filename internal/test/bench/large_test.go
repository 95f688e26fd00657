//go:build bench

package bench

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// large is the ledger that pages and long jobs are measured on. Its imported records come
// from the generators with the seeds 1 to 4.
type large struct {
	*rig
	size    int      // tenth or whole
	pending []string // requests' ids
}

const tenth, whole = 0, 1

// page is something that changes nothing.
type page struct {
	name   string
	as     string // an account, or "" for the API key
	path   string
	form   string // posted, if there is one
	status int    // unless it is 200
	// limit replaces the usual target, for work that must grow with the ledger.
	limit time.Duration
}

// pages each list what to time. They are asked about each of the two ledgers.
var pages []func(*large) []page

// largeJob is measured once, on the whole ledger. Jobs run by their order, lowest first.
type largeJob struct {
	name  string
	order int // one that changes the ledger comes late
	run   func(*large)
}

var largeJobs []largeJob

// newLarge loads a ledger in stages of so many tenths of the whole size.
func newLarge(b *testing.B, size int, stages ...int) *large {
	l := &large{rig: newRig(b), size: size}
	feeds := l.recordClients(4, 500)
	for _, tenths := range stages {
		l.times(l.approvalClients(8), scaled(1000)*tenths)
		l.times(l.gateClients(32), scaled(10_000)*tenths)
		start := time.Now()
		l.times(feeds, *records/10*tenths/500)
		took := l.settle().Sub(start)
		l.pending = append(l.pending, l.openRequests(scaled(990)*tenths)...)
		if tenths > 1 {
			note(fmt.Sprintf("Loading %d records until all are indexed", *records/10*tenths), "%.0f/s", float64(*records/10*tenths)/took.Seconds())
		}
		_, err := l.SQL().Exec(b.Context(), "ANALYZE") // as autovacuum would within a minute
		testkit.Check(b, err)
		l.settle()
	}
	return l
}

// BenchmarkLarge has two servers, one with a tenth of the other's data. They
// take turns at every page and form, so that both meet the same noise.
func BenchmarkLarge(b *testing.B) {
	small, l := newLarge(b, tenth, 1), newLarge(b, whole, 1, 9)
	b.Run("pages", func(b *testing.B) {
		all, ledgers := newTimings(b), [2]*large{small.within(b), l.within(b)}
		timePages(ledgers, all)
		timeSlowButtons(ledgers) // before the errands, whose hundred holds each entry would be tried against
		timeForms(ledgers, all)
		all.report(b)
	})
	b.Run("commands", func(b *testing.B) { reportCommands(b, small.within(b).timeCommands(), l.within(b).timeCommands()) })
	if small.process != nil {
		small.process.Kill()
	}
	var bytes, entries int64
	testkit.Check(b, l.SQL().QueryRow(b.Context(), "SELECT pg_database_size(current_database()), size FROM ledger_head").Scan(&bytes, &entries))
	note("On disk, with indexes and tree", "%d bytes an entry", bytes/entries)
	slices.SortStableFunc(largeJobs, func(a, b largeJob) int { return cmp.Compare(a.order, b.order) })
	for _, job := range largeJobs {
		b.Run(job.name, func(b *testing.B) { job.run(l.within(b)) })
	}
}

// within makes failures those of a sub-benchmark, while that runs.
func (l *large) within(b *testing.B) *large {
	outer := l.b
	l.b = b
	b.Cleanup(func() { l.b = outer })
	return l
}

// A page is timed once in each pass, so that a moment of noise costs it one sample
// and not most. One that has used up its time is left out of the later passes.
const (
	pagePasses, fewestPasses = 210, 5
	timeForAPage             = 4 * time.Second
)

func timePages(ledgers [2]*large, all *timings) {
	var lists [2][]page
	for size, l := range ledgers {
		for _, list := range pages {
			lists[size] = append(lists[size], list(l)...)
		}
		l.settle()
	}
	var connections [2]map[string]*connection
	for size, l := range ledgers {
		connections[size] = map[string]*connection{"": l.connect(l.agent)}
	}
	spent := make([]time.Duration, len(lists[whole]))
	for pass := range pagePasses {
		for i := range spent {
			if pass >= fewestPasses && spent[i] > timeForAPage {
				continue
			}
			for _, size := range []int{pass % 2, 1 - pass%2} {
				p, method := lists[size][i], http.MethodGet
				if l := ledgers[size]; connections[size][p.as] == nil {
					connections[size][p.as] = l.connect(l.SignIn(p.as))
				}
				if p.form != "" {
					method = http.MethodPost
				}
				start := time.Now()
				_, err := connections[size][p.as].call(method, p.path, []byte(p.form), cmp.Or(p.status, http.StatusOK))
				took := time.Since(start)
				testkit.Check(ledgers[size].b, err)
				route := all.routeOf(method, p.path)
				all.add(cmp.Or(p.name, p.path), route, size, took).limit = p.limit
				spent[i] += took
			}
		}
	}
}

func init() {
	pages = append(pages, func(l *large) []page {
		request := l.pending[0]
		return []page{
			{name: "Desk", as: "reviewer", path: "/requests"},
			{name: "Request page", as: "reviewer", path: "/requests/" + request},
			{name: "Request, API", path: "/v1/requests/" + request},
			{name: "Evidence, API", path: "/v1/requests/" + request + "/evidence"},
			{name: "Entry, API", path: "/v1/ledger/entries/777"},
			{name: "Inclusion proof", path: "/v1/ledger/proof/777"},
			{name: "Consistency proof", path: "/v1/ledger/consistency?from=777"},
		}
	})
}
