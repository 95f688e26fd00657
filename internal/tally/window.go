package tally

import (
	"slices"
	"time"

	"github.com/countersign-desk/countersign/internal/search"
)

// Grain is the length of a bucket.
type Grain int16

// The grains, finest first. Counts are stored by the quarters of an hour, days and months of UTC.
// Every time zone in use is a whole number of quarters from UTC, so any zone's buckets can be made of those.
const (
	Quarter Grain = iota
	Hour
	Day
	Month
	Year
)

const quarter = 15 * time.Minute

var storedGrains = []Grain{Quarter, Day, Month}

const (
	// A record that is older than this on arrival can only be in a window of months or years.
	dayReach = 93 * 24 * time.Hour
	// No zone has ever been further than this from UTC.
	zoneReach = 16 * time.Hour
)

// BucketOf returns the finest grain at which a record of the time at is counted, and its bucket at that grain.
// An old one needs its quarter only if it is in another month in some zone, which keeps importing an old log cheap.
func BucketOf(at, recordedAt time.Time) (time.Time, Grain) {
	if recordedAt.Sub(at) < dayReach || at.Sub(Month.nearest(at)).Abs() <= zoneReach {
		return Quarter.start(at), Quarter
	}
	return Month.start(at), Month
}

// start returns the start of the bucket that t is in, in UTC.
func (g Grain) start(t time.Time) time.Time { return g.startIn(t.UTC(), 0) }

// startIn returns the start of the bucket that lies n after that of t, in t's zone.
func (g Grain) startIn(t time.Time, n int) time.Time {
	year, month, day := t.Date()
	switch g {
	case Quarter:
		return t.Truncate(quarter).Add(time.Duration(n) * quarter)
	case Hour:
		_, offset := t.Zone()
		shift := time.Duration(offset) * time.Second
		return t.Add(shift).Truncate(time.Hour).Add(time.Duration(n)*time.Hour - shift)
	case Day:
		day += n
	case Month:
		month, day = month+time.Month(n), 1
	default:
		year, month, day = year+n, time.January, 1
	}
	start := time.Date(year, month, day, 0, 0, 0, 0, t.Location())
	if start.Hour() > 12 { // the clocks skipped this midnight
		_, start = start.ZoneBounds()
	}
	return start
}

// nearest returns the start of a bucket of UTC that is nearest to t.
func (g Grain) nearest(t time.Time) time.Time {
	before, after := g.start(t), g.startIn(t.UTC(), 1)
	if t.Sub(before) <= after.Sub(t) {
		return before
	}
	return after
}

// span returns the bucket that lies n after that of t, in t's zone.
func (g Grain) span(t time.Time, n int) search.Period {
	// Before standard time, zones lay between quarters.
	end := func(n int) time.Time { return Quarter.start(g.startIn(t, n).Add(quarter - 1)) }
	return search.Period{From: end(n), To: end(n + 1)}
}

// Piece is the stored counts of one grain from From up to To, to be added or, if Sign is -1, taken away.
type Piece struct {
	Grain    Grain
	From, To time.Time
	Sign     int64
}

// Holds reports whether a count is part of the piece.
func (p Piece) Holds(key Key) bool {
	return key.Grain == p.Grain && !key.Bucket.Before(p.From) && key.Bucket.Before(p.To)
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

// Period is the time that the window covers at now, in now's zone.
func (w Window) Period(now time.Time) search.Period {
	if w.Buckets == 0 {
		return search.Period{}
	}
	return search.Period{From: w.Grain.span(now, 1-w.Buckets).From, To: w.Grain.span(now, 0).To}
}

// Spans lists the window's buckets at now, oldest first. For all time,
// that is the years, in now's zone, that meet one of the months of UTC.
func (w Window) Spans(now time.Time, months []time.Time) (spans []search.Period) {
	for n := 1 - w.Buckets; n <= 0; n++ {
		spans = append(spans, w.Grain.span(now, n))
	}
	for _, month := range months {
		for _, t := range []time.Time{month.Add(-zoneReach), month.UTC().AddDate(0, 1, 0).Add(zoneReach)} {
			spans = append(spans, Year.span(t.In(now.Location()), 0))
		}
	}
	slices.SortFunc(spans, func(a, b search.Period) int { return a.From.Compare(b.From) })
	return slices.Compact(spans)
}

// Pieces makes the window's period, or one of its spans, of stored counts:
// the nearest whole days or months of UTC, and the quarters by which each end differs.
func (w Window) Pieces(period search.Period) []Piece {
	switch {
	case period.Open():
		return []Piece{{Month, time.Time{}, time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC), 1}}
	case w.Grain == Hour:
		return []Piece{{Quarter, period.From, period.To, 1}}
	}
	grain := min(w.Grain, Month)
	from, to := grain.nearest(period.From), grain.nearest(period.To)
	pieces := []Piece{
		{grain, from, to, 1},
		{Quarter, period.From, from, 1}, {Quarter, from, period.From, -1},
		{Quarter, to, period.To, 1}, {Quarter, period.To, to, -1},
	}
	return slices.DeleteFunc(pieces, func(p Piece) bool { return !p.From.Before(p.To) })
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
