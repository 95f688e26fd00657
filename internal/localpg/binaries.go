package localpg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	embedded "github.com/fergusstrange/embedded-postgres/v2"
)

const oldestMajor, newestMajor = 15, 18

var downloads = map[int]embedded.PostgresVersion{15: embedded.V15, 16: embedded.V16, 17: embedded.V17, 18: embedded.V18}

// Where packages install PostgreSQL without putting it on the PATH.
var installPatterns = []string{
	"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/usr/libexec/postgresql*", "/usr/local/pgsql/bin",
	"/opt/homebrew/opt/postgresql*/bin", "/usr/local/opt/postgresql*/bin",
	"/opt/homebrew/opt/libpq*/bin", "/usr/local/opt/libpq*/bin",
	"/Applications/Postgres.app/Contents/Versions/*/bin",
}

// program finds a PostgreSQL program. A database opens only with the major version
// that made it; a new one takes the newest that is installed.
func (c cluster) program(ctx context.Context, name string) (string, error) {
	version, err := os.ReadFile(filepath.Join(c.dir, "PG_VERSION"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	want, _ := strconv.Atoi(strings.TrimSpace(string(version)))
	return Program(ctx, name, want)
}

// Program returns the path of a PostgreSQL program, such as pg_dump, of the major version want, or of the newest for 0.
func Program(ctx context.Context, name string, want int) (path string, err error) {
	best, bestMajor := "", oldestMajor-1
	for _, dir := range installed(name) {
		if major := majorOf(ctx, filepath.Join(dir, name)); major > bestMajor && (want == 0 || major == want) {
			best, bestMajor = dir, major
		}
	}
	if best == "" {
		if want == 0 {
			want = newestMajor
		}
		if best, err = download(ctx, want); err != nil {
			return "", fmt.Errorf("PostgreSQL %d (%s) is not installed and could not be downloaded; install it: %w", want, name, err)
		}
	}
	return filepath.Join(best, name), nil
}

func installed(name string) []string {
	var dirs []string
	if path, err := exec.LookPath(name); err == nil {
		if path, err = filepath.EvalSymlinks(path); err == nil {
			dirs = append(dirs, filepath.Dir(path))
		}
	}
	for _, pattern := range installPatterns {
		matches, _ := filepath.Glob(pattern)
		dirs = append(dirs, matches...)
	}
	if name != "initdb" {
		return dirs
	}
	// initdb runs the postgres beside it, and Homebrew's libpq comes with none.
	return slices.DeleteFunc(dirs, func(dir string) bool {
		_, err := os.Stat(filepath.Join(dir, "postgres"))
		return err != nil
	})
}

var majorPattern = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// majorOf is 0 when the program does not work.
func majorOf(ctx context.Context, program string) int {
	out, _ := exec.CommandContext(ctx, program, "--version").Output()
	match := majorPattern.FindSubmatch(out)
	if match == nil {
		return 0
	}
	major, _ := strconv.Atoi(string(match[1]))
	return major
}

// download fetches a build whose checksum the library pins, once, into a cache.
func download(ctx context.Context, major int) (string, error) {
	version, ok := downloads[major]
	if !ok {
		return "", errors.New("no build of that version is pinned")
	}
	var provider embedded.DownloadProvider
	if os.Geteuid() == 0 {
		provider.CacheDir = "/var/cache/countersign" // the database's user cannot read root's home
	}
	slog.Info("PostgreSQL is not installed; using a downloaded build", "version", version)
	build, err := provider.Acquire(ctx, embedded.BinaryRequest{Version: version, GOOS: runtime.GOOS, GOARCH: runtime.GOARCH})
	if err != nil {
		return "", err
	}
	if provider.CacheDir != "" {
		err = openToAll(provider.CacheDir)
	}
	return filepath.Join(build.Dir, "bin"), errors.Join(err, build.Release())
}

// openToAll is chmod -R a+rX.
func openToAll(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink != 0 {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if info.Mode()&0o100 != 0 {
			return os.Chmod(path, 0o755)
		}
		return os.Chmod(path, 0o644)
	})
}
