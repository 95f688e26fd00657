package handlers

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/policies"
	"github.com/countersign-desk/countersign/store/readings"
	"github.com/countersign-desk/countersign/views"
)

const policyHistoryPage = 50

// Policy is the editor, holding the policy in force or a starter.
func (p *Pages) Policy(c echo.Context) error {
	current, err := p.Store.Policies.CurrentPolicy(c.Request().Context())
	if err != nil {
		return err
	}
	source := current.Source
	if kind := c.QueryParam("starter"); kind != "" {
		starter, err := policy.Starter(kind)
		if err != nil {
			return fault.NotFound("starter policy")
		}
		source = string(starter)
	}
	values := url.Values{"source": {source}, "based_on": {fmt.Sprint(current.Version)}, "days": {"30"}}
	return p.renderEditor(c, http.StatusOK, views.PolicyEditor{Form: views.Form{Values: values}})
}

// SubmitPolicy checks, simulates or publishes a draft.
func (p *Pages) SubmitPolicy(c echo.Context) error {
	ctx := c.Request().Context()
	posted, err := c.FormParams()
	if err != nil {
		return err
	}
	basedOn, basedOnErr := formNumber(posted, "based_on")
	days, daysErr := formNumber(posted, "days")
	if err := cmp.Or(basedOnErr, daysErr); err != nil {
		return err
	}
	draft, editor := policies.PolicyDraft{Source: posted.Get("source"), BasedOn: basedOn}, views.PolicyEditor{Checked: true}
	var id string
	switch posted.Get("action") {
	case "publish":
		if id, err = p.Store.Policies.PublishPolicy(ctx, person(c), draft); err == nil {
			return proposed(c, id, "/admin/policy", fmt.Sprintf("Version %d is now in force.", basedOn+1))
		}
	case "simulate":
		if id, err = p.Store.Policies.StartSimulation(ctx, draft, days); err == nil {
			err = p.Store.Readings.NoteTrial(ctx, readings.ByPerson(person(c)), draft.Source)
		}
		if err == nil {
			return redirect(c, "/admin/policy/simulations/"+id, "")
		}
	default:
		if _, err = policy.CheckFile([]byte(draft.Source), time.Now()); err == nil {
			editor.Form.Values = posted
			return p.renderEditor(c, http.StatusOK, editor)
		}
	}
	var refused bool
	if editor.Form, refused = refusedForm(c, err); !refused {
		return err
	}
	editor.Problems, _ = errors.AsType[policy.Problems](err)
	editor.Rebase = errors.Is(err, policies.ErrPolicyMoved)
	return p.renderEditor(c, editor.Form.Err.Status, editor)
}

func (p *Pages) renderEditor(c echo.Context, status int, editor views.PolicyEditor) (err error) {
	ctx := c.Request().Context()
	if editor.Current, err = p.Store.Policies.CurrentPolicy(ctx); err != nil {
		return err
	}
	if editor.FourEyes, err = p.Store.Approvals.FourEyes(ctx); err != nil {
		return err
	}
	if editor.Advice, err = p.advise(ctx, editor.Form.Values.Get("source")); err != nil {
		return err
	}
	return render(c, status, views.Policy(editor))
}

// PolicyHistory lists the versions, newest first.
func (p *Pages) PolicyHistory(c echo.Context) error {
	newest, err := formNumber(c.QueryParams(), "from")
	if err != nil {
		return err
	}
	versions, err := p.Store.Policies.PolicyHistory(c.Request().Context(), cmp.Or(newest, math.MaxInt32), policyHistoryPage+1)
	if err != nil {
		return err
	}
	var next int32
	if len(versions) > policyHistoryPage {
		versions, next = versions[:policyHistoryPage], versions[policyHistoryPage].Version
	}
	return render(c, http.StatusOK, views.PolicyHistory(versions, newest == 0, next))
}

// PolicyVersion shows one version, what it changed, and what going back to it would change.
func (p *Pages) PolicyVersion(c echo.Context) error {
	ctx := c.Request().Context()
	version, err := p.namedVersion(c)
	if err != nil {
		return err
	}
	before, beforeErr := p.Store.Policies.PolicyVersion(ctx, version.Version-1)
	if refusal := fault.From(beforeErr); refusal != nil && refusal.Status == http.StatusNotFound { // purged
		beforeErr = nil
	}
	current, currentErr := p.Store.Policies.CurrentPolicy(ctx)
	if err := cmp.Or(beforeErr, currentErr); err != nil {
		return err
	}
	return render(c, http.StatusOK, views.PolicyVersion(version, before, current))
}

// RestorePolicy publishes an earlier version again, as a new one.
func (p *Pages) RestorePolicy(c echo.Context) error {
	version, err := p.namedVersion(c)
	if err != nil {
		return err
	}
	basedOn, err := formNumber(url.Values{"based_on": {c.FormValue("based_on")}}, "based_on")
	if err != nil {
		return err
	}
	id, err := p.Store.Policies.PublishPolicy(c.Request().Context(), person(c), policies.PolicyDraft{Source: version.Source, BasedOn: basedOn, Restores: version.Version})
	if errors.Is(err, policies.ErrPolicyMoved) {
		return redirectWith(c, views.PolicyVersionPath(version.Version), views.Flash{Tone: views.Warn, Text: err.Error()})
	}
	if err != nil {
		return err
	}
	return proposed(c, id, "/admin/policy/history", fmt.Sprintf("Version %d is now in force, with the text of version %d.", basedOn+1, version.Version))
}

func (p *Pages) namedVersion(c echo.Context) (policies.PolicyVersion, error) {
	number, err := strconv.ParseInt(c.Param("version"), 10, 32)
	if err != nil || number < 1 {
		return policies.PolicyVersion{}, fault.NotFound("policy version")
	}
	return p.Store.Policies.PolicyVersion(c.Request().Context(), int32(number))
}

// Simulation shows a simulation's progress, and then what the draft would change.
func (p *Pages) Simulation(c echo.Context) error {
	ctx := c.Request().Context()
	simulation, err := p.Store.Policies.Simulation(ctx, c.Param("id"))
	if err != nil {
		return err
	}
	current, err := p.Store.Policies.CurrentPolicy(ctx)
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Simulation(simulation, current))
}

// formNumber reads a version or a number of days. An absent one is 0.
func formNumber(values url.Values, name string) (int32, error) {
	const most = 1_000_000
	n, err := search.Number(values, name, 0, 0, most)
	return int32(n), err //nolint:gosec // at most a million
}
