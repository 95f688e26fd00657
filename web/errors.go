package web

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/handlers"
	"github.com/countersign-desk/countersign/handlers/api"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/store/database"
)

// answerError is the one place where errors become answers, and where unexpected ones are logged.
func (s *Server) answerError(err error, c echo.Context) {
	r := c.Request()
	refusal := s.refusalFor(err, r)
	if refusal.Status >= http.StatusInternalServerError && r.Context().Err() == nil {
		slog.Error("request failed", "method", r.Method, "route", c.Path(), "error", err)
	}
	if c.Response().Committed {
		// Break the connection, or half a download would pass for a whole one.
		panic(http.ErrAbortHandler)
	}
	defer drainBody(c)()
	header := c.Response().Header()
	header.Del("Content-Disposition")
	if refusal.Status == http.StatusTooManyRequests || refusal.Status == http.StatusServiceUnavailable {
		header.Set("Retry-After", "1")
	}
	switch {
	case isAPI(r.URL.Path):
		if refusal.Status == http.StatusUnauthorized {
			header.Set("WWW-Authenticate", "Bearer")
		}
		err = api.WriteProblem(c, refusal)
	case errors.Is(refusal, errSignInRequired) && canRedirectToSignIn(r):
		err = c.Redirect(http.StatusSeeOther, loginPath+"?next="+url.QueryEscape(r.URL.RequestURI()))
	default:
		err = s.errorPage(c, refusal)
	}
	if err != nil && r.Context().Err() == nil {
		slog.Warn("cannot send a refusal", "route", c.Path(), "error", err)
	}
}

// canRedirectToSignIn is false for our own forms and scripts, which the
// Content-Security-Policy would stop on the way to the provider. They get a page with a link.
func canRedirectToSignIn(r *http.Request) bool {
	if r.Method != GET && r.Method != http.MethodHead {
		return false
	}
	return r.Header.Get("Sec-Fetch-Site") != "same-origin" || r.Header.Get("Sec-Fetch-Mode") == "navigate" && r.URL.RawQuery == ""
}

func (s *Server) errorPage(c echo.Context, refusal *fault.Error) error {
	if c.Get(recognised) == nil {
		_, _, _ = s.recognise(c, false) // only for the navigation; the page must show even when this fails
	}
	if r := c.Request(); errors.Is(refusal, errSignInRequired) && r.Method == POST {
		r.Body = http.MaxBytesReader(nil, r.Body, maxFormBytes)
		_ = r.ParseForm() // only to show what was typed
	}
	if errors.Is(refusal, handlers.ErrNoRole) {
		return s.pages.NoRole(c, s.cookie(c, sessionCookie), s.config.OIDC.GroupsClaim)
	}
	return s.pages.Error(c, refusal)
}

func (s *Server) refusalFor(err error, r *http.Request) *fault.Error {
	if coded := fault.From(err); coded != nil {
		return coded
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return fault.TooLarge("The body is larger than the limit of %g MiB.", float64(tooLarge.Limit)/(1<<20))
	}
	switch {
	case errors.Is(err, echo.ErrNotFound) && isAPI(r.URL.Path):
		return fault.NotFound("route")
	case errors.Is(err, echo.ErrNotFound):
		return fault.NotFound("page")
	case errors.Is(err, echo.ErrMethodNotAllowed):
		return fault.New(http.StatusMethodNotAllowed, "method_not_allowed", "This address does not take that method.")
	case errors.Is(err, context.Canceled) && s.draining.Err() != nil:
		return errDraining
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded), database.Unreachable(err):
		return fault.Unavailable("unavailable", "The service cannot answer now. Try again in a moment.")
	}
	return fault.New(http.StatusInternalServerError, "internal", "Something went wrong on our side. The server's log has the cause.")
}
