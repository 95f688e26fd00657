package rulecheck

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/event"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/policy"
)

// about opens every record of a request.
type about struct {
	RequestID string `json:"request_id"`
}

func (a about) requestID() string { return a.RequestID }

// evidence is what the rules read of an evidence document.
type evidence struct {
	index  int64
	digest string

	RequestID string               `json:"request_id"`
	AgentID   string               `json:"agent_id"`
	SessionID string               `json:"session_id"`
	Makers    []approval.Maker     `json:"makers"`
	Rules     []policy.Requirement `json:"rules"`
	Action    struct {
		Input toolInput `json:"input"`
	} `json:"action"`
	Change *struct{}  `json:"change"`
	Appeal *struct{}  `json:"appeal"`
	Edits  []struct{} `json:"edits"`
	Rounds []struct{} `json:"rounds"`
}

type toolInput struct {
	Tool jsontext.Value `json:"tool_name"`
}

// document is the exact bytes of an evidence document.
type document struct{ jsontext.Value }

func (d document) requestID() string { return canon.Text(canon.Member(d.Value, "request_id")) }

type step struct {
	about         `json:",inline"`
	approval.Step `json:",inline"`

	Previous int64           `json:"previous_index"`
	Terms    *approval.Terms `json:"terms"`
}

type eventRecord struct {
	about `json:",inline"`
	Event event.Event `json:"event"`
}

// use is the record of a call that a standing approval allowed.
type use struct {
	AgentID   string    `json:"agent_id"`
	SessionID string    `json:"session_id"`
	Input     toolInput `json:"input"`
	Metadata  struct {
		RequestID string  `json:"standing_approval"`
		Ballots   []int64 `json:"ballots"`
	} `json:"metadata"`
}

func (u use) requestID() string { return u.Metadata.RequestID }

// isUse tells the gate's word from an argument, or an imported record, that spells the same.
func isUse(body []byte) bool {
	if !jsontext.Value(body).IsValid(jsontext.AllowInvalidUTF8(true)) {
		return true // which then fails
	}
	record, source := ledger.Split(body)
	return source.Type == identity.ActorGate && canon.Member(record, "metadata", "standing_approval") != nil
}
