package handlers

import (
	"errors"
	"log/slog"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/views"
)

// Decide takes a ballot of any sort: plain, with edits, or by break-glass.
func (p *Pages) Decide(c echo.Context) error {
	ctx := c.Request().Context()
	decision, err := ballotIn(c.Request().PostForm)
	if err != nil {
		return p.refuse(c, views.DecisionForm, err)
	}
	r, err := p.Store.Approvals.Decide(ctx, person(c), c.Param("id"), decision)
	switch {
	case err != nil && decision.BreakGlass:
		return p.refuse(c, views.OverrideForm, err)
	case err != nil && len(decision.Edits) > 0:
		return p.refuseEdited(c, decision.Edits, err)
	case err != nil:
		return p.refuse(c, views.DecisionForm, err)
	}

	list := listIn(c)
	in := list.Query().Encode()
	destination := (&views.RequestPage{In: in}).DeskURL()
	if next, err := p.Store.Desk.NextRequest(ctx, person(c), list); err != nil {
		slog.Warn("cannot find the next request", "error", err) // the decision stands, and must not look refused
	} else if next != "" && next != r.ID {
		destination = views.RequestURLIn(next, in)
	}
	return redirectWith(c, destination, decided(r, decision.Action))
}

// decisionIn reads the form. Who decides is never among its fields.
func decisionIn(form url.Values) approvals.Decision {
	d := approvals.Decision{
		Ballot: approval.Ballot{
			Action:             form.Get("action"),
			EvidenceDigest:     form.Get("evidence_digest"),
			Confirmed:          form.Get("confirm") == "yes",
			ReasonCode:         strings.TrimSpace(form.Get("reason_code")),
			Comment:            commentIn(form),
			Role:               form.Get("role"),
			Warnings:           form["warning"],
			BreakGlass:         form.Get("override") == "yes",
			AuthorityReference: strings.TrimSpace(form.Get("authority_reference")),
		},
		PageStamp: form.Get("opened"),
		Edits:     map[string]jsontext.Value{},
	}
	for name := range form {
		if path, isEdit := strings.CutPrefix(name, views.EditPrefix); isEdit {
			d.Edits[path] = jsontext.Value(form.Get(name))
		}
	}
	return d
}

// commentIn undoes the line ends that browsers add, and makes the rest fit to be stored as JSON.
func commentIn(form url.Values) string {
	return strings.ToValidUTF8(strings.ReplaceAll(form.Get("comment"), "\r\n", "\n"), "\uFFFD")
}

func decided(r approval.Request, action string) views.Flash {
	flash := views.Flash{Link: views.ReceiptURL(r.ID), LinkText: "See the receipt"}
	switch name := "“" + r.Title() + "”"; {
	case action == approval.Escalate:
		flash.Tone, flash.Text = views.Info, "You escalated "+name+"."
	case r.IsSentBack():
		flash.Tone, flash.Text = views.Info, "You sent "+name+" back with your question."
	case r.Decision == approval.Rejected:
		flash.Tone, flash.Text = views.Neutral, "You rejected "+name+"."
	case r.Status == approval.Pending:
		flash.Tone, flash.Text = views.Info, "Your approval of "+name+" is counted. It waits for someone else too."
	default:
		flash.Text = "You approved " + name + "."
	}
	return flash
}

// refuse shows the request as it now stands, with the refusal and all that the person typed.
func (p *Pages) refuse(c echo.Context, formID string, err error) error {
	page, err := p.refusedPage(c, formID, err)
	if err != nil {
		return err
	}
	return render(c, page.Posted.Err.Status, views.Request(page))
}

// refusedPage returns cause itself where there is no page to show it on.
func (p *Pages) refusedPage(c echo.Context, formID string, cause error) (*views.RequestPage, error) {
	page, err := p.requestPage(c)
	if err != nil || fault.From(cause) == nil {
		return page, cause
	}
	page.Posted = views.Form{ID: formID, Values: c.Request().PostForm, Err: fault.From(cause)}
	if errors.Is(cause, approval.ErrUnknownAction) && (formID == views.OverrideForm || page.Control != nil) {
		page.Posted.Err = approval.ErrUnknownAction.Saying("Choose approve or reject.")
	}
	return page, nil
}
