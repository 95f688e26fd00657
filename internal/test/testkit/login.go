package testkit

import (
	"net/http"
	"net/url"

	"github.com/countersign-desk/countersign/internal/demo/idp"
)

// Terminal is a device login under way.
type Terminal struct {
	Page, Code string // what the person opens and types

	caller     *Caller
	deviceCode string
}

// StartLogin begins a device login, as `countersign login` does. An empty agent is the person's to choose.
func (c *Caller) StartLogin(agent string) Terminal {
	c.t.Helper()
	started := c.Submit("/v1/login/device", "agent", agent, "machine", "laptop").Want(http.StatusOK)
	page, err := url.Parse(started.Text("verification_uri"))
	Check(c.t, err)
	return Terminal{Page: page.Path, Code: started.Text("user_code"), caller: c, deviceCode: started.Text("device_code")}
}

// Poll asks for the credential.
func (t Terminal) Poll() Response {
	t.caller.t.Helper()
	return t.caller.Submit("/v1/login/token", "grant_type", "urn:ietf:params:oauth:grant-type:device_code", "device_code", t.deviceCode)
}

// Login takes a person who has signed in through the device flow, and returns the agent that has their credential.
func (c *Caller) Login(agent string) *Caller {
	c.t.Helper()
	machine := NewCaller(c.t, c.url)
	machine.HTTP.Transport = c.HTTP.Transport
	terminal := machine.StartLogin(agent)
	c.Submit(terminal.Page, "code", terminal.Code).Want(http.StatusSeeOther)
	machine.Key = terminal.Poll().Want(http.StatusOK).Text("access_token")
	return machine
}

// OpenAgent has the account "admin" add an agent, whose owner is "maker", and open it to a group.
func (s *Server) OpenAgent(name, group string) {
	s.t.Helper()
	admin := s.SignIn("admin")
	admin.Submit("/admin/agents", "name", name, "owner", "maker@example.com").Want(http.StatusSeeOther)
	admin.Submit("/admin/agents/"+url.PathEscape(name)+"/groups", "group", group).Follow().WantWords("can now log in")
}

// Member adds an account that is in groups, and signs it in. Unlike Person, it grants them nothing.
func (s *Server) Member(subject string, groups ...string) *Caller {
	s.t.Helper()
	s.Provider.Put(idp.Account{Subject: subject, Name: "Account " + subject, Groups: groups})
	return s.SignIn(subject)
}
