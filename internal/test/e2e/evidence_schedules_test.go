package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/test/bundletest"
	"github.com/countersign-desk/countersign/internal/test/sinktest"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func (k *keeping) addSchedule(folder string) {
	k.t.Helper()
	k.SignIn("admin").Submit("/admin/schedules", "name", "Nightly", "cron", "30 2 * * *", "zone", "Europe/Berlin", "folder", folder).Want(http.StatusSeeOther)
}

func (k *keeping) runSchedules() {
	k.t.Helper()
	testkit.Check(k.t, k.Store.Exports.StartDueSchedules(k.t.Context()))
	k.runExports()
}

// wantSeries checks that a folder holds this many bundles of one series, and returns their entries.
func (k *keeping) wantSeries(folder string, count int) (entries string) {
	k.t.Helper()
	names, _ := filepath.Glob(filepath.Join(folder, "*"))
	if len(names) != count {
		k.t.Fatalf("the folder holds %v, want %d files", names, count)
	}
	var files [][]byte
	for _, name := range names {
		file, err := os.ReadFile(name)
		testkit.Check(k.t, err)
		files = append(files, file)
	}
	return bundletest.WantSeries(k.t, k.log.Get("/v1/keys").Body, files)
}

func TestAScheduleLeavesNoGapAndRetentionWaitsForIt(t *testing.T) {
	k := startKeeping(t)
	folder := t.TempDir()
	k.addSchedule(folder)
	k.runSchedules()
	k.importLines(sessionRecords("s", "first night", 2))
	k.runSchedules()
	k.wantSeries(folder, 1)

	// The share goes away for over a year.
	testkit.Check(t, os.Rename(folder, folder+".away"))
	k.days(400)
	testkit.Check(t, k.Store.Exports.StartDueSchedules(t.Context()))
	if _, err := k.Store.Exports.RunExport(t.Context()); err == nil {
		t.Fatal("no failure was reported")
	}
	k.importLines(sessionRecords("s", "meanwhile", 3))
	k.purge()
	admin := k.SignIn("admin")
	admin.Get("/admin/schedules/nightly").WantWords("Failing", "no folder")

	testkit.Check(t, os.Rename(folder+".away", folder))
	admin.Submit("/admin/schedules/nightly/run").Want(http.StatusSeeOther)
	k.runSchedules()
	k.Advance(25 * time.Hour)
	k.runSchedules()
	wantCounts(t, k.wantSeries(folder, 3), map[string]int{"first night": 2, "meanwhile": 3})
	testkit.Check(t, k.Store.Exports.SweepExports(t.Context()))
	if chunks := k.number("SELECT count(*) FROM export_chunks"); chunks != 0 {
		t.Errorf("%d chunks of delivered files are kept", chunks)
	}
}

func TestAScheduleGoesOnUnderANewOriginAfterARollback(t *testing.T) {
	k := startKeeping(t)
	folder := t.TempDir()
	k.addSchedule(folder)
	k.runSchedules()
	kept := k.log.Get("/v1/ledger/checkpoint").Body
	ledgerTamper(t, k.Server, "CREATE TABLE saved_head AS TABLE ledger_head")
	k.importLines(sessionRecords("s", "lost", 1))
	lost := k.log.Get("/v1/ledger/checkpoint").Body
	k.Stop()
	ledgerTamper(t, k.Server, `DELETE FROM entries WHERE idx >= (SELECT size FROM saved_head);
		DELETE FROM ledger_head; INSERT INTO ledger_head TABLE saved_head`)
	k.Restart()
	_, err := k.Store.Integrity.AcknowledgeRollback(t.Context(), "restored a backup", false)
	testkit.Check(t, err)

	k.days(2)
	k.runSchedules()
	wantCounts(t, k.wantSeries(folder, 2), map[string]int{`"kind":"rollback"`: 1})
	file := k.export("bundle")
	if report := k.verify(file, kept); !report.Valid || !strings.Contains(fmt.Sprint(report.Checked), "different origins") {
		t.Errorf("since a checkpoint that was restored: %+v", report)
	}
	if report := k.verify(file, lost); report.Code != "checkpoint_inconsistent" {
		t.Errorf("since a checkpoint that was lost: %+v", report)
	}
}

func TestScheduleFormAndFourEyes(t *testing.T) {
	k := startKeeping(t)
	admin := k.SignIn("admin")
	const secret = "s3-secret-marker"
	add := func(changed ...string) testkit.Response {
		return admin.Submit("/admin/schedules", append(changed, "name", "vault", "cron", "@daily", "zone", "UTC", "to", "s3",
			"endpoint", "http://127.0.0.1:1", "bucket", "evidence", "access_key_id", "id", "secret_key", secret)...)
	}
	for _, c := range [][3]string{
		{"name", "../up", "lower-case letters"}, {"cron", "daily", "not a timetable"}, {"zone", "Berlin", "not a time zone"},
		{"endpoint", "http://127.0.0.1:1/evidence", "nothing more"}, {"bucket", "a", "name of a bucket"},
		{"lock_mode", "COMPLIANCE", "number of days"}, {"first_index", "999", "where the ledger ends"}, {"to", "folder", "full path"},
	} {
		add(c[0], c[1]).Want(http.StatusUnprocessableEntity).WantWords(c[2])
	}
	add().Want(http.StatusSeeOther)
	add().Want(http.StatusConflict)
	admin.Submit("/admin/schedules/vault/key", "access_key_id", "id2", "secret_key", secret+"2").Follow().WantWords("is replaced")
	if tables := k.tablesWith(secret); tables != nil {
		t.Errorf("the secret can be read in %v", tables)
	}

	second := k.Person("second", "admin")
	request := shown(t, admin.Submit("/admin/schedules/vault/remove").Follow().WantWords("Waiting for a second admin"), `req_\w+`)
	admin.Get("/admin/schedules/vault").Want(http.StatusOK)
	second.Approve(request).Want(http.StatusSeeOther)
	admin.Get("/admin/schedules/vault").Want(http.StatusNotFound)
	if k.number("SELECT count(*) FROM cursors WHERE name LIKE 'schedule:%'") != 0 {
		t.Error("retention still waits for the removed schedule")
	}
}

func TestTheSecondAdminSeesWhichServerAScheduleWritesTo(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	first, second := s.SignIn("admin"), s.Person("second", "admin")
	id := proposal(t, first, "/admin/schedules", "name", "vault", "cron", "0 2 * * *", "zone", "UTC", "to", "s3", "endpoint", "https://elsewhere.example",
		"bucket", "evidence", "access_key_id", "id", "secret_key", "s", "lock_mode", "COMPLIANCE", "lock_days", "3650")
	second.Get("/requests/"+id).WantWords("https://elsewhere.example", "locked for 3650 days")
}

func TestAScheduleThatCannotReadItsLockAlertsAndUploadsOnce(t *testing.T) {
	s, bucket := startSending(t), sinktest.S3(t)
	bucket.HideLocks.Store(true)
	s.admin.Submit("/admin/schedules", "name", "vault", "cron", "0 2 * * *", "zone", "UTC", "to", "s3", "endpoint", bucket.Place.Endpoint,
		"region", bucket.Place.Region, "bucket", bucket.Place.Bucket, "access_key_id", "id", "secret_key", "s", "session_token", "temporary",
		"lock_mode", "COMPLIANCE", "lock_days", "30").Want(http.StatusSeeOther)
	s.awaitAlert("Destination stalled")
	s.SignIn("compliance").Get("/compliance").WantWords("not reaching 1 destination", "Export schedule")
	if words := s.admin.Get("/admin/schedules/vault").WantWords("403 AccessDenied").Words(); strings.Contains(words, "Access Denied") {
		t.Error("the page has the server's own words")
	}

	bucket.HideLocks.Store(false)
	testkit.Eventually(t, "the range is delivered", func() bool {
		schedule, _, err := s.Store.Exports.Schedule(t.Context(), "vault")
		return err == nil && schedule.Next > 0
	})
	if uploads := bucket.Uploads(); len(uploads) != 1 || uploads[0].Get("X-Amz-Security-Token") != "temporary" {
		t.Errorf("the uploads were %v", uploads)
	}
}
