package web

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/store/forms"
)

// FormRule is how a form differs from the usual one, which adds something or only acts.
type FormRule struct {
	Removes string                                      // the question that is asked before it removes something
	Called  func(*Server, echo.Context) (string, error) // its name, where the address has only an id
	Sets    *thing                                      // what it would overwrite, so that it is refused once that has changed
	// Repeatable says that the handler itself answers a repeat as it did the first time.
	Repeatable bool
}

// thing says which of the ledger's changes are to something that a form sets.
type thing struct {
	changes []string // how their names begin
	id      []string // where their record names it; one that names nothing is to all of them
	idOf    func(*Server, echo.Context) (string, error)
}

var (
	agentOwner  = &thing{[]string{"owner_changed"}, []string{"agent_id"}, param("name")}
	sharedKeys  = &thing{[]string{"shared_keys_"}, []string{"agent_id"}, param("name")}
	stopSwitch  = &thing{[]string{"stop_switch"}, []string{"agent_id"}, param("name")}
	alertRule   = &thing{[]string{"alert_rule_changed"}, []string{"rule_id"}, param("id")}
	schedule    = &thing{[]string{"schedule_added", "schedule_key_"}, []string{"schedule", "name"}, param("name")}
	destination = &thing{[]string{"destination_changed", "destination_moved", "destination_secret_", "destination_replayed"}, []string{"name"}, destinationName}
	periods     = &thing{[]string{"retention_set"}, []string{"none"}, param("")}
)

// FormRules holds them by the route's path. A request's forms and the policy's name the version that they start from themselves.
var FormRules = map[string]FormRule{
	"/requests/:id/decision":        {Repeatable: true},
	"/requests/:id/edit":            {Repeatable: true},
	"/requests/:id/decision/prompt": {Repeatable: true},
	"/passkeys/prompt":              {Repeatable: true},
	"/passkeys/remove/prompt":       {Repeatable: true},
	"/auth/logout":                  {Repeatable: true},

	"/admin/stop":                     {Sets: stopSwitch},
	"/admin/agents/:name/stop":        {Sets: stopSwitch},
	"/admin/agents/:name/owner":       {Sets: agentOwner},
	"/admin/agents/:name/shared-keys": {Sets: sharedKeys},
	"/admin/alert-rules/:id":          {Sets: alertRule},
	"/admin/alert-rules/:id/switch":   {Sets: alertRule},
	"/admin/schedules/:name/key":      {Sets: schedule},
	"/admin/destinations/:id/secret":  {Sets: destination},
	"/admin/destinations/:id/replay":  {Sets: destination},
	"/admin/retention":                {Sets: periods},

	"/admin/people/grants/remove":          {Removes: "Remove this grant? Whoever it covers loses the role."},
	"/admin/people/:id/deactivate":         {Removes: "Deactivate this person? Their sessions, credentials and standing approvals end.", Called: personName},
	"/admin/agents/:name/groups/remove":    {Removes: "Close the agent to this group? Its members are logged out."},
	"/admin/agents/:name/keys/:key/revoke": {Removes: "Revoke this key? It stops working at once, for good."},
	"/credentials/:key/revoke":             {Removes: "Revoke this credential? That machine must log in again."},
	"/admin/passkeys/remove":               {Removes: "Remove this passkey? It can never be added again.", Called: passkeyName},
	"/admin/event-keys/remove":             {Removes: "Remove this key? Events that it signs no longer verify here."},
	"/admin/schedules/:name/remove":        {Removes: "Remove this schedule? Nothing more is archived by it.", Sets: schedule},
	"/admin/destinations/:id/remove":       {Removes: "Remove this destination? Nothing more is sent to it.", Called: destinationName, Sets: destination},
	"/admin/alert-rules/:id/remove":        {Removes: "Remove this rule? It raises no more alerts.", Called: alertRuleName, Sets: alertRule},
}

func param(name string) func(*Server, echo.Context) (string, error) {
	return func(_ *Server, c echo.Context) (string, error) {
		if unescaped, err := url.PathUnescape(c.Param(name)); err == nil && c.Request().URL.RawPath != "" {
			return unescaped, nil
		}
		return c.Param(name), nil
	}
}

func destinationName(s *Server, c echo.Context) (string, error) {
	d, err := s.store.Delivery.Destination(c.Request().Context(), c.Param("id"))
	return d.Name, err
}

func personName(s *Server, c echo.Context) (string, error) {
	return s.store.Forms.NameOf(c.Request().Context(), c.Param("id"))
}

func passkeyName(s *Server, c echo.Context) (string, error) {
	_, what, err := s.store.Passkeys.Describe(c.Request().Context(), c.FormValue("id"))
	return what, err
}

func alertRuleName(s *Server, c echo.Context) (string, error) {
	id, _ := strconv.ParseInt(c.Param("id"), 10, 64) // no rule has the id 0
	rule, err := s.store.Alerts.AlertRule(c.Request().Context(), id)
	return rule.Name, err
}

// askFirst names what would be removed. If there is no such thing, the handler will say so.
func (s *Server) askFirst(c echo.Context, rule FormRule) error {
	names, values := c.ParamNames(), c.ParamValues()
	if rule.Called != nil {
		name, err := rule.Called(s, c)
		if err != nil && fault.From(err) == nil {
			return err
		}
		names, values = []string{"name"}, []string{cmp.Or(name, c.Param("id"))}
	}
	return s.pages.AskFirst(c, rule.Removes, names, values)
}

// changeUnder returns what has happened to the form's thing since its page was drawn, or nil.
func (s *Server) changeUnder(c echo.Context, rule FormRule, seen int64) (*forms.Change, error) {
	if action := c.FormValue("action"); rule.Sets == nil || seen == 0 || action == "stop" || action == "refuse" {
		return nil, nil // nothing stands in the way of stopping
	}
	id, err := rule.Sets.idOf(s, c)
	if fault.From(err) != nil {
		return nil, nil // the handler says why
	} else if err != nil {
		return nil, err
	}
	return s.store.Forms.ChangeSince(c.Request().Context(), seen, func(change forms.Change) bool {
		named := canon.Member(change.Record, rule.Sets.id...)
		isToIt := len(named) == 0 || string(named) == `""` || cmp.Or(canon.Text(named), string(named)) == id
		return isToIt && slices.ContainsFunc(rule.Sets.changes, func(start string) bool { return strings.HasPrefix(change.Name, start) })
	})
}
