package approval

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/policy"
)

// Evidence is the document that reviewers are shown, frozen when a request opens.
// Credentials in it are masked. An edit or an appeal makes a new document from it.
type Evidence struct {
	RequestID string   `json:"request_id"`
	AgentID   string   `json:"agent_id,omitempty"`
	SessionID string   `json:"session_id,omitempty"`
	UserID    string   `json:"user_id,omitempty"` // requested_by
	RecordIDs []string `json:"record_ids,omitempty"`

	Action      *ShownAction        `json:"action,omitzero"`
	Change      *ShownChange        `json:"change,omitzero"` // in place of Action, for a control
	Summary     string              `json:"summary,omitempty"`
	Attachments []client.Attachment `json:"attachments,omitempty"`

	policy.Situation `json:",inline"` // title, checks, limits and standing

	Makers        []Maker              `json:"makers"`
	Rules         []policy.Requirement `json:"rules"`
	PolicyVersion int32                `json:"policy_version"`
	Taint         audit.Level          `json:"taint"`
	Session       SessionSoFar         `json:"session,omitzero"`

	Edits  []Edit       `json:"edits,omitempty"` // already made in Action.Input
	Appeal *ShownAppeal `json:"appeal,omitzero"`
}

// ShownAction is what will run.
type ShownAction struct {
	Hook     audit.Hook     `json:"hook_type"`
	Name     string         `json:"name"`
	Input    jsontext.Value `json:"input"`
	Masked   []string       `json:"masked,omitempty"`  // pointers into Input
	Redacted bool           `json:"redacted,omitzero"` // policy removed something from what the agent sent
}

// ShownChange is an admin's change in words.
type ShownChange struct {
	Title  string `json:"title"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// ShownAppeal is the rejection that is appealed, and the grounds.
type ShownAppeal struct {
	RequestID  string `json:"request_id"`
	ReasonCode string `json:"reason_code,omitempty"`
	Rejection  string `json:"rejection"`
	Grounds    string `json:"grounds"`
}

// The parts in which someone is a Maker.
const (
	PartOwner      = "owner"
	PartKeyCreator = "key_creator"
	PartRequester  = "requested_by"
	PartDelegator  = "delegator" // a maker of the session that delegated to this one
	PartProposer   = "proposer"
	PartGrantee    = "grantee"
)

// Maker is someone who may not decide.
type Maker struct {
	Part string `json:"part"`
	Name string `json:"name"`
}

// SessionSoFar is what came before the action.
type SessionSoFar struct {
	Related []EarlierCall `json:"related,omitempty"` // those that share an argument value with it, oldest first
	Recent  []EarlierCall `json:"recent,omitempty"`  // the latest of the others, oldest first
	LeftOut int64         `json:"left_out,omitzero"`

	Requests        []EarlierRequest `json:"requests,omitempty"` // oldest first
	RequestsLeftOut int64            `json:"requests_left_out,omitzero"`
}

// EarlierCall is one step of a session.
type EarlierCall struct {
	Index    int64          `json:"index"`
	At       canon.Time     `json:"at"`
	Hook     audit.Hook     `json:"hook_type"`
	Name     string         `json:"name"`
	Decision audit.Decision `json:"decision"`
	Input    jsontext.Value `json:"input,omitzero"` // absent when it was too large to keep
	Text     *Text          `json:"text,omitzero"`  // the content that it brought in or sent out
	Response *Text          `json:"response,omitzero"`
}

// Text is a response or content as its session keeps it.
type Text struct {
	Text   string      `json:"text,omitempty"` // its start; none at RESTRICTED
	Cut    bool        `json:"cut,omitzero"`
	Size   int         `json:"size"`
	Level  audit.Level `json:"level"`
	Failed bool        `json:"failed,omitzero"`
	// Guessed marks a response that named no action while several calls of its tool were open.
	Guessed bool `json:"guessed,omitzero"`
}

// EarlierRequest is a request of the same session, as it stood.
type EarlierRequest struct {
	ID          string     `json:"id"`
	Name        string     `json:"name"`
	RequestedAt canon.Time `json:"requested_at"`
	Outcome     string     `json:"outcome"` // its decision, or pending
	Comment     string     `json:"comment,omitempty"`
	Claimed     bool       `json:"claimed,omitzero"`
}

// ParseEvidence reads a stored document.
func ParseEvidence(canonical []byte) (Evidence, error) {
	var e Evidence
	if err := json.Unmarshal(canonical, &e); err != nil {
		return e, fmt.Errorf("read the evidence: %w", err)
	}
	return e, nil
}

// AsEarlier returns the request as a later one's evidence shows it.
func (r Request) AsEarlier() EarlierRequest {
	outcome := r.Decision
	if outcome == "" {
		outcome = Pending
	}
	return EarlierRequest{
		ID: r.ID, Name: r.Name(), RequestedAt: r.RequestedAt, Outcome: outcome,
		Comment: r.Ending().Comment, Claimed: !r.ClaimedAt.IsZero(),
	}
}
