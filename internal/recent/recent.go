// Package recent remembers what was put in lately, within a budget.
package recent

import "sync"

// Map holds between one and two budgets' worth of the latest values. It is safe for concurrent use.
type Map[K comparable, V any] struct {
	Budget int // in whatever unit Put is told the sizes

	mu           sync.Mutex
	newer, older map[K]V
	used         int
}

// Put remembers value.
func (m *Map[K, V]) Put(key K, value V, size int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.newer == nil || m.used+size > m.Budget {
		m.older, m.newer, m.used = m.newer, map[K]V{}, 0
	}
	m.newer[key] = value
	m.used += size
}

// Get returns what was last put under key, unless it has been forgotten.
func (m *Map[K, V]) Get(key K) (value V, found bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if value, found = m.newer[key]; !found {
		value, found = m.older[key]
	}
	return value, found
}

// Forget removes key.
func (m *Map[K, V]) Forget(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.newer, key)
	delete(m.older, key)
}
