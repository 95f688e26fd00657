package sessions

import (
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/store/writer"
)

const (
	// cachedBytes is the budget for guesses at recent sessions, which save a read before each call.
	cachedBytes = 16 << 20
	// emptyBytes is about what a session takes beside its JSON, and a fact beside its value.
	emptyBytes = 400
)

// Guess returns a session as this server last saw it. A wrong guess costs a second try and nothing else.
func (s *Store) Guess(key keyring.Tag) State {
	state, _ := s.cache.Get(key)
	return state
}

// Note has Guess return what tx now holds of the sessions, once it has committed.
func (s *Store) Note(tx *writer.Tx, keys []keyring.Tag) {
	tx.AfterCommit(func() {
		for _, key := range keys {
			state := ByKey.In(tx)[key]
			size := emptyBytes * (1 + len(state.Makers) + len(state.Callees) + len(state.Facts.Calls))
			for _, f := range state.Facts.Known {
				size += emptyBytes/2 + len(f.Value)
			}
			if state.hasFacts() { // else the last guess has more
				s.cache.Put(key, state, size)
			}
		}
	})
}
