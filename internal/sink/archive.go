package sink

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/countersign-desk/countersign/internal/durable"
	"github.com/countersign-desk/countersign/internal/fault"
)

// Archive is where a schedule keeps its files: a folder on the server, or else an S3 bucket.
type Archive struct {
	Folder string `json:"folder,omitempty"`
	S3     *S3    `json:"s3,omitzero"`
}

// Check refuses an archive that cannot work, without contacting anyone.
func (a Archive) Check() error {
	if a.S3 != nil {
		return a.S3.check()
	}
	if !filepath.IsAbs(a.Folder) {
		return badField("folder", "Give the folder's full path, such as /mnt/evidence.")
	}
	// It is never created: if a share is not mounted, files must not pile up in its place.
	if info, err := os.Stat(a.Folder); err != nil || !info.IsDir() {
		return badField("folder", "The server has no folder %.200q.", a.Folder)
	}
	return nil
}

func (a Archive) String() string {
	if a.S3 != nil {
		return a.S3.url("")
	}
	return a.Folder
}

// File is what Put stores.
type File struct {
	Name      string
	Content   io.Reader
	Size      int64
	Made, Now time.Time
	// Unconfirmed is where an earlier attempt left it. A locked copy cannot be deleted, so no second one is made.
	Unconfirmed string
}

// Put stores a file whole or not at all, and returns where it is.
// A location that comes with an error is the next attempt's File.Unconfirmed.
func (a Archive) Put(ctx context.Context, file File) (location string, err error) {
	if err := a.Check(); err != nil {
		return "", err
	}
	if a.S3 != nil {
		location, err = a.S3.put(ctx, file)
	} else if err = durable.ReplaceFrom(filepath.Join(a.Folder, file.Name), file.Content); err == nil {
		location = filepath.Join(a.Folder, file.Name)
	}
	if err != nil {
		return location, fault.Unavailable("archive_failed", "The file could not be stored: %.400v", err)
	}
	return location, nil
}

func badField(name, format string, args ...any) error {
	return fault.Incomplete("invalid_field", format, args...).At("/" + name)
}
