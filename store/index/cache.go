package index

import (
	"sync"

	"github.com/countersign-desk/countersign/internal/search"
)

const (
	// A value is common in a long run from this many entries on.
	commonFrom = search.LongSpan / 64
	keptSets   = 2048 // of 8 KiB each
)

// commonSets keeps the sets of common values in memory. There are few such
// values, but each has a large set in every run, and a count or a rare
// combination of them has to read all of those.
type commonSets struct {
	mu   sync.Mutex
	sets map[setKey]search.Set
}

// setKey never comes to mean another set: a run that is rewritten gets a new version.
type setKey struct {
	version int64
	part    string
}

// get returns a set that must not be changed, or nil.
func (c *commonSets) get(key setKey) search.Set {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sets[key]
}

func (c *commonSets) offer(key setKey, set search.Set) {
	if key.part == "" || len(set)*64 < search.LongSpan || set.Len() < commonFrom {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sets == nil {
		c.sets = map[setKey]search.Set{}
	}
	for victim := range c.sets { // any one, as a map has no order
		if len(c.sets) < keptSets {
			break
		}
		delete(c.sets, victim)
	}
	c.sets[key] = set
}
