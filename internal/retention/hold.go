package retention

import (
	"slices"
	"strings"
	"time"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/fault"
)

const (
	// Grace is how long data stays after its hold is released.
	Grace = 30 * Day
	// MaxNames is how many users, sessions, agents or record ids one hold can name, of each.
	MaxNames = 1000
	// MaxReasonBytes bounds the reason for a release.
	MaxReasonBytes = 4000
)

// Scope says what a legal hold covers: whatever matches any of its names, within
// its time. With no names it covers everything in that time. The database's views
// held_entries and held_requests apply it.
type Scope struct {
	Matter    string    `json:"matter"`
	Users     []string  `json:"users,omitempty"` // as requester, owner or reviewer
	Sessions  []string  `json:"sessions,omitempty"`
	Agents    []string  `json:"agents,omitempty"`
	RecordIDs []string  `json:"records,omitempty"` // each with every session that touched it
	From      time.Time `json:"from,omitzero"`
	To        time.Time `json:"to,omitzero"` // not included
}

// Names reads a list with one name on each line. It drops blank lines and repeats,
// and the space around a name unless that stands within double quotes.
func Names(lines string) []string {
	const space = " \t\u00a0\ufeff"
	var names []string
	for _, line := range strings.FieldsFunc(lines, func(r rune) bool { return r == '\n' || r == '\r' }) {
		name := strings.Trim(line, space)
		if inner := strings.TrimSuffix(strings.TrimPrefix(name, `"`), `"`); name == `"`+inner+`"` && strings.Trim(inner, space) != inner {
			name = inner
		}
		if name != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Check lists all that is wrong with the scope.
func (s Scope) Check() error {
	problem := fault.Incomplete("invalid_hold", "The hold cannot be placed as it is.")
	refuse := func(field, format string, args ...any) {
		problem.Causes = append(problem.Causes, fault.Incomplete(problem.Code, format, args...).At(field))
	}
	checkNames := func(field string, names ...string) {
		if len(names) > MaxNames {
			refuse(field, "The list has %d lines; the limit is %d. Place a second hold for the rest.", len(names), MaxNames)
			return
		}
		for _, name := range names {
			if err := audit.CheckID(field, name); err != nil {
				refuse(field, "%.40q: %s", name, err)
				return
			}
		}
	}

	if strings.TrimSpace(s.Matter) == "" {
		refuse("/matter", "Name the matter.")
	}
	checkNames("/matter", s.Matter)
	checkNames("/users", s.Users...)
	checkNames("/sessions", s.Sessions...)
	checkNames("/agents", s.Agents...)
	checkNames("/records", s.RecordIDs...)
	switch {
	case len(s.Lists()) == 0 && s.From.IsZero() && s.To.IsZero():
		refuse("/users", "Name a user, a session, an agent or a record id, or give a time range.")
	case !s.To.IsZero() && !s.To.After(s.From):
		refuse("/to", "The time range must end after it starts.")
	}
	if len(problem.Causes) > 0 {
		return problem
	}
	return nil
}

// List is one of a scope's lists of names.
type List struct {
	Label string
	Names []string
}

// Lists returns the lists that have any names.
func (s Scope) Lists() []List {
	all := []List{{"Users", s.Users}, {"Sessions", s.Sessions}, {"Agents", s.Agents}, {"Record ids", s.RecordIDs}}
	return slices.DeleteFunc(all, func(l List) bool { return len(l.Names) == 0 })
}

// String gives each part of the scope a line.
func (s Scope) String() string {
	lines := []string{"Matter: " + s.Matter}
	for _, list := range s.Lists() {
		lines = append(lines, list.Label+": "+strings.Join(list.Names, ", "))
	}
	if !s.From.IsZero() {
		lines = append(lines, "From: "+s.From.UTC().Format(time.RFC3339))
	}
	if !s.To.IsZero() {
		lines = append(lines, "Until: "+s.To.UTC().Format(time.RFC3339))
	}
	return strings.Join(lines, "\n")
}

// CheckReason refuses a release that does not say why.
func CheckReason(reason string) error {
	switch {
	case strings.TrimSpace(reason) == "":
		return fault.Incomplete("reason_required", "Say why the hold is released.").At("/reason")
	case len(reason) > MaxReasonBytes:
		return fault.Incomplete("limit_exceeded", "The reason is %d bytes long; the limit is %d.", len(reason), MaxReasonBytes).At("/reason")
	}
	return nil
}
