package handlers

import (
	"errors"
	"math"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/views"
)

const alertsPerPage = 50

// Alerts lists the alerts that nobody has acknowledged, or all of them.
func (p *Pages) Alerts(c echo.Context) error {
	ctx := c.Request().Context()
	page := views.AlertsPage{All: c.QueryParam("show") == "all"}
	alerts, listErr := p.Store.Alerts.Alerts(ctx, !page.All, wholeNumberOr(c.QueryParam("from"), math.MaxInt64), alertsPerPage+1)
	open, countErr := p.Store.Alerts.OpenAlerts(ctx)
	rules, rulesErr := p.Store.Alerts.AlertRules(ctx)
	if err := errors.Join(listErr, countErr, rulesErr); err != nil {
		return err
	}
	if len(alerts) > alertsPerPage {
		alerts, page.MoreFrom = alerts[:alertsPerPage], alerts[alertsPerPage].Alert.ID
	}
	page.Alerts, page.Open, page.Rules = alerts, open, rules
	return render(c, http.StatusOK, views.Alerts(page))
}

// Alert shows one alert and the entries behind it.
func (p *Pages) Alert(c echo.Context) error { return p.showAlert(c, http.StatusOK, views.Form{}) }

func (p *Pages) showAlert(c echo.Context, status int, form views.Form) error {
	alert, err := p.Store.Alerts.Alert(c.Request().Context(), wholeNumberOr(c.Param("id"), 0))
	if err != nil {
		return err
	}
	return render(c, status, views.Alert(alert, form))
}

// AcknowledgeAlert records that the person has seen to an alert.
func (p *Pages) AcknowledgeAlert(c echo.Context) error {
	err := p.Store.Alerts.AcknowledgeAlert(c.Request().Context(), person(c), wholeNumberOr(c.Param("id"), 0), strings.TrimSpace(c.FormValue("comment")))
	if form, refused := refusedForm(c, err); refused {
		return p.showAlert(c, form.Err.Status, form)
	} else if err != nil {
		return err
	}
	return redirect(c, "/compliance/alerts", "Acknowledged.")
}
