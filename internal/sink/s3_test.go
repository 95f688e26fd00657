package sink_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/internal/test/sinktest"
)

func bundleOf(size int) sink.File {
	return sink.File{Name: "a.zip", Content: bytes.NewReader(make([]byte, size)), Size: int64(size), Made: time.Now(), Now: time.Now()}
}

func TestWhatIsNotS3StoresNothing(t *testing.T) {
	t.Parallel()
	bare := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer bare.Close()
	for _, endpoint := range []string{answering(t, 200, "text/html", "<html>Welcome</html>"), answering(t, 200, "application/json", "{}"), bare.URL} {
		for _, size := range []int{10, 17 << 20} { // in one piece, and in parts
			bucket := sinktest.S3(t).Place
			bucket.Endpoint = endpoint
			if location, err := (sink.Archive{S3: &bucket}).Put(t.Context(), bundleOf(size)); err == nil || location != "" {
				t.Errorf("%d bytes count as stored at %q, %v", size, location, err)
			}
		}
	}
}

func TestALockThatCannotBeReadBackCostsOneUpload(t *testing.T) {
	bucket := sinktest.S3(t)
	bucket.Place.LockMode, bucket.Place.LockDays = "COMPLIANCE", 30
	bucket.HideLocks.Store(true)
	archive, file := sink.Archive{S3: &bucket.Place}, bundleOf(10)
	for range 3 {
		var err error
		if file.Unconfirmed, err = archive.Put(t.Context(), file); err == nil || !strings.Contains(err.Error(), "s3:GetObjectRetention") {
			t.Fatal(err)
		}
		file.Now = file.Now.Add(time.Hour)
	}
	bucket.HideLocks.Store(false)
	if location, err := archive.Put(t.Context(), file); err != nil || location != "s3://evidence/a.zip?versionId=v%2B1" || len(bucket.Uploads()) != 1 {
		t.Errorf("%d uploads, at %q, %v", len(bucket.Uploads()), location, err)
	}
}

func TestS3TakesASessionTokenOrTheServersRole(t *testing.T) {
	// It stands in for an instance's metadata service, on loopback.
	metadata := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if strings.HasSuffix(req.URL.Path, "/exporter") {
			fmt.Fprintf(w, `{"Code":"Success","AccessKeyId":"ROLE","SecretAccessKey":"s","Token":"of-role","Expiration":%q}`, time.Now().Add(time.Hour).Format(time.RFC3339))
		} else {
			fmt.Fprint(w, "exporter")
		}
	}))
	defer metadata.Close()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(t.TempDir(), "none"))
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(t.TempDir(), "none"))
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", metadata.URL)

	bucket := sinktest.S3(t)
	want := func(key sink.S3Key, id, token string) {
		t.Helper()
		bucket.Place.S3Key = key
		if _, err := (sink.Archive{S3: &bucket.Place}).Put(t.Context(), bundleOf(10)); err != nil {
			t.Fatal(err)
		}
		last := bucket.Uploads()[len(bucket.Uploads())-1]
		if !strings.Contains(last.Get("Authorization"), "Credential="+id+"/") || last.Get("X-Amz-Security-Token") != token {
			t.Errorf("%+v signed with %v", key, last)
		}
	}
	want(sink.S3Key{AccessKeyID: "TYPED", SecretKey: "s", SessionToken: "typed"}, "TYPED", "typed")
	want(sink.S3Key{ServerRole: true}, "ROLE", "of-role")
	metadata.Close()
	if _, err := (sink.Archive{S3: &bucket.Place}).Put(t.Context(), bundleOf(10)); err == nil || !strings.Contains(err.Error(), "no AWS credentials") {
		t.Errorf("with no role: %v", err)
	}
	t.Setenv("AWS_ACCESS_KEY_ID", "ENV")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "s")
	t.Setenv("AWS_SESSION_TOKEN", "of-env")
	want(sink.S3Key{ServerRole: true}, "ENV", "of-env")
}
