package database

import (
	"crypto/rand"
	"encoding/base32"
	"encoding/binary"
	"time"
)

var idEncoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// NewID returns an id that cannot be guessed. It begins with the time, so that an index of them grows at one end.
func NewID(prefix string) string {
	var raw [16]byte
	binary.BigEndian.PutUint64(raw[:], uint64(time.Now().UnixMilli())<<16) //nolint:gosec // after 1970
	_, _ = rand.Read(raw[6:])                                              // never fails
	return prefix + "_" + idEncoding.EncodeToString(raw[:])
}

// NewShortID is NewID with 52 random bits in place of 80, for what every call stores several times over.
func NewShortID(prefix string) string { return NewID(prefix)[:len(prefix)+len("_")+20] }
