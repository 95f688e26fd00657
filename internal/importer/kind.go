package importer

import (
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/batch"
	"github.com/countersign-desk/countersign/internal/canon"
)

// The routes that take each kind of item.
const (
	recordsPath = "/v1/records"
	lineagePath = "/v1/lineage"
	eventsPath  = "/v1/approval-events"
)

// parsed is an item that is ready to send.
type parsed struct {
	path      string
	json      []byte // canonical, so on one line
	anonymous bool   // nothing but its content and its occurrence can name it
}

// parse tells an item's kind by its fields. Audit records are checked here,
// because equal ones must be counted in the spelling that the server compares.
func parse(item batch.Item) (parsed, error) {
	record, refusal := audit.ParseImported(item.JSON)
	if refusal == nil {
		return parsed{path: recordsPath, json: record.JSON, anonymous: record.ID == ""}, nil
	}
	canonical, err := canon.Canonicalize(item.JSON)
	if err != nil {
		return parsed{}, err
	}
	has := func(names ...string) bool { return canon.Member(canonical, names...) != nil }
	switch {
	case has("hook_type"):
		return parsed{}, refusal
	case has("approval_event_id") || has("event", "approval_event_id") || (has("schema_version") && has("request_id")):
		return parsed{path: eventsPath, json: canonical}, nil
	case has("lineage_id") && !has("decision"):
		return parsed{path: lineagePath, json: canonical}, nil
	}
	return parsed{}, refusal
}
