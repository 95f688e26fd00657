package ledger

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/list"
)

// Columns is what an entry can be found by. An empty value is stored as NULL.
type Columns struct {
	SourceType    string
	SourceID      string
	OccurredAt    time.Time // an audit record's own timestamp
	SessionID     string
	AgentID       string
	UserID        string
	Owner         string // the agent's owner when the gate wrote the record
	Tool          string
	HookType      string
	Decision      string
	TaintBefore   string
	TaintAfter    string
	DecidedBy     string // the rule that settled the decision
	Channel       string
	CorrelationID string
	ExecutionID   string
	RequestID     string
	LineageID     string
	Rules         []string
	RecordIDs     []string
	Marks         []string // of audit.Marks
}

// ColumnsOf derives the search columns from a canonical record. The writer and
// the ledger check both use it, so what it returns is part of the stored format:
// a change for entries that are already stored needs a migration.
func ColumnsOf(kind Kind, source identity.Actor, record []byte) Columns {
	c := Columns{SourceType: source.Type, SourceID: source.ID}
	switch kind {
	case KindAudit:
		c.readAudit(record, source.Type == identity.ActorGate)
	case KindLineage:
		c.readIDs(record)
		c.SessionID = column(canon.Member(record, "current_location", "session_id"))
		if id := column(canon.Member(record, "origin", "record_id")); id != "" && !slices.Contains(c.RecordIDs, id) {
			c.RecordIDs = append(c.RecordIDs, id)
		}
	case KindWitness:
		c.Channel = column(canon.Member(record, "witness"))
	case KindStall:
		c.Channel = column(canon.Member(record, "destination"))
	case KindUnpermitted:
		c.readIDs(record)
		c.Tool, c.Channel = column(canon.Member(record, "name")), column(canon.Member(record, "channel"))
	case KindClaim:
		c.readIDs(record)
		c.TaintBefore, c.TaintAfter = column(canon.Member(record, "taint_before")), column(canon.Member(record, "taint_after"))
	case KindBallot:
		c.readIDs(record)
		c.readBallot(record)
	case KindReading:
		c.CorrelationID = column(canon.Member(record, "target"))
	default:
		c.readIDs(record)
	}
	if source.Type == identity.ActorIngest {
		c.RequestID = "" // another system's words must never join one of our requests
	}
	return c
}

func (c *Columns) readIDs(object []byte) {
	for name, value := range canon.Members(object) {
		switch string(name) {
		case "agent_id":
			c.AgentID = column(value)
		case "session_id":
			c.SessionID = column(value)
		case "user_id":
			c.UserID = column(value)
		case "request_id":
			c.RequestID = column(value)
		case "lineage_id":
			c.LineageID = column(value)
		case "record_ids":
			c.addRecordIDs(value)
		}
	}
}

// addRecordIDs reads ids as systems really send them: strings, numbers or objects with a record_id, alone or in an array.
func (c *Columns) addRecordIDs(ids jsontext.Value) {
	add := func(id jsontext.Value) {
		if id.Kind() == '{' {
			id = canon.Member(id, "record_id")
		}
		if text := textOrNumber(id); text != "" {
			c.RecordIDs = append(c.RecordIDs, text)
		}
	}
	if ids.Kind() != '[' {
		add(ids)
		return
	}
	for id := range canon.Elements(ids) {
		add(id)
	}
}

func (c *Columns) readBallot(record []byte) {
	for warning := range canon.Elements(canon.Member(record, "warnings")) {
		if mark, _, _ := strings.Cut(canon.Text(warning), ": "); slices.Contains(audit.Marks, mark) {
			c.Marks = list.Union(c.Marks, mark)
		}
	}
	if canon.Member(record, "standing") != nil {
		c.Marks = append(c.Marks, audit.StandingApproval)
	}
	if canon.Member(record, "passkey") != nil {
		c.Marks = append(c.Marks, audit.Passkey)
	}
}

// EntryNamedBy returns the entry that an unpermitted entry says has run, or that a reading showed.
func EntryNamedBy(kind Kind, record []byte) (index int64, ok bool) {
	member, named := map[Kind]string{KindUnpermitted: "call_index", KindReading: "entry"}[kind]
	if !named {
		return 0, false
	}
	index, err := strconv.ParseInt(string(canon.Member(record, member)), 10, 64)
	return index, err == nil
}

func (c *Columns) readAudit(record []byte, ours bool) {
	for name, value := range canon.Members(record) {
		switch string(name) {
		case "timestamp":
			at, _ := time.Parse(time.RFC3339, canon.Text(value))
			c.OccurredAt = at.UTC().Truncate(time.Microsecond)
		case "session_id":
			c.SessionID = column(value)
		case "agent_id":
			c.AgentID = column(value)
		case "user_id":
			c.UserID = column(value)
		case "hook_type":
			c.HookType = column(value)
		case "decision":
			c.Decision = column(value)
		case "taint_before":
			c.TaintBefore = column(value)
		case "taint_after":
			c.TaintAfter = column(value)
		case "rules_evaluated":
			c.Rules = columnList(value)
		case "correlation":
			c.CorrelationID = column(canon.Member(value, "correlation_id"))
			c.ExecutionID = column(canon.Member(value, "execution_id"))
		case "input":
			read := textOrNumber
			if ours {
				read = column // the gate has taken no other kind of value for a name
			}
			c.Tool, c.Channel = read(canon.Member(value, "tool_name")), read(canon.Member(value, "target_channel"))
		case "record_ids":
			c.addRecordIDs(value)
		case "metadata": // sorts after "input", so its channel wins
			c.readMetadata(value, ours)
		}
	}
	if c.DecidedBy == "" && !ours && len(c.Rules) > 0 {
		c.DecidedBy = c.Rules[0]
	}
}

func (c *Columns) readMetadata(metadata []byte, ours bool) {
	for name, value := range canon.Members(metadata) {
		switch string(name) {
		case "decided_by":
			c.DecidedBy = textOrNumber(value)
		case "channel":
			c.Channel = cmp.Or(textOrNumber(value), c.Channel)
		case "request_id":
			c.RequestID = column(value)
		case "lineage_id":
			c.LineageID = column(value)
		case "record_ids":
			c.addRecordIDs(value)
		case "marks":
			if ours {
				c.Marks = columnList(value)
			}
		case "owner":
			if ours {
				c.Owner = column(value)
			}
		}
	}
}

// MaxColumnBytes bounds a search column; a longer value is found by its beginning.
const MaxColumnBytes = 1024

// Column returns text as a search column holds it: bounded, and without NUL, which PostgreSQL refuses.
func Column(text string) string {
	if len(text) > MaxColumnBytes {
		text = strings.ToValidUTF8(text[:MaxColumnBytes], "")
	}
	return strings.ReplaceAll(text, "\x00", "\uFFFD")
}

func column(value []byte) string {
	text := canon.Text(value)
	if len(text) == len(value)-2 && len(text) <= MaxColumnBytes { // nothing was escaped, as NUL is
		return text
	}
	return Column(text)
}

func textOrNumber(value []byte) string {
	if jsontext.Value(value).Kind() == '0' {
		return Column(string(value))
	}
	return column(value)
}

func columnList(array []byte) (texts []string) {
	for value := range canon.Elements(array) {
		if text := column(value); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}
