// Package canon writes JSON in the one form that is hashed: RFC 8785, except
// that integers beyond 2^53 keep their digits.
package canon

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/fault"
)

// MaxDepth is how deep a caller's JSON may nest.
const MaxDepth = 128

// Canonicalize returns the canonical form of a caller's JSON, and leaves raw as it is.
// It refuses duplicate keys, lone surrogates, numbers that overflow and deep nesting.
func Canonicalize(raw []byte) (jsontext.Value, error) {
	value, err := appendFormatted(make([]byte, 0, len(raw)), raw, MaxDepth)
	if errors.Is(err, errSyntax) {
		err = cmp.Or(json.Unmarshal(raw, new(jsontext.Value)), err) // for its account of what is wrong, and where
	}
	if err != nil {
		return nil, Explain(err)
	}
	return value, nil
}

// Digest names canonical bytes by their SHA-256.
func Digest(canonical []byte) string { return FormatDigest(sha256.Sum256(canonical)) }

// FormatDigest writes a SHA-256 sum as a digest.
func FormatDigest(sum [sha256.Size]byte) string { return "sha256:" + hex.EncodeToString(sum[:]) }

// ParseDigest undoes FormatDigest.
func ParseDigest(digest string) (sum [sha256.Size]byte, ok bool) {
	raw, err := hex.DecodeString(strings.TrimPrefix(digest, "sha256:"))
	copy(sum[:], raw)
	return sum, err == nil && FormatDigest(sum) == digest
}

// Explain turns an error from decoding a caller's JSON into a refusal that points to the fault.
func Explain(err error) *fault.Error {
	if coded := fault.From(err); coded != nil {
		return coded
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fault.Invalid("invalid_json", "The JSON is not valid at byte %d: %.200v.", syntax.ByteOffset+1, syntax.Err).
			At(string(syntax.JSONPointer))
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return fault.Invalid("invalid_json", "The JSON is not valid: %.200v.", err)
	}
	pointer := string(semantic.JSONPointer)
	switch {
	case errors.Is(err, json.ErrUnknownName):
		return fault.Invalid("unknown_field", "There is no field %.200s.", pointer).At(pointer)
	case semantic.Err != nil:
		return fault.Invalid("invalid_field", "The value at %.200q is not valid: %.300v.", pointer, semantic.Err).At(pointer)
	}
	return fault.Invalid("invalid_field", "The value at %.200q has the wrong type.", pointer).At(pointer)
}
