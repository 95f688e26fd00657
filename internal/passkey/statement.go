package passkey

import (
	"crypto/sha256"
	"strconv"
	"strings"

	"github.com/countersign-desk/countersign/internal/canon"
)

// Statement is what a signature says. An authenticator signs only a challenge, so that is made from it.
type Statement []string

// Approval states a ballot. decision is "approved" or "break_glass". A standing scope that was not chosen is "" and 0.
func Approval(requestID, evidenceDigest, decision, standingFor string, standingUses int) Statement {
	return Statement{"countersign approval v1", requestID, evidenceDigest, decision, standingFor, strconv.Itoa(standingUses)}
}

// Creation is what a new key is made in answer to.
func Creation(personID string) Statement { return Statement{"countersign creation v1", personID} }

// Endorsement states that the signer wants another key beside their own.
func Endorsement(k Key) Statement {
	return Statement{"countersign endorsement v1", k.PersonID, k.ID, canon.Digest(k.PublicKey)}
}

// Removal states that the signer wants one of their keys removed.
func Removal(personID, keyID string) Statement {
	return Statement{"countersign removal v1", personID, keyID}
}

// Challenge is the SHA-256 of the statement's lines and the nonce's.
func (s Statement) Challenge(nonce string) []byte {
	sum := sha256.Sum256([]byte(strings.Join(s, "\n") + "\n" + nonce + "\n"))
	return sum[:]
}

// Prompt is what a page needs to ask an authenticator.
type Prompt struct {
	Site      string   `json:"site"`
	Challenge []byte   `json:"challenge"`
	Nonce     string   `json:"nonce"`
	KeyIDs    []string `json:"key_ids"` // that may sign; when a key is to be made, those that exist already
}

// Prompt asks one of keys to sign the statement at the site of origin.
func (s Statement) Prompt(origin, nonce string, keys []Key) Prompt {
	p := Prompt{Site: Site(origin), Challenge: s.Challenge(nonce), Nonce: nonce}
	for _, k := range keys {
		p.KeyIDs = append(p.KeyIDs, k.ID)
	}
	return p
}
