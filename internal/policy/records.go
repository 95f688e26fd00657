package policy

import (
	"cmp"
	"fmt"
	"slices"

	"cel.dev/cel-go/common/types"

	"github.com/countersign-desk/countersign/internal/audit"
)

// Record names one of the organisation's own records, such as a customer or a booking.
type Record struct {
	Type string `json:"record_type,omitempty"`
	ID   string `json:"record_id"`
}

// RecordIDs returns the distinct ids of records and more, sorted.
func RecordIDs(records []Record, more ...string) []string {
	ids := slices.Clone(more)
	for _, r := range records {
		ids = append(ids, r.ID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// RecordsNamed is how many records the caller said that a response or content holds.
func (c Call) RecordsNamed() int {
	if !c.Reads() {
		return 0
	}
	return len(c.records)
}

// extractor is one expression of the policy's records section.
type extractor struct {
	recordType string
	ids        *expression
}

// records reads the records that a caller names, each an id or an object with one.
func (f *form) records() (records []Record) {
	for i, item := range f.list("records") {
		name := fmt.Sprint("records/", i)
		members, ok := item.(map[string]any)
		if !ok {
			records = append(records, Record{ID: f.asID(name, digitsAsText(item))})
			continue
		}
		idName, typeName := "record_id", "record_type"
		if members[idName] == nil && members["id"] != nil {
			idName, typeName = "id", "type"
		}
		entry := form{hook: f.hook, at: f.at + "/" + name, members: members}
		records = append(records, Record{entry.optionalID(typeName), entry.asID(idName, digitsAsText(members[idName]))})
		f.keep(entry.err)
	}
	return records
}

func digitsAsText(value any) any {
	switch value.(type) {
	case int64, uint64:
		return fmt.Sprint(value)
	}
	return value
}

// recordsOf returns the records that the caller named and those that policy finds, without repeats.
func (p *Policy) recordsOf(s *scope) []Record {
	records := p.extract(slices.Clone(s.call.records), s)
	if s.wrapped { // the rest of the result can name records too
		s.set("response", types.DefaultTypeAdapter.NativeToValue(s.call.response()))
		records = p.extract(records, s)
	}
	for i := range records {
		records[i].ID = p.MaskID(records[i].ID)
	}
	slices.SortFunc(records, func(a, b Record) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(b.Type, a.Type)) })
	return slices.Compact(records)
}

func (p *Policy) extract(records []Record, s *scope) []Record {
	for _, e := range p.extractors {
		value, err := e.ids.eval(s)
		if err != nil {
			continue // most expressions fit only some tools
		}
		ids, _ := flatten(nil, value)
		for _, id := range ids {
			if id != "" && audit.CheckID("", id) == nil {
				records = append(records, Record{e.recordType, id})
			}
		}
	}
	return records
}
