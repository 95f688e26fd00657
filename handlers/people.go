package handlers

import (
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/views"
)

const peoplePath = "/admin/people"

// People shows the grants, and who has signed in.
func (p *Pages) People(c echo.Context) error { return p.showPeople(c, http.StatusOK, views.Form{}) }

func (p *Pages) showPeople(c echo.Context, status int, form views.Form) error {
	const shown = 100
	ctx := c.Request().Context()
	grants, err := p.Store.Access.Grants(ctx)
	if err != nil {
		return err
	}
	members, err := p.Store.Access.FindMembers(ctx, strings.TrimSpace(c.QueryParam("q")), shown+1)
	if err != nil {
		return err
	}
	return render(c, status, views.People(grants, members[:min(shown, len(members))], len(members) > shown, form))
}

// GrantRole grants a role, or asks a second admin to.
func (p *Pages) GrantRole(c echo.Context) error {
	var requestID string
	grant, err := identity.NewGrant(c.FormValue("role"), c.FormValue("kind"), c.FormValue("value"))
	if err == nil {
		requestID, err = p.Store.Access.GrantRole(c.Request().Context(), person(c), grant)
	}
	if form, refused := refusedForm(c, err); refused {
		return p.showPeople(c, form.Err.Status, form)
	} else if err != nil {
		return err
	}
	return proposed(c, requestID, peoplePath, "Granted "+grant.String()+".")
}

// RemoveGrant removes a grant. One of the admin role may need a second admin.
func (p *Pages) RemoveGrant(c echo.Context) error {
	grant := identity.Grant{Role: c.FormValue("role"), Kind: c.FormValue("kind"), Value: c.FormValue("value")}
	requestID, err := p.Store.Access.RemoveGrant(c.Request().Context(), person(c), grant)
	if form, refused := refusedForm(c, err); refused {
		return p.showPeople(c, form.Err.Status, views.Form{Err: form.Err})
	} else if err != nil {
		return err
	}
	return removed(c, requestID, "Removed "+grant.String()+". It no longer counts.")
}

// RevokeSessions signs someone out everywhere.
func (p *Pages) RevokeSessions(c echo.Context) error {
	if err := p.Store.Access.RevokeSessions(c.Request().Context(), person(c), c.Param("id")); err != nil {
		return err
	}
	if c.Param("id") == person(c).ID {
		return redirect(c, "/auth/signed-out", "")
	}
	return redirect(c, peoplePath, "Their sessions and credentials have ended. To keep them out, deactivate them.")
}

// Deactivate ends all that someone may do, or proposes an admin's removal.
func (p *Pages) Deactivate(c echo.Context) error {
	requestID, err := p.Store.Access.Deactivate(c.Request().Context(), person(c), c.Param("id"))
	if form, refused := refusedForm(c, err); refused {
		return p.showPeople(c, form.Err.Status, form)
	} else if err != nil {
		return err
	}
	return removed(c, requestID, "Deactivated. Their roles, sessions, credentials and standing approvals have ended.")
}

// Reactivate lets someone sign in again, or asks a second admin to.
func (p *Pages) Reactivate(c echo.Context) error {
	requestID, err := p.Store.Access.Reactivate(c.Request().Context(), person(c), c.Param("id"))
	if err != nil {
		return err
	}
	return proposed(c, requestID, peoplePath, "Reactivated. They can sign in again.")
}

// removed is proposed for a change that may take the admin role away.
func removed(c echo.Context, requestID, done string) error {
	if requestID == "" {
		return redirect(c, peoplePath, done)
	}
	return awaiting(c, requestID, peoplePath, "It takes effect when they agree, or in 7 days unless a third admin rejects it.")
}
