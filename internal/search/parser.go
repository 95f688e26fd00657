package search

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/fault"
)

// The limits on a filter.
const (
	maxValues    = 100
	maxTextBytes = 1024
)

// parser reads the parameters of a URL, and keeps the first mistake.
type parser struct {
	query url.Values
	known []string
	err   error
}

func newParser(query url.Values, others []string) *parser {
	return &parser{query: query, known: slices.Clone(others)}
}

func (p *parser) fail(err error) { p.err = cmp.Or(p.err, err) }

func (p *parser) given(name string, most int) []string {
	p.known = append(p.known, name)
	values := slices.DeleteFunc(slices.Clone(p.query[name]), func(value string) bool { return value == "" })
	if len(values) > most {
		p.fail(invalid(name, fmt.Sprintf("given %d times; the limit is %d", len(values), most)))
		return nil
	}
	return values
}

// list reads a parameter that may be repeated: ids, names, or else some of choices.
func (p *parser) list(name string, choices []string) []string {
	values := p.given(name, maxValues)
	for i, value := range values {
		var err error
		switch {
		case choices != nil:
			values[i], err = choose(name, value, choices)
		case slices.Contains(freeNames, Field(name)) && isName(value):
		case audit.CheckID("", value) != nil: // it may have been pasted with a tab or a line break
			values[i] = cmp.Or(strings.TrimSpace(value), value)
			err = audit.CheckID("/"+name, values[i])
		}
		p.fail(err)
	}
	return values
}

// freeNames are the fields that an imported record can fill with any text.
var freeNames = []Field{Rule, DecidedBy, Channel, Tool, RecordID}

func isName(value string) bool {
	return len(value) <= maxTextBytes && utf8.ValidString(value) && !strings.Contains(value, "\x00")
}

func (p *parser) text(name string) string {
	text := cmp.Or(p.given(name, 1)...)
	if len(text) > maxTextBytes || !utf8.ValidString(text) {
		p.fail(invalid(name, fmt.Sprintf("must be UTF-8 text of at most %d bytes", maxTextBytes)))
	}
	return text
}

// one reads a single id, or else one of choices.
func (p *parser) one(name string, choices ...string) string {
	values := p.list(name, choices)
	if len(values) > 1 {
		p.fail(invalid(name, "can be given only once"))
	}
	return cmp.Or(values...)
}

func (p *parser) duration(name string) time.Duration {
	text := p.text(name)
	d, err := time.ParseDuration(cmp.Or(text, "0"))
	if err != nil || d < 0 {
		p.fail(invalid(name, fmt.Sprintf("%.64q is not a length of time like 30s, 5m or 2h", text)))
	}
	return d
}

func (p *parser) period() Period {
	period := Period{From: p.time("from", 0), To: p.time("to", 1)}
	if !period.To.IsZero() && period.To.Before(period.From) {
		p.fail(invalid("to", "is earlier than from"))
	}
	return period
}

// time reads an instant, or a day in UTC. People mean a last day to be
// included, so the end of a period moves on by days.
func (p *parser) time(name string, days int) time.Time {
	text := strings.TrimSpace(p.text(name))
	if text == "" {
		return time.Time{}
	}
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		return day.AddDate(0, 0, days)
	}
	// An unescaped + in a URL arrives as a space.
	if sign := len(text) - len("+00:00"); sign >= len(time.DateTime) && text[sign] == ' ' {
		text = text[:sign] + "+" + text[sign+1:]
	}
	instant, err := audit.ParseTime(text)
	if err != nil {
		p.fail(invalid(name, err.Error()))
	}
	return instant
}

func (p *parser) finish() error {
	for _, name := range slices.Sorted(maps.Keys(p.query)) {
		if !slices.Contains(p.known, name) {
			slices.Sort(p.known)
			return fault.Invalid("unknown_filter", "%.64q is not a filter. Use %s.", name, strings.Join(p.known, ", "))
		}
	}
	return p.err
}

func invalid(name, why string) error {
	return fault.Invalid("invalid_filter", "%s: %s.", name, why).At("/" + name)
}

func set(query url.Values, name, value string) {
	if value != "" {
		query.Set(name, value)
	}
}

func link(path string, query url.Values) string {
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}

// Number reads a parameter that pages through results, such as a limit.
func Number(query url.Values, name string, absent, least, most int64) (int64, error) {
	text := strings.TrimSpace(query.Get(name))
	if text == "" {
		return absent, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < least || n > most {
		return 0, invalid(name, fmt.Sprintf("%.32q is not a whole number from %d to %d", text, least, most))
	}
	return n, nil
}
