package export

import (
	"iter"

	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/search"
)

// IndexSet gathers indexes in any order, at a bit for each entry of its span.
type IndexSet struct {
	span    ledger.Range
	offsets search.Set
}

// NewIndexSet returns an empty set.
func NewIndexSet(span ledger.Range) IndexSet {
	return IndexSet{span, make(search.Set, (span.To-span.From)/64+1)}
}

// Add adds those of indexes that lie in the span.
func (s IndexSet) Add(indexes ...int64) {
	for _, index := range indexes {
		if offset := index - s.span.From; offset >= 0 && index <= s.span.To {
			s.offsets.Add(int(offset))
		}
	}
}

// Pages yields the indexes in order, at most size at a time.
func (s IndexSet) Pages(size int) iter.Seq[[]int64] {
	return func(yield func([]int64) bool) {
		for page := range s.offsets.Chunks(false, size, size) {
			for i := range page {
				page[i] += s.span.From
			}
			if !yield(page) {
				return
			}
		}
	}
}
