// Package witness has checkpoints cosigned by outside parties, and checks their
// cosignatures, as C2SP tlog-witness and tlog-cosignature define.
package witness

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	cosignature "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"

	"github.com/countersign-desk/countersign/internal/ledger"
)

// ErrNotCosigned says that a checkpoint has no signature line of a key.
var ErrNotCosigned = errors.New("the witness has not cosigned the checkpoint")

// Key is a witness's public key.
type Key struct {
	text     string
	verifier note.Verifier
}

// ParseKey reads a verifier key: NAME+ID+BASE64.
func ParseKey(text string) (Key, error) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "PRIVATE+") {
		return Key{}, errors.New("that is a private key; give the witness's public verifier key")
	}
	verifier, err := cosignature.NewVerifierForCosignatureV1(text)
	if err != nil {
		return Key{}, fmt.Errorf("%.80q is not an Ed25519 or ML-DSA-44 verifier key of the form NAME+ID+BASE64", text)
	}
	parts := strings.SplitN(text, "+", 3)
	public, _ := base64.StdEncoding.DecodeString(parts[2]) // the library has decoded it
	if sum := sha256.Sum256(append([]byte(parts[0]+"\n"), public...)); !strings.EqualFold(parts[1], fmt.Sprintf("%x", sum[:4])) {
		return Key{}, fmt.Errorf("the key of %.80q does not match its id, so part of it was mistyped", parts[0])
	}
	return Key{text, verifier}, nil
}

// Name is what the witness calls itself.
func (k Key) Name() string { return k.verifier.Name() }

func (k Key) String() string { return k.text }

// Cosigned is a checkpoint that a witness has vouched for, and when by its own clock.
type Cosigned struct {
	ledger.Checkpoint
	At time.Time
}

// Open checks the witness's cosignature on a checkpoint, and no other signature.
func (k Key) Open(signed []byte) (c Cosigned, err error) {
	opened, err := note.Open(signed, note.VerifierList(k.verifier))
	if errors.As(err, new(*note.UnverifiedNoteError)) {
		return c, ErrNotCosigned
	} else if err != nil {
		return c, err
	}
	if c.Checkpoint, err = ledger.ParseCheckpoint([]byte(opened.Text)); err != nil {
		return c, err
	}
	c.At, err = cosignature.CoSigV1Timestamp(opened.Sigs[0])
	return c, err
}
