package alert

import (
	"slices"
	"time"
)

const (
	// Lateness is how old a record may be, when we record it, and still count.
	// Anything older is history that is being imported.
	Lateness = time.Hour
	// MaxLinks bounds the entries that one alert links to.
	MaxLinks = 100

	// Matches join their group's alert until the group has been quiet for its
	// window, or for minQuiet if that is longer, but for no more than maxLife.
	minQuiet = 15 * time.Minute
	maxLife  = 24 * time.Hour

	// Past this many alerts in stormWindow, a rule's further ones become one.
	stormAlerts = 20
	stormWindow = time.Hour
)

// StormKey is the group in which a rule counts its own alerts.
var StormKey Key

// Hit is an entry that met a rule's condition.
type Hit struct {
	Index int64     `json:"index"`
	At    time.Time `json:"at"`
}

// Group is what a rule remembers about one group between entries.
type Group struct {
	Recent   []Hit     `json:"recent,omitempty"` // oldest first
	Trigger  int64     `json:"trigger,omitzero"` // of its last alert
	RaisedAt time.Time `json:"raised_at,omitzero"`
	LastAt   time.Time `json:"last_at"`
}

// Finding is a new alert, or more matches for an old one.
type Finding struct {
	Trigger int64 // the entry that raised the alert, which with the rule identifies it
	New     bool
	Storm   bool
	At      time.Time
	Count   int
	Links   []int64
}

// Tracker applies one rule to hits, in ledger order.
type Tracker struct {
	Rule     Rule
	Groups   map[Key]*Group // must hold what is remembered of StormKey and of each key observed
	Findings []*Finding
	// Acknowledged holds, by an alert's trigger, the entry that acknowledged it.
	Acknowledged map[int64]int64

	byTrigger map[int64]*Finding
}

// NewTracker returns a tracker that remembers nothing yet.
func NewTracker(r Rule) *Tracker {
	return &Tracker{Rule: r, Groups: map[Key]*Group{}, Acknowledged: map[int64]int64{}, byTrigger: map[int64]*Finding{}}
}

// Memory is how long after its last hit a group can still matter.
func (r Rule) Memory() time.Duration { return max(r.Window, stormWindow) + Lateness }

// Observe counts one hit in its group.
func (t *Tracker) Observe(key Key, hit Hit) {
	g := t.group(key)
	if !t.closed(g, hit) && g.absorbs(hit, t.Rule.Window) {
		t.note(g.Trigger, hit)
		return
	}
	run := g.count(hit, t.Rule.Threshold, t.Rule.Window)
	if run == nil {
		return
	}
	storm := t.group(StormKey)
	if !t.Rule.Mandatory && !t.closed(storm, hit) && storm.absorbs(hit, stormWindow) {
		g.Trigger = storm.Trigger
		t.note(storm.Trigger, run...)
		return
	}
	found := t.note(hit.Index, run...)
	found.New, found.At = true, hit.At
	found.Storm = !t.Rule.Mandatory && storm.count(hit, stormAlerts+1, stormWindow) != nil
}

// closed reports whether the hit is news although its group has an alert. Where a single match is
// worth an alert, nobody who acknowledged the earlier ones has seen to this one.
func (t *Tracker) closed(g *Group, hit Hit) bool {
	at, acknowledged := t.Acknowledged[g.Trigger]
	return t.Rule.Threshold == 1 && acknowledged && hit.Index > at
}

func (t *Tracker) group(key Key) *Group {
	if t.Groups[key] == nil {
		t.Groups[key] = &Group{}
	}
	return t.Groups[key]
}

func (t *Tracker) note(trigger int64, hits ...Hit) *Finding {
	f := t.byTrigger[trigger]
	if f == nil {
		f = &Finding{Trigger: trigger}
		t.byTrigger[trigger] = f
		t.Findings = append(t.Findings, f)
	}
	f.Count += len(hits)
	for _, hit := range hits[:min(len(hits), MaxLinks-len(f.Links))] {
		f.Links = append(f.Links, hit.Index)
	}
	return f
}

// absorbs reports whether the hit belongs to the group's last alert, and if so keeps that alert going.
func (g *Group) absorbs(hit Hit, window time.Duration) bool {
	if g.RaisedAt.IsZero() || hit.At.Sub(g.LastAt) > max(window, minQuiet) || hit.At.Sub(g.RaisedAt).Abs() > maxLife {
		return false
	}
	g.seen(hit)
	return true
}

// count remembers the hit. If that makes threshold hits within window, it
// starts an alert and returns them. Hits may come out of time order.
func (g *Group) count(hit Hit, threshold int, window time.Duration) []Hit {
	g.seen(hit)
	g.RaisedAt = time.Time{} // the last alert is over
	at := len(g.Recent)
	for at > 0 && g.Recent[at-1].At.After(hit.At) {
		at--
	}
	g.Recent = slices.Insert(g.Recent, at, hit)
	for first := max(at-threshold+1, 0); first <= at && first+threshold <= len(g.Recent); first++ {
		if run := g.Recent[first : first+threshold]; run[threshold-1].At.Sub(run[0].At) <= window {
			g.Recent, g.Trigger, g.RaisedAt = nil, hit.Index, hit.At
			return run
		}
	}
	g.Recent = g.Recent[max(len(g.Recent)-2*threshold, 0):]
	return nil
}

func (g *Group) seen(hit Hit) {
	if hit.At.After(g.LastAt) {
		g.LastAt = hit.At
	}
}
