//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// processorTime is how long this process, and those that it started, have run.
type processorTime struct{ server, database, load time.Duration }

// plus adds what was spent between two readings.
func (t processorTime) plus(from, to processorTime) processorTime {
	return processorTime{t.server + to.server - from.server, t.database + to.database - from.database, t.load + to.load - from.load}
}

func (t processorTime) per(operations int64) string {
	each := func(d time.Duration) float64 { return float64(d.Microseconds()) / float64(operations) }
	return fmt.Sprintf("server %.1f µs, PostgreSQL %.1f, load %.1f", each(t.server), each(t.database), each(t.load))
}

// readProcessorTime needs Linux. A connection of PostgreSQL's that has ended is counted in its parent.
func readProcessorTime() (t processorTime) {
	const tick = 10 * time.Millisecond
	type process struct {
		parent      string
		postgres    bool
		own, reaped time.Duration
	}
	all := map[string]process{}
	files, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, file := range files {
		stat, err := os.ReadFile(file)
		if err != nil {
			continue // it has just ended
		}
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		ticks := func(field int) time.Duration {
			user, _ := strconv.Atoi(fields[field])
			system, _ := strconv.Atoi(fields[field+1])
			return time.Duration(user+system) * tick
		}
		all[filepath.Base(filepath.Dir(file))] = process{fields[1], bytes.Contains(stat, []byte("(postgres)")), ticks(11), ticks(13)}
	}
	self := strconv.Itoa(os.Getpid())
	for id, p := range all {
		switch {
		case id == self:
			t.load = p.own
		case p.postgres && (p.parent == self || all[p.parent].parent == self):
			t.database += p.own + p.reaped
		case p.parent == self:
			t.server += p.own
		}
	}
	return t
}

// awaitQuiet waits until the servers and the database have had next to nothing to do for
// as long as their jobs' timers run, or for five turns' length, and returns the last reading.
func awaitQuiet() processorTime {
	const step, steps, idle = 100 * time.Millisecond, 5, 60 * time.Millisecond
	readings := []processorTime{readProcessorTime()}
	for deadline := time.Now().Add(5 * *runTime); time.Now().Before(deadline); {
		time.Sleep(step)
		now := readProcessorTime()
		if readings = append(readings, now); len(readings) > steps {
			if spent := (processorTime{}).plus(readings[len(readings)-1-steps], now); spent.server+spent.database <= idle {
				break
			}
		}
	}
	return readings[len(readings)-1]
}
