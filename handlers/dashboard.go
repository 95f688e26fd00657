package handlers

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/tally"
	"github.com/countersign-desk/countersign/store/delivery"
	"github.com/countersign-desk/countersign/views"
)

// Dashboard shows decisions, requests and health.
func (p *Pages) Dashboard(c echo.Context) error {
	window, err := windowOf(c)
	if err != nil {
		return err
	}
	ctx := c.Request().Context()
	dashboard, dashboardErr := p.Store.Dashboard.Dashboard(ctx, window, views.ZoneOf(c.Request()))
	head, headErr := p.Store.Writer.Head(ctx)
	check, checkErr := p.Store.Integrity.LastCheck(ctx)
	witnesses, witnessesErr := p.Store.Witnesses.Panel(ctx)
	observation, observationErr := p.Store.Policies.Observation(ctx)
	schedules, schedulesErr := p.Store.Exports.Schedules(ctx)
	if err := errors.Join(dashboardErr, headErr, checkErr, witnessesErr, observationErr, schedulesErr); err != nil {
		return err
	}
	health := views.Health{Head: head, Check: check, Schedules: schedules, Witnesses: witnesses, WitnessChanges: map[string]int64{}}
	for _, w := range witnesses.Witnesses {
		if health.WitnessChanges[w.Name], err = p.Store.Index.CountEntries(ctx, views.ChangesOfWitness(w.Name)); err != nil {
			return err
		}
	}
	for _, purpose := range []string{delivery.ForStream, delivery.ForChannel, delivery.ForCallback} {
		destinations, err := p.Store.Delivery.Destinations(ctx, purpose)
		if err != nil {
			return err
		}
		health.Destinations = append(health.Destinations, destinations...)
	}
	page := views.DashboardPage{Dashboard: dashboard, Health: health, Observation: observation}
	if page.Tampered, err = p.Store.Index.CountEntries(ctx, views.Tampering(dashboard.Period)); err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Dashboard(page))
}

// Oversight shows how reviewers vote, and what ran without permission.
func (p *Pages) Oversight(c echo.Context) error {
	window, err := windowOf(c)
	if err != nil {
		return err
	}
	oversight, err := p.Store.Dashboard.Oversight(c.Request().Context(), window, views.ZoneOf(c.Request()))
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Oversight(views.OversightPage{Oversight: oversight}))
}

func windowOf(c echo.Context) (tally.Window, error) {
	name := cmp.Or(c.QueryParam("window"), tally.DefaultWindow.Name)
	var names []string
	for _, window := range tally.Windows {
		if window.Name == name {
			return window, nil
		}
		names = append(names, window.Name)
	}
	return tally.Window{}, fault.Invalid("invalid_filter", "window: %.64q is not one of %v.", name, names)
}
