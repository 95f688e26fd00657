// Package passkeytest is an authenticator in software, and the page's script, for tests without a browser.
package passkeytest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/passkey"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// Authenticator holds one key.
type Authenticator struct {
	ID        string
	PublicKey []byte
	Origin    string
	Verifies  bool // its user

	t       testing.TB
	private *ecdsa.PrivateKey
}

// New makes a key for the site at origin.
func New(t testing.TB, origin string) *Authenticator {
	t.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testkit.Check(t, err)
	public, err := x509.MarshalPKIXPublicKey(private.Public())
	testkit.Check(t, err)
	return &Authenticator{ID: base64.RawURLEncoding.EncodeToString([]byte(rand.Text())), PublicKey: public, Origin: origin, Verifies: true, t: t, private: private}
}

// Enrol gives a person their first passkey.
func Enrol(t testing.TB, person *testkit.Caller, origin string) *Authenticator {
	t.Helper()
	a := New(t, origin)
	a.Enrol(person, nil).Want(http.StatusSeeOther)
	return a
}

func (a *Authenticator) answer(ceremony string, prompt passkey.Prompt) passkey.Answer {
	site, flags := sha256.Sum256([]byte(passkey.Site(a.Origin))), byte(0x01)
	if a.Verifies {
		flags |= 0x04
	}
	return passkey.Answer{
		KeyID: a.ID, Nonce: prompt.Nonce, AuthenticatorData: append(site[:], flags, 0, 0, 0, 0),
		ClientData: fmt.Appendf(nil, `{"type":%q,"challenge":%q,"origin":%q}`, ceremony, base64.RawURLEncoding.EncodeToString(prompt.Challenge), a.Origin),
	}
}

// Sign returns the JSON of an assertion.
func (a *Authenticator) Sign(prompt passkey.Prompt) string {
	answer := a.answer("webauthn.get", prompt)
	client := sha256.Sum256(answer.ClientData)
	hash := sha256.Sum256(slices.Concat(answer.AuthenticatorData, client[:]))
	signature, err := ecdsa.SignASN1(rand.Reader, a.private, hash[:])
	testkit.Check(a.t, err)
	return a.encode(passkey.Assertion{Answer: answer, Signature: signature})
}

func (a *Authenticator) encode(v any) string {
	encoded, err := json.Marshal(v)
	testkit.Check(a.t, err)
	return string(encoded)
}

// Prompt asks what must be signed for the form with these fields.
func Prompt(person *testkit.Caller, path string, fields ...string) (prompt passkey.Prompt) {
	person.Submit(path+"/prompt", fields...).Want(http.StatusOK).Decode(&prompt)
	return prompt
}

// Submit signs a form and posts it.
func (a *Authenticator) Submit(person *testkit.Caller, path string, fields ...string) testkit.Response {
	a.t.Helper()
	return person.Submit(path, append(slices.Clip(fields), "passkey", a.Sign(Prompt(person, path, fields...)))...)
}

// Enrol posts the form that adds this key, signed by endorser unless that is nil.
func (a *Authenticator) Enrol(person *testkit.Caller, endorser *Authenticator, fields ...string) testkit.Response {
	a.t.Helper()
	fields = append([]string{"name", "Test key"}, fields...)
	created := passkey.Created{Answer: a.answer("webauthn.create", Prompt(person, "/passkeys", fields...)), PublicKey: a.PublicKey}
	fields = append(fields, "created", a.encode(created))
	if endorser == nil {
		return person.Submit("/passkeys", fields...)
	}
	return endorser.Submit(person, "/passkeys", fields...)
}

// Approve opens a request's page, and posts a signed approval with further fields.
func (a *Authenticator) Approve(person *testkit.Caller, requestID string, fields ...string) testkit.Response {
	a.t.Helper()
	fields = append([]string{"action", "approve", "confirm", "yes", "evidence_digest", person.EvidenceDigest(requestID)}, fields...)
	return a.Submit(person, "/requests/"+requestID+"/decision", fields...)
}
