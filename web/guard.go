package web

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"runtime/debug"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/handlers/api"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/fault"
)

const maxFormBytes = 1 << 20

var (
	errKeyRequired    = fault.New(http.StatusUnauthorized, "unauthenticated", "Send an API key in the header Authorization: Bearer.")
	errSignInRequired = fault.New(http.StatusUnauthorized, "sign_in_required", "You are not signed in, or your session has ended.")
	errPeopleOnly     = fault.Forbidden("person_required", "Only a person who has signed in can do this. No API key can.")
	errCrossSite      = fault.Forbidden("cross_site", "This was sent from another site, so nothing was done.")
)

// guard wraps a route's handler in everything that must hold before it runs.
func (s *Server) guard(route Route) echo.HandlerFunc {
	maxBody := route.MaxBody
	switch {
	case maxBody > 0:
	case isAPI(route.Path):
		maxBody = audit.MaxRecordBytes
	default:
		maxBody = maxFormBytes
	}
	route.Handler = s.withFormRules(route)
	return func(c echo.Context) (err error) {
		defer recoverAs(&err)
		if err := s.admit(c, route); err != nil {
			return err
		}
		caller := api.CallerID(c)
		s.bodies.company.note(caller)
		if err := checkAddress(c); err != nil {
			return err
		}
		if route.Method != GET {
			if err := limitBody(c, maxBody); err != nil {
				return err
			}
		}
		if route.Waits {
			ctx, cancel := context.WithCancel(c.Request().Context())
			defer cancel()
			defer context.AfterFunc(s.draining, cancel)()
			c.SetRequest(c.Request().WithContext(ctx))
		}
		if route.Method == GET || maxBody <= maxFormBytes {
			return route.Handler(c)
		}
		return s.bodies.withBody(c.Request(), caller, maxBody, func(body []byte) error {
			if isAPI(route.Path) {
				api.SetBody(c, body)
			} else {
				c.Request().Body = io.NopCloser(bytes.NewReader(body))
			}
			return route.Handler(c)
		})
	}
}

// admit lets in only those whom the route names. A caller with a key is judged by that key alone.
func (s *Server) admit(c echo.Context, route Route) error {
	r, access := c.Request(), route.Access
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	hasKey := strings.EqualFold(scheme, "Bearer")
	if hasKey && len(access.scopes) > 0 {
		return s.admitKey(c, route, strings.TrimSpace(secret))
	}
	if s.origins.Check(r) != nil {
		return errCrossSite
	}
	if access.public {
		return s.admitPublic(c, route)
	}
	if !access.forPeople() {
		return errKeyRequired
	}
	// A proxy in front may add a bearer token of its own, so the session is tried first.
	person, signedIn, err := s.recognise(c, !route.Waits)
	switch {
	case err != nil:
		return err
	case signedIn:
		return access.checkPerson(person)
	case hasKey:
		return errPeopleOnly
	case len(access.scopes) > 0:
		return errKeyRequired
	}
	return errSignInRequired
}

func (s *Server) admitKey(c echo.Context, route Route, secret string) error {
	authenticate := s.store.Writer.Authenticate
	if route.Rechecked {
		authenticate = s.store.Writer.AuthenticateWriter
	}
	key, err := authenticate(c.Request().Context(), secret)
	if err != nil {
		return err
	}
	api.SetKey(c, key)
	s.store.Access.NoteKeyUse(key.ID)
	return route.Access.checkKey(key)
}

func (s *Server) admitPublic(c echo.Context, route Route) error {
	if route.plain {
		return nil
	}
	if !s.limits.allow(c.RealIP(), time.Now()) {
		return errRateLimited
	}
	if isAPI(route.Path) {
		return nil
	}
	_, _, err := s.recognise(c, true) // for the page's navigation
	return err
}

// recoverAs turns a panic into an error, so that the caller gets a refusal rather than silence.
func recoverAs(err *error) {
	switch value := recover(); value {
	case nil:
	case http.ErrAbortHandler:
		panic(value)
	default:
		*err = fmt.Errorf("panic: %v\n%s", value, debug.Stack())
	}
}
