package backup

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"filippo.io/age"

	"github.com/countersign-desk/countersign/internal/plain"
)

// PassphraseVariable is no flag, because other users can read a command line.
const PassphraseVariable = "COUNTERSIGN_BACKUP_PASSPHRASE" //nolint:gosec // only its name

const ageOpening = "age-encryption.org/"

// Recipients returns those who can open a new backup: the holders of publicKeys, or without any, of the passphrase.
func Recipients(publicKeys []string, passphrase string) ([]age.Recipient, error) {
	if len(publicKeys) > 0 {
		return parseRecipients(publicKeys)
	}
	if passphrase = withoutLineEnd(passphrase); passphrase == "" {
		return nil, fmt.Errorf("a backup holds the secret keys, so it must be encrypted: set %s, or give --recipient an age public key", PassphraseVariable)
	}
	recipient, err := age.NewScryptRecipient(passphrase)
	return []age.Recipient{recipient}, err
}

func parseRecipients(publicKeys []string) (all []age.Recipient, err error) {
	for i, key := range publicKeys {
		parsed, err := age.ParseRecipients(strings.NewReader(strings.TrimSpace(key)))
		if err != nil { // not quoted, since it may be the secret half
			return nil, fmt.Errorf("--recipient %d is not an age public key, which starts with age1", i+1)
		}
		all = append(all, parsed...)
	}
	return all, nil
}

// Identities returns what may open a backup: the secret keys in a file of age-keygen's, and the passphrase. Either may be empty.
func Identities(identityFile, passphrase string) (identities []age.Identity, err error) {
	if identityFile != "" {
		if identities, err = readIdentities(identityFile); err != nil {
			return nil, fmt.Errorf("--identity %s: %w", identityFile, err)
		}
	}
	if passphrase = withoutLineEnd(passphrase); passphrase == "" {
		return identities, nil
	}
	identity, err := age.NewScryptIdentity(passphrase)
	return append(identities, identity), err
}

func readIdentities(path string) ([]age.Identity, error) {
	content, err := os.ReadFile(path)
	if err == nil {
		content, err = plain.Bytes(content)
	}
	if err != nil {
		return nil, err
	}
	return age.ParseIdentities(strings.NewReader(strings.Join(keyLines(string(content)), "\n")))
}

// keyLines drops the white space that an editor leaves around a key.
func keyLines(text string) []string {
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\r' || r == '\n' })
	for i, line := range lines {
		lines[i] = strings.TrimSpace(line)
	}
	return lines
}

// withoutLineEnd lets a passphrase come from a file one day and from the keyboard the next.
func withoutLineEnd(passphrase string) string { return strings.TrimRight(passphrase, "\r\n") }

// openArchive reads the zip in file, decrypting as it goes so that no plain copy is ever on a disk.
// The first release wrote the zip without encryption.
func openArchive(file *os.File, identities []age.Identity) (*zip.Reader, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	content, size := io.ReaderAt(file), info.Size()
	opening := make([]byte, len(ageOpening))
	if _, err := file.ReadAt(opening, 0); err == nil && bytes.Equal(opening, []byte(ageOpening)) {
		if len(identities) == 0 {
			return nil, fmt.Errorf("%s is encrypted: set %s, or give --identity", file.Name(), PassphraseVariable)
		}
		content, size, err = age.DecryptReaderAt(file, size, identities...)
		if _, wrong := errors.AsType[*age.NoIdentityMatchError](err); wrong {
			return nil, fmt.Errorf("%s was encrypted with another passphrase, or for another identity", file.Name())
		}
		if err != nil {
			return nil, unsound(file, err)
		}
	}
	archive, err := zip.NewReader(content, size)
	if err != nil {
		return nil, unsound(file, err)
	}
	return archive, nil
}

func unsound(file *os.File, cause error) error {
	return fmt.Errorf("%s is not a sound backup: %w", file.Name(), cause)
}
