package web

import "github.com/countersign-desk/countersign/internal/identity"

// A form that a passkey signs is first posted to its own address and "/prompt", which changes nothing.
func (s *Server) passkeyRoutes() []Route {
	admin := Roles(identity.Admin)
	return []Route{
		{Method: GET, Path: "/passkeys", Access: AnyRole, Handler: s.pages.Passkeys},
		{Method: GET, Path: "/passkeys/passkeys.json", Access: AnyRole, Handler: s.pages.PasskeyFile},
		{Method: POST, Path: "/passkeys", Access: AnyRole, Handler: s.pages.EnrolPasskey},
		{Method: POST, Path: "/passkeys/prompt", Access: AnyRole, Handler: s.pages.EnrolmentPrompt},
		{Method: POST, Path: "/passkeys/remove", Access: AnyRole, Handler: s.pages.RemovePasskey},
		{Method: POST, Path: "/passkeys/remove/prompt", Access: AnyRole, Handler: s.pages.RemovalPrompt},
		{Method: POST, Path: "/requests/:id/decision/prompt", Access: SignedIn, Handler: s.pages.DecisionPrompt},
		{Method: GET, Path: "/admin/passkeys", Access: admin, Handler: s.pages.AllPasskeys},
		{Method: POST, Path: "/admin/passkeys/approve", Access: admin, Handler: s.pages.ApprovePasskey},
		{Method: POST, Path: "/admin/passkeys/remove", Access: admin, Handler: s.pages.RemoveAnyPasskey},
	}
}
