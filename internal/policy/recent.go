package policy

// recentBytes is about the most that one generation of a recent holds.
const recentBytes = 16 << 20

// recent is a map of bounded size, which forgets what has gone longest without being put.
type recent[K comparable, V any] struct {
	newer, older map[K]weighed[V]
	bytes        int // in newer
	forgotten    int
}

type weighed[V any] struct {
	value V
	bytes int
}

func (r *recent[K, V]) get(key K) (V, bool) {
	found, ok := r.newer[key]
	if !ok {
		found, ok = r.older[key]
	}
	return found.value, ok
}

func (r *recent[K, V]) put(key K, value V, bytes int) {
	r.remove(key)
	if r.newer == nil || r.bytes > recentBytes {
		r.forgotten += len(r.older)
		r.older, r.newer, r.bytes = r.newer, map[K]weighed[V]{}, 0
	}
	r.newer[key], r.bytes = weighed[V]{value, bytes}, r.bytes+bytes
}

func (r *recent[K, V]) remove(key K) {
	r.bytes -= r.newer[key].bytes
	delete(r.newer, key)
	delete(r.older, key)
}
