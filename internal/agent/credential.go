package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/durable"
	"github.com/countersign-desk/countersign/internal/plain"
)

// Credential is what `countersign login` keeps: a person's own key, and the one server that may be sent it.
type Credential struct {
	URL       string    `json:"url"`
	Agent     string    `json:"agent"`
	Person    string    `json:"person"`
	Key       string    `json:"key"`
	ExpiresAt time.Time `json:"expires_at"`
}

// Connect returns a client that presents key, or without one the person's credential for that server.
// An empty url is the server of the latest login, but never for a key, which that server did not issue.
func Connect(url, key string) (*client.Client, error) {
	if strings.TrimSpace(key) != "" {
		return client.New(orDefaultURL(url), key)
	}
	kept, found, err := FindCredential(url)
	switch {
	case err != nil:
		return nil, err
	case !found:
		missing := "there is no API key for " + orDefaultURL(url)
		if latest, found, _ := FindCredential(""); found {
			missing += " (your login is for " + latest.URL + ", and goes to no other address)"
		}
		return nil, errors.New(missing + ": run `countersign login`, or set COUNTERSIGN_API_KEY")
	case time.Now().After(kept.ExpiresAt):
		return nil, fmt.Errorf("your sign-in to %s has expired: run `countersign login`", kept.URL)
	}
	return client.New(kept.URL, kept.Key)
}

// ServerURL returns the address that Connect uses for the same arguments.
func ServerURL(url, key string) (string, error) {
	if tidyURL(url) != "" || strings.TrimSpace(key) != "" {
		return orDefaultURL(url), nil
	}
	latest, _, err := FindCredential("")
	return orDefaultURL(latest.URL), err
}

func orDefaultURL(url string) string {
	if url = tidyURL(url); url != "" {
		return url
	}
	return client.DefaultURL
}

func tidyURL(url string) string { return strings.TrimRight(strings.TrimSpace(url), "/") }

// FindCredential returns the credential that url issued, or for an empty url the latest.
func FindCredential(url string) (_ Credential, found bool, _ error) {
	all, err := readCredentials()
	for _, kept := range slices.Backward(all) {
		if url := tidyURL(url); url == "" || url == kept.URL {
			return kept, true, nil
		}
	}
	return Credential{}, false, err
}

// Save keeps the credential in place of any other from its server.
func (c Credential) Save() error { return replaceCredential(c.URL, c) }

// Forget deletes the credential from this machine.
func (c Credential) Forget() error { return replaceCredential(c.URL) }

func replaceCredential(url string, with ...Credential) error {
	all, err := readCredentials()
	if err != nil {
		return err
	}
	all = slices.DeleteFunc(all, func(kept Credential) bool { return kept.URL == url })
	text, encodeErr := json.Marshal(append(all, with...), jsontext.WithIndent("  "))
	path, pathErr := credentialsPath()
	if err := errors.Join(encodeErr, pathErr); err != nil {
		return err
	}
	return durable.Replace(path, text)
}

func credentialsPath() (string, error) {
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "countersign", "credentials.json"), err
}

// readCredentials returns them oldest first.
func readCredentials() (all []Credential, _ error) {
	path, err := credentialsPath()
	if err != nil {
		return nil, nil // with no home folder, nobody can have logged in
	}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil {
		text, err = plain.Bytes(text)
	}
	if err == nil {
		err = json.Unmarshal(text, &all)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s (delete it, and run `countersign login`): %w", path, err)
	}
	return all, nil
}
