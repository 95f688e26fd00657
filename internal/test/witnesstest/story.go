package witnesstest

import (
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/bundle"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/internal/witness"
	"github.com/countersign-desk/countersign/store/witnesses"
)

// Server is a server with witnesses.
type Server struct {
	*testkit.Server
	Log *testkit.Caller // it may import and read
	t   *testing.T
}

// Serve starts a server that asks peers, none of which knows its ledger yet.
func Serve(t *testing.T, peers ...Peer) Server {
	t.Helper()
	var flags []string
	for _, peer := range peers {
		flags = append(flags, peer.Flag())
	}
	all, err := witness.ParseAll(flags...)
	testkit.Check(t, err)
	s := testkit.Start(t, func(c *app.Config) { c.Witnesses = all })
	return Server{s, s.Agent("log", identity.ScopeIngest, identity.ScopeRead), t}
}

func (s Server) panel() witnesses.Panel {
	panel, err := s.Store.Witnesses.Panel(s.t.Context())
	testkit.Check(s.t, err)
	return panel
}

// Introduce registers the ledger's present origin and key with a witness.
func (s Server) Introduce(peer Peer) {
	panel := s.panel()
	peer.Register(panel.Origin, panel.Key)
}

// Import adds n records that say reason.
func (s Server) Import(n int, reason string) {
	line := fmt.Sprintf(`{"timestamp":"2026-01-01T00:00:00Z","hook_type":"PRE_OUTPUT","session_id":"s","decision":"ALLOW","reason":%q}`, reason)
	s.Log.Post("/v1/records", strings.Repeat(line+"\n", n)).Want(http.StatusOK)
}

// Await has the witnesses asked again and again, until one is in state, with an error that contains cause.
func (s Server) Await(peer Peer, state, cause string) {
	s.t.Helper()
	testkit.Eventually(s.t, "the witness is "+state+" "+cause, func() bool {
		_, err := s.Store.DB.Quick.Exec(s.t.Context(), "UPDATE witnesses SET asked_at = 'epoch'")
		testkit.Check(s.t, err)
		return slices.ContainsFunc(s.panel().Witnesses, func(w witnesses.Status) bool {
			return strings.HasPrefix(peer.Key, w.Name+"+") && w.State == state && strings.Contains(w.Error, cause)
		})
	})
}

// AwaitAlert returns the path of an alert whose cause contains cause.
func (s Server) AwaitAlert(cause string) (path string) {
	s.t.Helper()
	testkit.Eventually(s.t, "an alert says "+cause, func() bool {
		alerts, err := s.Store.Alerts.Alerts(s.t.Context(), true, math.MaxInt64, 100)
		testkit.Check(s.t, err)
		for _, a := range alerts {
			detail, err := s.Store.Alerts.Alert(s.t.Context(), a.Alert.ID)
			testkit.Check(s.t, err)
			if strings.Contains(detail.Cause, cause) {
				path = fmt.Sprint("/compliance/alerts/", a.Alert.ID)
			}
		}
		return path != ""
	})
	testkit.Check(s.t, s.Store.Alerts.AnnounceAlerts(s.t.Context()))
	return path
}

// SQL runs statements as a superuser whom no trigger stops.
func (s Server) SQL(statements string) {
	s.t.Helper()
	_, err := s.Server.SQL().Exec(s.t.Context(), "SET session_replication_role = replica; "+statements)
	testkit.Check(s.t, err)
}

// mark returns what the holder of the server and its keys does to go back to this moment, unnoticed by the server.
func (s Server) mark() (rewind func()) {
	s.SQL("CREATE TABLE marked_head AS TABLE ledger_head; CREATE TABLE marked_witnesses AS TABLE witnesses")
	return func() {
		s.Stop()
		s.SQL(`DELETE FROM entries WHERE idx >= (SELECT size FROM marked_head);
			UPDATE cursors SET next_idx = least(next_idx, (SELECT size FROM marked_head));
			DELETE FROM ledger_head; INSERT INTO ledger_head TABLE marked_head`)
		testkit.Check(s.t, os.Remove(filepath.Join(s.Config.DataDir, "checkpoint")))
		s.Restart()
	}
}

// Verifier is another program that checks a bundle against trusted keys and a witness's key.
type Verifier func(bundlePath, keysPath, witnessKey string) testkit.Result

// Play has a witness meet a ledger, follow it through a rotation of keys, and refuse a rewritten history.
// `verify --witness` and the other verifiers must give the same verdict on the bundles of each stage.
func Play(t *testing.T, peer Peer, others ...Verifier) {
	s := Serve(t, peer)
	compliance := s.SignIn("compliance")
	ours := func(file, keys, key string) testkit.Result {
		return testkit.Exec(t, "verify", file, "--keys", keys, "--witness", key)
	}
	want := func(status int, says string, file []byte, key string) {
		t.Helper()
		for _, verify := range append(others, ours) {
			result := verify(testkit.TempFile(t, file), s.Log.Save("/v1/keys"), key)
			if result.Status != status || !strings.Contains(result.Stdout, says) {
				t.Fatalf("want %d and %q, got %+v", status, says, result)
			}
		}
	}
	whole := func() []byte { return s.Log.Export("bundle", "kind", "any") }

	name, _, _ := strings.Cut(peer.Key, "+")
	compliance.Get(s.AwaitAlert("register the ledger")).WantWords("A witness does not cosign: " + name)
	compliance.Get("/compliance").WantWords("Refusing", "Nothing cosigned yet", s.panel().Key)
	want(1, bundle.NotWitnessed, whole(), peer.Key)

	s.Introduce(peer)
	s.Await(peer, witnesses.Cosigning, "")
	testkit.Check(t, s.Store.Writer.RotateKeys(t.Context()))
	s.Await(peer, witnesses.Refusing, "register the ledger")
	s.Introduce(peer)
	s.Await(peer, witnesses.Cosigning, "")
	compliance.Get("/compliance").WantWords("Cosigning", "Cosigned up to entry")

	rewind := s.mark()
	s.Import(30, "what happened")
	path := s.Log.StartExport("bundle", "kind", "any") // at once, so it has to wait for the witness
	last := s.Log.AwaitExport(path).Entries - 1
	honest := s.Log.Get(path + "/download").Want(http.StatusOK).Body
	want(0, fmt.Sprintf("up to entry %d by %d-", last, time.Now().UTC().Year()), honest, peer.Key)
	want(1, bundle.NotWitnessed, honest, Start(t, name).Key)

	s.Advance(2 * time.Minute)
	rewind()
	s.Await(peer, witnesses.Contradicted, "and this one has")
	s.AwaitAlert("another history")
	want(1, bundle.WitnessContradicted, whole(), peer.Key)
	s.Import(60, "what they would like to have happened")
	s.Await(peer, witnesses.Contradicted, "are not those that it saw")
	compliance.Get("/compliance").WantWords("A witness has seen another history")
	rewritten := whole()
	if result := testkit.Exec(t, "verify", testkit.TempFile(t, rewritten), "--keys", s.Log.Save("/v1/keys")); result.Status != 0 {
		t.Fatalf("only the witness should be able to tell: %+v", result)
	}
	want(1, bundle.WitnessContradicted, rewritten, peer.Key)

	// A true cosignature from before the fork vouches for nothing after it.
	s.Stop()
	s.SQL("UPDATE witnesses SET cosigned = (SELECT cosigned FROM marked_witnesses)")
	s.Restart()
	want(1, bundle.NotWitnessed, whole(), peer.Key)
	want(0, "up to entry", s.Log.Export("bundle", "kind", "any", "last_index", "2"), peer.Key)

	// An honest operator, who had restored a backup, owns up and starts again.
	s.Await(peer, witnesses.Contradicted, "")
	if result := s.Exec("ledger", "acknowledge-rollback", "--unnoticed"); result.Status != 0 {
		t.Fatalf("%+v", result)
	}
	s.Await(peer, witnesses.Refusing, "register the ledger")
	s.Introduce(peer)
	s.Await(peer, witnesses.Cosigning, "")
}
