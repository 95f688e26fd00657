package sessions

import (
	"sync"

	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/store/writer"
)

const cachedSessions = 20_000

// cache holds guesses at recent sessions, which save a read before each call.
type cache struct {
	mu            sync.Mutex
	recent, older map[keyring.Tag]State
}

// Guess returns a session as this server last saw it. A wrong guess costs a second try and nothing else.
func (s *Store) Guess(key keyring.Tag) State {
	c := &s.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if state, found := c.recent[key]; found {
		return state
	}
	return c.older[key]
}

// Note has Guess return what tx now holds of the sessions.
func (s *Store) Note(tx *writer.Tx, keys []keyring.Tag) {
	c, states := &s.cache, ByKey.In(tx)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.recent == nil || len(c.recent) >= cachedSessions {
		c.older, c.recent = c.recent, map[keyring.Tag]State{}
	}
	for _, key := range keys {
		c.recent[key] = states[key]
	}
}
