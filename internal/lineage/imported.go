package lineage

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/fault"
)

// MaxBatchLinks is the limit on the inputs that the records of one batch name together.
const MaxBatchLinks = 250_000

// ParseImported checks another system's record, and gives all spellings of it
// the same canonical bytes. Only lineage_id is required; unknown members are kept.
// The Record holds just what a trace needs.
func ParseImported(raw []byte) (jsontext.Value, Record, error) { return parseImported(raw, true) }

// ParseStored reads a record that ParseImported has accepted, in this release or an earlier one.
func ParseStored(raw []byte) (Record, error) {
	_, r, err := parseImported(raw, false)
	return r, err
}

func parseImported(raw []byte, strict bool) (jsontext.Value, Record, error) {
	canonical, err := canon.Canonicalize(raw)
	if err != nil {
		return nil, Record{}, err
	}
	if canonical.Kind() != '{' {
		return nil, Record{}, fault.Invalid("invalid_record", "A lineage record must be a JSON object.")
	}
	var refusal error
	top := &object{json: canonical, refusal: &refusal, strict: strict}
	r := Record{LineageID: top.lineageID("lineage_id", top.member("lineage_id", '"')), AgentID: top.id("agent_id"), UserID: top.id("user_id"), Kind: Read}
	top.text("content_hash")
	top.within("origin", func(o *object) {
		r.Origin = Origin{SourceName: o.text("source_name"), RecordID: o.id("record_id"), AccessedAt: o.time("accessed_at")}
	})
	top.within("current_location", func(o *object) { r.CurrentLocation.SessionID = o.id("session_id") })
	top.each("transformations", func(o *object) {
		t := Transformation{Type: o.text("type"), Timestamp: o.time("timestamp"), AgentID: o.id("agent_id")}
		for id := range canon.Elements(o.member("input_lineage_ids", '[')) {
			t.InputLineageIDs = append(t.InputLineageIDs, o.lineageID(fmt.Sprint("input_lineage_ids/", len(t.InputLineageIDs)), id))
			r.Kind = Derived
		}
		r.Transformations = append(r.Transformations, t)
	})
	if r.Kind == Read {
		r.Classification.Level = audit.Internal // as for any source that nothing classifies
	}
	top.within("classification", func(o *object) {
		r.Classification.Level = o.level("level", r.Classification.Level)
		o.time("assigned_at")
	})
	return top.json, r, refusal
}

// object reads the members of a JSON object, respells them in place, and keeps the first fault.
type object struct {
	json    jsontext.Value
	at      string
	refusal *error
	strict  bool // it refuses a known member under another spelling
}

func (o *object) refuse(name, format string, args ...any) {
	pointer := o.at + "/" + name
	*o.refusal = cmp.Or[error](*o.refusal, fault.Invalid("invalid_field", "%s %s.", pointer[1:], fmt.Sprintf(format, args...)).At(pointer))
}

// member returns nil for a member that is absent, null or of another kind.
func (o *object) member(name string, kind jsontext.Kind) jsontext.Value {
	value := canon.Member(o.json, name)
	if value.Kind() == kind {
		return value
	}
	if value != nil && value.Kind() != 'n' {
		o.refuse(name, "must be %s", kindNames[kind])
	}
	if value == nil && o.strict {
		o.refuseMisspelt(name)
	}
	return nil
}

// refuseMisspelt keeps "Classification" from passing for an unknown member, which would leave the data at the default level.
func (o *object) refuseMisspelt(name string) {
	bare := strings.ReplaceAll(name, "_", "")
	for other := range canon.Members(o.json) {
		if len(other) >= len(bare) && len(other) <= len(name) && strings.EqualFold(strings.ReplaceAll(string(other), "_", ""), bare) {
			o.refuse(string(other), "must be spelled %s", name)
		}
	}
}

var kindNames = map[jsontext.Kind]string{'"': "a string", '{': "an object", '[': "an array"}

func (o *object) text(name string) string { return canon.Text(o.member(name, '"')) }

func (o *object) id(name string) string {
	id := o.text(name)
	*o.refusal = cmp.Or(*o.refusal, audit.CheckID(o.at+"/"+name, id))
	return id
}

func (o *object) lineageID(name string, value jsontext.Value) string {
	id := canon.Text(value)
	switch {
	case id == "":
		o.refuse(name, "is required, as a string")
	case strings.HasPrefix(id, syntheticPrefix):
		o.refuse(name, "must not start with %s", syntheticPrefix)
	}
	*o.refusal = cmp.Or(*o.refusal, audit.CheckID(o.at+"/"+name, id))
	return id
}

func (o *object) level(name string, fallback audit.Level) audit.Level {
	text := o.text(name)
	if text == "" {
		return fallback
	}
	level, err := audit.ParseLevel(text)
	if err != nil {
		o.refuse(name, "must be one of %v", audit.LevelNames)
	}
	o.set(name, []byte(`"`+level.String()+`"`))
	return level
}

func (o *object) time(name string) canon.Time {
	text := o.text(name)
	if text == "" {
		return canon.Time{}
	}
	at, err := audit.ParseTime(text)
	if err != nil {
		o.refuse(name, "is not valid: %v", err)
	}
	o.set(name, []byte(`"`+audit.SpellUTC(at, text)+`"`))
	return canon.At(at)
}

func (o *object) set(name string, value []byte) {
	if !bytes.Equal(canon.Member(o.json, name), value) {
		o.json = canon.With(o.json, name, value)
	}
}

func (o *object) within(name string, read func(*object)) {
	if value := o.member(name, '{'); value != nil {
		inner := &object{value, o.at + "/" + name, o.refusal, o.strict}
		read(inner)
		o.set(name, inner.json)
	}
}

func (o *object) each(name string, read func(*object)) {
	var items [][]byte
	for item := range canon.Elements(o.member(name, '[')) {
		place := fmt.Sprint(name, "/", len(items))
		if item.Kind() != '{' {
			o.refuse(place, "must be an object")
			return
		}
		inner := &object{item, o.at + "/" + place, o.refusal, o.strict}
		read(inner)
		items = append(items, inner.json)
	}
	if items != nil {
		o.set(name, slices.Concat([]byte("["), bytes.Join(items, []byte(",")), []byte("]")))
	}
}
