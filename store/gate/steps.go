package gate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/sessions"
	"github.com/countersign-desk/countersign/store/writer"
)

// step is the call column of session_steps.
type step struct {
	approval.EarlierCall
	ActionID  string          `json:"action_id"`
	RequestID string          `json:"request_id,omitempty"`
	RecordIDs []string        `json:"record_ids,omitempty"`
	Callee    sessions.Callee `json:"callee,omitzero"`
	Channel   string          `json:"channel,omitempty"` // of an output that was not permitted
}

// keepStep adds the call to its session's steps, or a response to the step that it answers.
func (s *Store) keepStep(tx *writer.Tx, p *gatePlan, v policy.Verdict, request *approval.Request, index int64) {
	if p.answers != nil && p.answers.open {
		s.sessions.AnswerStep(tx, p.answers.ActionID, p.response, index)
		return
	}
	kept := step{ActionID: p.actionID, RecordIDs: p.recordIDs(), Callee: p.callee, EarlierCall: approval.EarlierCall{
		Index: index, At: canon.At(tx.Now), Hook: p.call.Hook, Name: p.name(), Decision: v.Decision,
	}}
	if request != nil {
		kept.RequestID = request.ID
	}
	if v.Output != nil && !v.Decision.Permits() {
		kept.Channel = v.Output.Channel
	}
	if len(p.stored.Input) <= policy.MaxSessionText {
		kept.Input = p.stored.Input
	}
	if p.call.Reads() || p.call.Hook == audit.PreOutput {
		kept.Text = p.text()
	}
	// Whatever was not permitted may yet be reported as having run.
	open := p.call.Hook.CallsTool() || p.call.Hook == audit.AgentInvocation || p.call.Hook != audit.PostToolResponse && !v.Decision.Permits()
	s.sessions.AddStep(tx, p.sessionKey, sessions.Step{Index: index, ActionID: p.actionID, Call: tx.Encode(&kept)}, p.name(), open)
}

// text is what the session keeps of the data that the call reads or sends.
func (p *gatePlan) text() *approval.Text {
	return &approval.Text{Text: p.stored.Text, Cut: p.stored.TextCut, Size: p.stored.Content.Size, Level: p.verdict.Class.Level, Failed: p.call.Failed}
}

func (s *Store) planResponse(p *gatePlan) (sessions.Response, error) {
	text := p.text()
	text.Guessed = p.answers.guessed
	if p.stored.Quoted != nil {
		text.Text = "" // quoting it again would take longer than masking it did
	}
	encoded, err := canon.Marshal(text)
	if err == nil && p.stored.Quoted != nil {
		encoded = canon.With(encoded, "text", p.stored.Quoted)
	}
	return s.sessions.SealResponse(p.sessionKey, p.answers.Index, encoded), err
}

// answeredCall is the call that a response answers.
type answeredCall struct {
	step
	open    bool // no response has been reported before; known only under the lock
	guessed bool
}

func (a *answeredCall) arguments() []byte {
	if a == nil {
		return nil
	}
	return canon.Member(a.Input, "arguments")
}

func (a *answeredCall) server() string {
	if a == nil || a.Hook != audit.MCPToolCall {
		return ""
	}
	return canon.Text(canon.Member(a.Input, "server"))
}

// delegatedTo returns the session that the call handed a task to, if it did.
func (a *answeredCall) delegatedTo() sessions.Callee {
	if a == nil {
		return sessions.Callee{}
	}
	return a.Callee
}

// findAnswered returns the call that a response names or, when it names none, the latest
// open call of its tool, preferring one that was not blocked. It returns nil when there is none.
func (s *Store) findAnswered(ctx context.Context, a *ask) (*answeredCall, error) {
	found, err := s.findAnsweredStep(ctx, a)
	if err != nil || found == nil {
		return nil, err
	}
	return found, s.bringUpToDate(ctx, found)
}

// bringUpToDate has a call that was held name the request that settled it, and be what was claimed.
func (s *Store) bringUpToDate(ctx context.Context, call *answeredCall) error {
	if call.RequestID == "" {
		return nil
	}
	requests, err := s.approvals.Requests(ctx, []string{call.RequestID})
	if len(requests) == 0 {
		return err
	}
	switch r := requests[0]; {
	case r.AppealID != "": // which carries on the same action
		call.RequestID = r.AppealID
		return s.bringUpToDate(ctx, call)
	case len(r.Edits) > 0 && !r.ClaimedAt.IsZero():
		call.RecordIDs = r.Action.RecordIDs
		call.Input, _ = approval.ApplyEdits(call.Input, r.Edits) // or none, as for one that was too long to keep
	}
	return nil
}

func (s *Store) findAnsweredStep(ctx context.Context, a *ask) (found *answeredCall, err error) {
	if call := s.sessions.RecentCall(a.sessionKey, a.call.ActionID); call != nil {
		found = &answeredCall{}
		return found, json.Unmarshal(call, &found.step)
	}
	rows, err := s.candidateSteps(ctx, a)
	if err != nil {
		return nil, fmt.Errorf("find the call that was answered: %w", err)
	}
	for _, row := range rows {
		candidate := &answeredCall{guessed: len(rows) > 1}
		if candidate.step, err = s.readStep(a.sessionKey, row.Call, row.CallSeal); err != nil {
			return nil, err
		}
		if found == nil || found.Decision == audit.Block && candidate.Decision != audit.Block {
			found = candidate
		}
	}
	return found, nil
}

func (s *Store) readStep(session keyring.Tag, call []byte, seal *keyring.Tag) (read step, err error) {
	err = json.Unmarshal(call, &read)
	return read, cmp.Or(s.sessions.CheckCall(session, read.Index, call, seal), err)
}

func (s *Store) candidateSteps(ctx context.Context, a *ask) ([]db.OpenStepsRow, error) {
	if a.call.ActionID == "" {
		return s.db.Q.OpenSteps(ctx, a.sessionKey, cmp.Or(a.call.Callee, a.call.Tool))
	}
	rows, err := s.db.Q.StepByAction(ctx, a.call.ActionID, a.sessionKey)
	if len(rows) == 0 {
		return nil, err
	}
	return []db.OpenStepsRow{db.OpenStepsRow(rows[0])}, err
}

// answeredBy returns the call that a response answers, which policy held for approval.
func (s *Store) answeredBy(ctx context.Context, response approval.Action) (*answeredCall, error) {
	if response.Answers == "" {
		return nil, nil
	}
	session := s.sessions.Key(response.AgentID, response.SessionID)
	rows, err := s.db.Q.StepByAction(ctx, response.Answers, session)
	if len(rows) == 0 {
		return nil, err
	}
	var call answeredCall
	if call.step, err = s.readStep(session, rows[0].Call, rows[0].CallSeal); err != nil {
		return nil, err
	}
	return &call, s.bringUpToDate(ctx, &call)
}

// UnpermittedRecord is the record of an entry that says that an action ran without permission.
type UnpermittedRecord struct {
	approvals.RequestIDs
	ActionID      string         `json:"action_id"`
	Decision      audit.Decision `json:"decision"` // what the gate had answered
	Channel       string         `json:"channel,omitempty"`
	CallIndex     int64          `json:"call_index"`
	ResponseIndex int64          `json:"response_index"`
	Failed        bool           `json:"failed,omitzero"` // what the agent reported was an error
}

// recordOutcome notes what a response, recorded at index, says of the call that it answers.
func (s *Store) recordOutcome(tx *writer.Tx, p *gatePlan, index int64) {
	call := p.answers
	request := approvals.ByID.In(tx)[call.RequestID]
	permitted := call.Decision.Permits() || !request.ClaimedAt.IsZero() // else the open delegation is another call's
	if own := sessions.ByKey.In(tx)[p.sessionKey]; permitted && slices.Contains(own.Callees, call.delegatedTo()) {
		own.Callees = slices.DeleteFunc(slices.Clone(own.Callees), func(c sessions.Callee) bool { return c == call.Callee })
		p.keep(tx, own, index)
	}
	switch {
	case call.Decision.Permits():
	case !request.ClaimedAt.IsZero():
		s.approvals.Put(tx, approval.Report(request, p.call.Failed, tx.Now), p.source())
	case call.open:
		name := call.Name
		if call.Hook == audit.PreOutput { // it has no tool
			name = cmp.Or(call.Channel, name)
		}
		tx.Record(ledger.KindUnpermitted, p.source(), UnpermittedRecord{
			approvals.RequestIDs{
				RequestID: call.RequestID, AgentID: p.key.Agent, SessionID: p.sessionID, UserID: p.call.RequestedBy,
				RecordIDs: call.RecordIDs, Name: name,
			},
			call.ActionID, call.Decision, call.Channel, call.Index, index, p.call.Failed,
		})
	}
}
