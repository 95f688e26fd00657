package agent

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	stateLifetime = 24 * time.Hour
	sweepOneIn    = 64
)

// HookState is a folder of small notes.
type HookState string

// note is the path of one of them. It is empty where there is no such folder.
type note string

// callNote is about one call, and is swept away after a day.
func (s HookState) callNote(about ...string) note { return s.note("calls", about) }

// forkNote is kept for good: a session can be resumed at any time.
func (s HookState) forkNote(session string) note { return s.note("forks", []string{session}) }

func (s HookState) note(kind string, about []string) note {
	if s == "" {
		return ""
	}
	return note(filepath.Join(string(s), kind, fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", about)))))
}

func (n note) write(content any) error {
	if n == "" {
		return errors.New("there is no cache folder: set HOME")
	}
	text, err := json.Marshal(content, jsontext.AllowInvalidUTF8(true))
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(string(n)), 0o700)); err != nil {
		return err
	}
	return os.WriteFile(string(n), text, 0o600)
}

// read reports whether the note exists.
func (n note) read(content any) bool {
	text, err := os.ReadFile(string(n))
	_ = json.Unmarshal(text, content) // one that is being written reads as empty
	return err == nil
}

// take is read, once.
func (n note) take(content any) bool {
	defer n.remove()
	return n.read(content)
}

func (n note) remove() { _ = os.RemoveAll(string(n)) }

// sweep now and then removes what calls without a result left behind.
func (s HookState) sweep() {
	if s == "" || rand.N(sweepOneIn) != 0 {
		return
	}
	dir := filepath.Dir(string(s.callNote()))
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > stateLifetime {
			note(filepath.Join(dir, entry.Name())).remove()
		}
	}
}
