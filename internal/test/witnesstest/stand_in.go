// Package witnesstest has a stand-in for a witness, and the story that it and a real one must both play through.
package witnesstest

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	cosignature "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// Peer is a running witness.
type Peer struct {
	URL, Key string
	Register func(origin, key string)
}

// Flag is the value of --witness for it.
func (p Peer) Flag() string { return p.URL + " " + p.Key }

// StandIn follows C2SP tlog-witness, in memory.
type StandIn struct {
	Peer
	signer note.Signer

	mu      sync.Mutex
	keys    []note.Verifier
	latest  map[string]ledger.Checkpoint // by origin
	instead http.HandlerFunc
}

// Start runs a stand-in with an Ed25519 key until the test ends.
func Start(t testing.TB, name string) *StandIn {
	t.Helper()
	private, public, err := note.GenerateKey(rand.Reader, name)
	testkit.Check(t, err)
	return StartWith(t, private, public)
}

// StartWith is Start with a given key.
func StartWith(t testing.TB, private, public string) *StandIn {
	t.Helper()
	signer, err := cosignature.NewSignerForCosignatureV1(private)
	testkit.Check(t, err)
	w := &StandIn{signer: signer, latest: map[string]ledger.Checkpoint{}}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /prefix/add-checkpoint", w.serve)
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	w.Peer = Peer{URL: server.URL + "/prefix", Key: public, Register: func(_, key string) {
		verifier, err := note.NewVerifier(key)
		testkit.Check(t, err)
		w.mu.Lock()
		defer w.mu.Unlock()
		w.keys = append(w.keys, verifier)
	}}
	return w
}

// Instead has handler answer in the witness's place. nil ends that.
func (w *StandIn) Instead(handler http.HandlerFunc) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.instead = handler
}

func (w *StandIn) serve(out http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // half a request is refused below
	w.mu.Lock()
	if instead := w.instead; instead != nil {
		w.mu.Unlock()
		instead(out, r)
		return
	}
	defer w.mu.Unlock()
	status, answer := w.add(body)
	out.Header().Set("Content-Type", "text/plain")
	out.WriteHeader(status)
	_, _ = out.Write(answer) // the client may have gone
}

func (w *StandIn) add(body []byte) (status int, answer []byte) {
	preamble, signed, _ := bytes.Cut(body, []byte("\n\n"))
	opened, err := note.Open(signed, note.VerifierList(w.keys...))
	if err != nil {
		return http.StatusForbidden, []byte("unknown log")
	}
	lines := strings.Split(string(preamble), "\n")
	old, oldErr := strconv.ParseInt(strings.TrimPrefix(lines[0], "old "), 10, 64)
	next, err := ledger.ParseCheckpoint(signed)
	if oldErr != nil || err != nil || old > next.Size {
		return http.StatusBadRequest, nil
	}
	latest := w.latest[next.Origin]
	if old != latest.Size {
		return http.StatusConflict, fmt.Appendln(nil, latest.Size)
	}
	proof := make(tlog.TreeProof, len(lines)-1)
	for i := range proof {
		proof[i], _ = tlog.ParseHash(lines[i+1]) // a bad one fails the proof
	}
	if old > 0 && tlog.CheckTree(proof, next.Size, next.Root, old, latest.Root) != nil {
		return http.StatusUnprocessableEntity, nil
	}
	cosigned, err := note.Sign(&note.Note{Text: opened.Text}, w.signer)
	if err != nil {
		return http.StatusInternalServerError, nil
	}
	w.latest[next.Origin] = next
	return http.StatusOK, cosigned[len(opened.Text)+1:]
}
