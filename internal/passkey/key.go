// Package passkey is the part of WebAuthn that signed approvals need: what a person's key signs,
// and the check of that signature, which is the same on the server and offline.
package passkey

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/plain"
)

// Key is a passkey's public half, and its standing.
type Key struct {
	ID        string `json:"id"` // the credential id, in base64url
	PersonID  string `json:"user_id"`
	Name      string `json:"name"`
	PublicKey []byte `json:"public_key"` // SubjectPublicKeyInfo
	Origin    string `json:"origin"`     // of the only site at which it signs
	// Fresh says that it was enrolled after a fresh sign-in or with an admin's approval.
	Fresh bool `json:"counts_as_fresh_login,omitzero"`

	EnrolledAt    canon.Time `json:"enrolled_at,omitzero"` // zero while it waits for the admins
	EnrolledIndex int64      `json:"enrolled_index,omitzero"`
	RemovedIndex  int64      `json:"removed_index,omitzero"`
}

// Removed reports whether the key is gone for good.
func (k Key) Removed() bool { return k.RemovedIndex > 0 }

// Waiting reports whether the admins have yet to approve the key.
func (k Key) Waiting() bool { return k.EnrolledAt.IsZero() && !k.Removed() }

// InForce reports whether the key signs for its person.
func (k Key) InForce() bool { return !k.EnrolledAt.IsZero() && !k.Removed() }

// Fingerprint is short enough for two people to compare aloud.
func (k Key) Fingerprint() string {
	return strings.TrimPrefix(canon.Digest(k.PublicKey), "sha256:")[:20]
}

// Site returns the WebAuthn relying party id of an origin, or "" if browsers offer no passkeys there.
func Site(origin string) string {
	u, err := url.Parse(origin)
	if err != nil || net.ParseIP(u.Hostname()) != nil {
		return ""
	}
	if u.Scheme != "https" && !strings.HasSuffix("."+u.Hostname(), ".localhost") {
		return ""
	}
	return u.Hostname()
}

// parsePublic accepts the keys of ES256, EdDSA and RS256.
func parsePublic(encoded []byte) (any, error) {
	public, _ := x509.ParsePKIXPublicKey(encoded)
	switch key := public.(type) {
	case ed25519.PublicKey:
		return key, nil
	case *ecdsa.PublicKey:
		if key.Curve == elliptic.P256() {
			return key, nil
		}
	case *rsa.PublicKey:
		if bits := key.N.BitLen(); bits >= 2048 && bits <= 8192 {
			return key, nil
		}
	}
	return nil, errors.New("the public key is not one of ES256, EdDSA or RS256")
}

// File is what a person downloads, and what a verifier pins.
type File struct {
	Passkeys []Key `json:"passkeys"`
}

// ParseFile reads a File.
func ParseFile(content []byte) ([]Key, error) {
	var file File
	text, err := plain.Bytes(content)
	if err == nil {
		err = json.Unmarshal(text, &file)
	}
	if err != nil {
		return nil, err
	}
	if len(file.Passkeys) == 0 {
		return nil, errors.New(`it lists no "passkeys"; a person downloads theirs at /passkeys`)
	}
	for i, key := range file.Passkeys {
		if key.ID == "" || key.PersonID == "" || key.Origin == "" || key.EnrolledAt.IsZero() {
			return nil, fmt.Errorf("passkey %d lacks its id, user_id, origin or enrolled_at", i+1)
		}
		if _, err := parsePublic(key.PublicKey); err != nil {
			return nil, fmt.Errorf("passkey %d: %w", i+1, err)
		}
	}
	return file.Passkeys, nil
}
