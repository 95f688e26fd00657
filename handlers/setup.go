package handlers

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/views"
)

// Setup shows the new admin's checklist.
func (p *Pages) Setup(c echo.Context) error {
	setup, err := p.Store.Desk.Setup(c.Request().Context())
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Setup(setup))
}

// MarkPublicKeysSaved ticks the one step that only the admin can know of.
func (p *Pages) MarkPublicKeysSaved(c echo.Context) error {
	if err := p.Store.Access.MarkPublicKeysSaved(c.Request().Context(), person(c)); err != nil {
		return err
	}
	return redirect(c, "/admin", "")
}
