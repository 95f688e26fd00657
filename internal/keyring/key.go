package keyring

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash"
	"slices"
	"sync"
)

// Purpose is the one thing that a key is used for.
type Purpose string

// The purposes.
const (
	Checkpoint Purpose = "checkpoint" // signs the ledger's checkpoints
	Event      Purpose = "event"      // signs approval events
	Manifest   Purpose = "manifest"   // signs export bundles
	Digest     Purpose = "digest"     // keys digests of values that are not stored
	Secrets    Purpose = "secrets"    // encrypts stored secrets
)

// Purposes lists every purpose.
var Purposes = []Purpose{Checkpoint, Event, Manifest, Digest, Secrets}

// Signs reports whether keys of this purpose have a public half. Only those rotate.
func (p Purpose) Signs() bool { return p == Checkpoint || p == Event || p == Manifest }

// Key is one secret key.
type Key struct {
	ID         string // for a signing key, the Thumbprint of Public
	Purpose    Purpose
	Generation int
	Private    ed25519.PrivateKey // nil unless the purpose signs
	Public     ed25519.PublicKey

	secret []byte
	macs   sync.Pool
}

func newKey(purpose Purpose, generation int, secret []byte) *Key {
	k := &Key{Purpose: purpose, Generation: generation, secret: secret}
	k.macs.New = func() any { return &mac{Hash: hmac.New(sha256.New, secret)} }
	if purpose.Signs() {
		k.Private = ed25519.NewKeyFromSeed(secret)
		k.Public = ed25519.PublicKey(k.Private[ed25519.SeedSize:])
		k.ID = Thumbprint(k.Public)
	} else {
		id := k.Sum("key id")
		k.ID = base64.RawURLEncoding.EncodeToString(id[:])
	}
	return k
}

// Thumbprint returns the RFC 7638 thumbprint of a public key.
func Thumbprint(key ed25519.PublicKey) string {
	sum := sha256.Sum256([]byte(`{"crv":"Ed25519","kty":"OKP","x":"` + base64.RawURLEncoding.EncodeToString(key) + `"}`))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

// Sum returns the keyed digest of parts. The label keeps one use apart from another.
func (k *Key) Sum(label string, parts ...[]byte) [sha256.Size]byte {
	m, _ := k.macs.Get().(*mac)
	defer k.macs.Put(m)
	m.Reset()
	m.scratch = append(append(m.scratch[:0], label...), 0, byte(len(parts)))
	for _, part := range parts {
		m.scratch = binary.BigEndian.AppendUint64(m.scratch, uint64(len(part)))
	}
	for _, part := range parts { // by way of scratch, which lets the callers keep short parts off the heap
		for piece := range slices.Chunk(part, macScratch) {
			if len(m.scratch) >= macScratch {
				m.Write(m.scratch)
				m.scratch = m.scratch[:0]
			}
			m.scratch = append(m.scratch, piece...)
		}
	}
	m.Write(m.scratch)
	return [sha256.Size]byte(m.Sum(m.scratch[:0]))
}

const macScratch = 4 << 10

type mac struct {
	hash.Hash
	scratch []byte
}

// Encrypt seals plaintext with AES-256-GCM. Decrypt needs the same label.
func (k *Key) Encrypt(label string, plaintext []byte) []byte {
	return k.aead().Seal(nil, nil, plaintext, []byte(label))
}

// Decrypt opens what Encrypt sealed.
func (k *Key) Decrypt(label string, sealed []byte) ([]byte, error) {
	plaintext, err := k.aead().Open(nil, nil, sealed, []byte(label))
	if err != nil {
		return nil, fmt.Errorf("decrypt %s: %w", label, err)
	}
	return plaintext, nil
}

func (k *Key) aead() cipher.AEAD {
	block, _ := aes.NewCipher(k.secret) // the length was checked on reading
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

// Tag is a short keyed digest, which the database holds as a uuid.
type Tag = [16]byte

// Tag returns the first half of Sum.
func (k *Key) Tag(label string, parts ...[]byte) Tag {
	sum := k.Sum(label, parts...)
	return Tag(sum[:])
}
