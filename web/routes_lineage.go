package web

import (
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/lineage"
)

func (s *Server) lineageRoutes() []Route {
	readers := Scopes(identity.ScopeRead).OrRoles(identity.Compliance)
	return []Route{
		{Method: POST, Path: "/v1/lineage", Access: Scopes(identity.ScopeIngest), Handler: s.api.AddLineage, MaxBody: audit.MaxBatchBytes},
		{Method: GET, Path: "/v1/trace/forward", Access: readers, Handler: s.api.Trace(lineage.AskForward)},
		{Method: GET, Path: "/v1/trace/backward", Access: readers, Handler: s.api.Trace(lineage.AskBackward)},
		{Method: GET, Path: "/v1/trace/classification", Access: readers, Handler: s.api.Trace(lineage.AskClassification)},
		{Method: GET, Path: "/compliance/trace", Access: Roles(identity.Compliance), Handler: s.pages.Trace},
	}
}
