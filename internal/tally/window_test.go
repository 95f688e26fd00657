package tally

import (
	"testing"
	"time"
	_ "time/tzdata"

	"pgregory.net/rapid"

	"github.com/countersign-desk/countersign/internal/audit"
)

var testZones = []string{
	"UTC", "Europe/Berlin", "Asia/Kathmandu", "America/St_Johns", "Pacific/Kiritimati", "Pacific/Pago_Pago",
	"Pacific/Auckland", "Australia/Lord_Howe", "America/Havana", "America/Santiago", "Asia/Manila",
}

func TestAWindowCountsWhatItsSpansHoldInAnyZone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		zone, err := time.LoadLocation(rapid.SampledFrom(testZones).Draw(t, "zone"))
		if err != nil {
			t.Fatal(err)
		}
		minutes := func(most int) time.Duration {
			return time.Duration(rapid.IntRange(-most, most).Draw(t, "minutes")) * time.Minute
		}
		now := time.Date(2026, 7, 1, 0, 0, 0, 0, time.UTC).Add(minutes(200 * 24 * 60)).In(zone)
		counts, times := Tally{}, make([]time.Time, 60)
		for i := range times {
			year := rapid.SampledFrom([]int{2, 1840, 2025, 2026, 2026, 9998}).Draw(t, "year")
			monthStart := time.Date(year, time.Month(rapid.IntRange(1, 12).Draw(t, "month")), 1, 0, 0, 0, 0, time.UTC)
			times[i] = []time.Time{now.Add(minutes(30 * 60)), now.Add(minutes(100 * 24 * 60)), monthStart.Add(minutes(20 * 60))}[i%3]
			bucket, finest := BucketOf(times[i], now)
			counts.AddRecords(Records{At: bucket, Finest: finest, Decision: audit.Allow, Count: 1})
		}
		for _, window := range Windows {
			report := NewReport(window, now, counts.Months())
			report.AddTally(counts)
			var total int64
			for _, span := range report.Spans() {
				var want int64
				for _, at := range times {
					if span.Contains(at) {
						want++
					}
				}
				if got := report.DecisionsIn(span, "ALLOW"); got != want {
					t.Fatalf("%s: %d in %v, want %d", window.Name, got, span, want)
				}
				if local := span.From.In(zone); window.Grain >= Day && local.Add(-quarter).Day() == local.Day() {
					t.Fatalf("%s: a span starts at %s", window.Name, local)
				}
				total += want
			}
			if got := report.Total(Decisions).Count; got != total || window.Buckets == 0 && total != int64(len(times)) {
				t.Fatalf("%s: %d in all, and %d in its spans", window.Name, got, total)
			}
		}
	})
}

func TestReviewersAreFlaggedForWhatTheyApproveAndNotForSpeedAlone(t *testing.T) {
	for name, c := range map[string]struct {
		Conduct
		flagged bool
	}{
		"quick, where the checks passed":  {Conduct{Approved: 40, Timed: Sum{Count: 40}, Hasty: 40}, false},
		"quick, with nothing checked":     {Conduct{Approved: 40, Timed: Sum{Count: 40}, Hasty: 40, Unchecked: 40}, true},
		"slow, and over failed checks":    {Conduct{Approved: 4, Rejected: 1, SawFailure: 4, OverFailure: 3}, true},
		"mostly refusing failed checks":   {Conduct{Approved: 3, Rejected: 9, SawFailure: 12, OverFailure: 3}, false},
		"over a failed check, just twice": {Conduct{Approved: 2, SawFailure: 2, OverFailure: 2}, false},
	} {
		if c.Flagged() != c.flagged {
			t.Errorf("%s: flagged is %t", name, !c.flagged)
		}
	}
}
