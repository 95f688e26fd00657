//go:build interop

// Package database runs the server through PgBouncer, and beside a streaming read replica.
package database

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/localpg"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// startPrimary returns the port of a PostgreSQL on loopback, and a folder that its kind of user can write to.
func startPrimary(t *testing.T) (port, dir string) {
	t.Parallel()
	_, port, _ = net.SplitHostPort(testkit.FreeAddress(t))
	dir, err := os.MkdirTemp("", "countersign-interop-") //nolint:usetesting // the folder above t.TempDir is closed to other users
	testkit.Check(t, err)
	t.Cleanup(func() { testkit.Check(t, os.RemoveAll(dir)) })
	testkit.Check(t, os.Chmod(dir, 0o777))
	primary := filepath.Join(dir, "primary")
	initdb := program(t, "initdb", "--username=countersign", "--auth=trust", "--encoding=UTF8", "--no-sync", primary)
	if result := testkit.Finish(t, initdb); result.Status != 0 {
		t.Fatal(result)
	}
	serve(t, primary, port)
	return port, dir
}

func serve(t *testing.T, dir, port string) {
	testkit.Spawn(t, program(t, "postgres", "-D", dir, "-p", port, "-h", "127.0.0.1", "-k", "", "-c", "fsync=off")).Await(`(ready to accept)`)
}

func program(t *testing.T, name string, args ...string) *exec.Cmd {
	path, err := localpg.Program(t.Context(), name, 0)
	testkit.Check(t, err)
	return unprivileged(t, exec.Command(path, args...))
}

// unprivileged is for programs that refuse to run as root.
func unprivileged(t *testing.T, cmd *exec.Cmd) *exec.Cmd {
	if cmd.Dir = "/"; os.Geteuid() == 0 {
		nobody, err := user.Lookup("nobody")
		testkit.Check(t, err)
		uid, _ := strconv.Atoi(nobody.Uid)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(uid)}}
	}
	return cmd
}

func urlOf(port string) string {
	return "postgres://countersign@127.0.0.1:" + port + "/postgres?sslmode=disable"
}

func TestThroughPgBouncerInTransactionMode(t *testing.T) {
	port, dir := startPrimary(t)

	_, pooled, _ := net.SplitHostPort(testkit.FreeAddress(t))
	config := filepath.Join(dir, "pgbouncer.ini")
	testkit.Check(t, os.WriteFile(config, fmt.Appendf(nil, "[databases]\npostgres = host=127.0.0.1 port=%s user=countersign\n[pgbouncer]\n"+
		"listen_addr = 127.0.0.1\nlisten_port = %s\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\n"+
		"default_pool_size = 8\nserver_round_robin = 1\n", port, pooled), 0o644))
	path, err := exec.LookPath("pgbouncer")
	if err != nil {
		path = "/usr/sbin/pgbouncer" // Debian's package
	}
	testkit.Spawn(t, unprivileged(t, exec.Command(path, config))).Await(`(process up)`)
	testkit.UseEverything(t, testkit.Start(t, func(c *app.Config) { c.DatabaseURL = urlOf(pooled) }))
}

func TestWithAStreamingReadReplica(t *testing.T) {
	port, dir := startPrimary(t)
	standby := filepath.Join(dir, "standby")
	if result := testkit.Finish(t, program(t, "pg_basebackup", "-d", urlOf(port), "-D", standby, "-R", "-c", "fast", "--no-sync")); result.Status != 0 {
		t.Fatal(result)
	}
	_, reads, _ := net.SplitHostPort(testkit.FreeAddress(t))
	serve(t, standby, reads)
	testkit.UseEverything(t, testkit.Start(t, func(c *app.Config) { c.DatabaseURL, c.ReplicaURL = urlOf(port), urlOf(reads) }))

	conn, err := pgx.Connect(t.Context(), urlOf(reads))
	testkit.Check(t, err)
	defer conn.Close(t.Context())
	var used bool
	testkit.Check(t, conn.QueryRow(t.Context(), "SELECT pg_is_in_recovery() AND count(*) > 1 FROM pg_stat_activity WHERE datname = 'postgres'").Scan(&used))
	if !used {
		t.Error("nothing was read from the replica")
	}
}
