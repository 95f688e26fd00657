// Package web is the HTTP edge: the route table with each route's rights,
// sign-in, cookies, security headers and the translation of errors.
package web

import (
	"context"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/handlers"
	"github.com/countersign-desk/countersign/handlers/api"
	"github.com/countersign-desk/countersign/store"
	"github.com/countersign-desk/countersign/store/access"
)

// Config is what the edge needs to know.
type Config struct {
	PublicURL      *url.URL
	OIDC           OIDCConfig
	SessionLife    access.SessionLife
	CredentialLife time.Duration
	TrustedProxies []netip.Prefix // whose X-Forwarded-For names the caller
	Demo           bool
}

// Server answers every request.
type Server struct {
	config  Config
	store   *store.Store
	pages   *handlers.Pages
	api     *api.API
	echo    *echo.Echo
	origins *http.CrossOriginProtection
	limits  *rateLimits
	bodies  *admission
	oidc    *relyingParty

	draining context.Context // done once shutdown has begun
	drain    context.CancelFunc
}

// New builds the server from the route table.
func New(s *store.Store, config Config) (*Server, error) {
	publicURL := config.PublicURL.String()
	server := &Server{
		config:  config,
		store:   s,
		pages:   &handlers.Pages{Store: s, PublicURL: publicURL},
		api:     &api.API{Store: s, PublicURL: publicURL, CredentialLife: config.CredentialLife},
		echo:    echo.New(),
		origins: http.NewCrossOriginProtection(),
		limits:  newRateLimits(),
		bodies:  newAdmission(),
		oidc:    &relyingParty{config: config.OIDC, callbackURL: publicURL + callbackPath},
	}
	server.draining, server.drain = context.WithCancel(context.Background())
	// Behind a proxy that rewrites Host, older browsers are recognised by their Origin.
	if err := server.origins.AddTrustedOrigin(publicURL); err != nil {
		return nil, err
	}
	server.echo.HTTPErrorHandler = server.answerError
	server.echo.IPExtractor = callerAddress(config.TrustedProxies)
	for _, route := range server.Routes() {
		handler := server.guard(route)
		server.echo.Add(route.Method, route.Path, handler)
		if route.Method == GET {
			server.echo.Add(http.MethodHead, route.Path, handler)
		}
	}
	return server, nil
}

// ServeHTTP sets the headers that every answer carries, refusals included.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.setSecurityHeaders(w.Header(), r)
	s.echo.ServeHTTP(w, r)
}

func (s *Server) secure() bool { return s.config.PublicURL.Scheme == "https" }
