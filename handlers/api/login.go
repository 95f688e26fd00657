package api

import (
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/store/access"
)

const (
	deviceGrant = "urn:ietf:params:oauth:grant-type:device_code"
	pollSeconds = 2
)

// StartLogin answers POST /v1/login/device, the device authorization endpoint of RFC 8628.
func (a *API) StartLogin(c echo.Context) error {
	if err := c.Request().ParseForm(); err != nil {
		return writeOAuthError(c, fault.Invalid("invalid_request", "The form cannot be read: %v.", err))
	}
	started, err := a.Store.Access.StartLogin(c.Request().Context(), access.Login{
		Agent: strings.TrimSpace(c.Request().PostFormValue("agent")), Machine: strings.TrimSpace(c.Request().PostFormValue("machine")), Address: c.RealIP(),
	})
	if refusal := fault.From(err); refusal != nil && refusal.Status == http.StatusBadRequest {
		return writeOAuthError(c, fault.Invalid("invalid_request", "%s", refusal.Message))
	} else if err != nil {
		return err
	}
	// There is no address that includes the code: whoever follows a link must also have the terminal before them.
	return writeJSON(c, http.StatusOK, map[string]any{
		"device_code": started.DeviceCode, "user_code": started.UserCode, "verification_uri": a.PublicURL + "/login/" + started.ID,
		"expires_in": access.LoginWindow.Seconds(), "interval": pollSeconds,
	})
}

// RedeemLogin answers POST /v1/login/token, the token endpoint.
func (a *API) RedeemLogin(c echo.Context) error {
	if c.Request().PostFormValue("grant_type") != deviceGrant {
		return writeOAuthError(c, fault.Invalid("unsupported_grant_type", "grant_type must be %s.", deviceGrant))
	}
	issued, err := a.Store.Access.RedeemLogin(c.Request().Context(), c.Request().PostFormValue("device_code"), a.CredentialLife)
	if refusal := fault.From(err); refusal != nil && refusal.Status == http.StatusBadRequest {
		return writeOAuthError(c, refusal)
	} else if err != nil {
		return err
	}
	return writeJSON(c, http.StatusOK, map[string]any{
		"access_token": issued.Secret, "token_type": "Bearer", "expires_in": int64(a.CredentialLife.Seconds()),
		"agent": issued.Agent, "person": issued.Person,
	})
}

// writeOAuthError answers as OAuth's clients expect, who know no problem documents.
func writeOAuthError(c echo.Context, refusal *fault.Error) error {
	return writeJSON(c, refusal.Status, map[string]string{"error": refusal.Code, "error_description": refusal.Message})
}

// WhoAmI answers GET /v1/whoami.
func (a *API) WhoAmI(c echo.Context) error {
	k := key(c)
	caller := client.Caller{Agent: k.Agent, KeyID: k.ID, ExpiresAt: k.ExpiresAt.UTC()}
	if k.Personal() {
		caller.Person = &client.Person{ID: k.Holder.ID, Name: k.Holder.Label(), RequestedBy: k.Requester(""), Groups: k.Groups()}
	}
	return writeJSON(c, http.StatusOK, caller)
}

// Logout answers POST /v1/logout, which ends the credential that it is sent with.
func (a *API) Logout(c echo.Context) error {
	k := key(c)
	if !k.Personal() {
		return fault.Conflict("not_a_login", "This is a shared key, which only an admin can revoke.")
	}
	if err := a.Store.Access.RevokeKey(c.Request().Context(), k.Holder.Actor(), k.ID); err != nil {
		return err
	}
	return writeJSON(c, http.StatusOK, struct{}{})
}
