package approval

import (
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/jsontree"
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
	Origins       []Origin             `json:"origins,omitempty"`
	Session       SessionSoFar         `json:"session,omitzero"`

	Edits  []Edit       `json:"edits,omitempty"` // already made in Action.Input
	Appeal *ShownAppeal `json:"appeal,omitzero"`
	Rounds []Round      `json:"rounds,omitempty"` // oldest first

	Shortened []Shortened `json:"shortened,omitempty"`
}

// ShownAction is what will run.
type ShownAction struct {
	Hook     audit.Hook     `json:"hook_type"`
	Name     string         `json:"name"`
	Input    jsontext.Value `json:"input"`
	Masked   []string       `json:"masked,omitempty"`  // pointers into Input
	Redacted bool           `json:"redacted,omitzero"` // policy removed something from what the agent sent
}

// Arguments returns a tool's arguments, or the whole input of another hook.
func (a ShownAction) Arguments() jsontree.Value { return argumentsOf(a.Hook, a.Input) }

func argumentsOf(hook audit.Hook, input []byte) jsontree.Value {
	if !hook.CallsTool() {
		whole := jsontree.Parse(input)
		whole.Members = slices.DeleteFunc(whole.Members, func(m jsontree.Value) bool { // they only say which call is answered
			return hook == audit.PostToolResponse && (m.Name == "action_id" || m.Name == "tool_name")
		})
		return whole
	}
	if arguments := canon.Member(input, "arguments"); arguments != nil {
		return jsontree.Parse(arguments)
	}
	return jsontree.Value{Kind: '{'}
}

// ShownChange is an admin's change in words.
type ShownChange struct {
	Title  string `json:"title"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Findings is what the server worked out about the change, in sentences.
	Findings []string `json:"findings,omitempty"`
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
	Related []EarlierCall `json:"related,omitempty"` // those that share a value with it, the most telling first
	Recent  []EarlierCall `json:"recent,omitempty"`  // the latest of the others, oldest first
	LeftOut int64         `json:"left_out,omitzero"` // of those that were searched

	Entries    *Entries   `json:"entries,omitzero"`
	Unsearched Unsearched `json:"unsearched,omitzero"`

	Requests        []EarlierRequest `json:"requests,omitempty"` // oldest first
	RequestsLeftOut int64            `json:"requests_left_out,omitzero"`
}

// Entries names the records of the calls and responses that were searched, in place of a copy.
type Entries struct {
	First  int64  `json:"first"`
	Last   int64  `json:"last"`
	Count  int    `json:"count"`
	Digest string `json:"digest"` // of their leaf hashes, joined in the ledger's order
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
	Fate     Fate           `json:"fate,omitzero"`
	Edits    []Edit         `json:"edits,omitempty"` // already made in Input
}

// Arguments is as for a ShownAction.
func (c EarlierCall) Arguments() jsontree.Value { return argumentsOf(c.Hook, c.Input) }

// Brought returns what the call brought into its session, or nil.
func (c EarlierCall) Brought() *Text {
	if c.Response == nil && c.Hook != audit.PreOutput {
		return c.Text
	}
	return c.Response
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
	// Excerpt marks a text that holds only the parts that bear on the action.
	Excerpt      bool `json:"excerpt,omitzero"`
	ItemsLeftOut int  `json:"items_left_out,omitzero"` // of its lists
}

// EarlierRequest is a request of the same session, as it stood.
type EarlierRequest struct {
	ID          string     `json:"id"`
	Name        string     `json:"name"`
	RequestedAt canon.Time `json:"requested_at"`
	Title       string     `json:"title,omitempty"`
	Stakes      []Stake    `json:"stakes,omitempty"`
	Comment     string     `json:"comment,omitempty"` // of whoever gave it its outcome

	Fate `json:",inline"`
}

// ParseEvidence reads a stored document.
func ParseEvidence(canonical []byte) (Evidence, error) {
	var e Evidence
	if err := json.Unmarshal(canonical, &e); err != nil {
		return e, fmt.Errorf("read the evidence: %w", err)
	}
	return e, nil
}

// Summary is all that a later request's evidence needs of one.
type Summary struct {
	EarlierRequest
	Index, ClaimIndex int64 // the entries that opened and claimed it
	AppealID          string
	Edits             []Edit
}

// Summary returns the request's as of now.
func (r Request) Summary(now time.Time) Summary {
	const commentBytes = 1000
	claim, _ := r.Last(Claimed)
	return Summary{EarlierRequest{
		ID: r.ID, Name: r.Name(), RequestedAt: r.RequestedAt, Title: r.Brief.Title, Stakes: r.Brief.Stakes,
		Comment: shorten(r.Settled().Comment, commentBytes), Fate: r.Fate(now),
	}, r.Index, claim.Index, r.AppealID, r.Edits}
}
