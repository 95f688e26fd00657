package e2e

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"

	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/event"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func ledgerLines(n int) string {
	return strings.Repeat(`{"timestamp":"2026-01-01T00:00:00Z","hook_type":"PRE_OUTPUT","session_id":"s","decision":"BLOCK","reason":"r"}`+"\n", n)
}

// ledgerOf starts a server whose ledger has size entries.
func ledgerOf(t *testing.T, size int64) (*testkit.Server, *testkit.Caller) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	log := s.Agent("log", identity.ScopeIngest, identity.ScopeRead)
	log.Post("/v1/records", ledgerLines(int(size-ledgerCheckpoint(t, s).Size))).Want(http.StatusOK)
	return s, log
}

// ledgerCheckpoint returns the checkpoint, verified as an outsider would.
func ledgerCheckpoint(t *testing.T, s *testkit.Server) ledger.Checkpoint {
	t.Helper()
	checkpoint, err := ledger.OpenCheckpoint(s.Stranger().Get("/v1/ledger/checkpoint").Want(http.StatusOK).Body, ledgerKeys(t, s)...)
	testkit.Check(t, err)
	return checkpoint
}

func ledgerKeys(t *testing.T, s *testkit.Server) []ed25519.PublicKey {
	t.Helper()
	keys, err := event.ParseKeySet(s.Stranger().Get("/v1/keys").Want(http.StatusOK).Body)
	testkit.Check(t, err)
	return keys.For(keyring.Checkpoint).Public()
}

func TestLedgerProofsVerifyAcrossAKeyRotation(t *testing.T) {
	s, log := ledgerOf(t, 300)
	signedBefore, before := s.Stranger().Get("/v1/ledger/checkpoint").Body, ledgerCheckpoint(t, s)
	replica := s.Replica()
	if result := s.Exec("ledger", "rotate-keys"); result.Status != 0 {
		t.Fatal(result)
	}
	log.Post("/v1/records", ledgerLines(400)).Want(http.StatusOK)
	after := ledgerCheckpoint(t, s)
	if _, err := ledger.OpenCheckpoint(signedBefore, ledgerKeys(t, s)...); err != nil || len(ledgerKeys(t, s)) != 2 {
		t.Fatalf("the old checkpoint no longer verifies: %v", err)
	}

	var answer struct {
		Hashes [][]byte `json:"hashes"`
	}
	for _, tree := range []ledger.Checkpoint{before, after} {
		for _, index := range []int64{0, 255, 256, tree.Size - 1} {
			entry := log.Get(fmt.Sprint("/v1/ledger/entries/", index)).Want(http.StatusOK).Body
			leaf := canon.Member(entry, "leaf")
			if canon.Text(canon.Member(leaf, "digest")) != canon.Digest(canon.Member(entry, "body")) {
				t.Errorf("entry %d: the leaf is not of the body", index)
			}
			log.Get(fmt.Sprintf("/v1/ledger/proof/%d?size=%d", index, tree.Size)).Want(http.StatusOK).Decode(&answer)
			hasher := rfc6962.DefaultHasher
			testkit.Check(t, proof.VerifyInclusion(hasher, uint64(index), uint64(tree.Size), hasher.HashLeaf(leaf), answer.Hashes, tree.Root[:]))
		}
	}
	log.Get(fmt.Sprintf("/v1/ledger/consistency?from=%d&to=%d", before.Size, after.Size)).Want(http.StatusOK).Decode(&answer)
	testkit.Check(t, proof.VerifyConsistency(rfc6962.DefaultHasher, uint64(before.Size), uint64(after.Size), answer.Hashes, before.Root[:], after.Root[:]))
	log.Get("/v1/ledger/proof/3?size=99999").WantProblem(http.StatusBadRequest, "invalid_size")
	log.Get("/v1/ledger/entries/99999").WantProblem(http.StatusNotFound, "not_found")

	// A replica that lacks the new keys writes nothing until it is given them.
	log.On(replica).Post("/v1/records", ledgerLines(1)).Want(http.StatusServiceUnavailable)
	for _, purpose := range []keyring.Purpose{keyring.Checkpoint, keyring.Event, keyring.Manifest} {
		key, err := os.ReadFile(keyring.In(s.Config.DataDir).Path(purpose, 2))
		testkit.Check(t, err)
		testkit.Check(t, os.WriteFile(keyring.In(replica.Config.DataDir).Path(purpose, 2), key, 0o600))
	}
	log.On(replica).Post("/v1/records", ledgerLines(1)).Want(http.StatusOK)
	ledgerWantSound(t, s)
}

func TestLedgerTheDatabaseRefusesEdits(t *testing.T) {
	s, _ := ledgerOf(t, 300)
	conn := s.SQL()
	for _, sql := range []string{
		"UPDATE entries SET decision = 'ALLOW' WHERE idx = 20", "UPDATE entries SET body = '{}' WHERE idx = 20",
		"UPDATE entries SET " + ledgerBlank + ", purged_by = 21 WHERE idx = 20",
		"DELETE FROM entries WHERE idx = 20", "TRUNCATE entries", "DELETE FROM tiles", "UPDATE tiles SET root = ''",
		"DELETE FROM ledger_head", "DELETE FROM server_keys",
	} {
		if _, err := conn.Exec(t.Context(), sql); err == nil || !strings.Contains(err.Error(), "42501") {
			t.Errorf("%s: %v", sql, err)
		}
	}
}

const ledgerBlank = "body = NULL, occurred_at = NULL, source_type = NULL, source_id = NULL, session_id = NULL, hook_type = NULL, decision = NULL"

func TestLedgerCheckNamesEachKindOfTampering(t *testing.T) {
	const (
		forge = `UPDATE entries SET decision = 'ALLOW', body = convert_to(replace(convert_from(body, 'UTF8'), 'BLOCK', 'ALLOW'), 'UTF8') WHERE idx = %[1]d;`
		// The leaf gets the digest of the forged body.
		reseal = `UPDATE entries SET leaf = overlay(leaf PLACING convert_to(encode(sha256(body), 'hex'), 'UTF8') FROM 19) WHERE idx = %[1]d;`
	)
	for name, c := range map[string]struct {
		sql  string
		want ledger.Damage
	}{
		"a changed body":          {fmt.Sprintf(forge, 40), ledger.Damage{Range: ledger.Range{From: 40, To: 40}, Problem: ledger.Changed}},
		"a changed body and leaf": {fmt.Sprintf(forge+reseal, 40), ledger.Damage{Range: ledger.Range{From: 40, To: 40}, Problem: ledger.Changed}},
		"a changed time": {
			"UPDATE entries SET recorded_at = recorded_at - interval '2 years' WHERE idx = 41",
			ledger.Damage{Range: ledger.Range{From: 41, To: 41}, Problem: ledger.Changed},
		},
		"a changed search column": {
			"UPDATE entries SET session_id = 'other' WHERE idx IN (50, 51)",
			ledger.Damage{Range: ledger.Range{From: 50, To: 51}, Problem: ledger.ColumnsChanged},
		},
		"the three oldest removed": {"DELETE FROM entries WHERE idx < 3", ledger.Damage{Range: ledger.Range{From: 0, To: 2}, Problem: ledger.Missing}},
		"an inserted entry": {
			"INSERT INTO entries (idx, recorded_at, kind, leaf, body) SELECT 600, recorded_at, kind, leaf, body FROM entries WHERE idx = 99",
			ledger.Damage{Range: ledger.Range{From: 600, To: 600}, Problem: ledger.Inserted},
		},
		"a purge that no entry covers": {
			"UPDATE entries SET " + ledgerBlank + ", purged_by = 500 WHERE idx = 60",
			ledger.Damage{Range: ledger.Range{From: 60, To: 60}, Problem: ledger.FalsePurge},
		},
		"a rebuilt tree": {fmt.Sprintf(forge+reseal, 550), ledger.Damage{Range: ledger.Range{From: 0, To: 599}, Problem: ledger.NotSigned}},
		"a changed tile": {
			"UPDATE tiles SET hashes = overlay(hashes PLACING 'xx' FROM 5) WHERE n = 1",
			ledger.Damage{Range: ledger.Range{From: 256, To: 511}, Problem: ledger.TileChanged},
		},
		"a cut tail": {"DELETE FROM entries WHERE idx >= 590", ledger.Damage{Range: ledger.Range{From: 590, To: 599}, Problem: ledger.Missing}},
		"a smuggled key": {
			"INSERT INTO server_keys VALUES ('event', 0, 'forged', sha256(''), now())",
			ledger.Damage{Range: ledger.Range{From: 0, To: 599}, Problem: ledger.KeysChanged},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := ledgerOf(t, 600)
			ledgerWantSound(t, s)
			s.Restart() // saves its checkpoint now
			ledgerTamper(t, s, c.sql)
			result := s.Exec("ledger", "check")
			result.Stdout = strings.Replace(result.Stdout, "0 to 600: the table of keys", "0 to 599: the table of keys", 1) // the command's own report may be in by then
			if want := "The ledger is damaged.\n  " + c.want.String() + "\n"; result.Status != 1 || result.Stdout != want {
				t.Fatalf("got %+v\nwant %s", result, want)
			}
			if last, err := s.Store.Integrity.LastCheck(t.Context()); err != nil || last.OK {
				t.Errorf("the dashboard is told %v, %v", last, err)
			}
		})
	}
}

func TestLedgerCheckNarrowsARebuiltTreeToAfterItsLastCheck(t *testing.T) {
	s, log := ledgerOf(t, 100)
	testkit.Check(t, s.Store.Integrity.CheckLedgerIfDue(t.Context()))
	testkit.Check(t, s.Store.Integrity.CheckLedgerIfDue(t.Context())) // not due again
	log.Post("/v1/records", ledgerLines(199)).Want(http.StatusOK)

	// Entry 150 becomes a copy of the next, and the tile over it is made to fit.
	entries := make([]ledger.Entry, ledger.TileWidth)
	for i := range entries {
		var err error
		entries[i], err = s.Store.Writer.Entry(t.Context(), int64(i))
		testkit.Check(t, err)
	}
	entries[150] = entries[151]
	var hashes []ledger.Hash
	for _, e := range entries {
		hashes = append(hashes, ledger.LeafHash(e.Leaf))
	}
	root := ledger.SubtreeRoot(hashes)
	ledgerTamper(t, s, fmt.Sprintf(`UPDATE entries SET (leaf, body) = (SELECT leaf, body FROM entries WHERE idx = 151) WHERE idx = 150;
		UPDATE tiles SET hashes = '\x%x', root = '\x%x'`, ledger.PackHashes(hashes), root[:]))
	check, err := s.Store.Integrity.CheckLedger(t.Context(), nil)
	if want := (ledger.Damage{Range: ledger.Range{From: 100, To: 299}, Problem: ledger.NotSigned}); len(check.Damage) != 1 || check.Damage[0] != want {
		t.Fatalf("found %v, %v", check.Damage, err)
	}
}

func TestLedgerTwentyWritersInTwoProcessesLeaveNoGapAndNoFork(t *testing.T) {
	s, log := ledgerOf(t, 10)
	replica := s.Replica()
	s.Spawn()
	var writers sync.WaitGroup
	var taken sync.Map
	for w := range 20 {
		writer := []*testkit.Caller{log, log.On(replica)}[w%2]
		writers.Go(func() {
			for range 15 {
				index := writer.Post("/v1/records", ledgerLines(1)).Text("first_index")
				if _, twice := taken.LoadOrStore(index, true); twice {
					t.Errorf("index %q was given twice", index)
				}
			}
		})
	}
	writers.Wait()
	for index := 10; index < 310; index++ {
		if _, given := taken.Load(strconv.Itoa(index)); !given {
			t.Errorf("nobody was given index %d", index)
		}
	}
	ledgerWantSound(t, replica)
}

func TestLedgerAServerWithOtherKeysRefusesToStart(t *testing.T) {
	s, _ := ledgerOf(t, 10)
	empty, foreign := t.TempDir(), t.TempDir()
	for _, purpose := range keyring.Purposes {
		_, err := keyring.In(foreign).Ensure(purpose, 1)
		testkit.Check(t, err)
	}
	for _, dir := range []string{empty, foreign} {
		_, err := app.Storage{DataDir: dir, DatabaseURL: s.Config.DatabaseURL}.Open(t.Context())
		if err == nil || !strings.Contains(err.Error(), "do not match the database") {
			t.Errorf("opened with %v", err)
		}
	}
}

// A server that has been writing alone sends its commits without looking first.
func TestLedgerABusyWriterStillMeetsWhatHasChanged(t *testing.T) {
	s, log := ledgerOf(t, 10)
	other := s.Replica()
	record := func(id, reason string) string {
		return strings.Replace(ledgerLines(1), `"reason":"r"`, fmt.Sprintf(`"reason":%q,"id":%q`, reason, id), 1)
	}
	warm := func() {
		for range 40 {
			log.Post("/v1/records", ledgerLines(1)).Want(http.StatusOK)
		}
	}
	log.Post("/v1/records", record("x", "a")).Want(http.StatusOK)
	warm()
	if duplicates := log.Post("/v1/records", record("x", "a")).Text("duplicates"); duplicates != "1" {
		t.Errorf("a repeated id gave %s duplicates", duplicates)
	}
	warm()
	log.Post("/v1/records", record("x", "b")).WantProblem(http.StatusConflict, "id_conflict")
	warm()
	log.On(other).Post("/v1/records", ledgerLines(1)).Want(http.StatusOK)
	warm()
	s.Advance(48 * time.Hour)
	index := log.Post("/v1/records", ledgerLines(1)).Text("first_index")
	if at, _ := time.Parse(time.RFC3339, log.Get("/v1/ledger/entries/"+index).Text("leaf", "recorded_at")); time.Until(at) < 47*time.Hour {
		t.Errorf("it was recorded at %v, which is not the database's time", at)
	}
	warm()
	key, err := s.Store.Writer.Authenticate(t.Context(), log.Key)
	testkit.Check(t, errors.Join(err, other.Store.Access.RevokeKey(t.Context(), identity.Command(), key.ID)))
	log.Post("/v1/records", ledgerLines(1)).WantProblem(http.StatusUnauthorized, "invalid_key")
	if size := ledgerCheckpoint(t, s).Size; size != 10+1+5*40+4 {
		t.Errorf("the ledger has %d entries", size)
	}
	ledgerWantSound(t, s)
}
