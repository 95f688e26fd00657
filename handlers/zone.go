package handlers

import (
	"cmp"
	"maps"
	"net/url"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/views"
)

// withViewerZone returns the query with the viewer's zone added to the times
// that a form sends without one, and whether there were any. The caller then
// redirects, so that the address means the same to whoever opens it.
func withViewerZone(c echo.Context) (query url.Values, zoned bool, err error) {
	query = maps.Clone(c.QueryParams())
	// The form's own comes first, since the viewer's may have changed in another tab.
	zone := cmp.Or(query.Get("zone"), views.ZoneOf(c.Request()).String())
	query.Del("zone")
	zoned, err = putInZone(zone, query)
	return query, zoned, err
}

func putInZone(name string, query url.Values) (zoned bool, err error) {
	zone := views.ZoneNamed(name)
	if zone.String() != name {
		return false, fault.Invalid("invalid_filter", "%.64q is not a time zone; use a name such as Europe/Berlin.", name).At("/from")
	}
	for _, bound := range []string{"from", "to"} {
		for _, layout := range []string{"2006-01-02T15:04", "2006-01-02T15:04:05"} {
			if t, err := time.ParseInLocation(layout, query.Get(bound), zone); err == nil {
				query.Set(bound, t.UTC().Format(time.RFC3339Nano))
				zoned = true
			}
		}
	}
	return zoned, nil
}
