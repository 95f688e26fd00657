// Package fact keeps what a session's tools have returned, and knows when that can no longer be relied on.
// A Set is a value: each change returns a new one and leaves the old one alone.
package fact

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// The bounds of one session's facts.
const (
	MaxCount      = 200
	MaxBytes      = 64 << 10
	MaxValueBytes = 16 << 10
	maxCalls      = 64
)

// Set is the facts of one session. The zero value has none.
type Set struct {
	Known   []Fact   `json:"-"`                 // oldest first; stored one by one
	Calls   []Call   `json:"calls,omitempty"`   // to sources, that have had no good response; oldest first
	Seq     int64    `json:"seq,omitzero"`      // of the latest call
	Evicted []string `json:"evicted,omitempty"` // the names of which not all are kept
}

// Fact is one thing that a tool returned.
type Fact struct {
	Name  string         `json:"name"`
	Key   string         `json:"key"`
	Value jsontext.Value `json:"value"` // masked and redacted
	At    int64          `json:"at"`    // in Unix milliseconds
	Seq   int64          `json:"seq"`   // of the call that returned it
	Origin
}

// Origin is the response that a fact came from.
type Origin struct {
	Tool       string `json:"tool"`
	Restricted bool   `json:"restricted,omitzero"`
	Redacted   bool   `json:"redacted,omitzero"`
	Personal   bool   `json:"personal,omitzero"` // reported with a credential that the agent can read
}

// Call is a permitted call to a source. It may have changed what it is about.
type Call struct {
	Name     string   `json:"name"`
	Tool     string   `json:"tool"`
	Args     string   `json:"args,omitempty"` // a digest, where the key depends on them
	Keys     []string `json:"keys,omitempty"` // that it may be about
	All      bool     `json:"all,omitzero"`   // it may be about any key
	ActionID string   `json:"action_id"`
	Seq      int64    `json:"seq"`
	Failed   bool     `json:"failed,omitzero"`
}

func (c Call) doubts(f Fact) bool {
	return c.Name == f.Name && c.Seq > f.Seq && (c.All || slices.Contains(c.Keys, f.Key))
}

// Response is what a tool answered.
type Response struct {
	ActionID string
	Origin
	Args  string            // as in Call
	Items map[string][]Item // by the name of each fact for which it is a good response
}

// Item is a fact's key and value.
type Item struct {
	Key   string
	Value jsontext.Value
}

// IsZero reports whether the session has never had to do with a fact.
func (s Set) IsZero() bool { return s.Seq == 0 }

// Equal reports whether both sets give the same answers.
func (s Set) Equal(other Set) bool {
	sameFact := func(a, b Fact) bool {
		return a.Seq == b.Seq && a.At == b.At && a.Name == b.Name && a.Key == b.Key && a.Origin == b.Origin && bytes.Equal(a.Value, b.Value)
	}
	sameCall := func(a, b Call) bool { return a.ActionID == b.ActionID && a.All == b.All && a.Failed == b.Failed }
	return slices.EqualFunc(s.Known, other.Known, sameFact) && slices.EqualFunc(s.Calls, other.Calls, sameCall) && slices.Equal(s.Evicted, other.Evicted)
}

// Called notes that an action went ahead, with one Call for each fact of which it is a source.
func (s Set) Called(actionID string, calls []Call) Set {
	if len(calls) == 0 {
		return s
	}
	s.Seq++
	s.Calls = slices.Clip(s.Calls)
	for _, c := range calls {
		c.ActionID, c.Seq = actionID, s.Seq
		s.Calls = append(s.Calls, c)
	}
	for ; len(s.Calls) > maxCalls; s.Calls = s.Calls[1:] {
		s.Known = slices.DeleteFunc(slices.Clone(s.Known), s.Calls[0].doubts)
		s.lose(s.Calls[0].Name)
	}
	return s
}

// Before is the set without the doubt that an action's own unanswered call has cast.
func (s Set) Before(actionID string) Set {
	s.Calls = slices.DeleteFunc(slices.Clone(s.Calls), func(c Call) bool { return c.ActionID == actionID && !c.Failed })
	return s
}

// Awaits reports whether a response to the action would count.
func (s Set) Awaits(actionID string) bool {
	return slices.ContainsFunc(s.Calls, func(c Call) bool { return c.ActionID == actionID && !c.Failed })
}

// Answered takes the first response to a call that Called has seen, and ignores any other.
func (s Set) Answered(r Response, now time.Time) Set {
	answered := func(c Call) bool { return c.ActionID == r.ActionID && c.Tool == r.Tool && !c.Failed }
	for i := slices.IndexFunc(s.Calls, answered); i >= 0; i = slices.IndexFunc(s.Calls, answered) {
		s.Calls = slices.Clone(s.Calls)
		call := s.Calls[i]
		items, good := r.Items[call.Name]
		if !good || call.Args != "" && call.Args != r.Args {
			s.Calls[i].Failed = true
			continue
		}
		for j, earlier := range s.Calls[:i] {
			s.Calls[j].All = earlier.All && earlier.Name != call.Name
		}
		s.Calls = slices.Delete(s.Calls, i, i+1)
		s = s.with(items, Fact{Name: call.Name, At: now.UnixMilli(), Seq: call.Seq, Origin: r.Origin})
	}
	return s
}

// with adds items as facts that are otherwise like f.
func (s Set) with(items []Item, f Fact) Set {
	last := make(map[string]int, len(items))
	for i, item := range items {
		last[item.Key] = i
	}
	s.Known = slices.DeleteFunc(slices.Clone(s.Known), func(old Fact) bool {
		_, replaced := last[old.Key]
		return replaced && old.Name == f.Name
	})
	for i, item := range items {
		switch f.Key, f.Value = item.Key, item.Value; {
		case last[item.Key] != i:
		case len(item.Value) > MaxValueBytes, i < len(items)-MaxCount:
			s.lose(f.Name)
		default:
			s.Known = append(s.Known, f)
		}
	}
	for s.overflows() {
		oldest := slices.IndexFunc(s.Known, s.inLargestGroup())
		s.lose(s.Known[oldest].Name)
		s.Known = slices.Delete(s.Known, oldest, oldest+1)
	}
	return s
}

func (s *Set) lose(name string) {
	if !s.Lost(name) {
		s.Evicted = append(slices.Clip(s.Evicted), name)
	}
}

// Lost reports whether a fact of that name may have been dropped for want of room.
func (s Set) Lost(name string) bool { return slices.Contains(s.Evicted, name) }

func (f Fact) size() int { return len(f.Key) + len(f.Value) }

func (s Set) overflows() bool {
	size := 0
	for _, f := range s.Known {
		size += f.size()
	}
	return size > MaxBytes || len(s.Known) > MaxCount
}

// inLargestGroup picks the name that takes most room, so that a long search does not push out the one order.
func (s Set) inLargestGroup() func(Fact) bool {
	room, largest := map[string]int{}, ""
	for _, f := range s.Known {
		if room[f.Name] += f.size() + MaxBytes/MaxCount; room[f.Name] > room[largest] {
			largest = f.Name
		}
	}
	return func(f Fact) bool { return f.Name == largest }
}

// Find returns a fact or, in words that follow its name and key, why it is unknown. A maxAge of 0 is none.
func (s Set) Find(name, key string, maxAge time.Duration, now time.Time) (f Fact, unknown string) {
	f = Fact{Name: name, Key: key}
	at := slices.IndexFunc(s.Known, func(known Fact) bool { return known.Name == name && known.Key == key })
	if at >= 0 {
		f = s.Known[at]
	}
	doubt := slices.IndexFunc(s.Calls, func(c Call) bool { return c.doubts(f) && (at >= 0 || slices.Contains(c.Keys, key)) })
	switch {
	case doubt >= 0 && s.Calls[doubt].Failed:
		return Fact{}, fmt.Sprintf("is not known, since a call to %s had no good response", s.Calls[doubt].Tool)
	case doubt >= 0:
		return Fact{}, fmt.Sprintf("is not known, since a call to %s has not been answered", s.Calls[doubt].Tool)
	case at < 0 && s.Lost(name):
		return Fact{}, "was never looked up, or is no longer kept"
	case at < 0:
		return Fact{}, "was never looked up"
	case maxAge > 0 && now.Sub(time.UnixMilli(f.At)) > maxAge:
		return Fact{}, "was looked up too long ago"
	}
	return f, ""
}

// Keys returns the keys that are kept under a name, whether or not Find still knows them.
func (s Set) Keys(name string) (keys []string) {
	for _, f := range s.Known {
		if f.Name == name {
			keys = append(keys, f.Key)
		}
	}
	return keys
}

// Size is about the bytes that the set takes.
func (s Set) Size() int {
	const overhead = 128
	size := overhead * (len(s.Known) + len(s.Calls))
	for _, f := range s.Known {
		size += f.size()
	}
	return size
}
