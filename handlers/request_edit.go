package handlers

import (
	"errors"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/views"
)

var errNothingEdited = fault.Incomplete("nothing_edited", "No value has changed. To approve the action as it is, leave the edit.")

// EditRequest offers the values that policy lets a reviewer change.
func (p *Pages) EditRequest(c echo.Context) error {
	page, err := p.requestPage(c)
	if err != nil {
		return err
	}
	if !page.Awaits(page.Viewer, page.Now) || len(page.EditFields()) == 0 {
		return redirectWith(c, views.RequestURL(page.ID), views.Flash{Tone: views.Info, Text: "There is nothing here that you can edit."})
	}
	return render(c, http.StatusOK, views.EditRequest(page))
}

// PreviewEdit shows before and after, or sends the evidence as it would be. It changes nothing:
// the form that it shows posts to Decide.
func (p *Pages) PreviewEdit(c echo.Context) error {
	page, err := p.requestPage(c)
	if err != nil {
		return err
	}
	form := c.Request().PostForm
	if form.Has("start") { // from the decision's form, whose comment goes along
		return p.EditRequest(c)
	}
	if overtaken := page.EditedSince(form.Get(views.EditedFrom)); overtaken != nil {
		return p.refuse(c, views.EditForm, overtaken)
	}
	page.Posted = views.Form{ID: views.EditForm, Values: form}
	values := decisionIn(form).Edits
	for _, field := range page.EditFields() {
		if !form.Has(field.Name()) {
			continue
		}
		if values[field.Path], page.Posted.Err = field.Parse(form.Get(field.Name())); page.Posted.Err != nil {
			return render(c, page.Posted.Err.Status, views.EditRequest(page))
		}
	}
	edited, err := p.Store.Approvals.PreviewEdits(c.Request().Context(), page.Viewer, page.ID, values)
	refusal := fault.From(err)
	switch {
	case edited != nil && err == nil && form.Has("download"):
		return sendJSONFile(c, "evidence.json", edited.Canonical)
	case edited != nil && err == nil:
		return render(c, http.StatusOK, views.ConfirmEdit(page, *edited))
	case err == nil:
		refusal = errNothingEdited
	case errors.Is(err, approval.ErrNotEditable) && refusal.Pointer != "":
		refusal = refusal.At("/" + views.EditField{Path: refusal.Pointer}.Name())
	case !errors.Is(err, approval.ErrNotEditable) && !errors.Is(err, approval.ErrBlocked):
		return p.refuse(c, views.EditForm, err)
	}
	page.Posted.Err = refusal
	return render(c, refusal.Status, views.EditRequest(page))
}

// refuseEdited keeps the edits on screen for as long as they could still be approved.
func (p *Pages) refuseEdited(c echo.Context, values map[string]jsontext.Value, cause error) error {
	page, err := p.refusedPage(c, views.DecisionForm, cause)
	if err != nil {
		return err
	}
	if overtaken := page.EditedSince(page.Posted.Values.Get(views.EditedFrom)); overtaken != nil {
		page.Posted.Err = fault.From(overtaken)
	} else if edited, err := p.Store.Approvals.PreviewEdits(c.Request().Context(), page.Viewer, page.ID, values); err == nil && edited != nil {
		return render(c, page.Posted.Err.Status, views.ConfirmEdit(page, *edited))
	}
	return render(c, page.Posted.Err.Status, views.Request(page))
}
