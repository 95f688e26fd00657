package access

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
)

// keyUses is the keys that this server has seen since it last saved them. The gate must not wait for that write.
type keyUses struct {
	mu  sync.Mutex
	ids map[string]bool
}

// NoteKeyUse remembers that a key was presented.
func (s *Store) NoteKeyUse(id string) {
	s.uses.mu.Lock()
	defer s.uses.mu.Unlock()
	if s.uses.ids == nil {
		s.uses.ids = map[string]bool{}
	}
	s.uses.ids[id] = true
}

// SaveKeyUses makes now the last use of every key that has been noted.
func (s *Store) SaveKeyUses(ctx context.Context) error {
	s.uses.mu.Lock()
	ids := slices.Collect(maps.Keys(s.uses.ids))
	clear(s.uses.ids)
	s.uses.mu.Unlock()
	if len(ids) == 0 {
		return nil
	}
	if err := s.db.Q.NoteKeyUses(ctx, ids); err != nil {
		for _, id := range ids {
			s.NoteKeyUse(id)
		}
		return fmt.Errorf("save when keys were last used: %w", err)
	}
	return nil
}
