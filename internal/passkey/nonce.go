package passkey

import (
	"crypto/hmac"
	"crypto/rand"
	"encoding/base64"
	"strconv"
	"strings"
	"time"

	"github.com/countersign-desk/countersign/internal/keyring"
)

// nonceLife leaves time to find a security key, and to make one key and endorse it with another.
const nonceLife = 10 * time.Minute

// Nonces makes and recognises one person's nonces without storing them. Each use has its own reason why
// it works only once: a request remembers those of its ballots, and a key is enrolled once and removed once.
type Nonces struct {
	Key      *keyring.Key
	PersonID string
}

// New returns a nonce: its time, 256 random bits, and a keyed digest of both.
func (n Nonces) New(now time.Time) string {
	var random [32]byte
	_, _ = rand.Read(random[:]) // never fails
	return n.sealed(strconv.FormatInt(now.Unix(), 10) + "." + base64.RawURLEncoding.EncodeToString(random[:]))
}

func (n Nonces) sealed(text string) string {
	tag := n.Key.Tag("passkey nonce", []byte(n.PersonID), []byte(text))
	return text + "." + base64.RawURLEncoding.EncodeToString(tag[:])
}

// Check refuses a nonce that was not made for this person lately.
func (n Nonces) Check(nonce string, now time.Time) error {
	seconds, rest, _ := strings.Cut(nonce, ".")
	random, _, _ := strings.Cut(rest, ".")
	made, _ := strconv.ParseInt(seconds, 10, 64)
	if !hmac.Equal([]byte(nonce), []byte(n.sealed(seconds+"."+random))) || now.Sub(time.Unix(made, 0)) > nonceLife {
		return ErrNonce
	}
	return nil
}
