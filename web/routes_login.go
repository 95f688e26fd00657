package web

import (
	"github.com/countersign-desk/countersign/internal/identity"
)

func (s *Server) loginRoutes() []Route {
	agents := Scopes(identity.ScopeGate)
	return []Route{
		{Method: POST, Path: "/v1/login/device", Access: Public, Handler: s.api.StartLogin, MaxBody: maxLoginBytes},
		{Method: POST, Path: "/v1/login/token", Access: Public, Handler: s.api.RedeemLogin, MaxBody: maxLoginBytes},
		{Method: GET, Path: "/v1/whoami", Access: agents, Handler: s.api.WhoAmI},
		{Method: POST, Path: "/v1/logout", Access: agents, Handler: s.api.Logout},
		// A developer needs no role.
		{Method: GET, Path: "/login/:id", Access: SignedIn, Handler: s.pages.Login},
		{Method: POST, Path: "/login/:id", Access: SignedIn, Handler: s.pages.AnswerLogin},
		{Method: GET, Path: "/credentials", Access: SignedIn, Handler: s.pages.Credentials},
		{Method: POST, Path: "/credentials/:key/revoke", Access: SignedIn, Handler: s.pages.RevokeCredential},
	}
}

// maxLoginBytes is small, since anyone may send it.
const maxLoginBytes = 4 << 10
