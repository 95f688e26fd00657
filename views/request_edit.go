package views

import (
	"net/url"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/mask"
)

// EditForm is the ID of the form on which values are edited.
const EditForm = "edit"

// EditPrefix and a path name the field in which a decision carries a new value as JSON.
const EditPrefix = "edit:"

// EditField is a value that a reviewer may change.
type EditField struct {
	Path    string
	Current jsontext.Value
}

// EditFields lists the editable values that the action has and that are not masked.
func (p RequestPage) EditFields() (editable []EditField) {
	if p.Evidence.Action == nil {
		return nil
	}
	for _, path := range p.Editable() {
		if value := approval.ArgumentAt(p.Evidence.Action.Input, path); value != nil && !mask.In(string(value)) {
			editable = append(editable, EditField{path, value})
		}
	}
	return editable
}

// Name is the name of its field in the form.
func (f EditField) Name() string { return "value:" + f.Path }

// isPlain reports whether the value survives a form field as it is. Any other is typed as JSON.
func (f EditField) isPlain() bool {
	return f.Current.Kind() == '"' && !strings.ContainsAny(canon.Text(f.Current), "\r\x00")
}

// Parse returns the value that typed stands for.
func (f EditField) Parse(typed string) jsontext.Value {
	if !f.isPlain() {
		return jsontext.Value(typed)
	}
	quoted, _ := jsontext.AppendQuote(nil, strings.ReplaceAll(typed, "\r\n", "\n")) // invalid UTF-8 shows as U+FFFD
	return quoted
}

func (f EditField) field() Field {
	field := Field{Name: f.Name(), Label: strings.TrimPrefix(f.Path, "/"), Mono: !f.isPlain()}
	switch kind := f.Current.Kind(); {
	case kind == '0':
		field.Hint = "A number."
	case kind == 't' || kind == 'f':
		field.Hint = "Either true or false."
	case !f.isPlain():
		field.Hint, field.Rows = "As JSON.", 4
	case len(f.Current) > 60 || strings.Contains(canon.Text(f.Current), "\n"):
		field.Rows = 4
	}
	return field
}

// editForm is the form as it was posted, or else filled with today's values.
func (p RequestPage) editForm() Form {
	if p.Posted.ID == EditForm {
		return p.Posted
	}
	form := Form{ID: EditForm, Values: url.Values{}}
	for _, f := range p.EditFields() {
		text := string(f.Current)
		if f.isPlain() {
			text = canon.Text(f.Current)
		}
		form.Values.Set(f.Name(), text)
	}
	return form
}
