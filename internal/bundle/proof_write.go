package bundle

import (
	"bufio"
	"math/bits"
	"slices"

	"github.com/countersign-desk/countersign/internal/ledger"
)

// Tree is the ledger that a bundle is taken from.
type Tree struct {
	Checkpoint []byte // signed
	Tiles      ledger.TileReader
	Authority  []ledger.Entry // its grants, passkeys and deactivations, in order

	Cosignatures []Cosignature

	// A verifier can compare the bundle with an earlier checkpoint only at a size
	// where one piece or entry ends. These make pieces end at more sizes: at each
	// of Cuts, and at each of the last Recent.
	Cuts   []int64
	Recent int64
}

// prover writes the pieces that lie between a bundle's entries.
type prover struct {
	fold
	tiles      ledger.TileReader
	cuts       []int64 // ascending
	recentFrom int64
	out        *bufio.Writer
}

func newProver(tree Tree, size int64, out *bufio.Writer) prover {
	return prover{
		tiles: tree.Tiles.Cached(), cuts: slices.Sorted(slices.Values(tree.Cuts)),
		recentFrom: size - tree.Recent, out: out,
	}
}

// fillTo covers the leaves up to end with the widest pieces that cross no cut.
func (p *prover) fillTo(end int64) error {
	for p.size < end {
		height := bits.Len64(uint64(p.nextCut(end)-p.size)) - 1
		height = min(height, bits.TrailingZeros64(uint64(p.size)))
		hash, err := p.tiles.Node(height, p.size>>height)
		if err != nil {
			return err
		}
		next := piece{p.size, 1 << height, hash}
		if _, err := p.out.Write(appendPiece(p.out.AvailableBuffer(), next)); err != nil {
			return err
		}
		p.add(next)
	}
	return nil
}

func (p *prover) nextCut(end int64) int64 {
	for len(p.cuts) > 0 && p.cuts[0] <= p.size {
		p.cuts = p.cuts[1:]
	}
	if len(p.cuts) > 0 {
		end = min(end, p.cuts[0])
	}
	return min(end, max(p.recentFrom, p.size+1))
}
