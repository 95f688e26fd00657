// Package authority reads the entries that ballots rely on: grants, passkeys and deactivations.
package authority

import (
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/passkey"
)

// What a Change can be. Each of the first three begins something that the one below it ends.
const (
	GrantAdded  = "grant_added"
	Enrolled    = "passkey_enrolled"
	Deactivated = "person_deactivated"

	GrantRemoved = "grant_removed"
	Removed      = "passkey_removed"
	Reactivated  = "person_reactivated"
)

var ending = map[string]string{GrantAdded: GrantRemoved, Enrolled: Removed, Deactivated: Reactivated}

// Change is the record of such an entry.
type Change struct {
	Index int64 `json:"-"`

	What     string             `json:"change"`
	Grant    identity.Grant     `json:"grant,omitzero"`
	Passkey  passkey.Key        `json:"passkey,omitzero"`
	Signed   *passkey.Assertion `json:"signed,omitzero"` // by which the person asked for it
	UserID   string             `json:"user_id,omitempty"`
	Restated bool               `json:"restated,omitzero"` // it was so already, but the entry that said it is gone
}

// Read returns the change that an entry's body records, if it is one of these.
func Read(index int64, body []byte) (Change, bool) {
	var parsed struct {
		Record Change `json:"record"`
	}
	if json.Unmarshal(body, &parsed) != nil {
		return Change{}, false
	}
	parsed.Record.Index = index
	return parsed.Record, parsed.Record.About() != ""
}

// About names the grant, the passkey or the person whose state the change sets.
func (c Change) About() string {
	switch c.What {
	case GrantAdded, GrantRemoved:
		return fmt.Sprintf("grant %q %q %q", c.Grant.Role, c.Grant.Kind, c.Grant.Value)
	case Enrolled, Removed:
		return fmt.Sprintf("passkey %q %q", c.UserID, c.Passkey.ID)
	case Deactivated, Reactivated:
		return "person " + c.UserID
	}
	return ""
}

// Begins reports whether the change puts something in force.
func (c Change) Begins() bool { return ending[c.What] != "" }

// State is what is in force after some changes.
type State struct {
	begun    map[string]Change // by About
	passkeys map[string][]passkey.Key
}

// NewState applies changes, in order.
func NewState(changes ...Change) State {
	s := State{map[string]Change{}, map[string][]passkey.Key{}}
	for _, c := range changes {
		s.Apply(c)
	}
	return s
}

// Apply takes the next change.
func (s State) Apply(c Change) {
	if c.Begins() {
		s.begun[c.About()] = c
	} else {
		delete(s.begun, c.About())
	}
	if c.What == Enrolled || c.What == Removed {
		s.passkeys[c.UserID] = slices.DeleteFunc(s.passkeys[c.UserID], func(k passkey.Key) bool { return k.ID == c.Passkey.ID })
	}
	if c.What == Enrolled {
		s.passkeys[c.UserID] = append(s.passkeys[c.UserID], c.Passkey)
	}
}

// Has reports whether what c begins is in force.
func (s State) Has(c Change) bool {
	_, begun := s.begun[c.About()]
	return begun
}

// Passkeys returns a person's.
func (s State) Passkeys(personID string) []passkey.Key { return s.passkeys[personID] }

// Restate returns the changes that would leave exactly truth in force.
func (s State) Restate(truth []Change) (changes []Change) {
	for _, c := range truth {
		if c.Restated = true; !s.Has(c) {
			changes = append(changes, c)
		}
	}
	wanted := NewState(truth...)
	for _, about := range slices.Sorted(maps.Keys(s.begun)) {
		if c := s.begun[about]; !wanted.Has(c) {
			c.What, c.Signed, c.Restated = ending[c.What], nil, true
			changes = append(changes, c)
		}
	}
	return changes
}

// Ends returns, by the index of each change that begins something, the index of the next about the same thing, or 0.
func Ends(changes []Change) map[int64]int64 {
	ends, open := map[int64]int64{}, map[string]int64{}
	for _, c := range changes {
		if begin, begun := open[c.About()]; begun {
			ends[begin] = c.Index
			delete(open, c.About())
		}
		if c.Begins() {
			ends[c.Index], open[c.About()] = 0, c.Index
		}
	}
	return ends
}
