package web

import (
	"crypto/rand"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/labstack/echo/v4"
	"golang.org/x/oauth2"

	"github.com/countersign-desk/countersign/handlers"
)

const (
	loginPath    = "/auth/login"
	callbackPath = "/auth/callback"

	attemptLife = 15 * time.Minute
	maxAttempts = 8 // tabs that may be signing in at once
)

func (s *Server) signInRoutes() []Route {
	return []Route{
		{Method: GET, Path: "/", Access: AnyRole, Handler: s.pages.Home},
		{Method: GET, Path: loginPath, Access: Public, Handler: s.login},
		{Method: GET, Path: callbackPath, Access: Public, Handler: s.callback},
		{Method: POST, Path: "/auth/logout", Access: SignedIn, Handler: s.logout},
		{Method: POST, Path: "/auth/backchannel-logout", Access: Public, Handler: s.backChannelLogout},
		{Method: GET, Path: "/auth/signed-out", Access: Public, Handler: s.pages.SignedOut},
	}
}

// attempt is a sign-in under way. It lives in a cookie named after its state,
// which ties it to the browser that began it and costs the server nothing.
type attempt struct{ state, nonce, verifier, next string }

const attemptCookie = "countersign_login_"

func (s *Server) login(c echo.Context) error {
	if s.onOtherLoopbackName(c.Request()) && !c.QueryParams().Has("moved") {
		c.QueryParams().Set("moved", "1")
		return c.Redirect(http.StatusFound, s.config.PublicURL.String()+loginPath+"?"+c.QueryParams().Encode())
	}
	a := attempt{rand.Text(), rand.Text(), oauth2.GenerateVerifier(), handlers.LocalPath(c.QueryParam("next"))}
	target, err := s.oidc.authorizeURL(c.Request().Context(), a, c.QueryParam("fresh") == "1", c.QueryParam("login_hint"))
	if err != nil {
		return err
	}
	// Abandoned attempts must not pile up until the request's headers are too large.
	open := s.cookiesLike(c, attemptCookie)
	for _, name := range open[:max(0, len(open)+1-maxAttempts)] {
		s.clearCookie(c, name)
	}
	kept := url.Values{"nonce": {a.nonce}, "verifier": {a.verifier}, "next": {a.next}}
	s.setCookie(c, attemptCookie+a.state, kept.Encode(), attemptLife)
	return c.Redirect(http.StatusFound, target)
}

// onOtherLoopbackName catches "localhost" typed for 127.0.0.1, where the callback would not get our cookie.
func (s *Server) onOtherLoopbackName(r *http.Request) bool {
	typed, public := (&url.URL{Host: r.Host}).Hostname(), s.config.PublicURL.Hostname()
	return typed != public && IsLoopback(typed) && IsLoopback(public)
}

// IsLoopback reports whether host names this machine only.
func IsLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

func (s *Server) callback(c echo.Context) error {
	ctx, state := c.Request().Context(), c.QueryParam("state")
	kept, _ := url.ParseQuery(s.cookie(c, attemptCookie+state))
	a := attempt{state, kept.Get("nonce"), kept.Get("verifier"), handlers.LocalPath(kept.Get("next"))}
	if a.nonce == "" {
		return errSignInRefused.Saying("This sign-in was not started in this browser, or took too long (its state is unknown).")
	}
	s.clearCookie(c, attemptCookie+state)
	if issuer := c.QueryParam("iss"); issuer != "" && issuer != s.config.OIDC.Issuer {
		return errSignInRefused.Saying("The answer came from another issuer than the one configured.")
	}
	if code := c.QueryParam("error"); code != "" {
		return errSignInRefused.Saying("The identity provider refused the sign-in: %.100s %.300s", code, c.QueryParam("error_description"))
	}
	claims, err := s.oidc.redeem(ctx, a, c.QueryParam("code"))
	if err != nil {
		return err
	}
	if err := s.startSession(c, claims); err != nil {
		return err
	}
	return c.Redirect(http.StatusSeeOther, a.next)
}
