package bundle_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	cosignature "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
	"pgregory.net/rapid"

	"github.com/countersign-desk/countersign/internal/bundle"
	"github.com/countersign-desk/countersign/internal/event"
	"github.com/countersign-desk/countersign/internal/witness"
)

func TestAWitnessVouchesOnlyForWhatItSaw(t *testing.T) {
	const most = 40
	h, other := newHistory(t, most), newHistory(t, most)
	private, public, _ := note.GenerateKey(rand.Reader, "witness.example")
	signer, _ := cosignature.NewSignerForCosignatureV1(private)
	key, _ := witness.ParseKey(public)
	cosign := func(signed []byte) string {
		text, _, _ := strings.Cut(string(signed), "\n\n")
		cosigned, _ := note.Sign(&note.Note{Text: text + "\n"}, signer)
		return string(cosigned)
	}
	rapid.Check(t, func(rt *rapid.T) {
		size, seen := rapid.Int64Range(1, most).Draw(rt, "size"), rapid.Int64Range(1, most).Draw(rt, "seen")
		index, fixed := rapid.Int64Range(0, size-1).Draw(rt, "index"), min(size, seen)
		proof, _ := tlog.ProveTree(max(size, seen), fixed, h)
		want := func(code, checkpoint string) event.Report {
			tree := bundle.Tree{Checkpoint: h.checkpoint(1, size), Cosignatures: []bundle.Cosignature{{Checkpoint: checkpoint, Consistency: proof}}}
			report := verify(h.bundle(t, tree, nil, index), bundle.Against{Witnesses: []witness.Key{key}})
			if report.Code != code {
				rt.Fatalf("want %q, got %+v", code, report)
			}
			return report
		}
		honest, code := cosign(h.checkpoint(1, seen)), ""
		if index >= seen {
			code = bundle.NotWitnessed
		}
		if said := fmt.Sprint(want(code, honest)); !strings.Contains(said, fmt.Sprintf("up to entry %d by", fixed-1)) {
			rt.Fatal(said)
		}
		want(bundle.NotWitnessed, string(h.checkpoint(1, size)))
		want(bundle.NotWitnessed, cosign(h.checkpoint(2, seen)))
		want(bundle.WitnessContradicted, cosign(other.checkpoint(1, seen)))
		want(event.SignatureInvalid, strings.Replace(honest, "\n", "\n1", 1))
	})
}
