package sink

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

// S3 is a place in a bucket of Amazon S3, or of a server that speaks its API.
type S3 struct {
	Endpoint string `json:"endpoint"`
	Region   string `json:"region,omitempty"`
	Bucket   string `json:"bucket"`
	Prefix   string `json:"prefix,omitempty"`
	LockMode string `json:"lock_mode,omitempty"` // GOVERNANCE or COMPLIANCE, for Object Lock
	LockDays int    `json:"lock_days,omitzero"`
	S3Key
}

const maxLockDays = 36_500

func (b *S3) check() error {
	endpoint, err := url.Parse(b.Endpoint)
	switch {
	case err != nil || endpoint.Scheme != "https" && endpoint.Scheme != "http" || endpoint.Hostname() == "" ||
		!strings.EqualFold(strings.TrimSuffix(b.Endpoint, "/"), endpoint.Scheme+"://"+endpoint.Host):
		return badField("endpoint", "Give the server's address and nothing more, such as https://s3.eu-central-1.amazonaws.com.")
	case s3utils.CheckValidBucketName(b.Bucket) != nil:
		return badField("bucket", "%.80q is not the name of a bucket.", b.Bucket)
	case b.LockMode != "" && !minio.RetentionMode(b.LockMode).IsValid():
		return badField("lock_mode", "The lock is GOVERNANCE, COMPLIANCE or none.")
	case b.LockMode != "" && (b.LockDays < 1 || b.LockDays > maxLockDays):
		return badField("lock_days", "Give the number of days to lock each file for, from 1 to %d.", maxLockDays)
	case b.LockMode == "" && b.LockDays != 0:
		return badField("lock_mode", "Choose a kind of lock, or leave the days empty.")
	}
	return b.S3Key.check()
}

func (b *S3) key(name string) string { return strings.TrimPrefix(path.Join("/", b.Prefix, name), "/") }

func (b *S3) url(name string) string { return "s3://" + b.Bucket + "/" + b.key(name) }

func (b *S3) put(ctx context.Context, file File) (location string, err error) {
	endpoint, err := url.Parse(b.Endpoint)
	if err != nil {
		return "", err
	}
	transport := transportTo(endpoint)
	transport.ResponseHeaderTimeout = time.Minute
	defer transport.CloseIdleConnections()

	// A server that stops reading must not hold the export for ever.
	const slowestBytesPerSecond = 100 << 10
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute+time.Duration(file.Size/slowestBytesPerSecond)*time.Second)
	defer cancel()

	key, err := b.credentials(ctx)
	if err != nil {
		return file.Unconfirmed, err
	}
	client, err := minio.New(endpoint.Host, &minio.Options{
		Creds: key, Region: b.Region, Secure: !unencrypted(endpoint), Transport: s3Answers{transport}, MaxRetries: 2,
	})
	if err != nil {
		return "", err
	}
	if location = file.Unconfirmed; location == "" {
		location, err = b.upload(ctx, client, file)
	}
	if err != nil || b.LockMode == "" {
		return location, err
	}
	if err = b.confirmLock(ctx, client, file, location); errors.Is(err, errNotLocked) {
		location = ""
	}
	return location, err
}

const versionMark = "?versionId="

func (b *S3) upload(ctx context.Context, client *minio.Client, file File) (location string, err error) {
	options := minio.PutObjectOptions{ContentType: "application/zip", SendContentMd5: true}
	if b.LockMode != "" {
		options.Mode, options.RetainUntilDate = minio.RetentionMode(b.LockMode), file.Now.UTC().AddDate(0, 0, b.LockDays)
	}
	switch stored, err := client.PutObject(ctx, b.Bucket, b.key(file.Name), file.Content, file.Size, options); {
	case err != nil:
		return "", inOurWords(err)
	case stored.VersionID == "":
		return b.url(file.Name), nil
	default: // a lock protects one version, and a later upload could hide it
		return b.url(file.Name) + versionMark + url.QueryEscape(stored.VersionID), nil
	}
}

var s3Code = regexp.MustCompile(`^[A-Za-z.]{1,40}$`)

// inOurWords keeps what a server wrote out of the ledger, but for its status and error code.
func inOurWords(err error) error {
	answer, answered := errors.AsType[minio.ErrorResponse](err)
	if !answered {
		return err
	}
	return errors.New(strings.TrimSpace(fmt.Sprintf("the server answered %d %s", answer.StatusCode, s3Code.FindString(answer.Code))))
}

var errNotLocked = errors.New("the server did not apply the Object Lock")

// confirmLock asks, because some servers ignore the request for a lock and answer that all is well.
func (b *S3) confirmLock(ctx context.Context, client *minio.Client, file File, location string) error {
	version, err := url.QueryUnescape(strings.TrimPrefix(strings.TrimPrefix(location, b.url(file.Name)), versionMark))
	if err != nil {
		return errNotLocked
	}
	mode, until, err := client.GetObjectRetention(ctx, b.Bucket, b.key(file.Name), version)
	switch {
	case minio.ToErrorResponse(err).StatusCode == http.StatusNotFound:
		return errNotLocked
	case err != nil:
		return fmt.Errorf("it is uploaded, but reading its Object Lock back, which needs s3:GetObjectRetention, failed: %w", inOurWords(err))
	case mode == nil || until == nil || string(*mode) != b.LockMode || until.Before(file.Made.UTC().AddDate(0, 0, b.LockDays).Add(-time.Minute)):
		return errNotLocked
	}
	return nil
}

// s3Answers refuses a success that is not S3's. The library takes any 200 for an upload.
type s3Answers struct{ next http.RoundTripper }

func (t s3Answers) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.next.RoundTrip(req)
	if err != nil || resp.StatusCode/100 != 2 || req.Method != http.MethodPut {
		return resp, err
	}
	// Every upload is made of PUTs, and S3 answers each with an ETag and no body.
	if n, _ := io.CopyN(io.Discard, resp.Body, 1); n > 0 || resp.Header.Get("ETag") == "" {
		_ = resp.Body.Close()
		return nil, wrongService("it does not confirm an upload as S3 does")
	}
	return resp, nil
}
