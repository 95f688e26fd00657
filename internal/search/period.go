package search

import (
	"net/url"
	"time"
)

// Period is the time from From up to, but not including, To. A zero end is open.
type Period struct {
	From, To time.Time
}

// Open reports whether the period has no ends.
func (p Period) Open() bool { return p.From.IsZero() && p.To.IsZero() }

// Contains reports whether t falls in the period.
func (p Period) Contains(t time.Time) bool {
	return (p.From.IsZero() || !t.Before(p.From)) && (p.To.IsZero() || t.Before(p.To))
}

func (p Period) query() url.Values {
	query := url.Values{}
	for name, end := range map[string]time.Time{"from": p.From, "to": p.To} {
		if year := end.UTC().Year(); !end.IsZero() && year >= 1 && year <= 9999 { // no record lies beyond those
			query.Set(name, end.UTC().Format(time.RFC3339Nano))
		}
	}
	return query
}
