package bundle

import (
	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign-desk/countersign/internal/ledger"
)

// piece is a complete subtree: width leaves from start. The width is a power of
// two that divides start.
//
// A bundle has no proof for each entry. Its entries and the pieces between them
// cover the tree from left to right, so one pass rebuilds the root, and proves
// them all. Consecutive entries need no pieces at all.
type piece struct {
	start, width int64
	hash         ledger.Hash
}

// fold rebuilds a tree from consecutive pieces.
type fold struct {
	size  int64
	peaks []ledger.Hash
}

func (f *fold) add(p piece) {
	f.size += p.width
	for n := f.size / p.width; n%2 == 0; n /= 2 {
		last := len(f.peaks) - 1
		p.hash, f.peaks = tlog.NodeHash(f.peaks[last], p.hash), f.peaks[:last]
	}
	f.peaks = append(f.peaks, p.hash)
}

// root is that of the tree as it was when it had only the leaves added so far.
func (f *fold) root() ledger.Hash { return ledger.RootOver(f.peaks) }
