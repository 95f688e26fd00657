package passkey

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/fault"
)

// Why a passkey's answer is refused.
var (
	ErrInvalid = fault.Forbidden("passkey_invalid", "The passkey's answer cannot be read. Try again.")
	ErrNonce   = fault.Conflict("nonce_spent", "This passkey signature has been used, or has taken too long. Try again.")
)

// MaxAnswerBytes bounds the JSON of an Answer or an Assertion.
const MaxAnswerBytes = 16 << 10

// Answer is what every reply of an authenticator has, byte for byte.
type Answer struct {
	KeyID             string `json:"key_id"`
	Nonce             string `json:"nonce"`
	AuthenticatorData []byte `json:"authenticator_data"`
	ClientData        []byte `json:"client_data_json"`
}

// Assertion is a signature over a Statement.
type Assertion struct {
	Answer    `json:",inline"`
	Signature []byte `json:"signature"`
}

// Created is a new key, as the browser reports it. No attestation is asked for, so its make is unknown.
type Created struct {
	Answer    `json:",inline"`
	PublicKey []byte `json:"public_key"`
}

// Parse reads a form's field, and returns nil for an empty one.
func Parse[T Assertion | Created](field string) (*T, error) {
	if field == "" {
		return nil, nil
	}
	answer := new(T)
	if len(field) > MaxAnswerBytes || json.Unmarshal([]byte(field), answer) != nil {
		return nil, ErrInvalid
	}
	return answer, nil
}

// Authenticator data starts with the hash of the site, a byte of flags and a counter.
const (
	flagsAt      = sha256.Size
	leastBytes   = flagsAt + 1 + 4
	flagPresent  = 0x01
	flagVerified = 0x04
)

// Verified reports whether the authenticator checked who used it, as by a PIN or a fingerprint.
func (a Answer) Verified() bool { return a.has(flagVerified) }

func (a Answer) has(flag byte) bool {
	return len(a.AuthenticatorData) >= leastBytes && a.AuthenticatorData[flagsAt]&flag != 0
}

func (a Answer) check(ceremony string, s Statement, origin string) error {
	var client struct {
		Type        string `json:"type"`
		Challenge   string `json:"challenge"`
		Origin      string `json:"origin"`
		CrossOrigin bool   `json:"crossOrigin"`
	}
	site := sha256.Sum256([]byte(Site(origin)))
	switch {
	case json.Unmarshal(a.ClientData, &client) != nil || client.Type != ceremony:
		return ErrInvalid
	case client.Challenge != base64.RawURLEncoding.EncodeToString(s.Challenge(a.Nonce)):
		return ErrInvalid.Saying("The passkey signed something else than this.")
	case client.Origin != origin || client.CrossOrigin || !bytes.HasPrefix(a.AuthenticatorData, site[:]):
		return ErrInvalid.Saying("The passkey is for %.200s, and was used at another address.", origin)
	case !a.has(flagPresent):
		return ErrInvalid.Saying("The passkey signed with nobody present.")
	}
	return nil
}

// Check returns the one of keys that has signed the statement.
func (a Assertion) Check(s Statement, keys []Key) (Key, error) {
	at := slices.IndexFunc(keys, func(k Key) bool { return k.ID == a.KeyID })
	if at < 0 {
		return Key{}, ErrInvalid.Saying("The passkey is not one of this person's.")
	}
	if err := a.check("webauthn.get", s, keys[at].Origin); err != nil {
		return Key{}, err
	}
	if !a.isBy(keys[at]) {
		return Key{}, ErrInvalid.Saying("The passkey's signature is false.")
	}
	return keys[at], nil
}

func (a Assertion) isBy(k Key) bool {
	clientHash := sha256.Sum256(a.ClientData)
	signed := slices.Concat(a.AuthenticatorData, clientHash[:])
	hash := sha256.Sum256(signed)
	public, _ := parsePublic(k.PublicKey)
	switch key := public.(type) {
	case ed25519.PublicKey:
		return ed25519.Verify(key, signed, a.Signature)
	case *ecdsa.PublicKey:
		return ecdsa.VerifyASN1(key, hash[:], a.Signature)
	case *rsa.PublicKey:
		return rsa.VerifyPKCS1v15(key, crypto.SHA256, hash[:], a.Signature) == nil
	}
	return false
}

var keyID = regexp.MustCompile(`^[\w-]+$`)

// maxIDLength is that of WebAuthn's longest credential id, in base64url.
const maxIDLength = 1364

// Key returns the key that was made for a person at origin, not yet enrolled.
func (c Created) Key(personID, origin string) (Key, error) {
	if len(c.KeyID) > maxIDLength || !keyID.MatchString(c.KeyID) {
		return Key{}, ErrInvalid
	}
	if _, err := parsePublic(c.PublicKey); err != nil {
		return Key{}, ErrInvalid.Saying("This passkey cannot be used: %v.", err)
	}
	return Key{ID: c.KeyID, PersonID: personID, PublicKey: c.PublicKey, Origin: origin}, c.check("webauthn.create", Creation(personID), origin)
}
