package handlers

import (
	"cmp"
	"net/http"
	"net/url"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/readings"
	"github.com/countersign-desk/countersign/views"
)

func (p *Pages) requestPage(c echo.Context) (page *views.RequestPage, err error) {
	page = &views.RequestPage{Viewer: person(c), In: listIn(c).Query().Encode()}
	page.Case, err = p.Store.Desk.Case(c.Request().Context(), page.Viewer, c.Param("id"))
	return page, err
}

// listIn returns the filter of the desk's list from which a request was opened. One that makes no sense is none.
func listIn(c echo.Context) search.DeskFilter {
	query, _ := url.ParseQuery(c.FormValue("in"))
	filter, err := search.ParseDesk(query)
	if err != nil {
		return search.DeskFilter{}
	}
	return filter
}

// newsPage is requestPage without the evidence.
func (p *Pages) newsPage(c echo.Context) (page *views.RequestPage, err error) {
	page = &views.RequestPage{Viewer: person(c), In: listIn(c).Query().Encode()}
	page.Case, err = p.Store.Desk.CaseNews(c.Request().Context(), page.Viewer, c.Param("id"))
	return page, err
}

// RequestNews gives an open page the parts that follow its request.
func (p *Pages) RequestNews(c echo.Context) error {
	page, err := p.newsPage(c)
	if err != nil {
		return err
	}
	page.Drawn = &views.Drawn{Digest: c.QueryParam("digest"), WithForm: c.QueryParam("form") != ""}
	return render(c, http.StatusOK, views.RequestNews(page))
}

// BackToRequest answers a reload of the address to which one of a request's forms was sent.
func (p *Pages) BackToRequest(c echo.Context) error {
	r, _, err := p.Store.Approvals.RequestForPerson(c.Request().Context(), person(c), c.Param("id"))
	if err != nil {
		return err
	}
	return c.Redirect(http.StatusSeeOther, views.RequestURL(r.ID))
}

// Request shows the evidence, and whatever the person can do about it.
func (p *Pages) Request(c echo.Context) error {
	page, err := p.requestPage(c)
	if err != nil {
		return err
	}
	if err := p.noteEvidenceRead(c, page.Request); err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Request(page))
}

// noteEvidenceRead records an officer's look at a request, since they may see every one. A reviewer's is their work.
func (p *Pages) noteEvidenceRead(c echo.Context, r approval.Request) error {
	if !person(c).Has(identity.Compliance) {
		return nil
	}
	return p.Store.Readings.NoteRequest(c.Request().Context(), readings.ByPerson(person(c)), r)
}

// Receipt shows how a request ended, and the proof.
func (p *Pages) Receipt(c echo.Context) error {
	page, err := p.newsPage(c)
	if err != nil {
		return err
	}
	receipt, err := p.Store.Desk.Receipt(c.Request().Context(), page.Request)
	if err = cmp.Or(err, p.noteEvidenceRead(c, page.Request)); err != nil {
		return err
	}
	if receipt.Stands, err = p.Store.Approvals.StandsNow(c.Request().Context(), page.Request, page.Now); err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Receipt(page, receipt))
}

// EvidenceFile sends the bytes that the evidence digest covers.
func (p *Pages) EvidenceFile(c echo.Context) error {
	r, _, err := p.Store.Approvals.RequestForPerson(c.Request().Context(), person(c), c.Param("id"))
	if err != nil {
		return err
	}
	evidence, err := p.Store.Approvals.Evidence(c.Request().Context(), r)
	if err == nil {
		err = p.noteEvidenceRead(c, r)
	}
	if err != nil {
		return err
	}
	return sendJSONFile(c, "evidence.json", evidence.Canonical)
}

// EventFile sends the event as it was signed.
func (p *Pages) EventFile(c echo.Context) error {
	signed, err := p.signedEvent(c)
	if err != nil {
		return err
	}
	return sendJSONFile(c, "event.json", signed.Event)
}

// SignatureFile sends the event's signature.
func (p *Pages) SignatureFile(c echo.Context) error {
	signed, err := p.signedEvent(c)
	if err != nil {
		return err
	}
	signature, err := canon.Marshal(signed.Signature)
	if err != nil {
		return err
	}
	return sendJSONFile(c, "signature.json", signature)
}

func (p *Pages) signedEvent(c echo.Context) (approvals.EventRecord, error) {
	r, _, err := p.Store.Approvals.RequestForPerson(c.Request().Context(), person(c), c.Param("id"))
	if err == nil {
		err = p.noteEvidenceRead(c, r)
	}
	if err != nil {
		return approvals.EventRecord{}, err
	}
	return p.Store.Approvals.Event(c.Request().Context(), r)
}

func sendJSONFile(c echo.Context, name string, content []byte) error {
	c.Response().Header().Set(echo.HeaderContentDisposition, `attachment; filename="`+name+`"`)
	return c.JSONBlob(http.StatusOK, content)
}
