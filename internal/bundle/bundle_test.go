package bundle_test

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/tlog"
	"pgregory.net/rapid"

	"github.com/countersign-desk/countersign/internal/bundle"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/event"
	"github.com/countersign-desk/countersign/internal/export"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/test/bundletest"
)

var (
	checkpointKey, manifestKey, strangerKey = newKey(1), newKey(2), newKey(3)

	trusted = event.KeySet{public(checkpointKey, keyring.Checkpoint), public(manifestKey, keyring.Manifest)}
)

func newKey(seed byte) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, 32))
}

func public(key ed25519.PrivateKey, purpose keyring.Purpose) event.Key {
	half := ed25519.PublicKey(key[32:])
	return event.Key{ID: keyring.Thumbprint(half), Purpose: purpose, Public: half}
}

// history is a ledger in memory, whose roots come from tlog rather than from our own folding.
type history struct {
	entries []ledger.Entry
	stored  []ledger.Hash
	scratch string
}

func newHistory(t *testing.T, size int) *history {
	h := &history{scratch: filepath.Join(t.TempDir(), "proofs")}
	for i := range int64(size) {
		record := fmt.Appendf(nil, `{"decision":"ALLOW","reason":"<script>%d\u202e</script>"}`, i)
		draft := ledger.Seal(ledger.KindAudit, ledger.SourceOf(identity.System()), record)
		leaf := draft.AppendLeaf(nil, "2026-01-01T00:00:00.000Z")
		hashes, _ := tlog.StoredHashes(i, leaf, h)
		h.entries, h.stored = append(h.entries, ledger.Entry{Index: i, Leaf: leaf, Body: draft.Body}), append(h.stored, hashes...)
	}
	return h
}

func (h *history) ReadHashes(indexes []int64) (hashes []ledger.Hash, _ error) {
	for _, i := range indexes {
		hashes = append(hashes, h.stored[i])
	}
	return hashes, nil
}

func (h *history) tile(level int, n int64) (hashes []ledger.Hash, _ error) {
	for i := n * ledger.TileWidth; i < min((n+1)*ledger.TileWidth, int64(len(h.entries))>>(level*ledger.TileHeight)); i++ {
		hashes = append(hashes, h.stored[tlog.StoredHashIndex(level*ledger.TileHeight, i)])
	}
	return hashes, nil
}

func (h *history) checkpoint(generation int, size int64) []byte {
	root, _ := tlog.TreeHash(size, h)
	signed, _ := ledger.Checkpoint{Origin: fmt.Sprint("test/", generation), Size: size, Root: root}.Sign(checkpointKey)
	return signed
}

func (h *history) write(tree bundle.Tree, span *ledger.Range, indexes ...int64) ([]byte, error) {
	scratch, err := os.Create(h.scratch)
	if err != nil {
		return nil, err
	}
	defer scratch.Close()
	tree.Tiles = h.tile
	var out bytes.Buffer
	subject := bundle.Subject{ExportID: "exp_1", CreatedAt: canon.At(time.Now()), CreatedBy: identity.System(), Range: span}
	w, err := bundle.NewWriter(&out, scratch, subject, tree, manifestKey)
	for _, i := range indexes {
		if err == nil {
			err = w.Add(h.entries[i])
		}
	}
	if err == nil {
		err = w.Finish([]export.PurgeDay{{Day: "2026-01-02", Count: 1, ContentHash: canon.Digest(nil)}})
	}
	return out.Bytes(), err
}

func (h *history) bundle(t *testing.T, tree bundle.Tree, span *ledger.Range, indexes ...int64) []byte {
	t.Helper()
	file, err := h.write(tree, span, indexes...)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func verify(file []byte, against bundle.Against) event.Report {
	if against.Keys == nil {
		against.Keys = trusted
	}
	return bundle.Verify(bytes.NewReader(file), int64(len(file)), against)
}

func TestAnySelectionVerifiesAndShowsItsCuts(t *testing.T) {
	t.Parallel()
	h := newHistory(t, 700)
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.Int64Range(1, 700).Draw(t, "size")
		indexes := rapid.SliceOfDistinct(rapid.Int64Range(0, size-1), rapid.ID).Draw(t, "indexes")
		slices.Sort(indexes)
		cut, recent := rapid.Int64Range(0, size).Draw(t, "cut"), rapid.Int64Range(0, size).Draw(t, "recent")
		file, err := h.write(bundle.Tree{Checkpoint: h.checkpoint(1, size), Cuts: []int64{cut, size + 5}, Recent: recent}, nil, indexes...)
		if err != nil {
			t.Fatal(err)
		}
		for _, since := range []int64{cut, rapid.Int64Range(size-recent, size).Draw(t, "since")} {
			if r := verify(file, bundle.Against{Since: h.checkpoint(1, since)}); !r.Valid {
				t.Fatalf("since %d: %+v", since, r.Failures)
			}
		}
	})
}

func TestEachFaultIsNamed(t *testing.T) {
	t.Parallel()
	h := newHistory(t, 40)
	tree := bundle.Tree{Checkpoint: h.checkpoint(1, 40)}
	for shape, file := range map[string][]byte{
		"sparse": h.bundle(t, tree, nil, 1, 2, 9, 17, 30),
		"range":  h.bundle(t, tree, &ledger.Range{From: 35, To: 39}, 35, 36, 37, 38, 39),
	} {
		if r := verify(bundletest.Zip(t, bundletest.Unzip(t, file)), bundle.Against{}); !r.Valid {
			t.Errorf("%s, zipped again: %+v", shape, r.Failures)
		}
		for _, fault := range bundletest.Faults {
			if r := verify(fault.Apply(t, file), bundle.Against{}); r.Valid || r.Code != fault.Code {
				t.Errorf("%s, %s: got %+v, want %s", shape, fault.Name, r.Failures, fault.Code)
			}
		}
		if r := verify(file[:len(file)/2], bundle.Against{}); r.Code != bundle.Unreadable {
			t.Errorf("%s, cut short: %+v", shape, r.Failures)
		}
		for _, keys := range []event.KeySet{
			{public(strangerKey, "")},
			{public(checkpointKey, keyring.Checkpoint), public(manifestKey, keyring.Event)},
			{public(checkpointKey, keyring.Manifest), public(manifestKey, keyring.Manifest)},
		} {
			if r := verify(file, bundle.Against{Keys: keys}); r.Code != event.UnknownKey {
				t.Errorf("%s, other keys: %+v", shape, r.Failures)
			}
		}
	}
}

func TestNoChangedByteVerifies(t *testing.T) {
	t.Parallel()
	h := newHistory(t, 20)
	file := h.bundle(t, bundle.Tree{Checkpoint: h.checkpoint(1, 20)}, nil, 3, 4, 11)
	rapid.Check(t, func(r *rapid.T) {
		files := bundletest.Unzip(t, file)
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(name string) bool { return len(files[name]) == 0 })
		content := files[rapid.SampledFrom(names).Draw(r, "file")]
		content[rapid.IntRange(0, len(content)-1).Draw(r, "at")] ^= rapid.ByteMin(1).Draw(r, "mask")
		if verify(bundletest.Zip(t, files), bundle.Against{}).Valid {
			r.Fatal("it verified")
		}
	})
}

func TestSince(t *testing.T) {
	t.Parallel()
	h, rewritten := newHistory(t, 64), newHistory(t, 80)
	file := h.bundle(t, bundle.Tree{Checkpoint: h.checkpoint(2, 64)}, nil, 40)
	proof, _ := tlog.ProveTree(64, 7, h)
	for name, c := range map[string]struct {
		against bundle.Against
		code    string
	}{
		"at an entry":           {bundle.Against{Since: h.checkpoint(2, 41)}, ""},
		"kept by a rollback":    {bundle.Against{Since: h.checkpoint(1, 32)}, ""},
		"inside a piece":        {bundle.Against{Since: h.checkpoint(2, 7)}, bundle.Unprovable},
		"with a proof":          {bundle.Against{Since: h.checkpoint(2, 7), Consistency: proof}, ""},
		"rewritten, with proof": {bundle.Against{Since: rewritten.checkpoint(2, 7), Consistency: proof}, bundle.Inconsistent},
		"rewritten":             {bundle.Against{Since: rewritten.checkpoint(2, 32)}, bundle.Inconsistent},
		"lost in a rollback":    {bundle.Against{Since: rewritten.checkpoint(1, 80)}, bundle.Inconsistent},
		"later":                 {bundle.Against{Since: rewritten.checkpoint(2, 80)}, bundle.Unprovable},
		"forged":                {bundle.Against{Since: bytes.Replace(h.checkpoint(2, 32), []byte("\n32\n"), []byte("\n40\n"), 1)}, event.SignatureInvalid},
	} {
		if r := verify(file, c.against); r.Code != c.code || r.Valid != (c.code == "") {
			t.Errorf("%s: got %+v, want %q", name, r.Failures, c.code)
		}
	}
	saved := "\uFEFF" + strings.ReplaceAll(strings.TrimSpace(string(h.checkpoint(2, 41))), "\n", " \r\n")
	if signed, _, err := ledger.ReadCheckpoint([]byte(saved)); err != nil || !bytes.Equal(signed, h.checkpoint(2, 41)) {
		t.Errorf("a checkpoint saved on Windows: %q, %v", signed, err)
	}
}

func TestARangeWithAHoleFailsEvenWhenSigned(t *testing.T) {
	t.Parallel()
	h := newHistory(t, 8)
	file := h.bundle(t, bundle.Tree{Checkpoint: h.checkpoint(1, 8)}, &ledger.Range{From: 2, To: 5}, 2, 3, 5)
	if r := verify(file, bundle.Against{}); r.Code != bundle.EntryMissing {
		t.Errorf("got %+v", r)
	}
}

func TestADamagedLedgerIsNotSigned(t *testing.T) {
	t.Parallel()
	h, other := newHistory(t, 8), newHistory(t, 8)
	h.entries[1].Body, h.entries[2] = other.entries[1].Body, other.entries[2]
	for _, index := range []int64{1, 2} {
		if _, err := h.write(bundle.Tree{Checkpoint: h.checkpoint(1, 8)}, nil, index); !errors.Is(err, export.ErrDamaged) {
			t.Errorf("entry %d: got %v", index, err)
		}
	}
}

func TestReportShowsTextAsTextAndListsPurges(t *testing.T) {
	t.Parallel()
	h := newHistory(t, 3)
	h.entries[1].Body = nil
	file := h.bundle(t, bundle.Tree{Checkpoint: h.checkpoint(1, 3)}, &ledger.Range{To: 2}, 0, 1, 2)
	if r := verify(file, bundle.Against{}); !r.Valid {
		t.Fatalf("%+v", r.Failures)
	}
	page := string(bundletest.Unzip(t, file)["report.html"])
	for _, want := range []string{`&lt;script&gt;2\u202e`, "of which 1 purged", "2026-01-02"} {
		if !strings.Contains(page, want) {
			t.Errorf("the report lacks %s", want)
		}
	}
	if strings.Contains(page, "<script") || strings.Contains(page, "\u202e") {
		t.Error("a record's text is live in the report")
	}
}
