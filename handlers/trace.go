package handlers

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/lineage"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/readings"
	"github.com/countersign-desk/countersign/views"
)

// pageNodes keeps the page quick. It offers the whole trace when there is more.
const pageNodes = 2000

// Trace answers one of the three questions about lineage, or asks which.
func (p *Pages) Trace(c echo.Context) error {
	query := c.QueryParams()
	page := views.TracePage{Asks: lineage.Ask(query.Get("ask")), Form: views.Form{Values: query}}
	switch {
	case page.Asks != "":
	case query.Get("record_id") == "" && (query.Has("lineage_id") || query.Has("index") || query.Has("session_id")):
		page.Asks = lineage.AskBackward
	default:
		page.Asks = lineage.AskForward
	}
	if len(query) == 0 || len(query) == 1 && query.Has("ask") {
		return render(c, http.StatusOK, views.Trace(page))
	}
	err := p.answerTrace(c, &page)
	if refusal := fault.From(err); refusal != nil && refusal.Status < http.StatusInternalServerError {
		page.Form.Err = refusal
		return render(c, refusal.Status, views.Trace(page))
	}
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Trace(page))
}

func (p *Pages) answerTrace(c echo.Context, page *views.TracePage) (err error) {
	if page.Question, err = lineage.ParseQuestion(page.Asks, c.QueryParams(), pageNodes, "ask", "skip"); err != nil {
		return err
	}
	skip, err := search.Number(c.QueryParams(), "skip", 0, 0, lineage.MaxNodes)
	if err != nil {
		return err
	}
	trace, err := p.Store.Trace.Trace(c.Request().Context(), page.Question)
	if err == nil {
		err = p.Store.Readings.NoteTrace(c.Request().Context(), readings.ByPerson(person(c)), page.Question, trace)
	}
	if err != nil {
		return err
	}
	page.Trace, page.Skip = &trace, int(skip)
	page.Readings = p.Store.Readings.Of(readings.Trace(page.Question))
	return nil
}
