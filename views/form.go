package views

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"github.com/countersign-desk/countersign/internal/fault"
)

// Form is what someone typed and what was wrong with it. Its zero value is a blank form.
type Form struct {
	ID     string // sets the ids of its fields apart, where two forms on a page share names
	Values url.Values
	Err    *fault.Error // a Pointer of "/name", on it or on its Causes, marks the field "name"
}

// Field describes one control of a Form.
type Field struct {
	Name        string
	Label       string
	Hint        string
	Type        string // of an Input; "text" unless set. A "password" is never filled in again.
	Placeholder string
	Optional    bool // says so beside the label
	Mono        bool
	Rows        int // of a TextArea
}

// Option is one choice of a Select, Radios or Checkboxes.
type Option struct{ Value, Label, Hint string }

// Options makes each value its own label. An empty value reads "Any".
func Options[T ~string](values ...T) []Option {
	options := make([]Option, len(values))
	for i, value := range values {
		options[i] = Option{Value: string(value), Label: cmp.Or(string(value), "Any")}
	}
	return options
}

func (f Form) problems() []*fault.Error {
	switch {
	case f.Err == nil:
		return nil
	case len(f.Err.Causes) > 0:
		return f.Err.Causes
	}
	return []*fault.Error{f.Err}
}

// problem returns what is wrong with the named field, or "".
func (f Form) problem(name string) string {
	for _, p := range f.problems() {
		if p.Pointer == "/"+name {
			return p.Error()
		}
	}
	return ""
}

// noteLabel lets the summary of errors, which stands above the field, name it as the page does.
func (f Form) noteLabel(ctx context.Context, field Field) {
	if labels := FrameOf(ctx).Labels; labels != nil {
		labels[f.fieldID(field.Name)] = field.Label
	}
}

// byLabel returns a problem's words, led by its field's label unless they have that already.
func (f Form) byLabel(ctx context.Context, problem *fault.Error) string {
	label, words := FrameOf(ctx).Labels[f.fieldID(problem.Pointer)], problem.Error()
	if strings.Contains(strings.ToLower(words), strings.ToLower(label)) {
		return words
	}
	return label + ": " + words
}

func (f Form) fieldID(name string) string {
	return cmp.Or(f.ID, "field") + "-" + url.QueryEscape(strings.TrimPrefix(name, "/"))
}

func (f Form) chosen(name, value string) bool { return slices.Contains(f.Values[name], value) }

// describe ties a control to its hint and its error.
func (f Form) describe(field Field) templ.Attributes {
	id := f.fieldID(field.Name)
	attributes := templ.Attributes{"id": id}
	var notes []string
	if field.Hint != "" {
		notes = append(notes, id+"-hint")
	}
	if f.problem(field.Name) != "" {
		notes = append(notes, id+"-error")
		attributes["aria-invalid"] = "true"
	}
	if notes != nil {
		attributes["aria-describedby"] = strings.Join(notes, " ")
	}
	if field.Placeholder != "" {
		attributes["placeholder"] = field.Placeholder
	}
	if field.Type == "datetime-local" {
		attributes["step"] = "any" // else a browser takes only whole minutes from the value that it was given
	}
	if field.Mono {
		attributes["class"], attributes["spellcheck"] = "mono", "false"
	}
	return attributes
}
