package handlers

import (
	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/views"
)

// Assign asks one eligible person to decide.
func (p *Pages) Assign(c echo.Context) error {
	form := c.Request().PostForm
	r, err := p.Store.Approvals.Assign(c.Request().Context(), person(c), c.Param("id"), form.Get("assignee"), commentIn(form))
	if err != nil {
		return p.refuse(c, views.AssignForm, err)
	}
	return redirect(c, views.RequestURL(r.ID), "Assigned to "+r.AssignedTo.Name+".")
}

// Withdraw lets a maker cancel what is still pending.
func (p *Pages) Withdraw(c echo.Context) error {
	r, err := p.Store.Approvals.Withdraw(c.Request().Context(), person(c), c.Param("id"), commentIn(c.Request().PostForm))
	if err != nil {
		return p.refuse(c, views.CancelForm, err)
	}
	return redirect(c, views.ReceiptURL(r.ID), "The request is cancelled.")
}

// Revoke takes back an approval that the agent has not claimed.
func (p *Pages) Revoke(c echo.Context) error {
	r, err := p.Store.Approvals.Revoke(c.Request().Context(), person(c), c.Param("id"), commentIn(c.Request().PostForm))
	if err != nil {
		return p.refuse(c, views.RevokeForm, err)
	}
	return redirect(c, views.ReceiptURL(r.ID), "The approval is revoked. The agent can no longer use it.")
}

// Appeal opens a second request about a rejected action.
func (p *Pages) Appeal(c echo.Context) error {
	appeal, err := p.Store.Approvals.Appeal(c.Request().Context(), person(c), c.Param("id"), commentIn(c.Request().PostForm))
	if err != nil {
		return p.refuse(c, views.AppealForm, err)
	}
	return redirect(c, views.RequestURL(appeal.ID), "Your appeal is open.")
}
