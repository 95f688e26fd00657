package export

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a server without zone files still knows every zone

	"github.com/robfig/cron/v3"

	"github.com/countersign-desk/countersign/internal/fault"
)

// Timetable is a cron expression read on the clocks of one time zone.
type Timetable struct {
	spec cron.SpecSchedule
	zone *time.Location
}

// ParseTimetable reads five cron fields, or a word such as @daily, and an IANA zone.
func ParseTimetable(expression, zoneName string) (Timetable, error) {
	zone, err := time.LoadLocation(zoneName)
	if err != nil || zoneName == "" || zoneName == "Local" {
		return Timetable{}, fault.Incomplete("invalid_field", "%.64q is not a time zone. Use a name such as Europe/Berlin or UTC.", zoneName).At("/zone")
	}
	refuse := func(why any) (Timetable, error) {
		return Timetable{}, fault.Incomplete("invalid_field", "%.64q is not a timetable: %.200v.", expression, why).At("/cron")
	}
	if strings.Contains(expression, "=") {
		return refuse("the time zone has a field of its own")
	}
	parsed, err := cron.ParseStandard(sundayAsZero(expression))
	if err != nil {
		return refuse(err)
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return refuse("give five cron fields in place of an interval")
	}
	if spec.Next(time.Unix(0, 0).UTC()).IsZero() {
		return refuse("that day never comes")
	}
	return Timetable{*spec, zone}, nil
}

var (
	weekdays = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}
	toSunday = regexp.MustCompile(`^(?:([0-7]|mon|tue|wed|thu|fri|sat)-)?(?:7|sun)(?:/([1-7]))?$`)
)

// sundayAsZero rewrites the weekdays that end on Sunday, which cron also calls 7 and the library does not.
func sundayAsZero(expression string) string {
	fields := strings.Fields(strings.ToLower(expression))
	if len(fields) != 5 {
		return expression
	}
	var days []string
	for item := range strings.SplitSeq(fields[4], ",") {
		match := toSunday.FindStringSubmatch(item)
		if match == nil || match[1] == "" && match[2] != "" {
			days = append(days, item)
			continue
		}
		first, err := strconv.Atoi(cmp.Or(match[1], "7"))
		if err != nil {
			first = slices.Index(weekdays, match[1])
		}
		step, _ := strconv.Atoi(cmp.Or(match[2], "1")) // a digit
		for day := first; day <= 7; day += step {
			days = append(days, strconv.Itoa(day%7))
		}
	}
	return strings.Join(append(fields[:4], strings.Join(days, ",")), " ")
}

// Next returns the first run after the given time. When the clocks change, an hourly
// timetable keeps its pace, and a run at a set hour is neither skipped nor repeated.
func (t Timetable) Next(after time.Time) time.Time {
	const everyHour = 1<<24 - 1
	after = after.In(t.zone)
	if t.spec.Hour&everyHour == everyHour {
		return t.spec.Next(after)
	}
	for wall := onClocksOf(after, time.UTC); ; {
		wall = t.spec.Next(wall)
		if next := onClocksOf(wall, t.zone); wall.IsZero() || next.After(after) {
			return next
		}
	}
}

// onClocksOf returns the instant at which zone's clocks read as t's do.
func onClocksOf(t time.Time, zone *time.Location) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, zone)
}
