package audit

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/countersign-desk/countersign/internal/fault"
)

// The limits on what callers send.
const (
	MaxRecordBytes  = 8 << 20 // one gate call or record
	MaxBatchBytes   = 32 << 20
	MaxBatchRecords = 50_000
	MaxIDBytes      = 256
)

// CheckID refuses an id that is too long or has control characters. An empty id passes.
func CheckID(pointer, id string) error {
	field := strings.TrimPrefix(pointer, "/")
	switch {
	case len(id) > MaxIDBytes:
		return fault.Invalid("limit_exceeded", "%s is %d bytes long; the limit for an id is %d.", field, len(id), MaxIDBytes).At(pointer)
	case !utf8.ValidString(id) || strings.ContainsFunc(id, unicode.IsControl):
		return fault.Invalid("invalid_id", "%s must be text without control characters.", field).At(pointer)
	}
	return nil
}

// CheckCanonicalSize refuses JSON that has grown past MaxRecordBytes on being made canonical.
func CheckCanonicalSize(what string, canonical []byte) error {
	if len(canonical) > MaxRecordBytes {
		return fault.TooLarge("With its numbers written out, the %s is larger than the limit of %d MiB.", what, MaxRecordBytes>>20)
	}
	return nil
}
