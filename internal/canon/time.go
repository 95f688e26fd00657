package canon

import "time"

// Time is an instant that is written in UTC, to the millisecond.
type Time struct{ time.Time }

// At returns t as it will be written.
func At(t time.Time) Time { return Time{t.UTC().Truncate(time.Millisecond)} }

func (t Time) String() string { return string(t.appendTo(make([]byte, 0, 32))) }

// MarshalJSON writes the instant as a string.
func (t Time) MarshalJSON() ([]byte, error) { return t.appendJSON(make([]byte, 0, 32)), nil }

func (t Time) appendJSON(out []byte) []byte { return append(t.appendTo(append(out, '"')), '"') }

// appendTo goes by way of RFC 3339, the one layout that the time package writes quickly.
func (t Time) appendTo(out []byte) []byte {
	out = t.UTC().AppendFormat(out, time.RFC3339)
	milli := t.Nanosecond() / 1e6
	const digits = "0123456789"
	return append(out[:len(out)-1], '.', digits[milli/100], digits[milli/10%10], digits[milli%10], 'Z')
}
