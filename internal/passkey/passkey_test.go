package passkey_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/countersign-desk/countersign/internal/passkey"
)

const origin = "https://desk.example.com"

func TestAnAssertionHoldsUntilAnyOfItsBytesChanges(t *testing.T) {
	p256, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	_, edwards, _ := ed25519.GenerateKey(rand.Reader)
	rs256, _ := rsa.GenerateKey(rand.Reader, 2048)
	statement, site := passkey.Approval("req_1", "sha256:00", "approved", "1h", 3), sha256.Sum256([]byte("desk.example.com"))
	challenge := sha256.Sum256([]byte("countersign approval v1\nreq_1\nsha256:00\napproved\n1h\n3\nnonce\n"))
	client := fmt.Sprintf(`{"type":"webauthn.get","challenge":%q,"origin":%q,"crossOrigin":false}`, base64.RawURLEncoding.EncodeToString(challenge[:]), origin)

	for signer, hash := range map[crypto.Signer]crypto.Hash{p256: crypto.SHA256, rs256: crypto.SHA256, &edwards: 0} {
		public, _ := x509.MarshalPKIXPublicKey(signer.Public())
		keys := []passkey.Key{{ID: "k", PublicKey: public, Origin: origin}}
		sign := func(client string, flags byte) passkey.Assertion {
			data, clientHash := append(site[:], flags, 0, 0, 0, 0), sha256.Sum256([]byte(client))
			signature, _ := crypto.SignMessage(signer, rand.Reader, slices.Concat(data, clientHash[:]), hash)
			return passkey.Assertion{Answer: passkey.Answer{KeyID: "k", Nonce: "nonce", AuthenticatorData: data, ClientData: []byte(client)}, Signature: signature}
		}
		if _, err := sign(client, 1).Check(statement, keys); err != nil {
			t.Fatalf("%T: %v", signer, err)
		}
		for what, a := range map[string]passkey.Assertion{
			"nobody present": sign(client, 4),
			"in a frame":     sign(strings.Replace(client, "false", "true", 1), 1),
			"a creation":     sign(strings.Replace(client, ".get", ".create", 1), 1),
			"another origin": sign(strings.Replace(client, "desk.", "evil.desk.", 1), 1),
			"two challenges": sign(strings.Replace(client, "{", `{"challenge":"other",`, 1), 1),
		} {
			if _, err := a.Check(statement, keys); err == nil {
				t.Errorf("%T: %s passes", signer, what)
			}
		}
		rapid.Check(t, func(t *rapid.T) {
			a := sign(client, 1)
			part := [][]byte{a.AuthenticatorData, a.ClientData, a.Signature}[rapid.IntRange(0, 2).Draw(t, "part")]
			part[rapid.IntRange(0, 36).Draw(t, "byte")] ^= rapid.ByteMin(1).Draw(t, "bits")
			if _, err := a.Check(statement, keys); err == nil {
				t.Fatal("it still passes")
			}
		})
	}
}

func TestPasskeysNeedAHostNameAndASecureContext(t *testing.T) {
	for origin, want := range map[string]string{
		origin + ":8443": "desk.example.com", "http://localhost:8080": "localhost",
		"http://desk.example.com": "", "http://127.0.0.1:8080": "", "https://[::1]": "", "http://notlocalhost": "",
	} {
		if got := passkey.Site(origin); got != want {
			t.Errorf("%s gives %q, want %q", origin, got, want)
		}
	}
}
