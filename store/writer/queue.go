package writer

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	// SmallOpBytes is the size up to which an op joins the very next commit. Larger ones join
	// only up to batchBytes, so a decision never queues behind much of an import.
	SmallOpBytes = 64 << 10
	batchBytes   = 1 << 20
	batchOps     = 512
	fewOps       = 8

	maxWaitingOps   = 20_000
	maxWaitingBytes = 128 << 20
)

// job is an Op, or a Change, that waits for its commit.
type job struct {
	Op
	change func(*SQLTx) error // in place of Apply
	// adopt replaces the verification of the head, to start a line of checkpoints.
	adopt         func(*SQLTx) error
	keepsSettings bool // change needs none, and changes none

	ctx  context.Context
	done chan error
}

func (j *job) alone() bool { return j.change != nil }

// Stats is what this server's writer has done since it started.
type Stats struct {
	Commits, Failures int64
	Busy              time.Duration
	Waiting           int
}

// queue hands the committing goroutine its batches.
type queue struct {
	mu      sync.Mutex
	arrived *sync.Cond
	waiting []*job
	bytes   int
	closing bool
	stats   Stats
}

func newQueue() *queue {
	q := &queue{}
	q.arrived = sync.NewCond(&q.mu)
	return q
}

func (q *queue) add(ctx context.Context, j *job) error {
	j.ctx, j.done = ctx, make(chan error, 1)
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.closing:
		return ErrUnavailable
	case len(q.waiting) >= maxWaitingOps, j.Bytes > SmallOpBytes && q.bytes > maxWaitingBytes:
		return ErrBusy
	}
	q.waiting = append(q.waiting, j)
	q.bytes += j.Bytes
	q.arrived.Signal()
	return nil
}

// take waits for work, and returns the jobs of the next commit, or nil once closed and idle.
// There is no timer: a batch is whatever arrived during the commit before it.
func (q *queue) take() []*job {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) == 0 {
		if q.closing {
			return nil
		}
		q.arrived.Wait()
	}
	if len(q.waiting) < fewOps {
		// Calls come in bursts. Let those that are ready to run join the first.
		q.mu.Unlock()
		runtime.Gosched()
		q.mu.Lock()
	}
	first := q.waiting[0]
	batch, bytes := []*job{first}, first.Bytes
	q.waiting = slices.DeleteFunc(q.waiting, func(j *job) bool {
		if j == first {
			return true
		}
		fits := j.Bytes <= SmallOpBytes || bytes+j.Bytes <= batchBytes
		if first.alone() || j.alone() || !fits || len(batch) == batchOps {
			return false
		}
		batch, bytes = append(batch, j), bytes+j.Bytes
		return true
	})
	q.bytes -= bytes
	return batch
}

// refuseWaiting answers every job that is waiting with err.
func (q *queue) refuseWaiting(err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, j := range q.waiting {
		j.done <- err
	}
	q.waiting, q.bytes = nil, 0
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closing = true
	q.arrived.Signal()
}

func (q *queue) count(began time.Time, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stats.Commits++
	q.stats.Busy += time.Since(began)
	if err != nil {
		q.stats.Failures++
	}
}

// Stats needs no database.
func (w *Writer) Stats() Stats {
	w.queue.mu.Lock()
	defer w.queue.mu.Unlock()
	stats := w.queue.stats
	stats.Waiting = len(w.queue.waiting)
	return stats
}
