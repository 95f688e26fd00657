package rulecheck

import (
	"cmp"
	"crypto/sha256"
	"slices"
	"time"

	"github.com/countersign-desk/countersign/internal/policy"
)

// summary is all that is kept of a request once no later entry can need more.
type summary struct {
	last  int64 // the index of its last step
	sight sight

	hasEvent, approved, claimed bool
	revoked, standingEnded      bool
}

// shortID stands for a request's id. It is salted, so that no issuer can make two alike.
type shortID [16]byte

func (c *Checker) shorten(id string) shortID {
	sum := sha256.Sum256([]byte(c.salt + id))
	return shortID(sum[:])
}

// request returns the state of a request. One that is met first other than at its opening has none worth judging by.
func (c *Checker) request(id string) *request {
	if c.open[id] == nil {
		known, lapsed := c.closed[c.shorten(id)]
		if lapsed {
			c.counts[known.sight].remove(id)
		} else {
			known.last = -1
		}
		c.open[id] = &request{id: id, summary: known, lapsed: lapsed}
	}
	return c.open[id]
}

// needsDetail reports whether an entry after the one at p could be judged by more than the request's summary.
func (r *request) needsDetail(p place) bool {
	switch {
	case r.last == p.index: // its event may come next
		return true
	case !r.hasEvent:
		return r.sight == whole || len(r.nonces) > 0
	case r.lapsed || r.sight != whole || !r.approved || r.revoked:
		return false
	}
	stands := r.shortest(func(rule policy.Requirement) policy.Duration {
		if rule.Standing == nil {
			return 0
		}
		return rule.Standing.UpTo
	})
	within := func(d time.Duration) bool { return !p.at.After(r.decidedAt.Add(d)) }
	return !r.claimed && within(r.claimWindow()) || !r.standingEnded && within(stands)
}

// sweep closes the requests that need no detail, whenever the open ones have doubled.
func (c *Checker) sweep(p place) {
	if len(c.open) < c.sweepAt {
		return
	}
	for _, r := range c.open {
		if !r.needsDetail(p) {
			c.close(r)
		}
	}
	c.sweepAt = 2 * len(c.open)
}

func (c *Checker) close(r *request) {
	c.closed[c.shorten(r.id)] = r.summary
	c.counts[r.sight].add(r.id)
	delete(c.open, r.id)
}

// indexSet holds indexes that are added in order, 64 to a block.
type indexSet []indexBlock

type indexBlock struct {
	number int64
	bits   uint64
}

func (s *indexSet) add(index int64) {
	if n := len(*s); n == 0 || (*s)[n-1].number != index/64 {
		*s = append(*s, indexBlock{number: index / 64})
	}
	(*s)[len(*s)-1].bits |= 1 << (index % 64)
}

func (s indexSet) has(index int64) bool {
	at, found := slices.BinarySearchFunc(s, index/64, func(b indexBlock, number int64) int { return cmp.Compare(b.number, number) })
	return found && s[at].bits&(1<<(index%64)) != 0
}
