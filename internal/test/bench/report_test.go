//go:build bench

package bench

import (
	"fmt"
	"os"
	"slices"
	"text/tabwriter"
	"time"
)

type figure struct {
	work, measured, against, target string
	missed                          bool
}

var figures []figure

func add(f figure) {
	figures = append(figures, f)
	fmt.Fprintf(os.Stderr, "  %s: %s %s\n", f.work, f.measured, f.against)
}

// note reports a figure that has no target.
func note(work, format string, args ...any) {
	add(figure{work: work, measured: fmt.Sprintf(format, args...)})
}

// noteGrowth reports a time that has no target, beside that on a ledger a tenth the size.
func noteGrowth(work string, small, large time.Duration) {
	add(figure{work: work, measured: short(large), against: fmt.Sprintf("%.1f × at a tenth (%s)", large.Seconds()/small.Seconds(), short(small))})
}

// rateAtLeast reports a rate that must reach a share of another, called of.
func rateAtLeast(work string, rate, baseline float64, of string, share float64) {
	add(figure{
		work, fmt.Sprintf("%.0f/s", rate), fmt.Sprintf("%.3g × %s (%.0f/s)", rate/baseline, of, baseline),
		fmt.Sprintf("≥ %g ×", share), rate < share*baseline,
	})
}

// timeAtMost reports a time that must not pass limit.
func timeAtMost(work string, took, limit time.Duration) {
	add(figure{work: work, measured: short(took), target: "≤ " + short(limit), missed: took > limit})
}

// memoryAtMost reports a peak, in bytes, that must stay under some megabytes.
func memoryAtMost(work string, bytes, megabytes int64) {
	add(figure{work: work, measured: fmt.Sprintf("%d MB", bytes/1e6), target: fmt.Sprintf("< %d MB", megabytes), missed: bytes/1e6 >= megabytes})
}

func short(d time.Duration) string {
	if d >= time.Second {
		return fmt.Sprintf("%.1f s", d.Seconds())
	}
	return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
}

// quantile returns the value below which the share q of values lie.
func quantile[T time.Duration | float64](values []T, q float64) T {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)-1)+0.5)]
}

// printFigures prints a Markdown table.
func printFigures() (missed int) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 1, ' ', 0)
	fmt.Fprintln(table, "\n| Work\t| Measured\t| Ratio\t| Target\t|\n|---\t|---\t|---\t|---\t|")
	for _, f := range figures {
		if f.missed {
			f.target += " **MISSED**"
			missed++
		}
		fmt.Fprintf(table, "| %s\t| %s\t| %s\t| %s\t|\n", f.work, f.measured, f.against, f.target)
	}
	_ = table.Flush()
	return missed
}
