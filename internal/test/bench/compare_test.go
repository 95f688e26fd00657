//go:build bench

package bench

import (
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// side is one of the things whose rates are compared.
type side struct {
	name  string
	rate  func() float64 // takes one turn
	share float64        // how many times this rate ours must be, or 0 for no target
	rig   *rig           // nil for a baseline, which needs no warming up
	loads []load
}

// side has loads take turns. The rig's Store cannot be used afterwards.
func (r *rig) side(loads []load) side {
	r.leaveToServer()
	return side{name: "Countersign", rate: func() float64 { return r.rate(loads) }, rig: r, loads: loads}
}

func (s side) called(name string) side {
	s.name = name
	return s
}

func (s side) atLeast(share float64) side {
	s.share = share
	return s
}

// compare has the sides take turns, so that all meet the same noise, and reports the middle ratio of ours to each other.
func compare(work string, ours side, others ...side) {
	sides := append([]side{ours}, others...)
	for _, s := range sides {
		if s.rig != nil {
			s.rate() // fills pools and caches, and makes sessions long
		}
	}
	rates, spent, done := make([][]float64, len(sides)), make([]processorTime, len(sides)), make([]int64, len(sides))
	before := awaitQuiet()
	for range *turns {
		for i, s := range sides {
			begun := operations.Load()
			rates[i] = append(rates[i], s.rate())
			load := readProcessorTime().load // the waiting that follows is not the load's work
			after := awaitQuiet()            // what a turn leaves to background jobs is its own cost, and not the next one's
			spent[i] = spent[i].plus(before, processorTime{after.server, after.database, load})
			done[i], before = done[i]+operations.Load()-begun, after
		}
	}
	for i, other := range others {
		reportRatio(work, rates[0], rates[i+1], other)
	}
	for i, s := range sides {
		note("  processor time for each, "+s.name, "%s", spent[i].per(done[i]))
	}
	if *profiles != "" {
		ours.rig.profile(ours.loads)
	}
}

func reportRatio(work string, ours, theirs []float64, other side) {
	ratios := make([]float64, len(ours))
	for turn := range ratios {
		ratios[turn] = ours[turn] / theirs[turn]
	}
	middle := slices.Index(ratios, quantile(ratios, 0.5))
	f := figure{work: work, measured: fmt.Sprintf("%.0f/s", ours[middle]), missed: ratios[middle] < other.share}
	f.against = fmt.Sprintf("%.3g × %s (%.0f/s; turns %.3g–%.3g)", ratios[middle], other.name, theirs[middle], slices.Min(ratios), slices.Max(ratios))
	if other.share > 0 {
		f.target = fmt.Sprintf("≥ %g ×", other.share)
	}
	add(f)
}

// profile saves where the server spends its time, and what it allocates, in a further run as long as all the turns.
func (r *rig) profile(loads []load) {
	if r.process == nil {
		r.b.Fatal("with -in-process, use -cpuprofile in place of -profile")
	}
	seconds := math.Ceil(runTime.Seconds() * float64(*turns))
	ends, loaded := time.Now().Add(time.Duration(seconds)*time.Second), make(chan struct{})
	go func() {
		defer close(loaded)
		r.run(loads, func() bool { return time.Now().Before(ends) })
	}()
	testkit.Check(r.b, os.MkdirAll(*profiles, 0o750))
	for _, kind := range [][2]string{{"cpu", fmt.Sprint("profile?seconds=", seconds)}, {"allocs", "allocs"}} {
		path := filepath.Join(*profiles, strings.ReplaceAll(strings.TrimPrefix(r.b.Name(), "Benchmark"), "/", "-")+"."+kind[0]+".prof")
		testkit.Check(r.b, os.WriteFile(path, r.Stranger().Get("http://"+r.profiler+"/debug/pprof/"+kind[1]).Want(http.StatusOK).Body, 0o600))
		note("  profile", "%s", path)
	}
	<-loaded
}
