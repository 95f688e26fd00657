package sinktest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/countersign-desk/countersign/internal/sink"
)

// Bucket is a running stand-in for a versioned S3 bucket. It checks no signature.
type Bucket struct {
	Place     sink.S3
	HideLocks atomic.Bool // as for a key without s3:GetObjectRetention

	mu      sync.Mutex
	uploads []http.Header
}

// S3 starts a Bucket that takes uploads in one piece.
func S3(t testing.TB) *Bucket {
	b := &Bucket{}
	server := httptest.NewServer(http.HandlerFunc(b.serve))
	t.Cleanup(server.Close)
	b.Place = sink.S3{Endpoint: server.URL, Region: "eu-central-1", Bucket: "evidence", S3Key: sink.S3Key{AccessKeyID: "id", SecretKey: "secret"}}
	return b
}

// Uploads returns the headers of each upload.
func (b *Bucket) Uploads() []http.Header {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.uploads)
}

func (b *Bucket) serve(w http.ResponseWriter, req *http.Request) {
	_, _ = io.Copy(io.Discard, req.Body)
	b.mu.Lock()
	defer b.mu.Unlock()
	var version int
	_, _ = fmt.Sscanf(req.URL.Query().Get("versionId"), "v+%d", &version) // 0 is no version
	switch {
	case req.Method == http.MethodPut:
		b.uploads = append(b.uploads, req.Header)
		w.Header().Set("ETag", `"0cc175b9c0f1b6a831c399e269772661"`)
		w.Header().Set("X-Amz-Version-Id", fmt.Sprint("v+", len(b.uploads)))
	case b.HideLocks.Load():
		http.Error(w, "<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>", http.StatusForbidden)
	case version < 1 || version > len(b.uploads):
		http.Error(w, "<Error><Code>NoSuchVersion</Code></Error>", http.StatusNotFound)
	default:
		lock := b.uploads[version-1]
		_, _ = fmt.Fprintf(w, "<Retention><Mode>%s</Mode><RetainUntilDate>%s</RetainUntilDate></Retention>",
			lock.Get("X-Amz-Object-Lock-Mode"), lock.Get("X-Amz-Object-Lock-Retain-Until-Date"))
	}
}
