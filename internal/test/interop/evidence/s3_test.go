//go:build interop

package evidence

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/test/bundletest"
	"github.com/countersign-desk/countersign/internal/test/interop/peers"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/store/exports"
)

const accessKeyID, secretKey, bucket = "test-key", "test-secret", "evidence"

// startSeaweedFS returns a client of a new S3 server, which has one bucket with Object Lock.
func startSeaweedFS(t *testing.T) *minio.Client {
	weed, address := filepath.Join(peers.Conda(t, "seaweedfs=4.18"), "bin", "weed"), testkit.FreeAddress(t)
	port := func(address string) string {
		_, port, _ := net.SplitHostPort(address)
		return port
	}
	identities := fmt.Appendf(nil, `{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
		"credentials": [{"accessKey": %q, "secretKey": %q}]}]}`, accessKeyID, secretKey)
	args := []string{
		"server", "-dir=" + t.TempDir(), "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.volumeSizeLimitMB=64", "-volume.max=32",
		"-master.telemetry=false", "-volume.minFreeSpace=0", "-s3", "-s3.port=" + port(address), "-s3.port.iceberg=0",
		"-s3.config=" + testkit.TempFile(t, identities),
	}
	for _, flag := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc"} {
		args = append(args, "-"+flag+"="+port(testkit.FreeAddress(t)))
	}
	peers.Serve(t, exec.Command(weed, args...), address)
	s3, err := minio.New(address, &minio.Options{Creds: credentials.NewStaticV4(accessKeyID, secretKey, "")})
	testkit.Check(t, err)
	testkit.Eventually(t, "the bucket is made", func() bool {
		return s3.MakeBucket(t.Context(), bucket, minio.MakeBucketOptions{ObjectLocking: true}) == nil
	})
	return s3
}

// beforeSummerTime returns noon, two days before Berlin's clocks next go forward.
func beforeSummerTime(t *testing.T) time.Time {
	berlin, err := time.LoadLocation("Europe/Berlin")
	testkit.Check(t, err)
	_, change := time.Date(time.Now().Year()+1, time.January, 1, 0, 0, 0, 0, berlin).ZoneBounds()
	return time.Date(change.Year(), change.Month(), change.Day()-2, 12, 0, 0, 0, berlin)
}

func TestASchedulesBundlesReachS3WithoutGapOrOverlap(t *testing.T) {
	t.Parallel()
	s3, s := startSeaweedFS(t), testkit.Start(t)
	log, replica := s.Agent("log", identity.ScopeIngest), s.Replica()
	s.Advance(time.Until(beforeSummerTime(t)))
	await := func(what string, holds func(exports.Schedule, []exports.Export) bool) {
		t.Helper()
		testkit.Eventually(t, what, func() bool {
			schedule, runs, err := replica.Store.Exports.Schedule(t.Context(), "nightly")
			testkit.Check(t, err)
			return holds(schedule, runs)
		})
	}
	delivered := func(n int) {
		t.Helper()
		await(fmt.Sprint(n, " files are delivered"), func(_ exports.Schedule, runs []exports.Export) bool {
			return len(runs) == n && runs[0].Status == exports.Done
		})
	}

	admin := s.SignIn("admin")
	admin.Submit("/admin/schedules", "name", "nightly", "cron", "30 2 * * *", "zone", "Europe/Berlin", "to", "s3",
		"endpoint", s3.EndpointURL().String(), "bucket", bucket, "prefix", "ledger/", "access_key_id", accessKeyID, "secret_key", "mistyped",
		"lock_mode", "COMPLIANCE", "lock_days", "30").Want(http.StatusSeeOther)
	await("the wrong secret shows", func(schedule exports.Schedule, _ []exports.Export) bool {
		return strings.Contains(schedule.Error, "403 SignatureDoesNotMatch")
	})
	admin.Submit("/admin/schedules/nightly/key", "access_key_id", accessKeyID, "secret_key", secretKey).Want(http.StatusSeeOther)
	delivered(1)

	// Two replicas, three nights. On the second there is no 02:30.
	for night := range 3 {
		log.Post("/v1/records", records(300)).Want(http.StatusOK)
		s.Advance(24 * time.Hour)
		delivered(2 + night)
	}

	// Both are down for three nights, and the one that comes back is killed as it starts its run.
	log.Post("/v1/records", records(30_000)).Want(http.StatusOK)
	replica.Stop()
	s.Stop()
	s.Advance(72 * time.Hour)
	process, sql := s.Spawn(), s.SQL()
	testkit.Eventually(t, "the run is taken", func() bool {
		var taken int
		testkit.Check(t, sql.QueryRow(t.Context(), "SELECT count(*) FROM exports WHERE attempt > 0").Scan(&taken))
		return taken == 5
	})
	process.Kill()
	s.Advance(time.Minute)
	replica.Restart()
	delivered(5)

	var files [][]byte
	for object := range s3.ListObjects(t.Context(), bucket, minio.ListObjectsOptions{Prefix: "ledger/"}) {
		testkit.Check(t, object.Err)
		content, err := s3.GetObject(t.Context(), bucket, object.Key, minio.GetObjectOptions{})
		testkit.Check(t, err)
		file, err := io.ReadAll(content)
		testkit.Check(t, err)
		files = append(files, file)
	}
	entries := bundletest.WantSeries(t, replica.Stranger().Get("/v1/keys").Body, files)
	if audited := strings.Count(entries, `"kind":"audit"`); len(files) != 5 || audited != 30_900 {
		t.Errorf("%d files hold %d records", len(files), audited)
	}

	_, runs, err := replica.Store.Exports.Schedule(t.Context(), "nightly")
	testkit.Check(t, err)
	key, version, _ := strings.Cut(strings.TrimPrefix(runs[0].Location, "s3://"+bucket+"/"), "?versionId=")
	if err := s3.RemoveObject(t.Context(), bucket, key, minio.RemoveObjectOptions{VersionID: version}); minio.ToErrorResponse(err).Code != "AccessDenied" {
		t.Errorf("deleting the locked %s: %v", runs[0].Location, err)
	}
}
