package ruletest

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign-desk/countersign/internal/bundle"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// Forgery is a copy of the story's ledger, in the hands of someone who has the server's keys.
type Forgery struct {
	*Story
	t       testing.TB
	id      string // of the request at hand
	entries []*entry
	hashes  []ledger.Hash

	Smuggle bool // whether the bundle brings other changes than the ledger has
}

type entry struct {
	kind   ledger.Kind
	at     time.Time
	body   string
	hidden bool // left out of the bundle
}

// Forgery starts one.
func (s *Story) Forgery(t testing.TB) *Forgery {
	f := &Forgery{Story: s, t: t}
	for line := range bytes.Lines(s.entries) {
		var e struct {
			Leaf ledger.Leaf    `json:"leaf"`
			Body jsontext.Value `json:"body"`
		}
		testkit.Check(t, json.Unmarshal(line, &e))
		f.entries = append(f.entries, &entry{kind: e.Leaf.Kind, at: e.Leaf.RecordedAt.Time, body: string(e.Body)})
	}
	return f
}

// all returns the entries of a kind that hold text.
func (f *Forgery) all(kind ledger.Kind, text string) []*entry {
	f.t.Helper()
	found := slices.DeleteFunc(slices.Clone(f.entries), func(e *entry) bool { return e.kind != kind || !strings.Contains(e.body, text) })
	if len(found) == 0 {
		f.t.Fatalf("no %s entry holds %s", kind, text)
	}
	return found
}

// last returns the request's last entry of a kind.
func (f *Forgery) last(kind ledger.Kind) *entry {
	found := f.all(kind, `"request_id":"`+f.id+`"`)
	return found[len(found)-1]
}

func (f *Forgery) lastUse() *entry { return f.all(ledger.KindAudit, `"standing_approval":"`+f.id)[1] }

// rewrite replaces each match of pattern in the entries.
func (f *Forgery) rewrite(pattern, with string, entries ...*entry) {
	f.t.Helper()
	for _, e := range entries {
		was := e.body
		if e.body = regexp.MustCompile(pattern).ReplaceAllString(was, with); e.body == was {
			f.t.Fatalf("%s changes nothing in %s", pattern, was)
		}
	}
}

// rewriteEvidence also puts its new digest wherever the old one was.
func (f *Forgery) rewriteEvidence(pattern, with string) {
	e := f.last(ledger.KindEvidence)
	digest := func() string { return canon.Digest(ledger.RecordOf([]byte(e.body))) }
	old := digest()
	f.rewrite(pattern, with, e)
	for _, other := range f.entries {
		other.body = strings.ReplaceAll(other.body, old, digest())
	}
}

// recast makes the last ballot, and the event, those of whoever cast another.
func (f *Forgery) recast(like *entry) {
	ballot, event := f.last(ledger.KindBallot), f.last(ledger.KindEvent)
	was, now := ledger.RecordOf([]byte(ballot.body)), ledger.RecordOf([]byte(like.body))
	for _, name := range []string{"by", "voter"} {
		f.rewrite(regexp.QuoteMeta(string(canon.Member(was, name))), string(canon.Member(now, name)), ballot)
	}
	f.rewrite(string(canon.Member(was, "by", "id")), string(canon.Member(now, "by", "id")), event)
}

func (f *Forgery) move(e *entry, by time.Duration) {
	was := canon.At(e.at).String()
	e.at = e.at.Add(by)
	e.body = strings.Replace(e.body, `"at":"`+was, `"at":"`+canon.At(e.at).String(), 1)
}

// delay moves an entry, and all after it, on in time.
func (f *Forgery) delay(from *entry, by time.Duration) {
	for _, e := range f.entries[slices.Index(f.entries, from):] {
		f.move(e, by)
	}
}

// repeat puts a copy of an entry at the end of the ledger, as the step that follows after.
func (f *Forgery) repeat(e, after *entry) *entry {
	again := *e
	f.move(&again, f.entries[len(f.entries)-1].at.Sub(e.at))
	again.body = regexp.MustCompile(`"previous_index":\d+`).ReplaceAllString(again.body, fmt.Sprint(`"previous_index":`, slices.Index(f.entries, after)))
	f.entries = append(f.entries, &again)
	return &again
}

// ReadHashes serves the forged tree.
func (f *Forgery) ReadHashes(indexes []int64) (hashes []ledger.Hash, _ error) {
	for _, i := range indexes {
		hashes = append(hashes, f.hashes[i])
	}
	return hashes, nil
}

func (f *Forgery) tile(level int, n int64) (hashes []ledger.Hash, _ error) {
	for i := n * ledger.TileWidth; i < min((n+1)*ledger.TileWidth, int64(len(f.entries))>>(level*ledger.TileHeight)); i++ {
		hashes = append(hashes, f.hashes[tlog.StoredHashIndex(level*ledger.TileHeight, i)])
	}
	return hashes, nil
}

func (f *Forgery) key(purpose keyring.Purpose) ed25519.PrivateKey {
	key, err := f.Store.Writer.SigningKey(f.t.Context(), purpose)
	testkit.Check(f.t, err)
	return key.Private
}

// Bundle hashes the ledger anew, and signs it and its bundle as the server would.
func (f *Forgery) Bundle() []byte {
	f.t.Helper()
	tree, shown := bundle.Tree{Tiles: f.tile}, []ledger.Entry{}
	for i, e := range f.entries {
		draft := ledger.Draft{Kind: e.kind, Digest: sha256.Sum256([]byte(e.body))}
		sealed := ledger.Entry{Index: int64(i), Leaf: draft.AppendLeaf(nil, canon.At(e.at).String()), Body: []byte(e.body)}
		hashes, err := tlog.StoredHashes(sealed.Index, sealed.Leaf, f)
		testkit.Check(f.t, err)
		if f.hashes = append(f.hashes, hashes...); !e.hidden {
			shown = append(shown, sealed)
		}
		if e.kind == ledger.KindChange {
			if f.Smuggle {
				sealed.Leaf = draft.AppendLeaf(nil, canon.At(e.at.Add(-time.Hour)).String())
			}
			tree.Authority = append(tree.Authority, sealed)
		}
	}
	root, err := tlog.TreeHash(int64(len(f.entries)), f)
	testkit.Check(f.t, err)
	tree.Checkpoint, err = ledger.Checkpoint{Origin: ledger.NewOrigin(1), Size: int64(len(f.entries)), Root: root}.Sign(f.key(keyring.Checkpoint))
	testkit.Check(f.t, err)
	scratch, err := os.Create(filepath.Join(f.t.TempDir(), "proofs"))
	testkit.Check(f.t, err)
	defer scratch.Close()

	var out bytes.Buffer
	subject := bundle.Subject{ExportID: "exp_forged", CreatedAt: canon.At(time.Now()), CreatedBy: identity.System()}
	w, err := bundle.NewWriter(&out, scratch, subject, tree, f.key(keyring.Manifest))
	testkit.Check(f.t, err)
	for _, e := range shown {
		testkit.Check(f.t, w.Add(e))
	}
	testkit.Check(f.t, w.Finish(nil))
	return out.Bytes()
}
