package ledger

import (
	"crypto/sha256"
	"math/bits"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

// Hash is a node of the RFC 6962 tree.
type Hash = tlog.Hash

// A tile is 256 neighbouring hashes, every eighth level of the tree.
const (
	TileHeight = 8
	TileWidth  = 1 << TileHeight
)

// Tile is a full tile. Those of level 0 hold the hashes of leaves, those of
// level 1 the roots of level 0's, and so on.
type Tile struct {
	Level  int
	N      int64
	Hashes []Hash
	Root   Hash
}

// TileSpan returns how many entries lie under one tile of level.
func TileSpan(level int) int64 { return 1 << (TileHeight * (level + 1)) }

// LeafHash returns the tree's hash of a leaf.
func LeafHash(leaf []byte) Hash {
	var buffer [256]byte // keeps a leaf of the usual size off the heap
	return sha256.Sum256(append(buffer[:1], leaf...))
}

// Tree is the right edge of the tree: all that is needed to extend it.
type Tree struct {
	size  int64
	peaks []Hash   // the roots of the complete subtrees, largest first
	edge  [][]Hash // by level, the tile that is not yet full
}

// LoadTree rebuilds the edge of a tree of the given size.
func LoadTree(size int64, read TileReader) (Tree, error) {
	t := Tree{size: size, edge: make([][]Hash, (bits.Len64(uint64(size))+TileHeight-1)/TileHeight)}
	for level := len(t.edge) - 1; level >= 0; level-- {
		count := size >> (level * TileHeight)
		hashes, err := read.exactly(level, count/TileWidth, int(count%TileWidth))
		if err != nil {
			return Tree{}, err
		}
		t.edge[level] = slices.Clone(hashes)
		for len(hashes) > 0 {
			width := 1 << (bits.Len(uint(len(hashes))) - 1)
			t.peaks = append(t.peaks, SubtreeRoot(hashes[:width]))
			hashes = hashes[width:]
		}
	}
	return t, nil
}

// Size returns the number of leaves.
func (t *Tree) Size() int64 { return t.size }

// Fork returns a tree that can grow while t stays as it is. Only one of them may grow further.
func (t *Tree) Fork() Tree {
	return Tree{size: t.size, peaks: slices.Clone(t.peaks), edge: slices.Clone(t.edge)}
}

// Append adds the hash of a leaf, and returns the tiles that this fills.
func (t *Tree) Append(hash Hash) (filled []Tile) {
	t.size++
	t.addToEdge(0, hash)
	for height := 1; height <= bits.TrailingZeros64(uint64(t.size)); height++ {
		last := len(t.peaks) - 1
		hash, t.peaks = tlog.NodeHash(t.peaks[last], hash), t.peaks[:last]
		if height%TileHeight == 0 {
			level := height/TileHeight - 1
			filled = append(filled, Tile{Level: level, N: t.size>>height - 1, Hashes: t.edge[level], Root: hash})
			t.edge[level] = nil
			t.addToEdge(level+1, hash)
		}
	}
	t.peaks = append(t.peaks, hash)
	return filled
}

func (t *Tree) addToEdge(level int, hash Hash) {
	if level == len(t.edge) {
		t.edge = append(t.edge, nil)
	}
	t.edge[level] = append(t.edge[level], hash)
}

// Root returns the hash of the whole tree.
func (t *Tree) Root() Hash { return RootOver(t.peaks) }

// RootOver returns the hash of a tree from the roots of its complete subtrees, largest first.
func RootOver(peaks []Hash) Hash {
	if len(peaks) == 0 {
		return sha256.Sum256(nil)
	}
	root := peaks[len(peaks)-1]
	for _, peak := range slices.Backward(peaks[:len(peaks)-1]) {
		root = tlog.NodeHash(peak, root)
	}
	return root
}

// SubtreeRoot returns the root over hashes, whose number is a power of two.
func SubtreeRoot(hashes []Hash) Hash {
	if len(hashes) == 1 {
		return hashes[0]
	}
	half := len(hashes) / 2
	return tlog.NodeHash(SubtreeRoot(hashes[:half]), SubtreeRoot(hashes[half:]))
}
