//go:build bench

package bench

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/web"
)

var everyTiming = flag.Bool("every-timing", false, "list every page and form, not only the slowest and those that grow most")

// untimed is the routes and commands that cannot depend on what the ledger holds, with the reason.
var untimed = map[string]string{
	"GET /static/:name": "files inside the program",
	"demo":              "it makes its own data",
}

// timing is how long one thing took, each time, on the small ledger and on the whole.
type timing struct {
	name    string
	limit   time.Duration // replaces the usual target, for work that must grow with the ledger
	samples [2][]time.Duration
}

// quantile leaves out the first few samples, which prepare statements.
func (t *timing) quantile(size int, q float64) time.Duration {
	samples := t.samples[size]
	return quantile(samples[min(len(samples)/5, 10):], q)
}

func (t *timing) at(size int) time.Duration { return t.quantile(size, 0.95) }

// compared is the p95, or the median of so few samples that their p95 is one stray.
func (t *timing) compared() (name string, q float64) {
	if len(t.samples[whole]) < 50 {
		return "median", 0.5
	}
	return "p95", 0.95
}

func (t *timing) growth() float64 {
	_, q := t.compared()
	return t.quantile(whole, q).Seconds() / t.quantile(tenth, q).Seconds()
}

func (t *timing) figure() figure {
	compared, q := t.compared()
	f := figure{
		t.name + ", p95", short(t.at(whole)), fmt.Sprintf("%.1f × the %s at a tenth (%s)", t.growth(), compared, short(t.quantile(tenth, q))),
		"≤ 100 ms, ≤ 2 ×", t.at(whole) > 100*time.Millisecond || t.growth() > 2,
	}
	if t.limit > 0 {
		f.target, f.missed = "≤ "+short(t.limit), t.at(whole) > t.limit
	}
	return f
}

// timings collects the times of pages and forms, and which routes they went to.
type timings struct {
	routes []web.Route
	byName map[string]*timing
	routed map[string]bool
}

func newTimings(b *testing.B) *timings {
	s := testkit.Start(b, testkit.NoJobs)
	defer s.Stop()
	return &timings{routes: s.App.Web.Routes(), byName: map[string]*timing{}, routed: map[string]bool{}}
}

func (all *timings) add(name, route string, size int, took time.Duration) *timing {
	if all.byName[name] == nil {
		all.byName[name] = &timing{name: name}
	}
	t := all.byName[name]
	t.samples[size], all.routed[route] = append(t.samples[size], took), true
	return t
}

// routeOf names the route that serves an address. As in the router, a fixed part wins over a parameter.
func (all *timings) routeOf(method, address string) (name string) {
	path, _, _ := strings.Cut(address, "?")
	for _, route := range all.routes {
		fits := slices.EqualFunc(strings.Split(route.Path, "/"), strings.Split(path, "/"), func(pattern, part string) bool {
			return pattern == part || strings.HasPrefix(pattern, ":")
		})
		if fits && route.Method == method && (name == "" || route.Path == path) {
			name = method + " " + route.Path
		}
	}
	return name
}

// report lists every miss and a few of the rest, and fails for a route that has no timing.
func (all *timings) report(b *testing.B) {
	const few = 6
	list := slices.Collect(maps.Values(all.byName))
	slices.SortFunc(list, func(a, b *timing) int { return cmp.Compare(b.growth(), a.growth()) })
	growsMost, middle := slices.Clone(list[:few]), list[len(list)/2].growth()
	slices.SortFunc(list, func(a, b *timing) int { return cmp.Compare(b.at(whole), a.at(whole)) })
	note(fmt.Sprintf("%d pages and forms of %d routes, the middle p95", len(list), len(all.routed)),
		"%s, %.1f × at a tenth", short(list[len(list)/2].at(whole)), middle)
	for i, t := range list {
		if f := t.figure(); *everyTiming || f.missed || i < few || slices.Contains(growsMost, t) {
			add(f)
		}
	}
	var names []string
	for _, route := range all.routes {
		names = append(names, route.Method+" "+route.Path)
	}
	wantTimed(b, names, all.routed)
}

func wantTimed(b *testing.B, names []string, timed map[string]bool) {
	if len(names) == 0 {
		b.Error("there is nothing to time")
	}
	for _, name := range names {
		if !timed[name] && untimed[name] == "" {
			b.Errorf("%s has no timing: add one, or say in untimed why it needs none", name)
		}
	}
}

var commandInHelp = regexp.MustCompile(`(?m)^  ([a-z][a-z-]*(?: [a-z-]+)*)  `)

// commandNames reads the program's own list of commands.
func commandNames(b *testing.B) (names []string) {
	for _, match := range commandInHelp.FindAllStringSubmatch(testkit.Exec(b, "--help").Stdout, -1) {
		names = append(names, match[1])
	}
	return names
}
