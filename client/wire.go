package client

import (
	"encoding/json"
	"time"
)

// Call is the body of POST /v1/gate. Only SessionID and Input are required.
type Call struct {
	HookType     string          `json:"hook_type,omitempty"`
	SessionID    string          `json:"session_id"`
	RequestedBy  string          `json:"requested_by,omitempty"`
	Input        json.RawMessage `json:"input,omitempty"`
	Summary      string          `json:"summary,omitempty"`
	Evidence     []Attachment    `json:"evidence,omitempty"`
	Correlation  Correlation     `json:"correlation,omitzero"`
	AcceptsEdits bool            `json:"accepts_edits,omitzero"`
	CanConfirm   bool            `json:"can_confirm,omitzero"` // the caller will ask its user when the decision is CONFIRM
	Rejoin       bool            `json:"rejoin,omitzero"`      // a repeat learns of an edit or a question that came while nobody waited; Ask sets it
}

// Attachment is something that the agent wants a reviewer to read.
type Attachment struct {
	Title   string `json:"title"`
	Content string `json:"content"`
}

// Correlation ties a call to the caller's own run and trace.
type Correlation struct {
	CorrelationID string `json:"correlation_id,omitempty"`
	ExecutionID   string `json:"execution_id,omitempty"`
	TraceID       string `json:"trace_id,omitempty"`
	SpanID        string `json:"span_id,omitempty"`
	ParentEventID string `json:"parent_event_id,omitempty"`
}

// Answer is what the gate decided.
type Answer struct {
	ActionID       string          `json:"action_id"`
	Decision       string          `json:"decision"`
	Reason         string          `json:"reason"`
	RulesEvaluated []string        `json:"rules_evaluated"`
	TaintBefore    string          `json:"taint_before"`
	TaintAfter     string          `json:"taint_after"`
	Index          int64           `json:"index"`
	Flagged        bool            `json:"flagged,omitzero"` // a warn rule matched
	LineageID      string          `json:"lineage_id,omitempty"`
	Input          json.RawMessage `json:"input,omitzero"` // with REDACT, and with CONFIRM if anything was redacted: what to use instead
	Request        *Request        `json:"request,omitzero"`

	StandingApproval string `json:"standing_approval,omitempty"` // the request whose standing approval allowed the call
	WouldHave        string `json:"would_have,omitempty"`        // of an observed call: the decision that was not enforced
}

// Request is an approval request as its agent sees it.
type Request struct {
	ID         string    `json:"id"`
	Status     string    `json:"status"`             // pending, decided, expired or cancelled
	Decision   string    `json:"decision,omitempty"` // approved, rejected, expired or cancelled
	ReasonCode string    `json:"reason_code,omitempty"`
	Comment    string    `json:"comment,omitempty"`
	URL        string    `json:"url"`
	ActionID   string    `json:"action_id,omitempty"`
	ExpiresAt  time.Time `json:"expires_at"`
	DecidedAt  time.Time `json:"decided_at,omitzero"`
	ClaimBy    time.Time `json:"claim_by,omitzero"`
	ClaimedAt  time.Time `json:"claimed_at,omitzero"`
	Edited     bool      `json:"edited,omitzero"`
	Revoked    bool      `json:"revoked,omitzero"`
	AppealID   string    `json:"appeal_request_id,omitempty"` // the request that an appeal of this one opened
}

// Claim is the body of POST /v1/requests/{id}/claim, and with ActionID its answer.
type Claim struct {
	Input     json.RawMessage `json:"input"`
	ActionID  string          `json:"action_id,omitempty"`
	LineageID string          `json:"lineage_id,omitempty"`
}

// Problem is an RFC 9457 problem document.
type Problem struct {
	Type    string    `json:"type,omitempty"`
	Title   string    `json:"title,omitempty"`
	Status  int       `json:"status,omitzero"`
	Code    string    `json:"code"`
	Detail  string    `json:"detail"`
	Pointer string    `json:"pointer,omitempty"`
	Line    int       `json:"line,omitzero"`
	Errors  []Problem `json:"errors,omitempty"`
}
