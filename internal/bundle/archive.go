package bundle

import (
	"archive/zip"
	"errors"
	"io"
	"slices"

	"github.com/klauspost/compress/flate"

	"github.com/countersign-desk/countersign/internal/event"
	"github.com/countersign-desk/countersign/internal/ledger"
)

// maxSmallFile bounds the files that are read whole, before anything vouches for them.
const maxSmallFile = 8 << 20

// archive is a zip that holds each file of a bundle once, and nothing else.
type archive map[string]*zip.File

// IsBundle reports whether a file starts as a zip does.
func IsBundle(file io.ReaderAt) bool {
	var magic [2]byte
	_, err := file.ReadAt(magic[:], 0)
	return err == nil && string(magic[:]) == "PK"
}

// EarlierCheckpoint reads what a bundle is compared with: a saved checkpoint, or a bundle with one inside.
func EarlierCheckpoint(file io.ReaderAt, size int64) (signed []byte, checkpoint ledger.Checkpoint, err error) {
	const most = 1 << 20
	switch {
	case IsBundle(file):
		signed, err = CheckpointOf(file, size)
	case size > most:
		err = errors.New("it is too large for a checkpoint, and is not a bundle")
	default:
		signed, err = io.ReadAll(io.NewSectionReader(file, 0, size))
	}
	if err != nil {
		return nil, checkpoint, err
	}
	return ledger.ReadCheckpoint(signed)
}

// CheckpointOf returns the signed checkpoint in a bundle, without verifying anything.
func CheckpointOf(file io.ReaderAt, size int64) ([]byte, error) {
	files, err := openArchive(file, size)
	if err != nil {
		return nil, err
	}
	return files.read(checkpointFile)
}

func openArchive(file io.ReaderAt, size int64) (archive, error) {
	reader, err := zip.NewReader(file, size)
	if err != nil {
		return nil, event.Fail(Unreadable, "The zip file cannot be read, and may have been cut short: %v.", err)
	}
	reader.RegisterDecompressor(zip.Deflate, flate.NewReader)
	files := archive{}
	for _, f := range reader.File {
		switch {
		case files[f.Name] != nil:
			return nil, event.Fail(FileAdded, "%s is in the zip twice.", f.Name)
		case !slices.Contains(allFiles, f.Name):
			return nil, event.Fail(FileAdded, "%.200q is not part of a bundle.", f.Name)
		}
		files[f.Name] = f
	}
	for _, name := range basicFiles {
		if files[name] == nil {
			return nil, event.Fail(FileMissing, "%s is missing.", name)
		}
	}
	return files, nil
}

// stream passes a file to use, which reads it to its end.
func (a archive) stream(name string, use func(io.Reader) error) error {
	content, err := a[name].Open()
	if err == nil {
		err = errors.Join(use(content), content.Close())
	}
	if err != nil && !errors.As(err, new(*event.Failure)) {
		return event.Fail(Unreadable, "%s is damaged in the zip: %v.", name, err)
	}
	return err
}

func (a archive) read(name string) (content []byte, err error) {
	if a[name].UncompressedSize64 > maxSmallFile {
		return nil, event.Fail(FileChanged, "%s is larger than its limit of %d bytes.", name, maxSmallFile)
	}
	err = a.stream(name, func(r io.Reader) (err error) {
		content, err = io.ReadAll(r)
		return err
	})
	return content, err
}

// compare checks a file against what the manifest says of it.
func (a archive) compare(name string, want File) error {
	if a[name] == nil {
		return event.Fail(FileMissing, "%s is missing.", name)
	}
	meter := NewMeter()
	err := a.stream(name, func(r io.Reader) error {
		_, err := io.Copy(meter, io.LimitReader(r, want.Bytes+1))
		return err
	})
	if err == nil && meter.File() != want {
		return changed(name)
	}
	return err
}

func changed(name string) *event.Failure {
	return event.Fail(FileChanged, "%s is not the file that the manifest was signed over.", name)
}
