//go:build conformance

package conformance

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func TestCanonicalJSONVectors(t *testing.T) {
	for _, name := range []string{"arrays", "french", "structures", "unicode", "values", "weird"} {
		got, err := canon.Canonicalize(readData(t, "jcs/input/"+name+".json"))
		if want := readData(t, "jcs/output/"+name+".json"); !bytes.Equal(got, want) {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, want)
		}
	}
}

func TestMerkleTreeVectors(t *testing.T) {
	// The vectors' folder gives its leaves only in its notes.
	_, notes, _ := bytes.Cut(readData(t, "rfc6962/SOURCE.txt"), []byte("in hex: "))
	var leaves []string
	testkit.Check(t, json.NewDecoder(bytes.NewReader(notes)).Decode(&leaves))
	var tree ledger.Tree
	var hashes []ledger.Hash
	roots := []ledger.Hash{tree.Root()}
	for _, text := range leaves {
		leaf, err := hex.DecodeString(text)
		testkit.Check(t, err)
		tree.Append(ledger.LeafHash(leaf))
		hashes, roots = append(hashes, ledger.LeafHash(leaf)), append(roots, tree.Root())
	}
	tiles := ledger.TileReader(func(int, int64) ([]ledger.Hash, error) { return hashes, nil })

	for i := range 5 {
		var in struct {
			LeafIdx, TreeSize int64
			Root, LeafHash    ledger.Hash
			Proof             []ledger.Hash
		}
		testkit.Check(t, json.Unmarshal(readData(t, fmt.Sprintf("rfc6962/inclusion/%d-happy-path.json", i)), &in))
		inclusion, err := tlog.ProveRecord(in.TreeSize, in.LeafIdx, tiles)
		if err != nil || !slices.Equal(inclusion, in.Proof) || roots[in.TreeSize] != in.Root || hashes[in.LeafIdx] != in.LeafHash {
			t.Errorf("inclusion %d: got %v, %v", i, inclusion, err)
		}

		var c struct {
			Size1, Size2 int64
			Root1, Root2 ledger.Hash
			Proof        []ledger.Hash
		}
		testkit.Check(t, json.Unmarshal(readData(t, fmt.Sprintf("rfc6962/consistency/%d-happy-path.json", i)), &c))
		consistency, err := tlog.ProveTree(c.Size2, c.Size1, tiles)
		if err != nil || !slices.Equal(consistency, c.Proof) || roots[c.Size1] != c.Root1 || roots[c.Size2] != c.Root2 {
			t.Errorf("consistency %d: got %v, %v", i, consistency, err)
		}
	}
}
