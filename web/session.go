package web

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/views"
)

const (
	sessionCookie = "countersign_session"
	recognised    = "recognised" // set on the echo.Context once the session has been looked up
)

// recognise puts the person whose session the browser holds, if any, into the request's context.
// Only what the person did themself is activity: a page that polls must not keep a session alive.
func (s *Server) recognise(c echo.Context, activity bool) (person identity.Person, signedIn bool, err error) {
	r := c.Request()
	ctx := views.WithFrame(r.Context(), views.Frame{Demo: s.config.Demo})
	if token := s.cookie(c, sessionCookie); token != "" {
		mode := r.Header.Get("Sec-Fetch-Mode")
		person, signedIn, err = s.store.Access.SessionPerson(ctx, token, activity && (mode == "" || mode == "navigate"))
	}
	// After a change of provider, the old one's subjects and groups must not meet the new grants.
	if signedIn = signedIn && person.Issuer == s.config.OIDC.Issuer; signedIn {
		ctx = identity.WithPerson(ctx, person)
	}
	c.SetRequest(r.WithContext(ctx))
	c.Set(recognised, true)
	return person, signedIn, err
}

// startSession replaces whatever session the browser had.
func (s *Server) startSession(c echo.Context, claims identity.Claims) error {
	ctx := c.Request().Context()
	person, err := claims.Person(s.config.OIDC.GroupsClaim)
	if err != nil {
		return err
	}
	if old := s.cookie(c, sessionCookie); old != "" {
		if err := s.store.Access.SignOut(ctx, old); err != nil {
			return err
		}
	}
	token, err := s.store.Access.SignIn(ctx, person, claims, s.config.SessionLife)
	if err != nil {
		return err
	}
	s.setCookie(c, sessionCookie, token, 0)
	return nil
}

func (s *Server) logout(c echo.Context) error {
	if err := s.store.Access.SignOut(c.Request().Context(), s.cookie(c, sessionCookie)); err != nil {
		return err
	}
	s.clearCookie(c, sessionCookie)
	return c.Redirect(http.StatusSeeOther, "/auth/signed-out")
}
