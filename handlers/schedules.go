package handlers

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/export"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/store/exports"
	"github.com/countersign-desk/countersign/views"
)

// Schedules lists the export schedules, with a form for a new one.
func (p *Pages) Schedules(c echo.Context) error {
	return p.showSchedules(c, http.StatusOK, views.Form{Values: url.Values{
		"to": {c.QueryParam("to")}, "cron": {"0 2 * * *"}, "zone": {views.ZoneOf(c.Request()).String()}, "lock_mode": {""},
	}})
}

func (p *Pages) showSchedules(c echo.Context, status int, form views.Form) error {
	schedules, err := p.Store.Exports.Schedules(c.Request().Context())
	if err != nil {
		return err
	}
	return render(c, status, views.Schedules(schedules, form))
}

// AddSchedule starts a schedule.
func (p *Pages) AddSchedule(c echo.Context) error {
	var requestID string
	schedule, err := scheduleOf(c.Request().PostForm)
	if err == nil {
		requestID, err = p.Store.Exports.AddSchedule(c.Request().Context(), person(c), schedule)
	}
	if form, refused := refusedForm(c, err); refused {
		return p.showSchedules(c, form.Err.Status, form)
	} else if err != nil {
		return err
	}
	if requestID != "" {
		return proposed(c, requestID, "/admin/schedules", "")
	}
	return redirect(c, views.SchedulePath(schedule.Name), "The schedule is added, and its first run is starting.")
}

func scheduleOf(form url.Values) (s exports.Schedule, err error) {
	const most = 1 << 53
	field := func(name string) string { return strings.TrimSpace(form.Get(name)) }
	s = exports.Schedule{Name: strings.ToLower(field("name")), Cron: field("cron"), Zone: field("zone")}
	if s.Next, err = search.Number(form, export.ParamFirstIndex, 0, 0, most); err != nil {
		return s, err
	}
	if field("to") != "s3" {
		s.Archive.Folder = field("folder")
		return s, nil
	}
	days, err := search.Number(form, "lock_days", 0, 0, most)
	s.Archive.S3 = &sink.S3{
		Endpoint: field("endpoint"), Region: field("region"), Bucket: field("bucket"), Prefix: field("prefix"),
		S3Key: bucketKeyOf(form), LockMode: field("lock_mode"), LockDays: int(days),
	}
	return s, err
}

func bucketKeyOf(form url.Values) sink.S3Key {
	field := func(name string) string { return strings.TrimSpace(form.Get(name)) }
	return sink.S3Key{
		ServerRole: field("server_role") == "yes", AccessKeyID: field("access_key_id"),
		SecretKey: field("secret_key"), SessionToken: field("session_token"),
	}
}

// Schedule shows one schedule and what it has delivered.
func (p *Pages) Schedule(c echo.Context) error { return p.showSchedule(c, http.StatusOK, views.Form{}) }

func (p *Pages) showSchedule(c echo.Context, status int, form views.Form) error {
	ctx := c.Request().Context()
	schedule, runs, err := p.Store.Exports.Schedule(ctx, c.Param("name"))
	if err != nil {
		return err
	}
	now, err := p.Store.DB.Now(ctx)
	if err != nil {
		return err
	}
	return render(c, status, views.Schedule(schedule, runs, now, form))
}

// RunSchedule delivers what is waiting, without waiting for the timetable.
func (p *Pages) RunSchedule(c echo.Context) error {
	if err := p.Store.Exports.RunScheduleNow(c.Request().Context(), person(c), c.Param("name")); err != nil {
		return err
	}
	return redirect(c, views.SchedulePath(c.Param("name")), "The run is starting.")
}

// ReplaceScheduleKey sets a new access key for a schedule's bucket.
func (p *Pages) ReplaceScheduleKey(c echo.Context) error {
	requestID, err := p.Store.Exports.ReplaceScheduleKey(c.Request().Context(), person(c), c.Param("name"), bucketKeyOf(c.Request().PostForm))
	if form, refused := refusedForm(c, err); refused {
		return p.showSchedule(c, form.Err.Status, form)
	} else if err != nil {
		return err
	}
	return proposed(c, requestID, views.SchedulePath(c.Param("name")), "The access key is replaced.")
}

// RemoveSchedule ends a schedule, or asks a second admin to.
func (p *Pages) RemoveSchedule(c echo.Context) error {
	requestID, err := p.Store.Exports.RemoveSchedule(c.Request().Context(), person(c), c.Param("name"))
	if err != nil {
		return err
	}
	return proposed(c, requestID, "/admin/schedules", "The schedule is removed. Its files stay where they are.")
}
