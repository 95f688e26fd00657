package retention

import (
	"slices"
	"time"

	"github.com/countersign-desk/countersign/internal/ledger"
)

// Need is what keeps an entry past its own period.
type Need struct {
	Hold  string    // one of the holds that cover it
	InUse bool      // by a live request, policy or hold, or by a review or a delivery that has yet to be made
	Since time.Time // it stays as long as an ordinary entry recorded then
}

// And returns the need that lasts as long as either does.
func (n Need) And(other Need) Need {
	if n.Hold == "" {
		n.Hold = other.Hold
	}
	if other.Since.After(n.Since) {
		n.Since = other.Since
	}
	n.InUse = n.InUse || other.InUse
	return n
}

// Entry is what a purge must know about an entry that still has its body.
type Entry struct {
	Index      int64
	Kind       ledger.Kind
	RecordedAt time.Time
	Bytes      int
	Request    string // the request that it is a part of, which goes as a whole
	Need       Need
}

// Rest sums up the entries that a sweep left, so that they are not read again
// before one of them can go. That is when one of the two times has expired or
// one of the holds has lapsed; what is in use can end at any time.
type Rest struct {
	EntriesSince, LineageSince time.Time // zero when no entry waits for that period
	Holds                      []string
	Remaining, Held, InUse     int32
}

// maxSweepBytes keeps a step over large entries as short as any other.
const maxSweepBytes = 16 << 20

// Sweep returns the indexes of the entries that go now, and what is left.
func (c Cutoffs) Sweep(entries []Entry) (gone []int64, rest Rest) {
	bytes, going := 0, map[string]bool{}
	for _, e := range entries {
		if e.Kind.Permanent() {
			continue
		}
		cutoff, since := c.Entries, &rest.EntriesSince
		if e.Kind == ledger.KindLineage {
			cutoff, since = c.Lineage, &rest.LineageSince
		}
		switch {
		case e.RecordedAt.After(cutoff):
			lower(since, e.RecordedAt)
		case e.Need.Since.After(c.Entries):
			lower(&rest.EntriesSince, e.Need.Since)
		case e.Need.Hold != "":
			rest.Held++
			if !slices.Contains(rest.Holds, e.Need.Hold) {
				rest.Holds = append(rest.Holds, e.Need.Hold)
			}
		case e.Need.InUse:
			rest.InUse++
		case bytes >= maxSweepBytes && !going[e.Request]:
			lower(since, e.RecordedAt)
		default:
			gone, bytes = append(gone, e.Index), bytes+e.Bytes
			going[e.Request] = e.Request != ""
			continue
		}
		rest.Remaining++
	}
	return gone, rest
}

func lower(earliest *time.Time, t time.Time) {
	if earliest.IsZero() || t.Before(*earliest) {
		*earliest = t
	}
}
