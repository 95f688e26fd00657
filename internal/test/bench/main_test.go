//go:build bench

package bench

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/localpg"
)

var (
	records   = flag.Int("records", 5_000_000, "how many records the large ledger holds; other sizes follow from it")
	runTime   = flag.Duration("run-time", 1500*time.Millisecond, "how long one turn lasts")
	turns     = flag.Int("turns", 7, "how many turns each side of a ratio takes")
	profiles  = flag.String("profile", "", "a folder for the server's CPU and allocation profiles, taken in a further turn of each ratio")
	inProcess = flag.Bool("in-process", false, "serve from this process, so that -cpuprofile sees the server")
)

const fullRecords = 5_000_000

// scaled returns n at the full size, and proportionally less in a smaller run.
func scaled(n int) int { return max(int(int64(n)*int64(*records)/fullRecords), 1) }

func TestMain(m *testing.M) {
	flag.Parse()
	debug.SetGCPercent(1000) // the load, for the baseline too, should take as little of the cores as it can
	slog.SetLogLoggerLevel(slog.LevelWarn)
	if *profiles != "" {
		_ = os.Setenv("GOFLAGS", os.Getenv("GOFLAGS")+" -tags=bench") // builds the server with its profiler
	}
	status, err := runOnDurableDatabase(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

// runOnDurableDatabase gives the benchmarks the PostgreSQL that serve would run, with fsync on.
func runOnDurableDatabase(m *testing.M) (status int, err error) {
	dir, err := os.MkdirTemp("", "countersign-bench-")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	database, err := localpg.Start(context.Background(), filepath.Join(dir, "database"))
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, database.Stop()) }()
	if err := os.Setenv("COUNTERSIGN_TEST_DATABASE_URL", database.URL); err != nil {
		return 0, err
	}
	status = m.Run()
	if missed := printFigures(); missed > 0 && status == 0 {
		status = 1
	}
	return status, nil
}
