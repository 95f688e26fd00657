package handlers

import (
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/views"
)

// Home leads each person to the page where their work is.
func (p *Pages) Home(c echo.Context) error {
	switch who := person(c); {
	case who.Has(identity.Reviewer):
	case who.Has(identity.Compliance):
		return c.Redirect(http.StatusSeeOther, "/compliance")
	case who.Has(identity.Admin):
		return c.Redirect(http.StatusSeeOther, "/admin")
	}
	return c.Redirect(http.StatusSeeOther, "/requests")
}

// SignedOut is a page of its own, since any other would sign the person in again at once.
func (p *Pages) SignedOut(c echo.Context) error {
	if person(c).ID != "" {
		return c.Redirect(http.StatusSeeOther, "/")
	}
	return render(c, http.StatusOK, views.SignIn("You are signed out", "Your session with your identity provider goes on until you end it there.", "/"))
}

// Error shows a refusal as a page.
func (p *Pages) Error(c echo.Context, refusal *fault.Error) error {
	if refusal.Status != http.StatusUnauthorized {
		return render(c, refusal.Status, views.ErrorPage(refusal))
	}
	next := p.formPage(c)
	if r := c.Request(); r.Method == http.MethodGet && !strings.HasPrefix(r.URL.Path, "/auth/") {
		next = r.URL.RequestURI()
	}
	return render(c, refusal.Status, views.SignIn("You are not signed in", refusal.Message, next))
}

// ErrNoRole refuses someone who has signed in and holds no role.
var ErrNoRole = fault.Forbidden("no_role", "You have not been granted a role yet.")

// NoRole shows someone without a role what we were told about them, and how to let them in.
func (p *Pages) NoRole(c echo.Context, sessionToken, groupsClaim string) error {
	claims, err := p.Store.Access.SessionClaims(c.Request().Context(), sessionToken)
	if err != nil {
		return p.Error(c, ErrNoRole)
	}
	return render(c, http.StatusForbidden, views.NoRole(person(c), claims, groupsClaim))
}
