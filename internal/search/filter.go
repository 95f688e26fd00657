package search

import (
	"net/url"
	"slices"
	"strings"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/ledger"
)

// In a URL, a filter without a kind means audit records, and AnyKind lifts that.
const (
	AnyKind     = "any"
	defaultKind = "audit"
)

// Filter selects ledger entries. An entry must meet every part, and a field
// with several values is met by any of them. The zero Filter selects every
// entry that has not been purged.
type Filter struct {
	Period // of the entry's own time: a record's timestamp, else when it was recorded
	Values map[Field][]string
	Text   string // anywhere in the record, in any letter case
	// Pasted says that a value with space around it also stands for the same without.
	Pasted bool
}

// Spellings returns the values that meet a field.
func (f Filter) Spellings(field Field) []string {
	if !f.Pasted {
		return f.Values[field]
	}
	return Spellings(f.Values[field]...)
}

// Spellings returns values that may have been pasted, each also without the space around it.
func Spellings(values ...string) []string {
	all := slices.Clone(values)
	for _, value := range values {
		if trimmed := strings.TrimSpace(value); trimmed != value && trimmed != "" {
			all = append(all, trimmed)
		}
	}
	return all
}

// padded reports whether any value has space around it.
func (f Filter) padded() bool {
	for _, values := range f.Values {
		if len(Spellings(values...)) > len(values) {
			return true
		}
	}
	return false
}

// Records selects audit records, as a URL without any filter does.
func Records() Filter { return Filter{}.With(Kind, defaultKind) }

// With returns the filter with field set to values, or lifted if there are none.
func (f Filter) With(field Field, values ...string) Filter {
	all := map[Field][]string{field: values}
	for other, kept := range f.Values {
		if other != field {
			all[other] = kept
		}
	}
	if len(values) == 0 {
		delete(all, field)
	}
	f.Values = all
	return f
}

// During returns the filter limited to period.
func (f Filter) During(period Period) Filter {
	f.Period = period
	return f
}

// Parse reads a filter from a URL's query. It skips empty values, which forms
// send, and the parameters named in others; any other unknown one is refused.
func Parse(query url.Values, others ...string) (Filter, error) {
	p := newParser(query, others)
	f := Filter{Period: p.period(), Text: p.text("q"), Values: map[Field][]string{}}
	for _, field := range Fields {
		if values := p.list(string(field), field.Choices()); len(values) > 0 {
			f.Values[field] = values
		}
	}
	switch kinds := f.Values[Kind]; {
	case len(kinds) == 0:
		f.Values[Kind] = f.impliedKinds()
	case slices.Contains(kinds, AnyKind):
		delete(f.Values, Kind)
	}
	f.Pasted = p.one("exact", "true", "false") != "true" && f.padded()
	return f, p.finish()
}

// impliedKinds is what a URL without a kind means. Only ballots are signed, so no audit record would match that mark.
func (f Filter) impliedKinds() []string {
	if slices.Equal(f.Values[Mark], []string{audit.Passkey}) {
		return []string{string(ledger.KindBallot)}
	}
	return []string{defaultKind}
}

// Query is the inverse of Parse.
func (f Filter) Query() url.Values {
	query := f.query()
	for field, values := range f.Values {
		query[string(field)] = slices.Clone(values)
	}
	switch kinds := f.Values[Kind]; {
	case len(kinds) == 0:
		query.Set(string(Kind), AnyKind)
	case slices.Equal(kinds, f.impliedKinds()):
		query.Del(string(Kind))
	}
	set(query, "q", f.Text)
	if !f.Pasted && f.padded() {
		query.Set("exact", "true")
	}
	return query
}

// URL is the page that lists what the filter selects.
func (f Filter) URL() string { return link("/compliance/records", f.Query()) }
