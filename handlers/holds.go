package handlers

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/retention"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/purge"
	"github.com/countersign-desk/countersign/views"
)

// Holds lists the legal holds.
func (p *Pages) Holds(c echo.Context) error {
	holds, err := p.Store.Purge.Holds(c.Request().Context())
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Holds(holds))
}

// NewHold shows the form that places a hold. A link can fill it in.
func (p *Pages) NewHold(c echo.Context) error {
	return render(c, http.StatusOK, views.NewHold(views.Form{Values: c.QueryParams()}, views.HoldReach{}))
}

// PlaceHold places a hold, or shows how much it would cover.
func (p *Pages) PlaceHold(c echo.Context) error {
	err := p.placeHold(c)
	if form, refused := refusedForm(c, err); refused {
		return render(c, form.Err.Status, views.NewHold(form, views.HoldReach{}))
	}
	return err
}

func (p *Pages) placeHold(c echo.Context) error {
	ctx := c.Request().Context()
	scope, err := scopeOf(c)
	if err != nil {
		return err
	}
	if c.FormValue("preview") != "" {
		coverage, err := p.Store.Purge.Coverage(ctx, scope, effortOf(c.FormValue("preview")))
		if err != nil {
			return err
		}
		unmatched, err := p.Store.Purge.UnmatchedNames(ctx, scope)
		if err != nil {
			return err
		}
		reach := views.HoldReach{Coverage: &coverage, Unmatched: unmatched}
		return render(c, http.StatusOK, views.NewHold(views.Form{Values: c.Request().PostForm}, reach))
	}
	id, err := p.Store.Purge.PlaceHold(ctx, person(c), scope)
	if err != nil {
		return err
	}
	return redirect(c, views.HoldPath(id), "The hold is in force.")
}

func scopeOf(c echo.Context) (retention.Scope, error) {
	// The zone that the form named, since the viewer's may have changed while it was open.
	times := map[string][]string{"from": {c.FormValue("from")}, "to": {c.FormValue("to")}}
	if _, err := putInZone(cmp.Or(c.FormValue("zone"), "UTC"), times); err != nil {
		return retention.Scope{}, err
	}
	during, err := search.Parse(times)
	names := func(field string) []string { return retention.Names(c.FormValue(field)) }
	return retention.Scope{
		Matter: strings.TrimSpace(c.FormValue("matter")), From: during.From, To: during.To,
		Users: names("users"), Sessions: names("sessions"), Agents: names("agents"), RecordIDs: names("records"),
	}, err
}

// Hold shows one hold.
func (p *Pages) Hold(c echo.Context) error { return p.showHold(c, http.StatusOK, views.Form{}) }

func (p *Pages) showHold(c echo.Context, status int, form views.Form) error {
	ctx := c.Request().Context()
	hold, err := p.Store.Purge.Hold(ctx, c.Param("id"))
	if err != nil {
		return err
	}
	var reach views.HoldReach
	if !hold.Lapsed {
		if reach.Unmatched, err = p.Store.Purge.UnmatchedNames(ctx, hold.Scope); err != nil {
			return err
		}
	}
	if c.QueryParam("count") != "" {
		reach.Coverage = new(purge.Coverage)
		if *reach.Coverage, err = p.Store.Purge.CoverageOf(ctx, hold.ID, effortOf(c.QueryParam("count"))); err != nil {
			return err
		}
	}
	return render(c, status, views.Hold(hold, reach, form))
}

// ReleaseHold releases a hold, or asks a second admin to.
func (p *Pages) ReleaseHold(c echo.Context) error {
	id := c.Param("id")
	requestID, err := p.Store.Purge.ReleaseHold(c.Request().Context(), person(c), id, c.FormValue("reason"))
	if form, refused := refusedForm(c, err); refused {
		return p.showHold(c, form.Err.Status, form)
	}
	if err != nil {
		return err
	}
	return proposed(c, requestID, views.HoldPath(id), "The hold is released. Its data stays 30 more days.")
}
