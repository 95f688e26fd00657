package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/bundle"
	"github.com/countersign-desk/countersign/internal/ledger"
)

// parseFile reads the small file that a flag names. A flag that was not given yields the zero value.
func parseFile[T any](flag, path string, parse func([]byte) (T, error)) (value T, err error) {
	if path == "" {
		return value, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return value, fmt.Errorf("%s: %w", flag, err)
	}
	defer file.Close()
	content, err := readSmall(file)
	if err == nil {
		value, err = parse(content)
	}
	if err != nil {
		return value, fmt.Errorf("%s %s: %w", flag, path, err)
	}
	return value, nil
}

func readSmall(file io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(file, audit.MaxRecordBytes+1))
	if len(content) > audit.MaxRecordBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", audit.MaxRecordBytes>>20)
	}
	return content, err
}

func openSized(path string) (*os.File, int64, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, info.Size(), nil
}

// readCheckpoint reads the file of --since: a saved checkpoint, or a bundle with one inside.
func readCheckpoint(path string) (signed []byte, checkpoint ledger.Checkpoint, err error) {
	file, size, err := openSized(path)
	if err != nil {
		return nil, checkpoint, fmt.Errorf("--since: %w", err)
	}
	defer file.Close()
	if signed, checkpoint, err = bundle.EarlierCheckpoint(file, size); err != nil {
		return nil, checkpoint, fmt.Errorf("--since %s: %w", path, err)
	}
	return signed, checkpoint, nil
}
