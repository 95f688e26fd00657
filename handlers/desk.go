package handlers

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/readings"
	"github.com/countersign-desk/countersign/views"
)

// Desk lists the requests that wait for someone, or those that they may see.
func (p *Pages) Desk(c echo.Context) (err error) {
	ctx, who := c.Request().Context(), person(c)
	filter, mistake := search.ParseDesk(c.QueryParams())
	filter.View = cmp.Or(filter.View, views.FirstView(who))
	page := views.DeskPage{Filter: filter, Form: views.Form{Values: c.QueryParams(), Err: fault.From(mistake)}, PublicURL: p.PublicURL}
	if mistake != nil {
		return render(c, http.StatusBadRequest, views.Desk(page))
	}
	if page.Desk, err = p.Store.Desk.Desk(ctx, who, filter); err != nil {
		return err
	}
	// Makers need no role to see their own requests.
	if len(who.Roles) == 0 && len(page.Requests) == 0 && !filter.Narrows() {
		return ErrNoRole
	}
	if who.Has(identity.Compliance) && filter.View == search.AllVisible && len(page.Requests) > 0 {
		if err := p.Store.Readings.Note(ctx, readings.ByPerson(who), readings.Requests(search.RequestFilter{}), page.Requests[0].Index); err != nil {
			return err
		}
	}
	if who.Has(identity.Admin) {
		if page.ShortRoles, err = p.Store.Desk.ShortRoles(ctx); err != nil {
			return err
		}
	}
	return render(c, http.StatusOK, views.Desk(page))
}

// Arrivals tells an open desk how many requests have come since it was drawn.
func (p *Pages) Arrivals(c echo.Context) error {
	filter, err := search.ParseDesk(c.QueryParams(), "seen")
	if err != nil {
		return err
	}
	seen, err := strconv.ParseInt(cmp.Or(c.QueryParam("seen"), "0"), 10, 64)
	if err != nil {
		return fault.Invalid("invalid_filter", "seen must be a size of the ledger.")
	}
	arrivals, err := p.Store.Desk.Arrivals(c.Request().Context(), person(c), filter, seen)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, map[string]int{"arrivals": arrivals})
}

// Outcomes tells an open list what has become of its requests.
func (p *Pages) Outcomes(c echo.Context) error {
	requests, now, err := p.Store.Desk.Following(c.Request().Context(), person(c), c.QueryParams()["id"])
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Outcomes(requests, c.QueryParam("view"), now))
}
