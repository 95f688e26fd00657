package web

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// lane is room for bodies up to some size, shared fairly: of the callers who wait, the one who holds least goes next.
type lane struct {
	largest, room int64
	// mayAdd says whether a caller who holds some room may take size bytes more, with so much free.
	mayAdd func(s *share, size, free int64) bool

	mu      sync.Mutex
	used    int64
	shares  map[string]*share
	waiting []*share // those with a queue, by when they were last served
}

// share is one caller's part of a lane.
type share struct {
	held, bodies int64
	queue        []*waiter
	cost         cost
}

type waiter struct {
	size     int64
	admitted chan struct{}
}

// place is a body's room in a lane.
type place struct {
	lane  *lane
	share *share
	size  int64
}

// keptShares is how many callers a lane remembers before it forgets the idle ones.
const keptShares = 10_000

func newLane(largest, room int64, mayAdd func(s *share, size, free int64) bool) *lane {
	return &lane{largest: largest, room: room, mayAdd: mayAdd, shares: map[string]*share{}}
}

// lanes keep bodies apart by size, so that small ones never queue behind large ones.
type lanes []*lane

// enter waits for room for size bytes. crowded says that the caller has other bodies in that lane.
func (all lanes) enter(ctx context.Context, caller string, size int64, patience time.Duration) (p place, crowded bool, err error) {
	for size > all[0].largest {
		all = all[1:]
	}
	l := all[0]
	l.mu.Lock()
	p = place{l, l.shareOf(caller), min(size, l.room)}
	crowded = p.share.bodies+int64(len(p.share.queue)) > 0
	if len(l.waiting) == 0 && l.isDue(p.share, p.size) && l.used+p.size <= l.room {
		l.take(p.share, p.size)
		l.mu.Unlock()
		return p, crowded, nil
	}
	w := &waiter{p.size, make(chan struct{})}
	if p.share.queue = append(p.share.queue, w); len(p.share.queue) == 1 {
		l.waiting = append(l.waiting, p.share)
	}
	l.admit()
	l.mu.Unlock()

	timer := time.NewTimer(patience)
	defer timer.Stop()
	select {
	case <-w.admitted:
		return p, crowded, nil
	case <-timer.C:
	case <-ctx.Done():
	}
	if l.withdraw(p.share, w) {
		return place{}, false, errNoRoom
	}
	return p, crowded, nil // it was admitted at the last moment
}

func (p place) leave() {
	p.lane.mu.Lock()
	defer p.lane.mu.Unlock()
	p.lane.used -= p.size
	p.share.held -= p.size
	p.share.bodies--
	p.lane.admit()
}

func (l *lane) shareOf(caller string) *share {
	s := l.shares[caller]
	if s == nil {
		if len(l.shares) >= keptShares {
			maps.DeleteFunc(l.shares, func(_ string, s *share) bool { return s.bodies == 0 && len(s.queue) == 0 })
		}
		s = &share{}
		l.shares[caller] = s
	}
	return s
}

func (l *lane) isDue(s *share, size int64) bool {
	return s.bodies == 0 || l.mayAdd(s, size, l.room-l.used)
}

func (l *lane) take(s *share, size int64) {
	l.used += size
	s.held += size
	s.bodies++
}

// admit lets in all whose turn it is. Nobody passes a body that is next and does not fit yet, or it might never.
func (l *lane) admit() {
	for {
		next := -1
		for i, s := range l.waiting {
			if (next < 0 || s.held < l.waiting[next].held) && l.isDue(s, s.queue[0].size) {
				next = i
			}
		}
		if next < 0 || l.used+l.waiting[next].queue[0].size > l.room {
			return
		}
		s := l.waiting[next]
		l.take(s, s.queue[0].size)
		close(s.queue[0].admitted)
		l.waiting = slices.Delete(l.waiting, next, next+1)
		if s.queue = s.queue[1:]; len(s.queue) > 0 {
			l.waiting = append(l.waiting, s)
		}
	}
}

// withdraw takes w out of its queue, and reports whether it was still there.
func (l *lane) withdraw(s *share, w *waiter) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.Index(s.queue, w)
	if i < 0 {
		return false
	}
	if s.queue = slices.Delete(s.queue, i, i+1); len(s.queue) == 0 {
		l.waiting = slices.DeleteFunc(l.waiting, func(other *share) bool { return other == s })
	}
	l.admit()
	return true
}
