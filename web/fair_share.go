package web

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Go's scheduler and the ledger's writer serve first come, first served, so whatever one caller
// has under way is ahead of everybody else. These bound it, in processor time for each processor.
const (
	workInCompany = 2 * time.Millisecond
	workAlone     = 32 * time.Millisecond // more than a busy caller can use, and all that a newcomer waits behind
)

// leavesHalf is the rule for arriving. Nobody takes more than they leave free, so stalled uploads hold up only their own caller.
func leavesHalf(s *share, size, free int64) bool { return s.held+size <= free-size }

// withinWork is the rule for being worked on. However costly its bodies, a caller may use all processors but one.
func (a *admission) withinWork(s *share, _, _ int64) bool {
	work, atLeast := workAlone, a.processors
	if a.company.present() {
		work, atLeast = workInCompany, a.processors-1
	}
	return s.bodies < atLeast || time.Duration(s.bodies+1)*s.cost.estimate() <= work*time.Duration(a.processors)
}

// company knows whether more than one key or person has called lately.
type company struct {
	mu       sync.Mutex
	latest   string
	latestAt time.Duration
	until    atomic.Int64 // on the same clock
}

const companyLasts = time.Minute

var began = time.Now()

// uptime is a clock that is never set back.
func uptime() time.Duration { return time.Since(began) }

func (c *company) note(caller string) {
	if caller == "" {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if caller != c.latest && c.latest != "" {
		c.until.Store(int64(c.latestAt + companyLasts))
	}
	c.latest, c.latestAt = caller, uptime()
}

func (c *company) present() bool { return uptime() < time.Duration(c.until.Load()) }

// cost is the processor time that a caller's bodies have lately taken each. Their size does not tell, since a
// condition can loop over a small one, and nor does the time on the clock, most of which is waiting for a commit.
type cost struct {
	mean       atomic.Int64
	nextSample atomic.Int64 // an uptime
}

const (
	presumedCost = 4 * time.Millisecond
	// A sample ties a goroutine to its thread, which makes its every wait dearer.
	sampleInterval = 20 * time.Millisecond
)

func (c *cost) estimate() time.Duration {
	if mean := c.mean.Load(); mean > 0 {
		return time.Duration(mean)
	}
	return presumedCost
}

// sampleDue is true once in each interval.
func (c *cost) sampleDue() bool {
	now, due := uptime(), c.nextSample.Load()
	return int64(now) >= due && c.nextSample.CompareAndSwap(due, int64(now+sampleInterval))
}

// sample adds the processor time that this goroutine takes until end is called.
func (c *cost) sample() (end func()) {
	runtime.LockOSThread()
	before := threadTime()
	return func() {
		took := threadTime() - before
		runtime.UnlockOSThread()
		if mean := c.mean.Load(); mean > 0 {
			took = (3*mean + took) / 4
		}
		c.mean.Store(took)
	}
}

func threadTime() (nanoseconds int64) {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &t) // without this clock, every body has the presumed cost
	return t.Nano()
}
