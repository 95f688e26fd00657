package ledger

import (
	"errors"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"
)

// ErrHashesMissing says that storage lacks part of the tree.
var ErrHashesMissing = errors.New("part of the tree is missing")

// TileReader returns the hashes that storage has of one tile, full or not.
// It is a tlog.HashReader, so tlog's TreeHash, ProveRecord and ProveTree work on it.
type TileReader func(level int, n int64) ([]Hash, error)

func (read TileReader) exactly(level int, n int64, width int) ([]Hash, error) {
	if width == 0 {
		return nil, nil
	}
	hashes, err := read(level, n)
	if err != nil {
		return nil, err
	}
	if len(hashes) < width {
		return nil, fmt.Errorf("%w among entries %d to %d", ErrHashesMissing, n*TileSpan(level), (n+1)*TileSpan(level)-1)
	}
	return hashes[:width], nil
}

// Node returns the root of the n-th complete subtree of the given height.
func (read TileReader) Node(height int, n int64) (Hash, error) {
	width := 1 << (height % TileHeight)
	first := n * int64(width)
	offset := int(first % TileWidth)
	hashes, err := read.exactly(height/TileHeight, first/TileWidth, offset+width)
	if err != nil {
		return Hash{}, err
	}
	return SubtreeRoot(hashes[offset:]), nil
}

// ReadHashes implements tlog.HashReader.
func (read TileReader) ReadHashes(indexes []int64) ([]Hash, error) {
	hashes := make([]Hash, len(indexes))
	for i, index := range indexes {
		var err error
		if hashes[i], err = read.Node(tlog.SplitStoredHashIndex(index)); err != nil {
			return nil, err
		}
	}
	return hashes, nil
}

// Cached remembers the tile last read on each level, which is what a proof or a
// walk in order asks for again. The result is for one goroutine and one tree size.
func (read TileReader) Cached() TileReader {
	last := map[int]Tile{}
	return func(level int, n int64) ([]Hash, error) {
		if tile, ok := last[level]; ok && tile.N == n {
			return tile.Hashes, nil
		}
		hashes, err := read(level, n)
		if err == nil {
			last[level] = Tile{N: n, Hashes: hashes}
		}
		return hashes, err
	}
}

// PackHashes joins hashes for storage.
func PackHashes(hashes []Hash) []byte {
	packed := make([]byte, 0, len(hashes)*tlog.HashSize)
	for i := range hashes {
		packed = append(packed, hashes[i][:]...)
	}
	return packed
}

// UnpackHashes undoes PackHashes.
func UnpackHashes(packed []byte) []Hash {
	hashes := make([]Hash, len(packed)/tlog.HashSize)
	for i := range hashes {
		hashes[i] = Hash(packed[i*tlog.HashSize:])
	}
	return hashes
}
