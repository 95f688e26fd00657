package approval

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/mask"
	"github.com/countersign-desk/countersign/internal/policy"
)

// Edit replaces one value of an action's arguments.
type Edit struct {
	Path   string         `json:"path"` // a JSON pointer into the arguments
	Before jsontext.Value `json:"before"`
	After  jsontext.Value `json:"after"`
}

// Amendment is a set of edits, with what follows from them.
type Amendment struct {
	Edits     []Edit
	Input     [16]byte             // the keyed digest of the masked input that they give
	From      string               // the digest of the evidence that was edited
	Digest    string               // the digest of the evidence with the edits
	Rules     []policy.Requirement // that the edited action matches
	Brief     Brief                // of the evidence with the edits
	RecordIDs []string             // that the edited action names
}

// Editable returns the argument paths that every rule lets a reviewer change.
func (r Request) Editable() []string {
	if !r.Action.AcceptsEdits || !r.Action.Hook.CallsTool() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.Needs[0].Rule.Editable), func(path string) bool {
		return slices.ContainsFunc(r.Needs, func(n Need) bool { return !slices.Contains(n.Rule.Editable, path) })
	})
}

// amended returns the request after the ballot's edits, which void every earlier approval.
func (r Request) amended(by identity.Person, b Ballot, now time.Time) (Request, error) {
	a := b.Amendment
	switch {
	case a == nil:
		return r, nil
	case b.Action != Approve || b.BreakGlass:
		return r, ErrNotEditable.Saying("Edits go only with an ordinary approval.")
	case a.From != r.EvidenceDigest:
		return r, ErrEvidenceMoved
	}
	for _, e := range a.Edits {
		if !slices.Contains(r.Editable(), e.Path) {
			return r, ErrNotEditable.At(e.Path)
		}
	}
	r.Needs = r.unmetNeeds()
	r = r.AlsoUnder(a.Rules, now).failing(a.Rules)
	r.Edits, r.EvidenceDigest = slices.Concat(r.Edits, a.Edits), a.Digest
	r.Brief, r.Action.RecordIDs, r.Action.Edited = a.Brief, a.RecordIDs, a.Input
	return r.after(Step{What: Edited, By: WhoIs(by), Edits: a.Edits, EvidenceDigest: a.Digest}, now), nil
}

// EditedSince refuses a form that was filled in on the evidence with digest, if an edit has replaced that.
// It says what changed. A form that names no evidence passes.
func (r Request) EditedSince(digest string) error {
	edit, edited := r.Last(Edited)
	if !edited || digest == "" || digest == r.EvidenceDigest {
		return nil
	}
	changes := make([]string, len(edit.Edits))
	for i, e := range edit.Edits {
		changes[i] = fmt.Sprintf("%s from %.60s to %.60s", strings.TrimPrefix(e.Path, "/"), e.Before, e.After)
	}
	return ErrEvidenceMoved.Saying("Since you opened the page, %s changed %s. Read it again before you decide.", edit.By.Name, strings.Join(changes, ", and "))
}

// PlanEdits checks the new values, by path, against a masked input, and returns those that change it.
func (r Request) PlanEdits(input []byte, values map[string]jsontext.Value) ([]Edit, error) {
	var edits []Edit
	for path := range values {
		if !slices.Contains(r.Editable(), path) {
			return nil, ErrNotEditable.At(path)
		}
	}
	for _, path := range r.Editable() {
		if values[path] == nil {
			continue
		}
		after, err := canon.Canonicalize(values[path])
		if err != nil {
			return nil, ErrNotEditable.Saying("This is not a valid value: %v", err).At(path)
		}
		before := ArgumentAt(input, path)
		switch {
		case bytes.Equal(before, after):
			continue
		case before == nil:
			return nil, ErrNotEditable.Saying("The action has no value at %s.", path).At(path)
		case mask.In(string(before)) || mask.In(string(after)):
			return nil, ErrNotEditable.Saying("A masked value cannot be edited.").At(path)
		case kindOf(before) != kindOf(after):
			return nil, ErrNotEditable.Saying("The new value must be of the same type as the old one.").At(path)
		}
		edits = append(edits, Edit{Path: path, Before: before, After: after})
	}
	return edits, nil
}

// Edited returns the document with edits made, whose result is input.
func (e Evidence) Edited(input jsontext.Value, edits []Edit) Evidence {
	action := *e.Action
	action.Input = input
	e.Action, e.Edits, e.Origins = &action, slices.Concat(e.Edits, edits), slices.Clone(e.Origins)
	for _, edit := range edits {
		typed := Origin{Path: edit.Path, From: []Source{{Kind: FromReviewer}}}
		e.Origins = slices.DeleteFunc(e.Origins, func(o Origin) bool {
			if o.Path == edit.Path && o.Differs != nil && !bytes.Equal(o.Differs.Value, edit.After) {
				typed.Differs = o.Differs
			}
			return jsontext.Pointer(edit.Path).Contains(jsontext.Pointer(o.Path))
		})
		e.Origins = append(e.Origins, typed)
	}
	return e
}

func kindOf(value jsontext.Value) jsontext.Kind {
	if value.Kind() == 'f' {
		return 't'
	}
	return value.Kind()
}

// ArgumentAt returns the value that path points to in the arguments of a canonical input, or nil.
func ArgumentAt(input []byte, path string) jsontext.Value {
	start, end := locate(input, path)
	if start == end {
		return nil
	}
	return input[start:end:end]
}

// ApplyEdits returns a canonical input with the edits made, or false if one no longer fits.
func ApplyEdits(input []byte, edits []Edit) (jsontext.Value, bool) {
	for _, e := range edits {
		start, end := locate(input, e.Path)
		if !bytes.Equal(input[start:end], e.Before) {
			return nil, false
		}
		input = slices.Concat(input[:start], []byte(e.After), input[end:])
	}
	return input, true
}

// locate returns the bounds of the value at path, which are equal when there is none.
func locate(input []byte, path string) (start, end int) {
	value := jsontext.Value(input)
	for token := range jsontext.Pointer("/arguments" + path).Tokens() {
		if value = child(value, token); value == nil {
			return 0, 0
		}
	}
	start = cap(input) - cap(value) // value is a slice of input
	return start, start + len(value)
}

func child(parent jsontext.Value, token string) jsontext.Value {
	position := 0
	for element := range canon.Elements(parent) {
		if strconv.Itoa(position) == token {
			return element
		}
		position++
	}
	quoted, err := json.Marshal(token)
	if err != nil {
		return nil
	}
	return canon.Member(parent, string(quoted[1:len(quoted)-1]))
}
