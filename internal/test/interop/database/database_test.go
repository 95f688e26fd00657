//go:build interop

// Package database runs the server through PgBouncer, and beside a streaming read replica.
package database

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func TestThroughPgBouncerInTransactionMode(t *testing.T) {
	t.Parallel()
	primary := testkit.StartCluster(t)
	_, pooled, _ := net.SplitHostPort(testkit.FreeAddress(t))
	config := filepath.Join(testkit.OpenFolder(t), "pgbouncer.ini")
	testkit.Check(t, os.WriteFile(config, fmt.Appendf(nil, "[databases]\npostgres = host=127.0.0.1 port=%s user=countersign\n[pgbouncer]\n"+
		"listen_addr = 127.0.0.1\nlisten_port = %s\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\n"+
		"default_pool_size = 8\nserver_round_robin = 1\n", primary.Port, pooled), 0o644))
	path, err := exec.LookPath("pgbouncer")
	if err != nil {
		path = "/usr/sbin/pgbouncer" // Debian's package
	}
	testkit.Spawn(t, testkit.Unprivileged(t, exec.Command(path, config))).Await(`(process up)`)
	testkit.UseEverything(t, testkit.Start(t, func(c *app.Config) { c.DatabaseURL = strings.Replace(primary.URL, primary.Port, pooled, 1) }))
}

func TestWithAStreamingReadReplica(t *testing.T) {
	t.Parallel()
	primary := testkit.StartCluster(t)
	standby := primary.Standby()
	standby.Start()
	testkit.UseEverything(t, testkit.Start(t, func(c *app.Config) { c.DatabaseURL, c.ReplicaURL = primary.URL, standby.URL }))
	if !standby.Holds("SELECT pg_is_in_recovery() AND count(*) > 1 FROM pg_stat_activity WHERE datname = 'postgres'") {
		t.Error("nothing was read from the replica")
	}
}
