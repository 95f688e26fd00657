package export

import (
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/search"
)

// Selection says which entries an export covers: those in Span that one of the
// other fields picks or, when none is set, all of them, purged ones too.
type Selection struct {
	Span     ledger.Range
	Records  *search.Filter
	Requests *search.RequestFilter // every entry of each request
	Custody  *Custody
	Hold     string // every entry that this legal hold covers
}

// Custody names the data element whose chain of custody is wanted, by one of its ids.
type Custody struct{ RecordID, LineageID string }

// The parameters that an export adds to the filters of the two lists.
const (
	ParamOf         = "of" // one of the four below; needed only where the rest could mean either list
	ParamFirstIndex = "first_index"
	ParamLastIndex  = "last_index"

	OfRecords  = "records"
	OfRequests = "requests"
	OfCustody  = "custody"
	OfHold     = "hold"
)

var (
	ownParams     = []string{ParamOf, ParamFirstIndex, ParamLastIndex}
	requestParams = []string{"request_id", "reviewer", "ballot", "outcome", "event", "override", "claimed", "took_at_least", "took_under", "hold"}
)

// ParseSelection reads a selection from a filter in the form of a URL's query.
func ParseSelection(query url.Values) (s Selection, err error) {
	if s.Span, err = parseSpan(query); err != nil {
		return s, err
	}
	switch of := Of(query); of {
	case OfRecords:
		records, err := search.Parse(query, ownParams...)
		if len(records.Values) > 0 || records.Text != "" || !records.Open() {
			s.Records = &records
		}
		return s, err
	case OfRequests:
		requests, err := search.ParseRequests(query, ownParams...)
		s.Requests = &requests
		return s, err
	case OfCustody:
		ids, err := oneID(query, "record_id", "lineage_id")
		s.Custody = &Custody{ids.Get("record_id"), ids.Get("lineage_id")}
		return s, err
	case OfHold:
		ids, err := oneID(query, "hold")
		s.Hold = ids.Get("hold")
		return s, err
	default:
		return s, invalid(ParamOf, "%.40q is not one of records, requests, custody and hold.", of)
	}
}

// Of says what a filter selects from.
func Of(query url.Values) string {
	query = Tidy(query)
	query.Del(ParamFirstIndex)
	query.Del(ParamLastIndex)
	switch {
	case query.Get(ParamOf) != "":
		return strings.ToLower(query.Get(ParamOf))
	case query.Get("lineage_id") != "":
		return OfCustody
	case query.Get("hold") != "" && len(query) == 1:
		return OfHold
	case slices.ContainsFunc(requestParams, func(name string) bool { return query.Get(name) != "" }):
		return OfRequests
	}
	return OfRecords
}

// RangeFilter is the filter that selects every entry from one index to another.
func RangeFilter(from, to int64) url.Values {
	return url.Values{
		string(search.Kind): {search.AnyKind},
		ParamFirstIndex:     {strconv.FormatInt(from, 10)},
		ParamLastIndex:      {strconv.FormatInt(to, 10)},
	}
}

// Whole reports whether the selection is every entry in its span.
func (s Selection) Whole() bool { return s == Selection{Span: s.Span} }

// Tidy returns a filter without the empty values that forms send.
func Tidy(query url.Values) url.Values {
	tidy := url.Values{}
	for name, values := range query {
		for _, value := range values {
			if value != "" {
				tidy.Add(name, value)
			}
		}
	}
	return tidy
}

func parseSpan(query url.Values) (ledger.Range, error) {
	span := ledger.Range{To: math.MaxInt64 - 1}
	for name, end := range map[string]*int64{ParamFirstIndex: &span.From, ParamLastIndex: &span.To} {
		if text := strings.TrimSpace(strings.Join(query[name], ",")); text != "" {
			index, err := strconv.ParseUint(text, 10, 53)
			if err != nil {
				return span, invalid(name, "%.40q is not an index of the ledger.", text)
			}
			*end = int64(index)
		}
	}
	if span.To < span.From {
		return span, invalid(ParamLastIndex, "is lower than first_index.")
	}
	return span, nil
}

// oneID reads a filter that is a single id, under one of names.
func oneID(query url.Values, names ...string) (url.Values, error) {
	ids, wanted := Tidy(query), strings.Join(names, " or ")
	for name, values := range ids {
		switch {
		case slices.Contains(ownParams, name):
			delete(ids, name)
		case !slices.Contains(names, name):
			return nil, fault.Invalid("unknown_filter", "This export takes %s, and not %.64q.", wanted, name)
		case len(values) > 1:
			return nil, invalid(name, "can be given only once.")
		}
	}
	if len(ids) != 1 {
		return nil, invalid(names[0], "give exactly one %s.", wanted)
	}
	for name := range ids {
		if err := audit.CheckID("/"+name, ids.Get(name)); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

func invalid(name, format string, args ...any) error {
	return fault.Invalid("invalid_filter", name+": "+format, args...).At("/" + name)
}
