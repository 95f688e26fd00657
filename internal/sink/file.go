package sink

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"

	"github.com/countersign-desk/countersign/internal/plain"
)

const maxFileBytes = 1 << 20

// Named is a destination from a file.
type Named struct {
	Name string
	Config
}

type fileEntry struct {
	Name      string `yaml:"name"`
	Kind      string `yaml:"kind"`
	URL       string `yaml:"url"`
	SecretEnv string `yaml:"secret_env"`
	CAFile    string `yaml:"ca_file"`
	Pin       string `yaml:"pin"`
}

// ReadFile reads and checks a YAML list of destinations. Secrets come from getenv.
func ReadFile(path string, getenv func(string) string) ([]Named, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	var entries []fileEntry
	decoder := yaml.NewDecoder(bytes.NewReader(text), yaml.Strict())
	switch err := decoder.Decode(&entries); {
	case errors.Is(err, io.EOF) || err == nil && entries == nil:
		// Most likely a mistake, and it would remove every destination that the file gave before.
		return nil, fmt.Errorf("%s is empty; write [] for no destinations", path)
	case err != nil:
		// Without the quoted source, in which a URL may hold a secret.
		return nil, fmt.Errorf("%s must be a list of name, kind, url, secret_env, ca_file and pin: %s", path, yaml.FormatError(err, false, false))
	case !errors.Is(decoder.Decode(new(any)), io.EOF):
		return nil, fmt.Errorf("%s must hold one YAML document", path)
	}
	all := []Named{}
	for i, e := range entries {
		d, err := e.resolve(filepath.Dir(path), getenv)
		if err == nil && slices.ContainsFunc(all, func(other Named) bool { return other.Name == d.Name }) {
			err = errors.New("the name is used twice")
		}
		if err != nil {
			return nil, fmt.Errorf("%s, destination %d (%q): %w", path, i+1, e.Name, err)
		}
		all = append(all, d)
	}
	return all, nil
}

func (e fileEntry) resolve(dir string, getenv func(string) string) (Named, error) {
	d := Named{strings.TrimSpace(e.Name), Config{Kind: Kind(strings.ToLower(strings.TrimSpace(e.Kind))), URL: strings.TrimSpace(e.URL), Pin: strings.TrimSpace(e.Pin)}}
	if d.Name == "" {
		return d, errors.New("it has no name")
	}
	if e.SecretEnv != "" {
		if d.Secret = strings.TrimSpace(getenv(e.SecretEnv)); d.Secret == "" {
			return d, errors.New("the environment variable that secret_env names is not set")
		}
	}
	if e.CAFile != "" {
		if !filepath.IsAbs(e.CAFile) {
			e.CAFile = filepath.Join(dir, e.CAFile)
		}
		ca, err := readText(e.CAFile)
		if err != nil {
			return d, err
		}
		d.CA = string(ca)
	}
	_, err := NewStream(d.Config)
	return d, err
}

func readText(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(plain.Reader(f), maxFileBytes+1))
	if len(text) > maxFileBytes {
		err = &fs.PathError{Op: "read", Path: path, Err: errors.New("larger than the limit of 1 MiB")}
	}
	return text, err
}
