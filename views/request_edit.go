package views

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/mask"
)

// EditForm is the ID of the form on which values are edited.
const EditForm = "edit"

// EditPrefix and a path name the field in which a decision carries a new value as JSON.
const EditPrefix = "edit:"

// EditedFrom is the field in which an edit names the evidence that it started from.
const EditedFrom = "edited_from"

// EditField is a value that a reviewer may change.
type EditField struct {
	Path    string
	Current jsontext.Value
}

// EditFields lists the editable values that the action has and that are not masked.
func (p *RequestPage) EditFields() (editable []EditField) {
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

// Parse returns the value that typed stands for, or says in words why it stands for none.
func (f EditField) Parse(typed string) (jsontext.Value, *fault.Error) {
	refuse := func(why string) (jsontext.Value, *fault.Error) {
		return nil, approval.ErrNotEditable.Saying("%s %s", f.field().Label, why).At("/" + f.Name())
	}
	switch kind := f.Current.Kind(); {
	case kind == '0':
		number, why := typedNumber(typed)
		if why != "" {
			return refuse(why)
		}
		return jsontext.Value(number), nil
	case kind == 't' || kind == 'f':
		if truth := typedTruths[strings.ToLower(strings.TrimSpace(typed))]; truth != "" {
			return jsontext.Value(truth), nil
		}
		return refuse("must be true or false.")
	case !f.isPlain() && !jsontext.Value(typed).IsValid():
		return refuse("must be JSON. Check its brackets, quotes and commas.")
	case !f.isPlain():
		return jsontext.Value(typed), nil
	}
	if current := canon.Text(f.Current); current == strings.TrimSpace(current) {
		typed = strings.TrimSpace(typed) // as an id is often pasted
	}
	quoted, _ := jsontext.AppendQuote(nil, strings.ReplaceAll(typed, "\r\n", "\n")) // invalid UTF-8 shows as U+FFFD
	return quoted, nil
}

var (
	typedTruths = map[string]string{"true": "true", "yes": "true", "false": "false", "no": "false"}

	eitherWay    = regexp.MustCompile(`^-?[1-9]\d{0,2},\d{3}$`)
	decimalPoint = regexp.MustCompile(`^-?(\d+|\d{1,3}(,\d{3})+|\d{1,3}([ '\x{a0}\x{202f}]\d{3})+)(\.\d+)?$`)
	decimalComma = regexp.MustCompile(`^-?(\d+|\d{1,3}(\.\d{3})+|\d{1,3}([ '\x{a0}\x{202f}]\d{3})+),\d+$`)
	notDigits    = regexp.MustCompile(`[^\d.-]`)
	leadingZeros = regexp.MustCompile(`^(-?)0+(\d)`)
)

// typedNumber reads an amount with a decimal point or comma, and with its thousands apart or not.
func typedNumber(typed string) (number, why string) {
	switch typed = strings.TrimSpace(typed); {
	case eitherWay.MatchString(typed):
		return "", "could mean " + strings.Replace(typed, ",", "", 1) + " or " + strings.Replace(typed, ",", ".", 1) + ". Type one of those."
	case decimalPoint.MatchString(typed):
	case decimalComma.MatchString(typed):
		typed = strings.NewReplacer(".", "", ",", ".").Replace(typed)
	case jsontext.Value(typed).Kind() == '0' && jsontext.Value(typed).IsValid():
		return typed, ""
	default:
		return "", "must be a number, such as 12.50, with no currency or unit."
	}
	return leadingZeros.ReplaceAllString(notDigits.ReplaceAllString(typed, ""), "$1$2"), ""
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
func (p *RequestPage) editForm() Form {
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
