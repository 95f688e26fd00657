package handlers

import (
	"cmp"
	"math"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/index"
	"github.com/countersign-desk/countersign/store/readings"
	"github.com/countersign-desk/countersign/views"
)

// countedRequests is as far as the list counts by reading requests, unless it is asked to count all.
const countedRequests = 1000

// RequestSearch lists the requests that a filter selects, whoever decided them.
func (p *Pages) RequestSearch(c echo.Context) error {
	query, zoned, zoneErr := withViewerZone(c)
	filter, filterErr := search.ParseRequests(query, "before", "count")
	before, beforeErr := search.Number(query, "before", 0, 1, math.MaxInt64)
	page := views.RequestResults{Filter: filter, Later: before > 0}
	page.Form = views.Form{Values: query, Err: fault.From(cmp.Or(zoneErr, filterErr, beforeErr))}
	switch {
	case page.Form.Err != nil:
		return render(c, http.StatusBadRequest, views.RequestSearch(page))
	case zoned:
		return c.Redirect(http.StatusSeeOther, filter.URL())
	}

	enough := int64(countedRequests)
	if query.Get("count") == "all" {
		enough = math.MaxInt64
	}
	found, err := p.Store.Desk.FindRequests(c.Request().Context(), filter, index.Scan{To: before, Backward: true, Limit: recordsPerPage + 1}, enough)
	if err == nil && len(found.Requests) > 0 {
		err = p.Store.Readings.Note(c.Request().Context(), readings.ByPerson(person(c)), readings.Requests(filter), found.Requests[0].Index)
	}
	if err != nil {
		return err
	}
	page.FoundRequests, page.More = found, len(found.Requests) > recordsPerPage
	page.Requests = found.Requests[:min(len(found.Requests), recordsPerPage)]
	return render(c, http.StatusOK, views.RequestSearch(page))
}
