package demo

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/demo/idp"
)

// markName is the file that marks a data folder as the demo's. It holds the provider's port.
const markName = "demo-provider-port"

// Owns reports whether dir is a demo's data folder.
func Owns(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, markName))
	return err == nil
}

// MarkOf returns what a backup must keep to be restored as a demo, or "" for a real server's folder.
func MarkOf(dir string) (string, error) {
	mark, err := os.ReadFile(filepath.Join(dir, markName)) //nolint:gosec // the user names the folder
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(mark), err
}

// SetMark makes a restored folder what the backup's was. Without a mark it is a real server's, whatever it was before.
func SetMark(dir, mark string) error {
	if mark == "" {
		return os.RemoveAll(filepath.Join(dir, markName))
	}
	return os.WriteFile(filepath.Join(dir, markName), []byte(mark), 0o600)
}

// folder is the mark, locked while the demo runs.
type folder struct{ *os.File }

// claimFolder refuses a real server's folder, to which the demo would open the door.
func claimFolder(dir string) (folder, error) {
	if (app.Storage{DataDir: dir}).Used() && !Owns(dir) {
		return folder{}, fmt.Errorf("%s holds a real server's data; give the demo a folder of its own with --data-dir", dir)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return folder{}, fmt.Errorf("create the data folder: %w", err)
	}
	mark, err := os.OpenFile(filepath.Join(dir, markName), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return folder{}, fmt.Errorf("open the data folder: %w", err)
	}
	if syscall.Flock(int(mark.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		mark.Close()
		return folder{}, fmt.Errorf("another demo is running on %s; stop it, or pass --data-dir", dir)
	}
	return folder{mark}, nil
}

// startProvider keeps the port of the last run if it can: the port is part of the issuer, and so of who each person is.
func (f folder) startProvider() (*idp.Provider, error) {
	var port int
	_, _ = fmt.Fscan(f, &port) // stays 0, any port, on the first run
	provider, err := idp.Start(port, idp.Accounts...)
	if err != nil {
		if provider, err = idp.Start(0, idp.Accounts...); err != nil {
			return nil, err
		}
	}
	if _, err := f.WriteAt(fmt.Appendf(nil, "%-5d\n", provider.Port), 0); err != nil {
		provider.Close()
		return nil, fmt.Errorf("mark the data folder: %w", err)
	}
	return provider, nil
}
