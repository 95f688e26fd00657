package wire

import (
	"encoding/binary"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
)

// The functions here write and read PostgreSQL's binary form, in which a field is its length and then its value.

const year2000 = 946_684_800_000_000 // PostgreSQL counts microseconds from there

func appendInt32(out []byte, n int) []byte {
	return binary.BigEndian.AppendUint32(out, uint32(n)) //nolint:gosec // the protocol's int32
}

// AppendNull writes a field that has no value.
func AppendNull(out []byte) []byte { return appendInt32(out, -1) }

// AppendField writes an empty value as NULL.
func AppendField[T ~string | ~[]byte](out []byte, value T) []byte {
	if len(value) == 0 {
		return AppendNull(out)
	}
	return AppendValue(out, value)
}

// AppendValue writes a field that is not NULL.
func AppendValue[T ~string | ~[]byte](out []byte, value T) []byte {
	return append(appendInt32(out, len(value)), value...)
}

// AppendBigint writes a field of that type.
func AppendBigint(out []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(appendInt32(out, 8), uint64(n)) //nolint:gosec // the protocol's int64
}

// AppendTime writes the zero time as NULL.
func AppendTime(out []byte, t time.Time) []byte {
	if t.IsZero() {
		return AppendNull(out)
	}
	return AppendBigint(out, t.UnixMicro()-year2000)
}

// AppendTextArray writes an empty list as NULL.
func AppendTextArray(out []byte, texts []string) []byte {
	if len(texts) == 0 {
		return AppendNull(out)
	}
	size := 5 * 4
	for _, text := range texts {
		size += 4 + len(text)
	}
	out = appendArrayHeader(appendInt32(out, size), pgtype.TextOID, len(texts))
	for _, text := range texts {
		out = AppendField(out, text)
	}
	return out
}

// appendArrayHeader writes the dimensions, a flag for NULLs that PostgreSQL does not go by, the elements' type, their number and the first's index.
func appendArrayHeader(out []byte, element, length int) []byte {
	for _, n := range [...]int{1, 0, element, length, 1} {
		out = appendInt32(out, n)
	}
	return out
}

// Bigint reads a value of that type.
func Bigint(value []byte) int64 { return int64(binary.BigEndian.Uint64(value)) } //nolint:gosec // the protocol's int64

// Time reads a timestamp.
func Time(value []byte) time.Time { return time.UnixMicro(Bigint(value) + year2000) }

// AppendElements reads an array in PostgreSQL's binary format: three words of
// which the first counts the dimensions, two for each dimension, and then the elements.
func AppendElements(elements [][]byte, array []byte) [][]byte {
	for rest := array[12+8*binary.BigEndian.Uint32(array):]; len(rest) > 0; {
		var element []byte
		element, rest = cutField(rest)
		elements = append(elements, element)
	}
	return elements
}

// cutField undoes AppendField.
func cutField(fields []byte) (value, rest []byte) {
	size := int32(binary.BigEndian.Uint32(fields)) //nolint:gosec // the protocol's int32
	if size < 0 {
		return nil, fields[4:]
	}
	return fields[4 : 4+size], fields[4+size:]
}
