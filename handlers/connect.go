package handlers

import (
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/agent"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/store/access"
	"github.com/countersign-desk/countersign/views"
)

// Connect shows how to put an agent behind the gate, and its first call once that has come.
func (p *Pages) Connect(c echo.Context) error {
	ctx := c.Request().Context()
	agents, err := p.Store.Access.Agents(ctx)
	if err != nil {
		return err
	}
	page := views.Connection{URL: p.PublicURL, Agents: agents, Agent: access.Agent{ID: "my-agent"}, Integration: agent.Integrations[0]}
	if name := c.QueryParam("agent"); name != "" {
		if page.Agent, err = p.Store.Access.Agent(ctx, name); err != nil {
			return err
		}
	} else if len(agents) > 0 {
		page.Agent = slices.MaxFunc(agents, func(a, b access.Agent) int { return a.CreatedAt.Compare(b.CreatedAt) })
	}
	if id := c.QueryParam("with"); id != "" {
		i := slices.IndexFunc(agent.Integrations, func(known agent.Integration) bool { return known.ID == id })
		if i < 0 {
			return fault.NotFound("integration")
		}
		page.Integration = agent.Integrations[i]
	}
	if page.Readiness, err = p.Store.Access.Readiness(ctx, page.Agent.ID); err != nil {
		return err
	}
	if page.FirstCall, err = p.Store.Access.FirstCall(ctx, page.Agent.ID); err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Connect(page))
}
