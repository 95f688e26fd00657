package sink

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

// S3 is a place in a bucket of Amazon S3, or of a server that speaks its API.
type S3 struct {
	Endpoint    string `json:"endpoint"`
	Region      string `json:"region,omitempty"`
	Bucket      string `json:"bucket"`
	Prefix      string `json:"prefix,omitempty"`
	AccessKeyID string `json:"access_key_id"`
	SecretKey   string `json:"-"`
	LockMode    string `json:"lock_mode,omitempty"` // GOVERNANCE or COMPLIANCE, for Object Lock
	LockDays    int    `json:"lock_days,omitzero"`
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
	case b.AccessKeyID == "":
		return badField("access_key_id", "Give the id of the access key.")
	case b.SecretKey == "":
		return badField("secret_key", "Give the secret of the access key.")
	case b.LockMode != "" && !minio.RetentionMode(b.LockMode).IsValid():
		return badField("lock_mode", "The lock is GOVERNANCE, COMPLIANCE or none.")
	case b.LockMode != "" && (b.LockDays < 1 || b.LockDays > maxLockDays):
		return badField("lock_days", "Give the number of days to lock each file for, from 1 to %d.", maxLockDays)
	case b.LockMode == "" && b.LockDays != 0:
		return badField("lock_mode", "Choose a kind of lock, or leave the days empty.")
	}
	return nil
}

func (b *S3) key(name string) string { return strings.TrimPrefix(path.Join("/", b.Prefix, name), "/") }

func (b *S3) url(name string) string { return "s3://" + b.Bucket + "/" + b.key(name) }

func (b *S3) put(ctx context.Context, name string, file io.Reader, size int64, now time.Time) (string, error) {
	endpoint, err := url.Parse(b.Endpoint)
	if err != nil {
		return "", err
	}
	transport := transportTo(endpoint)
	transport.ResponseHeaderTimeout = time.Minute
	defer transport.CloseIdleConnections()

	client, err := minio.New(endpoint.Host, &minio.Options{
		Creds: credentials.NewStaticV4(b.AccessKeyID, b.SecretKey, ""), Region: b.Region,
		Secure: !unencrypted(endpoint), Transport: transport, MaxRetries: 2,
	})
	if err != nil {
		return "", err
	}
	// A server that stops reading must not hold the export for ever.
	const slowestBytesPerSecond = 100 << 10
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute+time.Duration(size/slowestBytesPerSecond)*time.Second)
	defer cancel()

	options := minio.PutObjectOptions{ContentType: "application/zip", SendContentMd5: true}
	if b.LockMode != "" {
		options.Mode, options.RetainUntilDate = minio.RetentionMode(b.LockMode), now.UTC().AddDate(0, 0, b.LockDays)
	}
	stored, err := client.PutObject(ctx, b.Bucket, b.key(name), file, size, options)
	if err == nil && b.LockMode != "" {
		err = confirmLock(ctx, client, stored, options)
	}
	if err != nil || stored.VersionID == "" {
		return b.url(name), err
	}
	// A lock protects one version, and a later upload could hide it.
	return b.url(name) + "?versionId=" + url.QueryEscape(stored.VersionID), nil
}

// confirmLock asks, because some servers ignore the request for a lock and answer that all is well.
func confirmLock(ctx context.Context, client *minio.Client, stored minio.UploadInfo, asked minio.PutObjectOptions) error {
	mode, until, err := client.GetObjectRetention(ctx, stored.Bucket, stored.Key, stored.VersionID)
	if err != nil {
		return fmt.Errorf("its Object Lock could not be confirmed: %w", err)
	}
	if mode == nil || until == nil || *mode != asked.Mode || until.Before(asked.RetainUntilDate.Add(-time.Minute)) {
		return errors.New("the server did not apply the Object Lock")
	}
	return nil
}
