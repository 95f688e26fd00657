package testkit

import (
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/localpg"
)

// Cluster is a PostgreSQL of the test's own on loopback, for tests of standbys and poolers. It does not fsync.
type Cluster struct {
	URL, Port string

	t       testing.TB
	dir     string
	process *Process
}

// StartCluster starts an empty primary.
func StartCluster(t testing.TB) *Cluster {
	t.Helper()
	c := newCluster(t)
	c.run("initdb", "--username=countersign", "--auth=trust", "--encoding=UTF8", "--no-sync", c.dir)
	c.Start()
	return c
}

// Standby returns a streaming copy of c, which has yet to be started.
func (c *Cluster) Standby() *Cluster {
	c.t.Helper()
	standby := newCluster(c.t)
	c.run("pg_basebackup", "-d", c.URL, "-D", standby.dir, "-R", "-c", "fast", "--no-sync")
	return standby
}

func newCluster(t testing.TB) *Cluster {
	_, port, _ := net.SplitHostPort(FreeAddress(t))
	url := "postgres://countersign@127.0.0.1:" + port + "/postgres?sslmode=disable"
	return &Cluster{URL: url, Port: port, t: t, dir: filepath.Join(OpenFolder(t), "postgres")}
}

// Start returns once c takes connections.
func (c *Cluster) Start() {
	c.t.Helper()
	c.process = Spawn(c.t, c.program("postgres", "-D", c.dir, "-p", c.Port, "-h", "127.0.0.1", "-k", "", "-c", "fsync=off"))
	c.t.Cleanup(c.Crash) // an orderly end would wait for every client to leave
	c.process.Await(`(ready to accept)`)
}

// Crash ends c at once.
func (c *Cluster) Crash() { c.process.Signal(syscall.SIGQUIT) }

// Holds runs a query that gives one boolean.
func (c *Cluster) Holds(query string) (holds bool) {
	c.t.Helper()
	c.on(func(conn *pgx.Conn) error { return conn.QueryRow(c.t.Context(), query).Scan(&holds) })
	return holds
}

// Set changes a setting of the running server.
func (c *Cluster) Set(name, value string) {
	c.t.Helper()
	c.on(func(conn *pgx.Conn) error {
		_, err := conn.Exec(c.t.Context(), "ALTER SYSTEM SET "+name+" = '"+value+"'")
		return err
	})
	c.Holds("SELECT pg_reload_conf()")
}

func (c *Cluster) on(use func(*pgx.Conn) error) {
	c.t.Helper()
	conn, err := pgx.Connect(c.t.Context(), c.URL)
	Check(c.t, err)
	defer conn.Close(c.t.Context())
	Check(c.t, use(conn))
}

func (c *Cluster) run(name string, args ...string) {
	c.t.Helper()
	if result := Finish(c.t, c.program(name, args...)); result.Status != 0 {
		c.t.Fatal(result)
	}
}

func (c *Cluster) program(name string, args ...string) *exec.Cmd {
	path, err := localpg.Program(c.t.Context(), name, 0)
	Check(c.t, err)
	return Unprivileged(c.t, exec.Command(path, args...))
}

// OpenFolder is a temporary folder that an Unprivileged program can write to.
func OpenFolder(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "countersign-open-") //nolint:usetesting // the folder above t.TempDir is closed to other users
	Check(t, err)
	t.Cleanup(func() { Check(t, os.RemoveAll(dir)) })
	Check(t, os.Chmod(dir, 0o777)) //nolint:gosec // that is its purpose
	return dir
}

// Unprivileged is for programs that refuse to run as root.
func Unprivileged(t testing.TB, cmd *exec.Cmd) *exec.Cmd {
	t.Helper()
	if cmd.Dir = "/"; os.Geteuid() == 0 {
		nobody, err := user.Lookup("nobody")
		Check(t, err)
		uid, _ := strconv.ParseUint(nobody.Uid, 10, 32)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(uid)}}
	}
	return cmd
}
