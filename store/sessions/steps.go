package sessions

import (
	"context"

	"github.com/countersign-desk/countersign/internal/keyring"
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

// Step is a call to keep.
type Step struct {
	Session        keyring.Tag
	Index          int64
	ActionID, Tool string
	Open           bool
	Call           []byte // JSON
}

// AddStep keeps a call.
func AddStep(tx *writer.Tx, step Step) {
	rows := newSteps.In(tx)
	rows.SessionKeys = append(rows.SessionKeys, step.Session)
	rows.Idxs = append(rows.Idxs, step.Index)
	rows.ActionIds = append(rows.ActionIds, step.ActionID)
	rows.Tools = append(rows.Tools, step.Tool)
	rows.Open = append(rows.Open, step.Open)
	rows.Calls = append(rows.Calls, step.Call)
	rows.Seals = append(rows.Seals, tx.Seal(sealedCalls, step.Session, step.Index, step.Call))
}

// AnswerStep keeps the response, recorded at index, to a call that StepIsOpen has found open.
func AnswerStep(tx *writer.Tx, call Step, index int64, response []byte) {
	StepIsOpen.In(tx)[call.ActionID] = false
	rows := newResponses.In(tx)
	rows.SessionKeys = append(rows.SessionKeys, call.Session)
	rows.CallIdxs = append(rows.CallIdxs, call.Index)
	rows.Idxs = append(rows.Idxs, index)
	rows.Responses = append(rows.Responses, response)
	rows.Seals = append(rows.Seals, tx.Seal(sealedResponses, call.Session, call.Index, response))
}

var (
	newSteps = writer.Buffer[db.AddStepsParams]{Save: func(ctx context.Context, tx *writer.Tx, rows db.AddStepsParams) {
		_ = tx.Later.AddSteps(ctx, rows)
	}}
	newResponses = writer.Buffer[db.AnswerStepsParams]{Save: func(ctx context.Context, tx *writer.Tx, rows db.AnswerStepsParams) {
		_ = tx.Later.AnswerSteps(ctx, rows)
	}}
)

// CheckCall refuses a step's call that no server wrote.
func (s *Store) CheckCall(session keyring.Tag, index int64, call []byte, seal *keyring.Tag) error {
	return s.writer.CheckSeal(sealedCalls, seal, session, index, call)
}

// CheckResponse does so for the response to the call at index.
func (s *Store) CheckResponse(session keyring.Tag, index int64, response []byte, seal *keyring.Tag) error {
	return s.writer.CheckSeal(sealedResponses, seal, session, index, response)
}
