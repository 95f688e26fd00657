package web

import "github.com/countersign-desk/countersign/internal/identity"

func (s *Server) policyRoutes() []Route {
	admins := Roles(identity.Admin)
	return []Route{
		{Method: POST, Path: "/v1/policy/proposals", Access: Scopes(identity.ScopePropose), Handler: s.api.ProposePolicy},
		{Method: GET, Path: "/admin/policy", Access: admins, Handler: s.pages.Policy},
		{Method: POST, Path: "/admin/policy", Access: admins, Handler: s.pages.SubmitPolicy},
		{Method: GET, Path: "/admin/policy/history", Access: admins, Handler: s.pages.PolicyHistory},
		{Method: GET, Path: "/admin/policy/simulations/:id", Access: admins, Handler: s.pages.Simulation},
		// A trace names the version that classified something, so officers may read it too.
		{Method: GET, Path: "/admin/policy/versions/:version", Access: Roles(identity.Admin, identity.Compliance), Handler: s.pages.PolicyVersion},
		{Method: POST, Path: "/admin/policy/versions/:version/restore", Access: admins, Handler: s.pages.RestorePolicy},
	}
}
