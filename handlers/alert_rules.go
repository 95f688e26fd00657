package handlers

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/alert"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/store/alerts"
	"github.com/countersign-desk/countersign/store/readings"
	"github.com/countersign-desk/countersign/views"
)

const alertRulesPath = "/admin/alert-rules"

// AlertRules lists the rules.
func (p *Pages) AlertRules(c echo.Context) error {
	rules, err := p.Store.Alerts.AlertRules(c.Request().Context())
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, views.AlertRules(rules))
}

// alertRule returns the rule in the address. For "new" it is a rule with no id.
func (p *Pages) alertRule(c echo.Context) (alerts.AlertRule, error) {
	if c.Param("id") == "new" {
		return alerts.AlertRule{Rule: alert.Rule{Threshold: 1, Window: 5 * time.Minute}}, nil
	}
	if !person(c).Has(identity.Admin) {
		return alerts.AlertRule{}, fault.Forbidden("role_required", "Only an admin can change a rule. You can add another.")
	}
	return p.Store.Alerts.AlertRule(c.Request().Context(), wholeNumberOr(c.Param("id"), 0))
}

// AlertRule shows the form for a rule.
func (p *Pages) AlertRule(c echo.Context) error {
	r, err := p.alertRule(c)
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, views.AlertRule(views.AlertRulePage{Saved: r, Form: views.Form{Values: url.Values{
		"name": {r.Name}, "condition": {r.Condition}, "threshold": {strconv.Itoa(r.Threshold)},
		"window": {policy.Duration(r.Window).String()}, "group_by": r.GroupBy,
	}}}))
}

// SubmitAlertRule tries a rule against history, and saves it only as it was last tried.
func (p *Pages) SubmitAlertRule(c echo.Context) error {
	ctx := c.Request().Context()
	saved, err := p.alertRule(c)
	if err != nil {
		return err
	}
	r := postedAlertRule(c)
	page := views.AlertRulePage{Saved: saved, Tried: canon.Digest(fmt.Appendf(nil, "%q %d %v %q", r.Condition, r.Threshold, r.Window, r.GroupBy))}
	save := c.FormValue("action") == "save" && c.FormValue("tried") == page.Tried
	var requestID string
	switch {
	case !save:
		page.Trial, err = p.Store.Alerts.TryAlertRule(ctx, r, effortOf(c.FormValue("action")))
		if err == nil && page.Trial.ReadsRecords {
			err = p.Store.Readings.NoteTrial(ctx, readings.ByPerson(person(c)), r.Condition)
		}
	case saved.ID == 0:
		err = p.Store.Alerts.AddAlertRule(ctx, person(c), r)
	default:
		requestID, err = p.Store.Alerts.ChangeAlertRule(ctx, person(c), saved, alerts.AlertRule{Rule: r, Enabled: saved.Enabled})
	}
	var refused bool
	switch page.Form, refused = refusedForm(c, err); {
	case refused:
		return render(c, page.Form.Err.Status, views.AlertRule(views.AlertRulePage{Saved: saved, Form: page.Form}))
	case err != nil:
		return err
	case save:
		return proposed(c, requestID, alertRulesPath, "The rule is saved, and applies from now on.")
	}
	return render(c, http.StatusOK, views.AlertRule(page))
}

// postedAlertRule leaves a number that cannot be read at 0, which the rule's own check refuses by name.
func postedAlertRule(c echo.Context) alert.Rule {
	return alert.Rule{
		Name: strings.TrimSpace(c.FormValue("name")), Condition: strings.TrimSpace(c.FormValue("condition")),
		Threshold: int(wholeNumberOr(c.FormValue("threshold"), 0)), Window: alert.ParseWindow(c.FormValue("window")),
		GroupBy: c.Request().PostForm["group_by"],
	}
}

// SwitchAlertRule turns a rule on or off.
func (p *Pages) SwitchAlertRule(c echo.Context) error {
	was, err := p.Store.Alerts.AlertRule(c.Request().Context(), wholeNumberOr(c.Param("id"), 0))
	if err != nil {
		return err
	}
	r := was
	r.Enabled = c.FormValue("on") == "yes"
	requestID, err := p.Store.Alerts.ChangeAlertRule(c.Request().Context(), person(c), was, r)
	if err != nil {
		return err
	}
	return proposed(c, requestID, alertRulesPath, "The rule has been switched.")
}

// RemoveAlertRule removes a rule, or asks a second admin to agree.
func (p *Pages) RemoveAlertRule(c echo.Context) error {
	r, err := p.Store.Alerts.AlertRule(c.Request().Context(), wholeNumberOr(c.Param("id"), 0))
	if err != nil {
		return err
	}
	requestID, err := p.Store.Alerts.RemoveAlertRule(c.Request().Context(), person(c), r)
	if err != nil {
		return err
	}
	return proposed(c, requestID, alertRulesPath, "The rule has been removed. Its alerts stay.")
}
