package client

import "encoding/json"

// Ingested is the answer to a batch of records. The indexes are those of the
// first and the last new entry, and nil when there is none.
type Ingested struct {
	Accepted   int    `json:"accepted"`
	Duplicates int    `json:"duplicates"`
	FirstIndex *int64 `json:"first_index"`
	LastIndex  *int64 `json:"last_index"`
}

// The headers with which an import names records that have no id.
const (
	// HeaderOccurrences has a number for each record of the batch, with commas
	// between: how many equal records came before it in its file.
	HeaderOccurrences = "Import-Occurrences"
	// HeaderSeries sets a file apart from others whose equal records are not the same ones.
	HeaderSeries = "Import-Series"
)

// Records is one page of GET /v1/records.
type Records struct {
	Records []Record `json:"records"`
	Next    int64    `json:"next"` // pass it as after, now or later, to miss nothing
	More    bool     `json:"more"` // the search stopped before the end of the ledger
}

// Record is one ledger entry that a search found.
type Record struct {
	Index       int64           `json:"index"`
	Kind        string          `json:"kind"`
	RecordedAt  string          `json:"recorded_at"`
	Source      json.RawMessage `json:"source"`
	ContentHash string          `json:"content_hash"`
	Record      json.RawMessage `json:"record"`
	Fate        json.RawMessage `json:"fate,omitempty"` // of a call to the gate: what became of it
}
