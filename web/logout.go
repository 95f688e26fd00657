package web

import (
	"fmt"
	"net/http"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/store/access"
)

// backChannelLogout takes the identity provider's word that a session of its own has ended.
func (s *Server) backChannelLogout(c echo.Context) error {
	ctx := c.Request().Context()
	provider, err := s.oidc.discover(ctx)
	if err != nil {
		return err
	}
	verifier := provider.Verifier(&oidc.Config{ClientID: s.config.OIDC.ClientID})
	token, err := verifier.VerifyLogout(oidc.ClientContext(ctx, providerClient), c.Request().PostFormValue("logout_token"))
	if err != nil {
		return c.JSON(http.StatusBadRequest, map[string]string{"error": "invalid_request", "error_description": fmt.Sprintf("%.300s", err)})
	}
	logout := access.Logout{Session: identity.Claims{"sid": token.SessionID}.Text("sid"), TokenID: token.TokenID, ExpiresAt: token.Expiry}
	if token.Subject != "" {
		logout.PersonID = identity.PersonID(token.Issuer, token.Subject)
	}
	if err := s.store.Access.FollowLogout(ctx, logout); err != nil {
		return err
	}
	return c.NoContent(http.StatusOK)
}
