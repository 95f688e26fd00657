package handlers

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/store/access"
	"github.com/countersign-desk/countersign/views"
)

// Agents lists the agents.
func (p *Pages) Agents(c echo.Context) error { return p.showAgents(c, http.StatusOK, views.Form{}) }

func (p *Pages) showAgents(c echo.Context, status int, form views.Form) error {
	ctx := c.Request().Context()
	agents, err := p.Store.Access.Agents(ctx)
	if err != nil {
		return err
	}
	switches, err := p.Store.Access.Switches(ctx)
	if err != nil {
		return err
	}
	return render(c, status, views.Agents(agents, switches.AgentsStopped, form))
}

// AddAgent registers an agent.
func (p *Pages) AddAgent(c echo.Context) error {
	name := strings.TrimSpace(c.FormValue("name"))
	err := p.Store.Access.AddAgent(c.Request().Context(), person(c), name, strings.TrimSpace(c.FormValue("owner")))
	if form, refused := refusedForm(c, err); refused {
		return p.showAgents(c, form.Err.Status, form)
	} else if err != nil {
		return err
	}
	return redirect(c, views.AgentPath(name), "Added the agent. Now give it a key, or open it to a group.")
}

// Agent shows one agent with its keys.
func (p *Pages) Agent(c echo.Context) error {
	return p.showAgent(c, http.StatusOK, views.Form{}, views.NewKey{})
}

func (p *Pages) showAgent(c echo.Context, status int, form views.Form, newKey views.NewKey) (err error) {
	ctx, page := c.Request().Context(), views.AgentPage{NewKey: newKey, URL: p.PublicURL}
	if page.Agent, err = p.Store.Access.Agent(ctx, agentName(c)); err != nil {
		return err
	}
	if page.Keys, err = p.Store.Access.APIKeys(ctx, page.Agent.ID); err != nil {
		return err
	}
	switches, err := p.Store.Access.Switches(ctx)
	if err != nil {
		return err
	}
	if page.Observation, err = p.Store.Policies.Observation(ctx); err != nil {
		return err
	}
	page.AllStopped = switches.AgentsStopped
	page.Form = views.Form{Err: form.Err, Values: url.Values{"owner": {page.Agent.Owner}, "scope": {identity.ScopeGate}}}
	maps.Copy(page.Form.Values, form.Values)
	return render(c, status, views.Agent(page))
}

// agentName undoes the escaping that Echo leaves in a parameter when the path has an escaped slash or the like.
func agentName(c echo.Context) string {
	if name, err := url.PathUnescape(c.Param("name")); err == nil && c.Request().URL.RawPath != "" {
		return name
	}
	return c.Param("name")
}

// ChangeOwner gives an agent another owner, or asks a second admin to.
func (p *Pages) ChangeOwner(c echo.Context) error {
	requestID, err := p.Store.Access.ChangeOwner(c.Request().Context(), person(c), agentName(c), strings.TrimSpace(c.FormValue("owner")))
	if form, refused := refusedForm(c, err); refused {
		return p.showAgent(c, form.Err.Status, form, views.NewKey{})
	} else if err != nil {
		return err
	}
	return proposed(c, requestID, views.AgentPath(agentName(c)), "The agent has its new owner.")
}

// OpenAgent lets a group log in to an agent, or asks a second admin to.
func (p *Pages) OpenAgent(c echo.Context) error {
	requestID, err := p.Store.Access.OpenAgent(c.Request().Context(), person(c), agentName(c), c.FormValue("group"))
	if form, refused := refusedForm(c, err); refused {
		return p.showAgent(c, form.Err.Status, form, views.NewKey{})
	} else if err != nil {
		return err
	}
	return proposed(c, requestID, views.AgentPath(agentName(c)), "The group's members can now log in.")
}

// CloseAgent ends a group's logins.
func (p *Pages) CloseAgent(c echo.Context) error {
	if err := p.Store.Access.CloseAgent(c.Request().Context(), person(c), agentName(c), c.FormValue("group")); err != nil {
		return err
	}
	return redirect(c, views.AgentPath(agentName(c)), "Closed. Whoever is in none of its other groups is logged out.")
}

// SwitchSharedKeys refuses an agent's shared keys, unless the form plainly says to allow them.
func (p *Pages) SwitchSharedKeys(c echo.Context) error {
	requestID, err := p.Store.Access.SetPlainKeys(c.Request().Context(), person(c), agentName(c), c.FormValue("action") == "allow")
	if err != nil {
		return err
	}
	return proposed(c, requestID, views.AgentPath(agentName(c)), "Saved.")
}

// CreateKey shows the new key in its own answer. A redirect would have to keep the secret somewhere.
func (p *Pages) CreateKey(c echo.Context) error {
	var made views.NewKey
	key, err := keyOfForm(c)
	if err == nil {
		made.Secret, made.RequestID, err = p.Store.Access.CreateKey(c.Request().Context(), person(c), key)
	}
	if form, refused := refusedForm(c, err); refused {
		return p.showAgent(c, form.Err.Status, form, views.NewKey{})
	} else if err != nil {
		return err
	}
	return p.showAgent(c, http.StatusOK, views.Form{}, made)
}

func keyOfForm(c echo.Context) (key access.NewKey, err error) {
	key = access.NewKey{Agent: agentName(c), Scopes: c.Request().PostForm["scope"], Label: strings.TrimSpace(c.FormValue("label"))}
	if len(key.Scopes) == 0 {
		return key, fault.Incomplete("invalid_scope", "Choose what the key may do.").At("/scope")
	}
	if key.Life, err = time.ParseDuration(cmp.Or(c.FormValue("expires_in"), "0")); err != nil {
		return key, fault.Incomplete("invalid_expiry", "Choose when the key expires.").At("/expires_in")
	}
	return key, nil
}

// RevokeKey ends a key.
func (p *Pages) RevokeKey(c echo.Context) error {
	if err := p.Store.Access.RevokeKey(c.Request().Context(), person(c).Actor(), c.Param("key")); err != nil {
		return err
	}
	return redirect(c, views.AgentPath(agentName(c)), "Revoked the key. It no longer works.")
}

// SwitchAgent stops or resumes one agent.
func (p *Pages) SwitchAgent(c echo.Context) error {
	return p.switchAgents(c, agentName(c), views.AgentPath(agentName(c)))
}

// SwitchAllAgents stops or resumes every agent.
func (p *Pages) SwitchAllAgents(c echo.Context) error { return p.switchAgents(c, "", "/admin/agents") }

// switchAgents stops unless the form plainly says to resume.
func (p *Pages) switchAgents(c echo.Context, name, back string) error {
	ctx := c.Request().Context()
	if c.FormValue("action") == "resume" {
		requestID, err := p.Store.Access.Resume(ctx, person(c), name)
		if err != nil {
			return err
		}
		return proposed(c, requestID, back, "Resumed.")
	}
	if err := p.Store.Access.SetStopped(ctx, person(c).Actor(), name, true); err != nil {
		return err
	}
	return redirect(c, back, "") // the page itself says so, for as long as it holds
}
