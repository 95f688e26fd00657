package tally

import (
	"time"

	"github.com/countersign-desk/countersign/internal/search"
)

// Grain is the length of a bucket. Days and months are those of UTC.
type Grain int16

// The grains, finest first. Year is made from months when it is read.
const (
	Hour Grain = iota
	Day
	Month
	Year
)

// A record that is older than this on arrival can never be in a window of that
// grain, and is not counted at it. That keeps importing an old log cheap.
const (
	hourReach = 25 * time.Hour
	dayReach  = 91 * 24 * time.Hour
)

// BucketOf returns the finest grain at which a record of the time at is counted, and its hour or, for any other grain, its day.
func BucketOf(at, recordedAt time.Time) (time.Time, Grain) {
	switch age := recordedAt.Sub(at); {
	case age < hourReach:
		return Hour.Start(at), Hour
	case age < dayReach:
		return Day.Start(at), Day
	}
	return Day.Start(at), Month
}

// Start returns the start of the bucket that t is in.
func (g Grain) Start(t time.Time) time.Time {
	t = t.UTC()
	switch g {
	case Hour:
		return t.Truncate(time.Hour)
	case Day:
		return t.Truncate(24 * time.Hour)
	case Month:
		return time.Date(t.Year(), t.Month(), 1, 0, 0, 0, 0, time.UTC)
	}
	return time.Date(t.Year(), 1, 1, 0, 0, 0, 0, time.UTC)
}

// Add moves the start of a bucket on by n buckets.
func (g Grain) Add(start time.Time, n int) time.Time {
	switch g {
	case Hour:
		return start.Add(time.Duration(n) * time.Hour)
	case Day:
		return start.AddDate(0, 0, n)
	case Month:
		return start.AddDate(0, n, 0)
	}
	return start.AddDate(n, 0, 0)
}

// Window is the latest buckets of one grain, the current one included.
type Window struct {
	Name, Label string
	Grain       Grain
	Buckets     int // 0 for all that there are
}

// Windows lists what the dashboard can show.
var Windows = []Window{
	{"24h", "24 hours", Hour, 24},
	{"7d", "7 days", Day, 7},
	{"30d", "30 days", Day, 30},
	{"90d", "90 days", Day, 90},
	{"12m", "12 months", Month, 12},
	{"all", "All time", Year, 0},
}

// DefaultWindow is shown unless another is asked for.
var DefaultWindow = Windows[2]

// Period is the time that the window covers at now.
func (w Window) Period(now time.Time) search.Period {
	if w.Buckets == 0 {
		return search.Period{}
	}
	end := w.Grain.Add(w.Grain.Start(now), 1)
	return search.Period{From: w.Grain.Add(end, -w.Buckets), To: end}
}

// Wait is a band of waiting times, from AtLeast up to Under. An Under of 0 is no limit.
type Wait struct {
	Label          string
	AtLeast, Under time.Duration
}

// Waits lists the bands, shortest first.
var Waits = []Wait{
	{"Under 1 min", 0, time.Minute},
	{"1 to 5 min", time.Minute, 5 * time.Minute},
	{"5 to 15 min", 5 * time.Minute, 15 * time.Minute},
	{"15 to 60 min", 15 * time.Minute, time.Hour},
	{"1 hour or more", time.Hour, 0},
}

// WaitOf returns the band that d is in.
func WaitOf(d time.Duration) Wait {
	band := Waits[0]
	for _, wait := range Waits {
		if d >= wait.AtLeast {
			band = wait
		}
	}
	return band
}

// Opened is when the requests were opened that have waited this long at now.
func (w Wait) Opened(now time.Time) (period search.Period) {
	if w.Under > 0 {
		period.From = now.Add(-w.Under)
	}
	if w.AtLeast > 0 {
		period.To = now.Add(-w.AtLeast)
	}
	return period
}
