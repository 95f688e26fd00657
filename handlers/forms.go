package handlers

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/store/forms"
	"github.com/countersign-desk/countersign/views"
)

const (
	seenKey    = "ledger seen"
	stampKey   = "form stamp"
	waitingKey = "waiting changes"
)

// SetSeen says how far the ledger had come before the page's content was read. Its forms are stamped with that.
func SetSeen(c echo.Context, size int64) { c.Set(seenKey, size) }

// TakeStamp returns the stamp of the posted form, and leaves the form with only its own fields.
func TakeStamp(c echo.Context) (views.Stamp, bool) {
	r := c.Request()
	if r.PostForm.Has(views.StampField) {
		c.Set(stampKey, r.PostForm.Get(views.StampField))
		r.PostForm.Del(views.StampField)
		r.Form.Del(views.StampField)
	}
	text, _ := c.Get(stampKey).(string)
	return views.ParseStamp(text)
}

// formPage is the page of ours from which a form was sent.
func (p *Pages) formPage(c echo.Context) string {
	if stamp, stamped := TakeStamp(c); stamped {
		return LocalPath(stamp.Page)
	}
	if from, ours := strings.CutPrefix(c.Request().Referer(), p.PublicURL); ours {
		return LocalPath(from)
	}
	return "/"
}

// AskFirst shows the question, what it is about by names and values, and the same form again.
func (p *Pages) AskFirst(c echo.Context, question string, names, values []string) error {
	return render(c, http.StatusOK, views.AskFirst(question, names, values, c.Request().PostForm, p.formPage(c)))
}

// Overtaken refuses a form whose page was drawn before change.
func (p *Pages) Overtaken(c echo.Context, change forms.Change) error {
	return render(c, http.StatusConflict, views.Overtaken(change, p.formPage(c)))
}

// changePages says on which pages a change that waits for a second admin is shown, by the name
// of its control. A path that ends in a slash is followed by the change's target.
var changePages = map[string][]string{
	"release_hold":                 {"/compliance/holds/", "/compliance/holds"},
	"shorten_retention":            {"/admin/retention"},
	"resume_purges":                {"/admin/retention"},
	"add_destination":              {"/admin/destinations", "/admin/notifications"},
	"replace_destination_settings": {"/admin/destinations/", "/admin/notifications/"},
	"remove_destination":           {"/admin/destinations/", "/admin/notifications/"},
	"add_schedule":                 {"/admin/schedules"},
	"replace_schedule_key":         {"/admin/schedules/"},
	"remove_schedule":              {"/admin/schedules/", "/admin/schedules"},
	"publish_policy":               {"/admin/policy", "/admin/policy/history"},
	"grant_role":                   {"/admin/people"},
	"remove_admin":                 {"/admin/people"},
	"deactivate_person":            {"/admin/people"},
	"reactivate_person":            {"/admin/people"},
	"change_owner":                 {"/admin/agents/"},
	"create_key":                   {"/admin/agents/"},
	"open_agent":                   {"/admin/agents/"},
	"allow_plain_keys":             {"/admin/agents/"},
	"resume_agents":                {"/admin/agents/", "/admin/agents"},
	"change_alert_rule":            {"/admin/alert-rules/", "/admin/alert-rules"},
	"register_event_keys":          {"/admin/event-keys"},
}

// belongsOn reports whether a change is shown on the page at path. The admin's start page shows them all.
func belongsOn(change approval.Control, path string) bool {
	target, _, _ := strings.Cut(change.Target, "\n")
	for _, page := range changePages[change.Name] {
		if path == page || strings.HasSuffix(page, "/") && path == page+target {
			return true
		}
	}
	return path == "/admin"
}

// FindWaiting reads the changes that wait for a second admin, for the page of the thing that they change.
func (p *Pages) FindWaiting(c echo.Context) error {
	path, viewer := c.Request().URL.Path, person(c)
	if !strings.HasPrefix(path, "/admin") && !strings.HasPrefix(path, "/compliance/holds") || !viewer.Has(identity.Admin) && !viewer.Has(identity.Compliance) {
		return nil
	}
	proposals, err := p.Store.Approvals.Proposals(c.Request().Context())
	var waiting []approval.Request
	for _, r := range proposals {
		if belongsOn(*r.Control, path) {
			waiting = append(waiting, r)
		}
	}
	c.Set(waitingKey, waiting)
	return err
}

// stampOf is what the forms of the page that answers c are stamped with.
func stampOf(c echo.Context) views.Stamp {
	r := c.Request()
	seen, _ := c.Get(seenKey).(int64)
	page := (&url.URL{Path: r.URL.Path, RawPath: r.URL.RawPath, RawQuery: r.URL.RawQuery}).String()
	if posted, stamped := TakeStamp(c); stamped {
		page = posted.Page // the address of a post cannot be opened again
	}
	return views.NewStamp(seen, page)
}
