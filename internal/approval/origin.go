package approval

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// Origin says where a value of the action was seen before.
type Origin struct {
	Path    string      `json:"path"`              // a JSON pointer into the arguments, or into the input of another hook
	Part    string      `json:"part,omitempty"`    // an address or an account inside the value, if it is about that
	From    []Source    `json:"from,omitempty"`    // oldest first
	UsedIn  string      `json:"used_in,omitempty"` // of one with no source: the tool to which the agent first gave it
	Short   bool        `json:"short,omitzero"`    // too short to look for, except under its own name
	Differs *Difference `json:"differs,omitzero"`
	Suspect bool        `json:"suspect,omitzero"` // it looks as an injection does
}

// The kinds of Source.
const (
	FromUser       = "user"       // the user's words, as the agent reports them
	FromLookup     = "lookup"     // what a tool returned, unless it had been given the value
	FromInbound    = "inbound"    // a message, a web page or other content from outside
	FromAttachment = "attachment" // something else that the agent attached
	FromReviewer   = "reviewer"   // an edit
)

// Source is a place where a value was seen.
type Source struct {
	Kind   string `json:"kind"`
	Name   string `json:"name,omitempty"`   // of the tool, the source or the attachment
	Index  int64  `json:"index,omitzero"`   // the entry of the call
	InText bool   `json:"in_text,omitzero"` // within prose, and not as a field of its own
}

// Difference is another value that a lookup gave for the same thing.
type Difference struct {
	Source
	Field string         `json:"field"`
	Value jsontext.Value `json:"value"`
}

// OnlyInbound reports whether content from outside supplied the value, and neither the user nor a lookup did.
func (o Origin) OnlyInbound() bool {
	has := func(kind string) bool {
		return slices.ContainsFunc(o.From, func(s Source) bool { return s.Kind == kind })
	}
	return has(FromInbound) && !has(FromUser) && !has(FromLookup)
}

// Unsearched is the parts of a session in which a value could be without our seeing it.
type Unsearched struct {
	Older bool `json:"older,omitzero"` // calls before those that were read, or that have expired
	Texts int  `json:"texts,omitzero"` // responses that are restricted, cut short or unreported
	Turns bool `json:"turns,omitzero"` // turns of the conversation that the agent did not send
}
