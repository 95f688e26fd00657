package handlers

import (
	"math"
	"net/http"
	"strconv"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/views"
)

// EventKeys lists other systems' registered keys.
func (p *Pages) EventKeys(c echo.Context) error {
	return p.showEventKeys(c, http.StatusOK, views.Form{})
}

func (p *Pages) showEventKeys(c echo.Context, status int, form views.Form) error {
	keys, err := p.Store.Intake.EventKeys(c.Request().Context())
	if err != nil {
		return err
	}
	return render(c, status, views.EventKeys(keys, form))
}

// RegisterEventKeys trusts the keys of a pasted JWK Set.
func (p *Pages) RegisterEventKeys(c echo.Context) error {
	added, requestID, err := p.Store.Intake.RegisterEventKeys(c.Request().Context(), person(c), c.FormValue("system"), []byte(c.FormValue("keys")))
	if form, refused := refusedForm(c, err); refused {
		return p.showEventKeys(c, form.Err.Status, form)
	} else if err != nil {
		return err
	}
	return proposed(c, requestID, "/admin/event-keys", "Registered "+views.Plural(added, "new key")+".")
}

// RemoveEventKey stops trusting a key.
func (p *Pages) RemoveEventKey(c echo.Context) error {
	if err := p.Store.Intake.RemoveEventKey(c.Request().Context(), person(c), c.FormValue("id")); err != nil {
		return err
	}
	return redirect(c, "/admin/event-keys", "The key is removed. Events signed with it now go to quarantine.")
}

// Quarantine lists the events that failed a check.
func (p *Pages) Quarantine(c echo.Context) error {
	before, err := search.Number(c.QueryParams(), "before", math.MaxInt64, 1, math.MaxInt64)
	if err != nil {
		return err
	}
	page := views.QuarantineList{Reviewed: c.QueryParam("reviewed") == "yes"}
	if page.Events, err = p.Store.Intake.Quarantine(c.Request().Context(), page.Reviewed, before); err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Quarantine(page))
}

// ReviewQuarantined takes an event off the list of those waiting.
func (p *Pages) ReviewQuarantined(c echo.Context) error {
	index, err := strconv.ParseInt(c.Param("index"), 10, 64)
	if err != nil {
		return fault.NotFound("entry")
	}
	if err := p.Store.Intake.ReviewQuarantined(c.Request().Context(), person(c), index, c.FormValue("comment")); err != nil {
		return err
	}
	return redirect(c, "/compliance/quarantine", "Your review is recorded.")
}
