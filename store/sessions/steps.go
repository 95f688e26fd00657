package sessions

import (
	"context"

	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

// A step is a call of a session and, once it has been reported, its response. Reviewers are shown both.
var (
	sealedCalls = writer.DeclareSealed(writer.Sealed{
		Table: "session_steps", Columns: []string{"session_key", "idx", "call"}, In: "call_seal",
	})
	sealedResponses = writer.DeclareSealed(writer.Sealed{
		Table: "session_steps", Columns: []string{"session_key", "idx", "response"}, In: "response_seal", Where: "response IS NOT NULL",
	})
)

// StepIsOpen says, by action id, whether a call still awaits its response.
var StepIsOpen = writer.Table[string, bool]{
	Select: `SELECT action_id, open FROM session_steps WHERE action_id = ANY($1)`, Scan: writer.ScanPair[string, bool],
}

// Step is a call and, once it has been reported, its response.
type Step struct {
	Index, ResponseIndex int64
	ActionID             string
	Call, Response       []byte // JSON

	callLeaf, responseLeaf ledger.Hash
}

func (step Step) size() int { return len(step.Call) + len(step.Response) }

// newSteps is what a commit adds.
type newSteps struct {
	calls     db.AddStepsParams
	responses db.AnswerStepsParams
}

// AddStep keeps a call. An open one awaits its response.
func (s *Store) AddStep(tx *writer.Tx, session keyring.Tag, step Step, tool string, open bool) {
	rows := &s.steps.In(tx).calls
	rows.SessionKeys = append(rows.SessionKeys, session)
	rows.Idxs = append(rows.Idxs, step.Index)
	rows.ActionIds = append(rows.ActionIds, step.ActionID)
	rows.Tools = append(rows.Tools, tool)
	rows.Open = append(rows.Open, open)
	rows.Calls = append(rows.Calls, step.Call)
	rows.Seals = append(rows.Seals, tx.Seal(sealedCalls, session, step.Index, step.Call))
}

// Response is the response to the call at an index, sealed before the lock since it may be long.
type Response struct {
	session keyring.Tag
	call    int64
	json    []byte
	seal    keyring.Tag
}

// SealResponse prepares for AnswerStep.
func (s *Store) SealResponse(session keyring.Tag, call int64, json []byte) Response {
	return Response{session, call, json, s.writer.Seal(sealedResponses, session, call, json)}
}

// AnswerStep keeps the response, recorded at index, to a call that StepIsOpen has found open.
func (s *Store) AnswerStep(tx *writer.Tx, actionID string, r Response, index int64) {
	StepIsOpen.In(tx)[actionID] = false
	rows := &s.steps.In(tx).responses
	rows.SessionKeys = append(rows.SessionKeys, r.session)
	rows.CallIdxs = append(rows.CallIdxs, r.call)
	rows.Idxs = append(rows.Idxs, index)
	rows.Responses = append(rows.Responses, r.json)
	rows.Seals = append(rows.Seals, r.seal)
}

func (s *Store) saveSteps(ctx context.Context, tx *writer.Tx, added newSteps) {
	if added.calls.Idxs != nil {
		_ = tx.Later.AddSteps(ctx, added.calls)
	}
	if added.responses.Idxs != nil {
		_ = tx.Later.AnswerSteps(ctx, added.responses)
	}
	tx.AfterCommit(func() { s.tails.extend(tx, added) })
}

// CheckCall refuses a step's call that no server wrote.
func (s *Store) CheckCall(session keyring.Tag, index int64, call []byte, seal *keyring.Tag) error {
	return s.writer.CheckSeal(sealedCalls, seal, session, index, call)
}
