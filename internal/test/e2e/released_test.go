package e2e

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/dbclock"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/localpg"
	"github.com/countersign-desk/countersign/internal/test/bundletest"
	"github.com/countersign-desk/countersign/internal/test/testdb"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/migrations"
)

const releasedFolder = "testdata/released/"

// released is a server on what the first release stored, and what that release knew of it.
type released struct {
	keeping `json:"-"`

	StoppedAt   time.Time                 `json:"stopped_at"`
	GateKey     string                    `json:"gate_key"`
	ReadKey     string                    `json:"read_key"`
	Requests    map[string]string         `json:"requests"`
	Hold        string                    `json:"hold"`
	Destination string                    `json:"destination"`
	Sent        map[string]string         `json:"sent"`
	Answers     map[string]jsontext.Value `json:"answers"`
}

func releasedFile(t *testing.T, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(releasedFolder + name)
	testkit.Check(t, err)
	return content
}

// releasedStorage is the database and the data folder as the release left them. No code of today's restore touches them.
func releasedStorage(t *testing.T) app.Storage {
	t.Helper()
	storage := app.Storage{DataDir: t.TempDir(), DatabaseURL: testdb.Empty(t)}
	archive, err := zip.OpenReader(releasedFolder + "countersign.backup")
	testkit.Check(t, err)
	defer archive.Close()
	keys, err := fs.Sub(archive, "keys")
	testkit.Check(t, err)
	testkit.Check(t, os.CopyFS(string(keyring.In(storage.DataDir)), keys))
	testkit.Check(t, os.WriteFile(filepath.Join(storage.DataDir, "checkpoint"), releasedFile(t, "checkpoint"), 0o600))

	var major int
	testkit.Check(t, connect(t, storage.DatabaseURL).QueryRow(t.Context(), "SELECT current_setting('server_version_num')::int / 10000").Scan(&major))
	program, err := localpg.Program(t.Context(), "pg_restore", major)
	testkit.Check(t, err)
	load := exec.Command(program, "--single-transaction", "--no-owner", "--dbname", storage.DatabaseURL)
	load.Stdin, err = archive.Open("database.dump")
	testkit.Check(t, err)
	wantExit(t, testkit.Finish(t, load), 0, "")
	return storage
}

func connect(t *testing.T, databaseURL string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), databaseURL)
	testkit.Check(t, err)
	t.Cleanup(func() { _ = conn.Close(t.Context()) }) // the test may have closed it
	return conn
}

// serveReleased upgrades storage and serves it, with the clock running on from where the release stopped.
func serveReleased(t *testing.T, storage app.Storage) *released {
	t.Helper()
	r := &released{}
	testkit.Check(t, json.Unmarshal(releasedFile(t, "known.json"), r))
	testkit.Check(t, migrations.Apply(t.Context(), storage.DatabaseURL))
	conn, behind := connect(t, storage.DatabaseURL), time.Until(r.StoppedAt)
	testkit.Check(t, dbclock.Set(t.Context(), conn, behind))
	s := testkit.Start(t, testkit.NoJobs, func(c *app.Config) { c.Storage = storage })
	r.keeping = keeping{s, t, conn, s.WithKey(r.GateKey), s.WithKey(r.ReadKey)}
	return r
}

// wantSameAnswers asks again what the release was asked. Members may have been added; none may be lost or changed.
func (r *released) wantSameAnswers(asked func(path string) bool) {
	r.t.Helper()
	for path, then := range r.Answers {
		if !asked(path) {
			continue
		}
		var before, now any
		testkit.Check(r.t, json.Unmarshal(then, &before))
		r.log.Get(path).Want(http.StatusOK).Decode(&now)
		if where := firstLoss(before, now); where != "" {
			r.t.Errorf("%s differs at %s", path, where)
		}
	}
}

func firstLoss(before, now any) (where string) {
	switch before := before.(type) {
	case map[string]any:
		object, _ := now.(map[string]any)
		for name, member := range before {
			// The server has another port, and the ledger has grown.
			if where = firstLoss(member, object[name]); where != "" && name != "url" && name != "next" {
				return "/" + name + where
			}
		}
		return ""
	case []any:
		list, _ := now.([]any)
		if len(list) != len(before) {
			return fmt.Sprintf(": %d items, were %d", len(list), len(before))
		}
		for i := range before {
			if where = firstLoss(before[i], list[i]); where != "" {
				return fmt.Sprintf("/%d%s", i, where)
			}
		}
		return ""
	}
	if !reflect.DeepEqual(before, now) {
		return fmt.Sprintf(": %v, was %v", now, before)
	}
	return ""
}

func (r *released) claim(name string) testkit.Response {
	return r.agent.Claim(r.Requests[name], "refund", `{"customer":"c-17","for":"`+name+`","password":"hunter2","tax_id":"DE123"}`)
}

// wantWhole checks what an upgrade and a restore both keep. It ends years later, with a purge.
func (r *released) wantWhole() {
	t := r.t
	ledgerWantSound(t, r.Server)
	r.claim("claimed").Want(http.StatusConflict)
	for path, body := range r.Sent {
		if again := r.log.Post(path, body).Want(http.StatusOK); again.Text("accepted") != "0" {
			t.Errorf("%s took the same records again: %s", path, again.Body)
		}
	}
	if answer := r.call("s", "", "post", "c-17"); answer.Decision != "BLOCK" {
		t.Errorf("the session has lost its taint: %+v", answer)
	}
	r.agent.Ask("s", "refund", `{"tax_id":"DE-marker"}`)
	if tables := r.tablesWith("DE-marker"); tables != nil {
		t.Errorf("the policy's masked name can be read in %v", tables)
	}

	admin, officer := r.SignIn("admin"), r.SignIn("compliance")
	admin.Get("/admin/schedules/nightly").Want(http.StatusOK).WantWords("30 2 * * *", "Europe/Berlin", "/tmp/countersign-nightly")
	admin.Get(r.Destination).Want(http.StatusOK).WantWords("siem")
	officer.Get(r.Hold).Want(http.StatusOK).WantWords("Inquiry", "In force")
	for _, id := range r.Requests {
		officer.Get("/requests/" + id).Want(http.StatusOK)
	}

	file := r.export("bundle")
	if report := r.verify(file, releasedFile(t, "checkpoint")); !report.Valid {
		t.Errorf("today's ledger does not extend the release's: %+v", report.Failures)
	}
	if then := bundletest.Unzip(t, releasedFile(t, "bundle.zip"))["entries.jsonl"]; !strings.HasPrefix(r.entriesOf(file), string(then)) {
		t.Error("today's bundle does not begin with the entries of the release's")
	}

	today := r.export("jsonl")
	for line := range bytes.Lines(releasedFile(t, "export.jsonl")) {
		if !bytes.Contains(today, line) {
			t.Errorf("today's JSON Lines export lacks %s", line)
		}
	}

	r.SignIn("admin").Submit("/admin/retention/resume").Want(http.StatusSeeOther)
	r.days(800)
	r.purge()
	r.wantKept(2, "session_id = 'held'")
	r.wantKept(0, "session_id = 'imported'")
}

func TestReleasedDatabaseOpensWhole(t *testing.T) {
	t.Parallel()
	r := serveReleased(t, releasedStorage(t))
	r.wantSameAnswers(func(string) bool { return true })

	r.claim("unclaimed").Want(http.StatusOK)
	reviewer := r.SignIn("reviewer")
	reviewer.Approve(r.Requests["pending"]).Want(http.StatusSeeOther)
	r.claim("pending").Want(http.StatusOK)
	reviewer.Approve(r.Requests["half approved"]).Want(http.StatusSeeOther)
	r.agent.Claim(r.Requests["half approved"], "pay_out", `{"amount":900}`).Want(http.StatusOK)
	if again := r.agent.Ask("s", "refund", `{"customer":"c-17","for":"rejected","password":"hunter2","tax_id":"DE123"}`); again.Decision != "BLOCK" {
		t.Errorf("the rejection is forgotten: %+v", again)
	}
	r.wantWhole()
}

func TestReleasedBackupRestoresWhole(t *testing.T) {
	t.Parallel()
	storage := app.Storage{DataDir: t.TempDir(), DatabaseURL: testdb.Empty(t)}
	restored := testkit.Exec(t, "restore", releasedFolder+"countersign.backup", "--data-dir", storage.DataDir, "--database-url", storage.DatabaseURL)
	wantExit(t, restored, 0, "The ledger is sound")
	r := serveReleased(t, storage)
	r.wantSameAnswers(func(path string) bool {
		return strings.HasPrefix(path, "/v1/ledger/") || strings.HasSuffix(path, "/evidence") || strings.Contains(path, r.Requests["claimed"])
	})
	r.claim("unclaimed").WantProblem(http.StatusConflict, "revoked")
	if status := r.log.Get("/v1/requests/" + r.Requests["pending"]).Text("status"); status != "cancelled" {
		t.Errorf("the request that was pending is %s", status)
	}
	r.wantWhole()
}

func TestReleasedBundleVerifies(t *testing.T) {
	t.Parallel()
	verify := func(file string) testkit.Result {
		return testkit.Exec(t, "verify", file, "--keys", releasedFolder+"public-keys.json", "--json")
	}
	wantExit(t, verify(releasedFolder+"bundle.zip"), 0, `"valid": true`)
	wantExit(t, verify(releasedFolder+"bundle.zip"), 0, "format 1 brings no grants and no passkeys")
	damaged := bytes.Clone(releasedFile(t, "bundle.zip"))
	damaged[len(damaged)/2] ^= 1
	wantExit(t, verify(testkit.TempFile(t, damaged)), 1, `"valid": false`)
}
