package web

import "github.com/countersign-desk/countersign/internal/identity"

func (s *Server) accessRoutes() []Route {
	admin := Roles(identity.Admin)
	return []Route{
		{Method: GET, Path: "/admin", Access: admin, Handler: s.pages.Setup},
		{Method: POST, Path: "/admin/public-keys-saved", Access: admin, Handler: s.pages.MarkPublicKeysSaved},
		{Method: GET, Path: "/admin/connect", Access: admin, Handler: s.pages.Connect},

		{Method: GET, Path: "/admin/people", Access: admin, Handler: s.pages.People},
		{Method: POST, Path: "/admin/people/grants", Access: admin, Handler: s.pages.GrantRole},
		{Method: POST, Path: "/admin/people/grants/remove", Access: admin, Handler: s.pages.RemoveGrant},
		{Method: POST, Path: "/admin/people/:id/sign-out", Access: admin, Handler: s.pages.RevokeSessions},

		{Method: POST, Path: "/admin/people/:id/deactivate", Access: admin, Handler: s.pages.Deactivate},
		{Method: POST, Path: "/admin/people/:id/reactivate", Access: admin, Handler: s.pages.Reactivate},
		{Method: GET, Path: "/admin/agents", Access: admin, Handler: s.pages.Agents},
		{Method: POST, Path: "/admin/agents", Access: admin, Handler: s.pages.AddAgent},
		{Method: POST, Path: "/admin/stop", Access: admin, Handler: s.pages.SwitchAllAgents},
		{Method: GET, Path: "/admin/agents/:name", Access: admin, Handler: s.pages.Agent},
		{Method: POST, Path: "/admin/agents/:name/stop", Access: admin, Handler: s.pages.SwitchAgent},
		{Method: POST, Path: "/admin/agents/:name/owner", Access: admin, Handler: s.pages.ChangeOwner},
		{Method: POST, Path: "/admin/agents/:name/groups", Access: admin, Handler: s.pages.OpenAgent},
		{Method: POST, Path: "/admin/agents/:name/groups/remove", Access: admin, Handler: s.pages.CloseAgent},
		{Method: POST, Path: "/admin/agents/:name/shared-keys", Access: admin, Handler: s.pages.SwitchSharedKeys},
		{Method: POST, Path: "/admin/agents/:name/keys", Access: admin, Handler: s.pages.CreateKey},
		{Method: POST, Path: "/admin/agents/:name/keys/:key/revoke", Access: admin, Handler: s.pages.RevokeKey},
	}
}
