package web

import (
	"context"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/static"
)

func (s *Server) plainRoutes() []Route {
	return []Route{
		{Method: GET, Path: "/static/:name", Access: Public, Handler: echo.WrapHandler(static.Handler()), plain: true},
		{Method: GET, Path: "/healthz", Access: Public, Handler: s.alive, plain: true},
		{Method: GET, Path: "/readyz", Access: Public, Handler: s.ready, plain: true},
		{Method: GET, Path: "/v1/openapi.json", Access: Public, Handler: s.api.OpenAPI, plain: true},
	}
}

func (s *Server) alive(c echo.Context) error { return c.String(http.StatusOK, "ok\n") }

// ready says whether this server can record a decision now.
func (s *Server) ready(c echo.Context) error {
	ctx, cancel := context.WithTimeout(c.Request().Context(), 3*time.Second)
	defer cancel()
	if err := s.store.Writer.Ready(ctx); err != nil {
		return c.String(http.StatusServiceUnavailable, s.refusalFor(err, c.Request()).Message+"\n")
	}
	return s.alive(c)
}
