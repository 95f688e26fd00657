package web

import (
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"
)

// The methods that routes use. A GET route also answers HEAD.
const (
	GET  = http.MethodGet
	POST = http.MethodPost
)

// Route is one line of the route table.
type Route struct {
	Method  string
	Path    string
	Access  Access
	Handler echo.HandlerFunc
	MaxBody int64 // 0 is 8 MiB under /v1 and 1 MiB elsewhere
	Waits   bool  // it holds the connection open, so shutdown cancels it rather than wait
	// Rechecked says that the ledger's writer checks the key again, so a cached key may be let through to it.
	Rechecked bool
	plain     bool // public, cheap and the same for everyone: no rate limit and no session
}

// Routes is the whole table. Nothing is served that is not in it.
func (s *Server) Routes() []Route {
	return slices.Concat(
		s.plainRoutes(),
		s.signInRoutes(),
		s.loginRoutes(),
		s.accessRoutes(),
		s.deskRoutes(),
		s.passkeyRoutes(),
		s.gateRoutes(),
		s.ledgerRoutes(),
		s.recordRoutes(),
		s.evidenceRoutes(),
		s.lineageRoutes(),
		s.policyRoutes(),
		s.streamRoutes(),
		s.retentionRoutes(),
	)
}
