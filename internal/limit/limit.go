// Package limit adds up amounts over a sliding window, exactly. A Total is a value: a change returns a new one.
package limit

import (
	"math/big"
	"slices"
	"time"
)

// Amount is a decimal number, as text. The zero value is 0.
type Amount string

func (a Amount) exact() *big.Rat {
	if number, ok := new(big.Rat).SetString(string(a)); ok {
		return number
	}
	return new(big.Rat)
}

func amountOf(number *big.Rat) Amount {
	digits, _ := number.FloatPrec()
	return Amount(number.FloatString(digits))
}

// Plus returns the sum.
func (a Amount) Plus(b Amount) Amount { return amountOf(new(big.Rat).Add(a.exact(), b.exact())) }

func (a Amount) minus(b Amount) Amount { return amountOf(new(big.Rat).Sub(a.exact(), b.exact())) }

// Exceeds reports whether a is the greater.
func (a Amount) Exceeds(b Amount) bool { return a.exact().Cmp(b.exact()) > 0 }

func (a Amount) String() string { return string(amountOf(a.exact())) }

// Past exactEntries, amounts that fall into the same one of a window's slots share the time of the last.
// That bounds a total's size, and errs towards counting an amount for longer.
const (
	exactEntries = 64
	slots        = 100
)

// Total is what has been counted within a window. The zero value is nothing.
type Total struct {
	Sum     Amount  `json:"sum"`
	Entries []Entry `json:"entries"` // oldest first
}

// Entry is an amount, and when it was counted in Unix milliseconds.
type Entry struct {
	At     int64  `json:"at"`
	Amount Amount `json:"n"`
}

// Within returns the total without what has left the window.
func (t Total) Within(window time.Duration, now time.Time) Total {
	for start := now.Add(-window).UnixMilli(); len(t.Entries) > 0 && t.Entries[0].At <= start; {
		t.Sum, t.Entries = t.Sum.minus(t.Entries[0].Amount), t.Entries[1:]
	}
	return t
}

// Add counts an amount.
func (t Total) Add(amount Amount, window time.Duration, now time.Time) Total {
	t = t.Within(window, now)
	next, kept := Entry{now.UnixMilli(), amount}, len(t.Entries)
	if kept > 0 {
		last, slot := t.Entries[kept-1], max(window.Milliseconds()/slots, 1)
		next.At = max(next.At, last.At) // the clock may have been put back
		if kept >= exactEntries && next.At/slot == last.At/slot {
			next.Amount, kept = amount.Plus(last.Amount), kept-1
		}
	}
	return Total{t.Sum.Plus(amount), append(slices.Clip(t.Entries[:kept]), next)}
}
