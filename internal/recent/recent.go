// Package recent remembers what was put in lately, within a budget.
package recent

import "sync"

// Map holds between one and two budgets' worth of the latest values. It is safe for concurrent use.
type Map[K comparable, V any] struct {
	Budget int // in whatever unit Put is told the sizes

	mu           sync.Mutex
	newer, older map[K]sized[V]
	used         int
}

type sized[V any] struct {
	value V
	size  int
}

// Put remembers value.
func (m *Map[K, V]) Put(key K, value V, size int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.used -= m.newer[key].size; m.newer == nil || m.used+size > m.Budget {
		m.older, m.newer, m.used = m.newer, map[K]sized[V]{}, 0
	}
	m.newer[key] = sized[V]{value, size}
	m.used += size
}

// Get returns what was last put under key, unless it has been forgotten.
func (m *Map[K, V]) Get(key K) (V, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	held, found := m.newer[key]
	if !found {
		held, found = m.older[key]
	}
	return held.value, found
}

// Forget removes key.
func (m *Map[K, V]) Forget(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.used -= m.newer[key].size
	delete(m.newer, key)
	delete(m.older, key)
}
