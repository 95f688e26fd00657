package api

import (
	"net/http"

	"github.com/labstack/echo/v4"
)

// PublicKeys answers with every signing key that the ledger has had, as a JWK Set.
func (a *API) PublicKeys(c echo.Context) error {
	keys, err := a.Store.Intake.OwnKeySet(c.Request().Context())
	if err != nil {
		return err
	}
	return writeJSON(c, http.StatusOK, keys)
}

// AddEvents takes a batch of other systems' approval events.
func (a *API) AddEvents(c echo.Context) error {
	result, err := a.Store.Intake.AddEvents(c.Request().Context(), key(c), bodyOf(c))
	if err != nil {
		return err
	}
	return writeJSON(c, http.StatusOK, result)
}
