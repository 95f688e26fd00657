package handlers

import (
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/store/access"
	"github.com/countersign-desk/countersign/views"
)

const credentialsPath = "/credentials"

// Login asks for the code that a terminal shows.
func (p *Pages) Login(c echo.Context) error {
	login, err := p.Store.Access.Login(c.Request().Context(), c.Param("id"))
	if err != nil {
		return err
	}
	return p.showLogin(c, http.StatusOK, login, views.Form{})
}

func (p *Pages) showLogin(c echo.Context, status int, login access.Login, form views.Form) error {
	open, err := p.Store.Access.AgentsOpenTo(c.Request().Context(), person(c))
	if err != nil {
		return err
	}
	if login.Agent != "" {
		open = slices.DeleteFunc(open, func(agent string) bool { return agent != login.Agent })
	}
	return render(c, status, views.Login(views.LoginPage{Login: login, Agents: open, BrowserAddress: c.RealIP(), Form: form}))
}

// AnswerLogin confirms or refuses a terminal's login.
func (p *Pages) AnswerLogin(c echo.Context) error {
	ctx := c.Request().Context()
	login, err := p.Store.Access.Login(ctx, c.Param("id"))
	if err != nil {
		return err
	}
	if c.FormValue("action") == "deny" {
		if err := p.Store.Access.DenyLogin(ctx, person(c), login); err != nil {
			return err
		}
		return redirect(c, credentialsPath, "Refused. That terminal gets nothing.")
	}
	err = p.Store.Access.ConfirmLogin(ctx, person(c), login, c.FormValue("agent"), c.FormValue("code"))
	if form, refused := refusedForm(c, err); refused {
		return p.showLogin(c, form.Err.Status, login, form)
	} else if err != nil {
		return err
	}
	return redirect(c, credentialsPath+"?new=yes", "You are logged in. Go back to the terminal.")
}

// Credentials lists the machines on which the person is logged in.
func (p *Pages) Credentials(c echo.Context) error {
	ctx := c.Request().Context()
	credentials, credentialsErr := p.Store.Access.Credentials(ctx, person(c))
	open, openErr := p.Store.Access.AgentsOpenTo(ctx, person(c))
	if err := errors.Join(credentialsErr, openErr); err != nil {
		return err
	}
	// The terminal collects a new credential a moment after the login is confirmed.
	awaited := c.QueryParam("new") == "yes" && (len(credentials) == 0 || time.Since(credentials[0].CreatedAt) > time.Minute)
	return render(c, http.StatusOK, views.Credentials(credentials, open, p.PublicURL, awaited))
}

// RevokeCredential ends one of the person's own.
func (p *Pages) RevokeCredential(c echo.Context) error {
	if err := p.Store.Access.RevokeCredential(c.Request().Context(), person(c), c.Param("key")); err != nil {
		return err
	}
	return redirect(c, credentialsPath, "Revoked. That machine is logged out.")
}
